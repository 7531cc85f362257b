"""Compares every pair, for features with too many dimensions for a tree to prune."""

import numpy as np

from ..jit import kernel
from .lanes import WIDTH, add_square, full, load
from .shortlist import clear, insert


def search_exhaustively(query: np.ndarray, points: np.ndarray, indices: np.ndarray) -> None:
    """Fill `indices` `(N, k)` with the nearest of `points` `(M, D)` to each of `query` `(N, D)`."""
    k = indices.shape[1]
    keys, found = np.empty((k, WIDTH), points.dtype), np.empty((k, WIDTH), np.int32)
    _search(query, points, np.zeros((points.shape[1], WIDTH), points.dtype), keys, found, indices)


@kernel(_nrt=False)
def _search(
    query: np.ndarray,
    points: np.ndarray,
    packet: np.ndarray,
    keys: np.ndarray,
    found: np.ndarray,
    indices: np.ndarray,
) -> None:
    size, dimension = points.shape
    for first in range(0, len(query), WIDTH):
        lanes = min(WIDTH, len(query) - first)
        for lane in range(lanes):
            for axis in range(dimension):
                packet[axis, lane] = query[first + lane, axis]
        clear(keys, found, 0)
        for i in range(0, size, 4):  # Four sums at once hide the latency of each.
            second, third, fourth = min(i + 1, size - 1), min(i + 2, size - 1), min(i + 3, size - 1)
            a = b = c = d = full(keys, 0)
            for axis in range(dimension):
                values = load(packet, (axis, 0))
                a, b = add_square(a, values - points[i, axis]), add_square(b, values - points[second, axis])
                c, d = (
                    add_square(c, values - points[third, axis]),
                    add_square(d, values - points[fourth, axis]),
                )
            sums = (a, b, c, d)
            for offset in range(min(4, size - i)):
                insert(keys, found, sums[offset], i + offset)
        for lane in range(lanes):
            for rank in range(len(keys)):
                indices[first + lane, rank] = found[rank, lane]
