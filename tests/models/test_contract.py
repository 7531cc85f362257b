"""What holds for every registered model."""

import inspect

import numpy as np
import pytest
import torch

import pcgen
from pcgen import ops
from pcgen.data.geometry import cameras, sample_surface, unit_ball
from pcgen.data.procedural import furniture
from pcgen.io import Mesh
from pcgen.losses import WeightedTerms
from pcgen.registry import MODELS
from pcgen.tasks.optimisation import OneCycle
from pcgen.testing import check_model
from tests.support import small_arguments

ENCODERS = {
    "image": {"name": "test_resnet", "pretrained": False},
    "points": {"name": "pointnet", "width": 64},
}
PICTURES_ONLY = {"psgn"}  # It decodes feature maps.


def cases():
    for name in pcgen.list_models():
        try:
            chooses = "encoder" in inspect.signature(MODELS.load(name)).parameters
        except pcgen.PcgenError:  # Its test fails with the cause.
            chooses = False
        for reads in (["image"] if name in PICTURES_ONLY else ENCODERS) if chooses else [None]:
            yield pytest.param(name, {"encoder": ENCODERS[reads]} if reads else {}, id=f"{name}-{reads}")


@pytest.mark.parametrize(("name", "encoder"), list(cases()))
def test_small_models_keep_the_contract(name, encoder):
    check_model(name, **small_arguments(name), **encoder)


@pytest.mark.slow
@pytest.mark.parametrize("name", pcgen.list_models())
def test_models_keep_the_contract_at_their_published_size(name):
    check_model(name)


def unlike_shapes(count):
    """Four kinds of furniture, each upright and upside down: pictures and clouds."""
    images, clouds = [], []
    for number, kind in enumerate(["chair", "lamp", "sofa", "table"] * 2):
        vertices, faces = furniture(kind, number)
        vertices = vertices * ([1, 1, 1] if number < 4 else [-1, -1, 1])
        points = sample_surface(Mesh(vertices, faces), count, np.random.default_rng(number))
        centre, radius = unit_ball(points)
        clouds.append((points - centre) / radius)
        images.append(
            ops.Triangles((vertices - centre) / radius, faces).render(cameras()[1:2], 64)[0, ..., 0]
        )
    images = torch.from_numpy(np.stack(images))[:, None].expand(-1, 3, -1, -1) / 255
    return images, torch.from_numpy(np.stack(clouds)).float()


@pytest.mark.slow
@pytest.mark.parametrize("name", pcgen.list_models())
def test_models_overfit_eight_shapes_until_each_output_is_nearest_to_its_own(name):
    torch.manual_seed(0)
    signature, arguments = inspect.signature(MODELS.load(name)).parameters, small_arguments(name)
    if "encoder" in signature:
        arguments["encoder"] = ENCODERS["image" if name in PICTURES_ONLY else "points"]
    model = pcgen.create_model(name, **arguments, **({"classes": 1} if "classes" in signature else {}))
    images, clouds = unlike_shapes(256)
    labels = torch.zeros(8, dtype=torch.long)
    fields = {"image": images, "points": clouds, "label": labels}
    fields["support"] = pcgen.Inputs(images[:2], clouds[:2], labels[:2], num_points=256)
    inputs = pcgen.Inputs(**{read: fields[read] for read in model.required_inputs()}, num_points=256)
    on_clouds = pcgen.Inputs(points=clouds, label=labels, num_points=256)
    # Likelihood pulls stray points in far more slowly than Chamfer distance does.
    objective, steps = WeightedTerms({"chamfer": 1}), 450 if name == "pointflow" else 150
    for phase in model.phases():
        if phase.start:
            model.eval()
            with torch.no_grad():
                phase.start([on_clouds])
        trained = torch.nn.ModuleList(phase.trains or [model]).train()
        optimizer = torch.optim.Adam([*{*trained.parameters(), *phase.held}], 5e-3)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 5e-3 * OneCycle()(step / steps)
            terms = (phase.losses or model.losses)(
                on_clouds if phase.on_clouds else inputs, clouds, objective
            )
            model.zero_grad()
            sum(terms.values()).backward()
            optimizer.step()
    with torch.no_grad():
        outputs = model.eval()(inputs).points
    distances = torch.stack([ops.chamfer_distance(each.expand_as(clouds), clouds) for each in outputs])
    assert distances.argmin(1).tolist() == list(range(8))
