import pytest
import torch

import pcgen
from pcgen.testing import check_model
from tests.support import small_arguments

SMALL = small_arguments("attnfold") | {"encoder": {"name": "pointnet", "width": 16}}


@pytest.mark.parametrize("ablation", [{"attention": False}, {"blocks": 3}, {"patches": 1}], ids=str)
def test_each_ablation_keeps_the_contract(ablation):
    check_model("attnfold", **SMALL | ablation)


@pytest.mark.parametrize("attention", [True, False])
def test_a_point_feels_the_rest_of_its_own_patch_only_through_attention(attention):
    torch.manual_seed(0)
    model = pcgen.create_model("attnfold", **SMALL, attention=attention, blocks=2).eval()
    squares = torch.rand(4, 2, 5, requires_grad=True)
    patches, _ = model.fold(pcgen.Inputs(points=torch.rand(2, 20, 3)), squares)
    patches[0, 1, 2].sum().backward()
    felt = squares.grad.abs().sum(1).nonzero().tolist()
    assert felt == ([[1, point] for point in range(5)] if attention else [[1, 2]])


def test_one_patch_is_smaller_than_foldingnet_as_the_paper_says():
    ours, theirs = (
        sum(each.numel() for each in pcgen.create_model(name, encoder="pointnet", **arguments).parameters())
        for name, arguments in {"attnfold": {"patches": 1}, "foldingnet": {}}.items()
    )
    assert ours < theirs


def test_attention_in_parts_equals_attention_at_once(monkeypatch):
    model = pcgen.create_model("attnfold", **SMALL).eval()
    inputs = pcgen.Inputs(points=torch.rand(2, 20, 3), num_points=400)
    whole = model(inputs).points
    monkeypatch.setattr("pcgen.nn.attentional_folding._SCORES_AT_ONCE", 1)
    torch.testing.assert_close(model(inputs).points, whole)
