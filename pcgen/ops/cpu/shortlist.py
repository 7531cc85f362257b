"""Each lane's k smallest keys so far, ascending, and the points they belong to: two `(k, WIDTH)` arrays."""

from typing import Any

import numpy as np

from ..jit import inner_kernel
from .lanes import count, full, load, store, where


@inner_kernel
def clear(keys: np.ndarray, found: np.ndarray, missing: int) -> None:
    for rank in range(len(keys)):
        store(keys, (rank, 0), full(keys, np.inf))
        store(found, (rank, 0), full(found, missing))


@inner_kernel
def insert(keys: np.ndarray, found: np.ndarray, key: Any, index: int) -> None:
    """Insert point `index` in the lanes where `key` beats the last. A NaN key never does."""
    rank = len(keys) - 1
    held, held_index = load(keys, (rank, 0)), load(found, (rank, 0))
    if not count(key < held):
        return
    held, held_index = min(key, held), where(key < held, index, held_index)
    while rank > 0:
        above, above_index = load(keys, (rank - 1, 0)), load(found, (rank - 1, 0))
        store(keys, (rank, 0), max(above, held))
        store(found, (rank, 0), where(held < above, above_index, held_index))
        held, held_index = min(held, above), where(held < above, held_index, above_index)
        rank -= 1
    store(keys, (0, 0), held)
    store(found, (0, 0), held_index)
