import pytest
import torch

from pcgen import Output, PcgenError
from pcgen.losses import WeightedTerms


def test_a_sampled_emd_moves_only_so_many_points_drawn_from_the_whole_output():
    torch.manual_seed(0)
    points, target = torch.zeros(1, 200, 3, requires_grad=True), torch.tensor([0.0, 3, 4]).repeat(1, 100, 1)
    loss = WeightedTerms({"emd": {"samples": 20}})(Output(points), target)["emd"]
    loss.backward()
    moved = points.grad[0].any(1)
    assert loss.item() == pytest.approx(5) and moved.sum() == 20 and moved[100:].any()


def test_an_emd_of_no_points_is_refused():
    with pytest.raises(PcgenError, match="samples must be at least 1"):
        WeightedTerms({"emd": {"samples": 0}})
