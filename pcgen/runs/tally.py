"""The losses of recent steps, left on the device until they are needed: reading them waits for it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pcgen.errors import some_of


class Step(NamedTuple):
    number: int
    losses: dict[str, float]
    shapes: list[str]


class Tally:
    def __init__(self) -> None:
        self._unread: list[tuple[int, dict[str, Tensor], Tensor]] = []

    def add(self, number: int, losses: dict[str, Tensor], rows: Tensor) -> None:
        self._unread.append((number, losses, rows))

    def read(self, names: list[str]) -> list[Step]:
        """`names` are those of the store's rows."""
        unread, self._unread = self._unread, []
        return [
            Step(
                number,
                {name: value.item() for name, value in losses.items()},
                [names[row] for row in rows.tolist()],
            )
            for number, losses, rows in unread
        ]


def first_failure(steps: list[Step]) -> str | None:
    """Words for the earliest loss that is not finite. Later ones follow from it."""
    failed = [step for step in steps if not math.isfinite(step.losses["loss"])]
    if not failed:
        return None
    number, losses, shapes = min(failed, key=lambda step: step.number)
    terms = [name for name, value in losses.items() if name != "loss" and not math.isfinite(value)]
    return (
        f"The loss became {losses['loss']} ({', '.join(terms) or 'the sum'}) in step {number}, "
        f"on the shapes {some_of(shapes, 256)}."
    )


def is_finite(module: nn.Module) -> bool:
    learning = [each.isfinite().all() for each in module.parameters() if each.requires_grad]
    return bool(torch.stack(learning).all())
