"""Whether encoders fetch their pretrained weights as they are built."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

fetch_weights = ContextVar("fetch_weights", default=True)


@contextmanager
def without_pretrained_weights() -> Iterator[None]:
    """Build models whose weights a checkpoint is about to replace, with no network."""
    token = fetch_weights.set(False)
    try:
        yield
    finally:
        fetch_weights.reset(token)
