"""How far a run has come."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]  # A line of metrics.csv


@dataclass
class Progress:
    """Plain values that, with the weights and the optimiser's state, are all that resuming needs.

    There is no random state: the data's draws follow from the epoch, and the model's from the batch's place.
    """

    steps: int = 0  # Of the optimiser, in all phases
    seconds: float = 0.0  # Of training, in all phases
    phase: int = 0
    begun: bool = False  # Whether the phase's `start` has run
    earlier: dict[str, float] = field(default_factory=lambda: {"epochs": 0, "steps": 0, "time": 0})
    epoch: int = 0  # Whole epochs of this phase
    batch: int = 0  # Batches of the next epoch that the optimiser has taken in
    losses: dict[str, tuple[float, int]] = field(default_factory=dict)  # Sums and counts, in that epoch
    rows: list[Row] = field(default_factory=list)

    def start_epoch(self, epoch: int) -> None:
        self.epoch, self.batch, self.losses = epoch, 0, {}

    def start_phase(self, phase: int) -> None:
        epochs = self.earlier["epochs"] + self.epoch + bool(self.batch)
        self.phase, self.begun = phase, False
        self.earlier = {"epochs": epochs, "steps": self.steps, "time": self.seconds}
        self.start_epoch(0)

    def add_losses(self, losses: dict[str, float]) -> None:
        for name, value in losses.items():
            total, count = self.losses.get(name, (0.0, 0))
            self.losses[name] = (total + value, count + 1)

    def row(self, phase: str) -> Row:
        return {
            "phase": phase,
            "epoch": self.earlier["epochs"] + self.epoch + 1,
            "step": self.steps,
            **{f"train/{name}": total / count for name, (total, count) in self.losses.items()},
        }
