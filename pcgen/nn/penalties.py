"""Lets a layer deep inside a model add a term to the training loss, whatever the model returns."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from torch import Tensor

_collected: ContextVar[dict[str, Tensor] | None] = ContextVar("penalties", default=None)


@contextmanager
def collecting_penalties() -> Iterator[dict[str, Tensor]]:
    """The terms that layers add meanwhile, summed by name."""
    penalties: dict[str, Tensor] = {}
    token = _collected.set(penalties)
    try:
        yield penalties
    finally:
        _collected.reset(token)


def add_penalty(name: str, value: Tensor) -> None:
    if (penalties := _collected.get()) is not None:
        penalties[name] = penalties.get(name, 0) + value
