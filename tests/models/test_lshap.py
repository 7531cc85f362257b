import pytest
import torch

import pcgen
from pcgen.testing import check_model
from tests.support import small_arguments

SMALL = small_arguments("lshap") | {"encoder": {"name": "pointnet", "width": 16}}


def test_its_size_follows_from_the_published_widths():
    with torch.device("meta"):
        model = pcgen.create_model("lshap", encoder={"name": "pointnet", "width": 512})
    assert sum(each.numel() for each in [*model.template.parameters(), *model.phi.parameters()]) == 13_995_704


@pytest.mark.parametrize(
    "ablation",
    [
        *({"template": kind} for kind in ("sphere", "gaussian", "fixed_square", "fixed_cube")),
        {"transform": "edge_conv"},
        {"dimension": 20, "primitives": 3},
    ],
    ids=str,
)
def test_each_ablation_keeps_the_contract(ablation):
    check_model("lshap", **SMALL | ablation)


@pytest.mark.parametrize("dimension", [2, 3, 10])
def test_figures_show_primitives_that_no_input_changes_and_where_each_one_goes(dimension):
    model = pcgen.create_model("lshap", **SMALL, dimension=dimension).eval()
    one, other = (model.figures(pcgen.Inputs(points=torch.rand(1, 30, 3), num_points=80)) for _ in range(2))
    primitives = one["Learnt primitives"]
    assert [cloud.shape for cloud in primitives.clouds.values()] == [(40, 3)] * 2
    torch.testing.assert_close(primitives.clouds, other["Learnt primitives"].clouds)
    assert one["What each primitive contributes"].parts["output"].bincount().tolist() == [40, 40]
