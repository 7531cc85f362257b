"""The CPU kernel behind `gaussian_sums`."""

import math

import numpy as np
from numpy.typing import NDArray

from ..jit import inner_kernel, kernel
from .vector_math import exp_of_negative, larger, smaller

TILE = 32  # Consecutive queries that share one shortlist of sources.
NEGLIGIBLE = 20.0  # A term this far below the largest, in logarithms, is lost to rounding.
PADDING = 32  # Loops run over a multiple of this, so that none ends in scalar code.
LOWEST = -1e30  # Stands for the logarithm of zero: fast math may assume that nothing is infinite.


@inner_kernel
def _span(queries: NDArray, tile: NDArray, axis: int) -> tuple[float, float]:
    low = high = queries[tile[0], axis]
    for i in tile:
        low, high = smaller(low, queries[i, axis]), larger(high, queries[i, axis])
    return low, high


@inner_kernel
def _shortlist(
    queries: NDArray, tile: NDArray, sources: NDArray, sharpness: float, floor: float, kept: NDArray
) -> int:
    """Copy to `kept` the sources that can matter anywhere in the tile's box; return their padded count."""
    low_x, high_x = _span(queries, tile, 0)
    low_y, high_y = _span(queries, tile, 1)
    low_z, high_z = _span(queries, tile, 2)
    zero = sources.dtype.type(0)
    assured = sources.dtype.type(LOWEST)  # Every query in the box has an exponent at least this large.
    for j in range(sources.shape[1]):
        x, y, z, log_weight = sources[0, j], sources[1, j], sources[2, j], sources[3, j]
        dx = larger(zero, larger(low_x - x, x - high_x))
        dy = larger(zero, larger(low_y - y, y - high_y))
        dz = larger(zero, larger(low_z - z, z - high_z))
        kept[4, j] = log_weight - sharpness * (dx * dx + dy * dy + dz * dz)
        dx = larger(high_x - x, x - low_x)
        dy = larger(high_y - y, y - low_y)
        dz = larger(high_z - z, z - low_z)
        assured = larger(assured, log_weight - sharpness * (dx * dx + dy * dy + dz * dz))
    cutoff = max(floor, assured - NEGLIGIBLE - 1e-6 * abs(assured))
    count = 0
    for j in range(sources.shape[1]):
        if kept[4, j] >= cutoff:
            for row in range(4):
                kept[row, count] = sources[row, j]
            count += 1
    while count % PADDING:
        for row in range(3):
            kept[row, count] = kept[row, 0]
        kept[3, count] = LOWEST
        count += 1
    return count


@kernel(fastmath=True)
def sum_gaussians(
    queries: NDArray,
    rows: NDArray,
    sources: NDArray,
    sharpness: float,
    floor: float,
    power: int,
    out: NDArray,
) -> None:
    """Fill those `rows` of `out` (N, 5) from `queries` (N, 3) and `sources` (4, M): x, y, z, log weight."""
    real = queries.dtype.type
    kept = np.empty((5, sources.shape[1] + PADDING), queries.dtype)  # A shortlist, and its exponents.
    for start in range(0, len(rows), TILE):
        tile = rows[start : start + TILE]
        count = _shortlist(queries, tile, sources, sharpness, floor, kept)
        if count == 0:
            continue
        for i in tile:
            x, y, z = queries[i, 0], queries[i, 1], queries[i, 2]
            largest = real(LOWEST)
            for j in range(count):
                dx, dy, dz = x - kept[0, j], y - kept[1, j], z - kept[2, j]
                exponent = kept[3, j] - sharpness * (dx * dx + dy * dy + dz * dz)
                kept[4, j] = exponent
                largest = larger(largest, exponent)
            total = cost = pull_x = pull_y = pull_z = real(0)
            if power == 0:
                for j in range(count):
                    total += exp_of_negative(kept[4, j] - largest)
            else:
                for j in range(count):
                    term = real(exp_of_negative(kept[4, j] - largest))
                    total += term
                    dx, dy, dz = x - kept[0, j], y - kept[1, j], z - kept[2, j]
                    squared = dx * dx + dy * dy + dz * dz
                    if power == 1:
                        term /= math.sqrt(squared + real(1e-30))
                    cost += term * squared
                    pull_x += term * dx
                    pull_y += term * dy
                    pull_z += term * dz
            out[i, 0] = largest + math.log(total)
            out[i, 1] = cost / total
            out[i, 2], out[i, 3], out[i, 4] = pull_x / total, pull_y / total, pull_z / total
