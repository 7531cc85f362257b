import pytest
import torch
from torch.nn import functional

from pcgen import Inputs, PcgenError, create_model
from pcgen.losses.pointglr import PointGLRLosses, estimate_normals, local_to_global
from tests.support import small_arguments


def test_normals_of_a_sphere_point_along_its_radii():
    torch.manual_seed(0)
    directions = functional.normalize(torch.randn(1, 2000, 3), dim=2)
    cosines = (estimate_normals(directions) * directions).sum(2).abs()
    assert cosines.min() > 0.98
    assert estimate_normals(torch.ones(1, 5, 3)).isfinite().all()


def test_local_to_global_is_a_cross_entropy_over_the_batch_at_each_place():
    levels = [functional.normalize(torch.randn(3, count, 5), dim=2) for count in (4, 2, 1)]
    expected = sum(
        functional.cross_entropy(64 * levels[2][:, 0] @ place.T, torch.arange(3)) / level.shape[1]
        for level in levels[:2]
        for place in level.unbind(1)
    )
    torch.testing.assert_close(local_to_global(levels), expected)


def test_the_term_trains_its_own_head_and_the_whole_encoder():
    model = create_model("psgnet", **small_arguments("psgnet"), encoder={"name": "pointglr", "width": 12})
    term, target = PointGLRLosses(), torch.rand(2, 30, 3)
    term.attach(model, 1)
    term(model(Inputs(points=target, num_points=8)), target).backward()
    assert all(each.grad.isfinite().all() for each in [*term.parameters(), *model.encoder.parameters()])


def test_another_encoder_is_refused():
    with pytest.raises(PcgenError, match=r"--model\.encoder pointglr"):
        PointGLRLosses().attach(create_model("psgnet", **small_arguments("psgnet")), 1)


@pytest.mark.parametrize("name", ["tdpnet", "lmnet", "wallace"])
def test_a_model_whose_steps_do_not_encode_just_their_targets_is_refused(name):
    model = create_model(name, **small_arguments(name), encoder={"name": "pointglr", "width": 12})
    with pytest.raises(PcgenError, match="one phase and no support set"):
        PointGLRLosses().attach(model, 1)
