"""A config's `optimizer` and `lr_scheduler` sections."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from pcgen.errors import PcgenError


@dataclass(frozen=True)
class Adam:
    """Adam, with weight decay as an L2 penalty.

    Args:
        lr: The highest learning rate; the schedule scales it.
        betas: Decay rates of the two moments.
        weight_decay: Strength of the decay.
    """

    decoupled: ClassVar[bool] = False
    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        if not (self.lr >= 0 and self.weight_decay >= 0 and all(0 <= beta < 1 for beta in self.betas)):
            raise PcgenError(
                "optimizer.lr and weight_decay cannot be negative, and betas must lie in [0, 1)."
            )

    def __call__(self, parameters: list[nn.Parameter], fuse: bool = True) -> torch.optim.Optimizer:
        fused = fuse and all(parameter.device.type in ("cpu", "cuda") for parameter in parameters)
        return torch.optim.Adam(
            parameters,
            self.lr,
            self.betas,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=self.decoupled,
            fused=fused,
        )


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam, with weight decay apart from the gradient."""

    decoupled: ClassVar[bool] = True
    weight_decay: float = 0.01


# From the share of the run that has passed to a factor on the learning rate.
Schedule = Callable[[float], float]


@dataclass(frozen=True)
class Constant:
    """The same learning rate throughout."""

    def __call__(self, progress: float) -> float:
        return 1.0


@dataclass(frozen=True)
class OneCycle:
    """A straight rise from a 25th of the learning rate, then half a cosine down to zero.

    Args:
        warmup: Share of the run that the rise takes.
    """

    warmup: float = 0.1

    def __post_init__(self) -> None:
        if not 0 <= self.warmup < 1:
            raise PcgenError(
                f"lr_scheduler.warmup is a share of the run, from 0 to below 1, not {self.warmup}."
            )

    def __call__(self, progress: float) -> float:
        if progress < self.warmup:
            return 0.04 + 0.96 * progress / self.warmup
        return (1 + math.cos(math.pi * (progress - self.warmup) / (1 - self.warmup))) / 2


OPTIMIZERS = {"adam": Adam, "adamw": AdamW}
SCHEDULES = {"constant": Constant, "one_cycle": OneCycle}


def run_progress(step_share: float | None, time_share: float | None) -> float:
    """How much of a run has passed, given the shares of its steps and of its time budget, where it has them.

    With both, the clock takes over only when the steps would not fit, so that a run which has time enough
    is repeatable, and one on a slow machine still finishes its schedule.
    """
    if step_share is None:
        return min(time_share or 0.0, 1.0)
    return min(max(step_share, 2 * (time_share or 0.0) - 1), 1.0)
