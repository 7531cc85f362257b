"""The kernels of `ops.activated_linear`. Each takes tiles `start` to `stop` of `values` `(P, M, C)`.

A tile is up to `ROWS` rows of one patch. `norm` is `(P, 3, C)`: the mean, scale and shift, with which the
activation is `relu((value - mean) * scale + shift)`. `sums` is `(P, tiles of a patch, 2, C)`.
"""

import numpy as np

from ..jit import inner_kernel, kernel

ROWS = 128


@inner_kernel
def _locate(values: np.ndarray, tile: int) -> tuple[int, int, range]:
    patch, own = divmod(tile, -(-values.shape[1] // ROWS))
    return patch, own, range(np.uint64(own * ROWS), np.uint64(min((own + 1) * ROWS, values.shape[1])))


@inner_kernel
def _normalised(values: np.ndarray, norm: np.ndarray, patch: int, row: int, c: int) -> float:
    return (values[patch, row, c] - norm[patch, 0, c]) * norm[patch, 1, c] + norm[patch, 2, c]


@kernel()
def sum_powers(values: np.ndarray, sums: np.ndarray, start: int, stop: int) -> None:
    """Add up the values less the patch's first row, and their squares. Small ones cancel no digits later."""
    for tile in range(start, stop):
        patch, own, rows = _locate(values, tile)
        for row in rows:
            for c in range(values.shape[2]):
                value = values[patch, row, c] - values[patch, 0, c]
                sums[patch, own, 0, c] += value
                sums[patch, own, 1, c] += value * value


@kernel()
def activate(values: np.ndarray, norm: np.ndarray, active: np.ndarray, start: int, stop: int) -> None:
    for tile in range(start, stop):
        patch, _, rows = _locate(values, tile)
        for row in rows:
            for c in range(values.shape[2]):
                value = _normalised(values, norm, patch, row, c)
                active[patch, row, c] = np.float32(0) if value <= 0 else value


@kernel()
def gate(
    values: np.ndarray, norm: np.ndarray, gradient: np.ndarray, sums: np.ndarray, start: int, stop: int
) -> None:
    """Pass `gradient` back through the ReLU, and add it up: as it is, and times the centred values."""
    for tile in range(start, stop):
        patch, own, rows = _locate(values, tile)
        for row in rows:
            for c in range(values.shape[2]):
                given = gradient[patch, row, c]
                passed = np.float32(0) if _normalised(values, norm, patch, row, c) <= 0 else given
                gradient[patch, row, c] = passed
                sums[patch, own, 0, c] += passed
                sums[patch, own, 1, c] += passed * (values[patch, row, c] - norm[patch, 0, c])


@kernel()
def unnormalise(
    values: np.ndarray, norm: np.ndarray, gradient: np.ndarray, trend: np.ndarray, start: int, stop: int
) -> None:
    """Overwrite `values` with their gradient. The norm takes its `trend` out: its mean and its slope."""
    for tile in range(start, stop):
        patch, _, rows = _locate(values, tile)
        for row in rows:
            for c in range(values.shape[2]):
                explained = trend[patch, 0, c] + trend[patch, 1, c] * (
                    values[patch, row, c] - norm[patch, 0, c]
                )
                values[patch, row, c] = (gradient[patch, row, c] - explained) * norm[patch, 1, c]
