"""A config's `optimizer` and `lr_scheduler` sections."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from pcgen.errors import PcgenError
from pcgen.tasks.muon import MuonWithAdamW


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

    def __call__(self, groups: list[list[nn.Parameter]], fuse: bool = True) -> torch.optim.Optimizer:
        fused = fuse and all(each.device.type in ("cpu", "cuda") for group in groups for each in group)
        return torch.optim.Adam(
            [{"params": group} for group in groups],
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


@dataclass(frozen=True)
class Muon(AdamW):
    """Orthogonalised momentum for weight matrices of at least 32 by 32, and AdamW for all else."""

    def __call__(self, groups: list[list[nn.Parameter]], fuse: bool = True) -> torch.optim.Optimizer:
        return MuonWithAdamW([{"params": group} for group in groups], self.lr, self.betas, self.weight_decay)


@dataclass(frozen=True)
class Adagrad:
    """Adagrad, as TopNet uses.

    Args:
        lr: The highest learning rate; the schedule scales it.
    """

    lr: float = 5e-3

    def __post_init__(self) -> None:
        if not self.lr >= 0:
            raise PcgenError("optimizer.lr cannot be negative.")

    def __call__(self, groups: list[list[nn.Parameter]], fuse: bool = True) -> torch.optim.Optimizer:
        return torch.optim.Adagrad([{"params": group} for group in groups], self.lr)


Optimizer = Adam | Adagrad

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


@dataclass(frozen=True)
class Steps:
    """The learning rate drops by a factor, at given shares of the run or at even intervals.

    Args:
        factor: What each drop multiplies the rate by.
        at: The shares of the run at which it drops, such as [0.3, 0.6, 0.9].
        every: Or the share of the run between two drops.
        floor: The lowest share of the rate that is left.
    """

    factor: float = 0.5
    at: tuple[float, ...] = ()
    every: float | None = None
    floor: float = 0.0

    def __post_init__(self) -> None:
        shares = [*self.at, *([] if self.every is None else [self.every])]
        if not (shares and all(0 < share <= 1 for share in (*shares, self.factor))):
            raise PcgenError(
                "The steps schedule needs `at` or `every`. They and `factor` are shares, above 0 and up to 1."
            )

    def __call__(self, progress: float) -> float:
        drops = sum(progress >= share for share in self.at) + (progress // self.every if self.every else 0)
        return max(self.factor**drops, self.floor)


@dataclass(frozen=True)
class LinearDecay:
    """Constant, then straight down to zero.

    Args:
        start: Share of the run at which the fall starts.
    """

    start: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.start < 1:
            raise PcgenError(
                f"lr_scheduler.start is a share of the run, from 0 to below 1, not {self.start}."
            )

    def __call__(self, progress: float) -> float:
        return min((1 - progress) / (1 - self.start), 1.0)


OPTIMIZERS = {"adam": Adam, "adamw": AdamW, "muon": Muon, "adagrad": Adagrad}
SCHEDULES = {"constant": Constant, "one_cycle": OneCycle, "steps": Steps, "linear": LinearDecay}


def run_progress(step_share: float | None, time_share: float | None) -> float:
    """How much of a run has passed, given the shares of its steps and of its time budget, where it has them.

    With both, the clock takes over only when the steps would not fit, so that a run which has time enough
    is repeatable, and one on a slow machine still finishes its schedule.
    """
    if step_share is None:
        return min(time_share or 0.0, 1.0)
    return min(max(step_share, 2 * (time_share or 0.0) - 1), 1.0)
