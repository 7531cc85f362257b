"""The CPU kernel behind `gaussian.gaussian_sums`."""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

TILE = 32  # Consecutive queries that share one shortlist of sources.
NEGLIGIBLE = 20.0  # A term this far below the largest, in logarithms, is lost to rounding.
PADDING = 32  # Loops run over a multiple of this, so that none ends in scalar code.
LOWEST = -1e30  # Stands for the logarithm of zero: fast math may assume that nothing is infinite.


@kernel(fastmath=True)
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0 to float32 precision. Unlike the library's, it vectorises."""
    exponent = max(
        np.float32(x) * np.float32(math.log2(math.e)), np.float32(-60)
    )  # Keeps clear of slow denormals.
    whole = np.rint(exponent)
    r = exponent - whole
    power = np.float32(1.3266971e-3)
    power = power * r + np.float32(9.6754597e-3)
    power = power * r + np.float32(5.5507426e-2)
    power = power * r + np.float32(2.4022122e-1)
    power = power * r + np.float32(6.9314695e-1)
    power = power * r + np.float32(1.0000001)
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel(fastmath=True)
def shortlist(tile: NDArray, sources: NDArray, sharpness: float, floor: float, kept: NDArray) -> int:
    """Copy to `kept` the sources that can matter anywhere in the tile's box; return their padded count."""
    low_x = high_x = tile[0, 0]
    low_y = high_y = tile[0, 1]
    low_z = high_z = tile[0, 2]
    for i in range(len(tile)):
        low_x, high_x = min(low_x, tile[i, 0]), max(high_x, tile[i, 0])
        low_y, high_y = min(low_y, tile[i, 1]), max(high_y, tile[i, 1])
        low_z, high_z = min(low_z, tile[i, 2]), max(high_z, tile[i, 2])
    zero = sources.dtype.type(0)
    assured = sources.dtype.type(LOWEST)  # Every query in the box has a term at least this large.
    for j in range(sources.shape[1]):
        x, y, z, log_weight = sources[0, j], sources[1, j], sources[2, j], sources[3, j]
        dx, dy, dz = max(low_x - x, x - high_x), max(low_y - y, y - high_y), max(low_z - z, z - high_z)
        dx, dy, dz = max(dx, zero), max(dy, zero), max(dz, zero)
        kept[4, j] = log_weight - sharpness * (dx * dx + dy * dy + dz * dz)
        dx, dy, dz = max(high_x - x, x - low_x), max(high_y - y, y - low_y), max(high_z - z, z - low_z)
        assured = max(assured, log_weight - sharpness * (dx * dx + dy * dy + dz * dz))
    cutoff = max(floor, assured - NEGLIGIBLE - 1e-6 * abs(assured))
    count = 0
    for j in range(sources.shape[1]):
        if kept[4, j] >= cutoff:
            for row in range(4):
                kept[row, count] = sources[row, j]
            count += 1
    while count % PADDING:
        for row in range(3):
            kept[row, count] = 0
        kept[3, count] = LOWEST
        count += 1
    return count


@kernel(fastmath=True)
def sum_gaussians(
    queries: NDArray,
    sources: NDArray,
    sharpness: float,
    floor: float,
    power: int,
    kept: NDArray,
    out: NDArray,
) -> None:
    """Fill `out` (N, 5) from `queries` (N, 3) and `sources` (4, M): x, y, z and log weight.

    `kept` (5, M + PADDING) is scratch: a shortlist of sources, and one query's exponents.
    """
    real = queries.dtype.type
    for start in range(0, len(queries), TILE):
        count = shortlist(queries[start : start + TILE], sources, sharpness, floor, kept)
        for i in range(start, min(start + TILE, len(queries)) if count else 0):
            x, y, z = queries[i, 0], queries[i, 1], queries[i, 2]
            largest = real(LOWEST)
            for j in range(count):
                dx, dy, dz = x - kept[0, j], y - kept[1, j], z - kept[2, j]
                exponent = kept[3, j] - sharpness * (dx * dx + dy * dy + dz * dz)
                kept[4, j] = exponent
                largest = max(largest, exponent)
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
