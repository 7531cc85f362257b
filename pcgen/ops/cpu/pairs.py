"""Distances from `query` `(B, N, D)` to the `points` `(B, M, D)` at `indices` `(B, N, k)`, and gradients."""

import numpy as np

from ..jit import inner_kernel, kernel


@inner_kernel
def _squared_distance(query: np.ndarray, points: np.ndarray, item: int, i: int, j: int) -> np.floating:
    total = np.float32(0)
    if query.shape[2] == 3:  # A constant length lets the loop unroll.
        for axis in range(3):
            total += (query[item, i, axis] - points[item, j, axis]) ** 2
    else:
        for axis in range(query.shape[2]):
            total += (query[item, i, axis] - points[item, j, axis]) ** 2
    return total


@kernel(_nrt=False, fastmath={"reassoc"})
def _nan_unless_finite(values: np.ndarray) -> np.floating:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i] * np.float32(0)
    return total


@kernel(_nrt=False)
def measure_pairs(
    query: np.ndarray,
    points: np.ndarray,
    flat_points: np.ndarray,
    indices: np.ndarray,
    squared: bool,
    distances: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill `distances` for the queries from `start` to `stop`, counted through the whole batch."""
    size = query.shape[1]
    for item in range(start // size, (stop - 1) // size + 1):
        poison = _nan_unless_finite(flat_points[item])
        for i in range(np.uint64(max(start - item * size, 0)), np.uint64(min(stop - item * size, size))):
            for rank in range(indices.shape[2]):
                total = _squared_distance(query, points, item, i, np.uint64(indices[item, i, rank])) + poison
                distances[item, i, rank] = total if squared else np.sqrt(total)


@kernel(_nrt=False)
def add_pair_gradients(
    query: np.ndarray,
    points: np.ndarray,
    indices: np.ndarray,
    squared: bool,
    distances: np.ndarray,
    upstream: np.ndarray,
    query_gradient: np.ndarray,
    points_gradient: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add to each gradient that is not empty, for the batch items from `start` to `stop`."""
    for item in range(np.uint64(start), np.uint64(stop)):
        for i in range(query.shape[1]):
            for rank in range(indices.shape[2]):
                j, distance = np.uint64(indices[item, i, rank]), distances[item, i, rank]
                if distance == 0:
                    continue  # The root has no slope there.
                weight = upstream[item, i, rank] / (np.float32(0.5) if squared else distance)
                for axis in range(query.shape[2]):
                    pull = weight * (query[item, i, axis] - points[item, j, axis])
                    if len(query_gradient):
                        query_gradient[item, i, axis] += pull
                    if len(points_gradient):
                        points_gradient[item, j, axis] -= pull
