import pytest
import torch

from benchmarks.textbook import plain_form
from pcgen import Inputs, create_model
from pcgen.nn.seeds import cut_into_patches, resize
from pcgen.testing import check_model
from tests.support import small_arguments

SMALL = {**small_arguments("psgnet"), "encoder": {"name": "pointnet", "width": 16}, "hidden": [8, 8]}
FOLDED = {"decoder": "foldingnet", "propagation": 0}
VARIANTS = {
    "A": {**FOLDED, "seeds": "grid"},
    "B": {**FOLDED, "seeds": "random"},
    "C2": {**FOLDED, "seed_width": 2},
    "C32": FOLDED,
    "one module": {**FOLDED, "propagation": 1},
    "AtlasNet": {"decoder": "atlasnet", "propagation": 0, "patches": 32, "code": None},
    "no module": {"propagation": 0},
}


@pytest.mark.parametrize(("code", "count"), [(512, 7_589_347), (1024, 15_123_171)])
def test_it_has_the_published_7_6_million_parameters(code, count):
    with torch.device("meta"):
        assert sum(each.numel() for each in create_model("psgnet", code=code).parameters()) == count


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_ablation_keeps_the_contract(variant):
    check_model("psgnet", **SMALL | VARIANTS[variant])


def test_it_equals_the_papers_form_which_resizes_and_joins_everything():
    model, points = create_model("psgnet", **SMALL).double(), torch.rand(3, 20, 3).double()
    output = model(Inputs(points=points, num_points=30 * 30))
    maps, features = model.sgm(output.code), None
    for module, seeds in zip([*model.sfpms, model.generation], maps, strict=True):
        features = plain_form(module)(output.code, seeds, features)
    torch.testing.assert_close(output.points, model.to_points(resize(features, (30, 30))).flatten(2).mT)


def test_each_patch_is_one_block_of_the_map():
    blocks = cut_into_patches(torch.arange(24.0).view(1, 1, 4, 6), patches=6, num_points=24)
    assert blocks[0, [0, 1, 5], :, 0].tolist() == [[0, 1, 6, 7], [2, 3, 8, 9], [16, 17, 22, 23]]


@pytest.mark.parametrize("count", [1, 7, 2048, 10_001])
def test_any_number_of_distinct_points_comes_from_one_map(count):
    torch.manual_seed(0)
    model = create_model("psgnet", **SMALL).double()
    cloud = model(Inputs(points=torch.rand(2, 20, 3).double(), num_points=count)).points[0]
    assert len(cloud.unique(dim=0)) == count


@pytest.mark.parametrize(("variant", "follows_shape"), [("A", False), ("C2", True), ("C32", True)])
def test_only_generated_seeds_depend_on_the_shape(variant, follows_shape):
    torch.manual_seed(0)
    model = create_model("psgnet", **SMALL | VARIANTS[variant]).eval()
    figures = [model.figures(Inputs(points=scale * torch.rand(1, 20, 3), num_points=64)) for scale in (1, 9)]
    first, second = (each["Seeds"].clouds["seeds"] for each in figures)
    assert first.shape == (64, 3)
    assert (not first.equal(second)) == follows_shape
    assert first[:, 2].any() == (variant == "C32")


@pytest.mark.parametrize("arguments", [{"seeds": "grid"}, {"patches": 2}, {"propagation": 3}])
def test_combinations_that_mean_nothing_are_refused(arguments):
    with pytest.raises(ValueError, match="propagation"):
        create_model("psgnet", **SMALL | arguments)


def test_a_new_models_points_are_spread_out_and_not_moved_as_one_by_the_code():
    torch.manual_seed(0)
    clouds = torch.randn(8, 64, 3) * torch.rand(8, 1, 3)
    points = create_model("psgnet", encoder="pointnet")(Inputs(points=clouds, num_points=2304)).points
    assert points.var(1).mean() > 10 * points.mean(1).var(0).mean()
    assert (points.norm(dim=2) < 1).float().mean() > 0.99
