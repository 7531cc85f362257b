"""`check_model` passes a sound plugin, and names each way of breaking it."""

import pytest

from pcgen.testing import ContractError, check_model

PLUGIN = """
import torch
from torch import nn
from pcgen import Model, Output

class Flawed(Model):
    reads = ("points",)

    def __init__(self, flaw: str = "") -> None:
        super().__init__()
        self.flaw, self.layer = flaw, nn.Linear(3, 3)
        self.offset = torch.rand(3) if flaw == "unsaved" else torch.zeros(3)
        self.spare = nn.Linear(1, 1) if flaw in ("idle", "declared") else None
        self.unused = ("spare",) if flaw == "declared" else ()
        self.varies = flaw == "monotonous"

    def forward(self, inputs):
        points = self.layer(inputs.points[:, : inputs.num_points]) + self.offset
        match self.flaw:
            case "fixed": points = self.layer(inputs.points)
            case "noisy": points = points + torch.rand(3)
            case "mixing": points = points - points.mean(0)
            case "squeezing": points = points.squeeze(0)
            case "nan": points = points + (self.layer.bias * 0).sqrt()
        return Output(points)
"""


@pytest.fixture(autouse=True)
def _plugin(install_plugin):
    install_plugin("flawed", PLUGIN, "[pcgen.models]\nflawed = flawed:Flawed\n")


@pytest.mark.parametrize("flaw", ["", "declared"])
def test_a_sound_model_passes(flaw):
    assert check_model("flawed", flaw=flaw) is None


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ("fixed", r"\(1, 101, 3\) was asked for"),
        ("squeezing", r"\(1, 256, 3\) was asked for"),
        ("noisy", "must repeat"),
        ("mixing", "rest of its batch"),
        ("idle", "gradient to spare.weight"),
        ("nan", "gradient of layer.bias is not finite"),
        ("unsaved", "checkpoint gives other shapes"),
        ("monotonous", "variant 1 equals"),
    ],
)
def test_each_breach_is_named(flaw, message):
    with pytest.raises(ContractError, match=message):
        check_model("flawed", flaw=flaw)
