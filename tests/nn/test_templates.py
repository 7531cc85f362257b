"""Templates, and the clouds, variants and meshes of the models that fold them."""

from dataclasses import replace

import pytest
import torch
import trimesh

import pcgen
from pcgen.nn.primitives import PatchEdgeConv, Primitives
from pcgen.nn.surfaces import FoldingModel
from pcgen.nn.templates import Template
from tests.support import small_arguments

MODELS = ["lshap", "tdpnet", "attnfold", "atlasnet", "foldingnet"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small(name, **arguments):
    return pcgen.create_model(name, **small_arguments(name) | arguments, encoder={"name": "pcn", "width": 16})


class Shifted(FoldingModel):
    """Leaves each patch as it is, but for a shift of 10 times its number."""

    def fold(self, inputs, points):
        points = torch.nn.functional.pad(points.mT, (0, 3 - points.shape[1]))
        return (points + 10 * torch.arange(len(points))[:, None, None])[None], torch.zeros(1, 1)


def test_the_evaluation_lattice_covers_the_square_evenly():
    lattice = Template("square", 1).eval()(64)[0].T
    assert 0 < lattice.min() < lattice.max() < 1
    assert torch.pdist(lattice).min() > 0.6 / 8  # A regular 8 x 8 grid has 1/8; random points about 1/80.


@pytest.mark.parametrize(("training", "variant"), [(True, 0), (False, 0), (False, 7)])
@pytest.mark.parametrize(
    ("kind", "mean", "variance", "kurtosis"),
    [("square", 0.5, 1 / 12, 1.8), ("sphere", 0, 1 / 3, 1.8), ("gaussian", 0, 1, 3)],
)
def test_continuous_templates_have_their_distributions_moments(
    kind, mean, variance, kurtosis, training, variant
):
    points = Template(kind, 1).train(training)(100_000, variant)[0]
    standard = (points - mean) / variance**0.5
    torch.testing.assert_close(standard @ standard.T / 100_000, torch.eye(len(points)), atol=0.02, rtol=0)
    assert standard.mean(1).abs().max() < 0.02
    assert (standard.pow(4).mean(1) - kurtosis).abs().max() < 0.1
    assert kind != "sphere" or torch.allclose(points.norm(dim=0), torch.ones(1))


@pytest.mark.parametrize(("kind", "width"), [("fixed_square", 2), ("fixed_cube", 3)])
def test_discrete_templates_keep_their_points_and_refuse_more(kind, width):
    template = Template(kind, 2, fixed_points=40)
    points = template(40)
    assert points.shape == (2, width, 20)
    assert torch.equal(points, template(40)) and torch.equal(points, template.eval()(40, variant=1))
    assert torch.isin(template(10), points).all()
    assert template.mesh(40) is None
    with pytest.raises(pcgen.PcgenError, match="40 fixed points, not 41"):
        template(41)


def test_the_grid_is_regular_even_in_training():
    thirds = torch.tensor([0, 0.5, 1])
    assert torch.equal(Template("grid", 1)(9)[0].T, torch.cartesian_prod(thirds, thirds))


def test_each_primitive_bends_only_its_own_patches():
    primitives = Primitives("square", parts=3, patches_per_part=2).eval()
    before = primitives(60)
    primitives.psi.biases[-1].data[1] += 1
    assert (primitives(60) != before).flatten(1).any(1).tolist() == [False, False, True, True, False, False]


@pytest.mark.parametrize("training", [True, False])
def test_edge_convolution_equals_a_network_on_every_edge(training):
    fused, points = PatchEdgeConv(2, [3, 5, 4]).double().train(training), torch.rand(2, 3, 30).double()
    norm = torch.nn.BatchNorm2d(10).double().train(training)
    fused.norms[0].weight.data.normal_()  # Negative scales turn the maximum round.
    norm.load_state_dict(fused.norms[0].state_dict())

    def edges(layer, features):
        nearest = torch.cdist(features.mT, features.mT).topk(20, largest=False).indices
        own, others = fused.own[layer](features), fused.others[layer](features)
        return own[..., None] + torch.stack([each[:, at] for each, at in zip(others, nearest, strict=True)])

    hidden = norm(edges(0, points).flatten(0, 1)[None]).relu().amax(3).view(2, 5, 30)
    torch.testing.assert_close(fused(points), edges(1, hidden).amax(3).tanh())
    torch.testing.assert_close(fused.norms[0].running_var, norm.running_var)


@pytest.mark.parametrize("kind", ["square", "grid", "sphere"])
def test_a_mesh_tiles_each_patch_once(kind):
    output = Shifted(Template(kind, 3)).eval().mesh(pcgen.Inputs(num_points=2000))
    assert 1500 < output.points.shape[1] < 2500
    assert (output.patch[0][output.faces].diff() == 0).all()
    mesh = trimesh.Trimesh(output.points[0].numpy(), output.faces.numpy(), process=False)
    assert mesh.is_winding_consistent
    if kind == "sphere":
        assert mesh.is_watertight and mesh.volume == pytest.approx(4 * torch.pi, rel=0.02)
    else:
        assert mesh.area == pytest.approx(3) and mesh.euler_number == 3


def test_each_point_knows_its_part_and_the_patches_share_the_points_evenly():
    output = Shifted(Template("square", parts=3, patches_per_part=2))(pcgen.Inputs(num_points=1001))
    patch = (output.points[0, :, 2] / 10).round().long()
    assert patch.bincount().tolist() == [167] * 5 + [166]
    assert torch.equal(output.patch[0], patch // 2)


@pytest.mark.parametrize("name", MODELS)
def test_meshes_and_variants_lie_on_the_dense_clouds_surface(name):
    model, inputs = small(name).eval(), pcgen.Inputs(points=torch.rand(2, 30, 3), num_points=400)
    with torch.no_grad():
        dense = model(replace(inputs, num_points=10_240)).points
        first, again, second = (model(replace(inputs, variant=each)).points for each in (1, 1, 2))
        mesh = model.mesh(inputs)
    assert torch.equal(first, again) and torch.equal(first, second) != model.varies
    assert mesh.faces.unique().tolist() == list(range(mesh.points.shape[1]))
    for points in (first, mesh.points):
        assert pcgen.ops.knn(points, dense, 1).distances.max() < 0.05 * (dense.amax(1) - dense.amin(1)).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments"),
    [*((name, {}) for name in MODELS), ("attnfold", {"blocks": 2}), ("tdpnet", {"classes": 2})],
)
def test_models_export_with_a_variable_batch_size(name, arguments):
    class Decoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = small(name, **arguments).eval()
            self.model.encoder.forward = lambda inputs: inputs.points

        def forward(self, code, label):
            return self.model(pcgen.Inputs(points=code, label=label, num_points=50)).points

    decoder, batch = Decoder(), {0: torch.export.Dim("batch")}
    example, other = ((torch.rand(size, 16), torch.arange(size) % 2) for size in (2, 5))
    exported = torch.export.export(decoder, example, dynamic_shapes=(batch, batch))
    torch.testing.assert_close(exported.module()(*other), decoder(*other))
