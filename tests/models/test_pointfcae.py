"""The fully connected auto-encoders' published sizes, and the MLP that they are made of."""

import pytest
import torch
import yaml
from torch import nn

from pcgen import create_model
from pcgen.nn.dense import mlp
from tests.support import EXPERIMENTS


@pytest.mark.parametrize(
    ("config", "count"), [("pointfcae_pointda", 8_415_232), ("lgan_shapenet", 1_770_240)]
)
def test_parameter_counts_follow_the_authors_layers(config, count):
    model = create_model(**yaml.safe_load((EXPERIMENTS / f"{config}.yaml").read_text())["model"])
    assert sum(each.numel() for each in model.parameters()) == count


def test_an_mlp_on_points_equals_one_by_one_convolutions():
    ours = mlp([3, 5, 2], norm=True)
    plain = nn.Sequential(nn.Conv1d(3, 5, 1), nn.BatchNorm1d(5), nn.ReLU(), nn.Conv1d(5, 2, 1))
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(plain.parameters()), ours.parameters())
    points = torch.randn(4, 7, 3)
    torch.testing.assert_close(ours(points), plain(points.mT).mT)
    torch.testing.assert_close(ours[1].running_var, plain[1].running_var)
