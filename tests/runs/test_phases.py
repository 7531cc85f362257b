import pytest
import torch

from tests.support import CLOUD_MODEL, TINY, options, read_csv

PHASED = """
import torch
from torch import nn
from pcgen.model import Model, Output, Phase

class Phased(Model):
    reads = ("points",)

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        self.second = nn.Sequential(nn.Linear(3, 3), nn.Dropout(0.1))

    def forward(self, inputs):
        points = inputs.points[:, : inputs.num_points]
        return Output(self.second(self.first(points.flatten(0, 1))).view_as(points))

    def phases(self):
        return [Phase("warm", 0.4, [self.first]), Phase("main", trains=[self.second])]
"""


@pytest.fixture
def phased(install_plugin):
    install_plugin("phased", PHASED, "[pcgen.models]\nphased = phased:Phased\n")
    return options(TINY, CLOUD_MODEL, {"model": "phased", "trainer": {"max_epochs": 5}})


def test_counts_run_on_through_phases_and_only_the_last_is_validated(pcgen, phased, tmp_path):
    pcgen("fit", *phased, "--run_dir", "run")
    rows = read_csv(tmp_path / "run/metrics.csv")
    steps = int(rows[0]["step"])
    assert [
        (row["phase"], int(row["epoch"]), int(row["step"]), bool(row["val/chamfer_l2"])) for row in rows
    ] == [("warm" if epoch < 3 else "main", epoch, epoch * steps, epoch >= 3) for epoch in range(1, 6)]
    # Validation did not wake the frozen batch norm.
    last = torch.load(tmp_path / "run/last.ckpt", weights_only=True)["state_dict"]
    assert last["model.first.1.num_batches_tracked"] == 2 * steps


def test_more_epochs_all_go_to_the_last_phase_and_so_does_a_fine_tune(pcgen, phased, tmp_path):
    pcgen("fit", *phased, "--run_dir", "run")
    pcgen("fit", "--resume", "run", "--trainer.max_epochs", 7)
    assert [row["phase"] for row in read_csv(tmp_path / "run/metrics.csv")] == ["warm"] * 2 + ["main"] * 5
    pcgen("fit", *phased, "--init_from", "run", "--run_dir", "tuned", "--trainer.max_epochs", 2)
    assert [row["phase"] for row in read_csv(tmp_path / "tuned/metrics.csv")] == ["main"] * 2
