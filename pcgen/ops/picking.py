"""What a loader does to every cloud. NumPy's loops over rows of three would take longer than a small step."""

import numpy as np

from .jit import kernel


def pick_points(cloud: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` different points of an `(N, 3)` cloud, in a random order. All of them, if it has fewer."""
    return _shuffled_start(cloud, rng.random(min(count, len(cloud))))


@kernel()
def _shuffled_start(cloud: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Fisher and Yates's shuffle, stopped after one step for each draw in [0, 1)."""
    order, picked = np.arange(len(cloud)), np.empty((len(draws), 3), cloud.dtype)
    for place in range(len(draws)):
        other = place + int(draws[place] * (len(cloud) - place))
        for axis in range(3):
            picked[place, axis] = cloud[order[other], axis]
        order[other] = order[place]
    return picked


@kernel()
def squared_distances(cloud: np.ndarray, point: np.ndarray) -> np.ndarray:
    """`(N,)` float64, from an `(N, 3)` cloud to one point."""
    squares = np.empty(len(cloud))
    x, y, z = point[0], point[1], point[2]
    for row in range(len(cloud)):
        squares[row] = (cloud[row, 0] - x) ** 2 + (cloud[row, 1] - y) ** 2 + (cloud[row, 2] - z) ** 2
    return squares
