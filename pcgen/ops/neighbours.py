"""Nearest neighbours and ball queries, in memory linear in the points."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .checks import check_clouds, check_count, working_precision
from .distances import distances_to
from .search import backend_for
from .uncompiled import uncompiled


class Neighbours(NamedTuple):
    """Euclidean distances, with gradients, and the int64 indices that they lead to."""

    distances: Tensor
    indices: Tensor


@uncompiled
def knn(query: Tensor, points: Tensor, k: int) -> Neighbours:
    """The `k` nearest of `points` `(B, M, D)` to each of `query` `(B, N, D)`: `(B, N, k)`, nearest first."""
    check_clouds(query, points, dimension=None)
    check_count("k", k, points)
    return find_nearest(query, points, k, squared=False)


@uncompiled
def nearest_neighbours(a: Tensor, b: Tensor) -> tuple[Neighbours, Neighbours]:
    """Each point's nearest in the other cloud: `(B, N)` from `a` `(B, N, 3)` to `b`, and `(B, M)` back."""
    check_clouds(a, b)
    there, back = (Neighbours(d.squeeze(2), i.squeeze(2)) for d, i in find_both_ways(a, b, squared=False))
    return there, back


@uncompiled
def ball_query(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    """Indices `(B, N, k)` of the first `k` of `points` `(B, M, 3)` nearer than `radius` to each query.

    As in PointNet++, "first" is by index, and a short group repeats its first member. An empty ball holds the
    nearest point, so that every index is valid.
    """
    check_clouds(query, points)
    check_count("k", k, points)
    if not 0 < radius < math.inf:
        raise ValueError(f"radius must be positive and finite, got {radius}")
    query, points = _searchable(query.detach(), points.detach())
    backend = backend_for(query.device)
    inside = backend.within(query, points, float(radius), k)
    first = torch.where(inside[..., :1] < 0, backend.nearest(query, points, 1), inside[..., :1])
    return torch.where(inside < 0, first, inside)


def find_nearest(query: Tensor, points: Tensor, k: int, squared: bool) -> Neighbours:
    """`knn` for checked arguments."""
    query, points = _searchable(query, points)
    indices = backend_for(query.device).nearest(query.detach(), points.detach(), k)
    return Neighbours(distances_to(query, points, indices, squared), indices)


def find_both_ways(a: Tensor, b: Tensor, squared: bool) -> tuple[Neighbours, Neighbours]:
    """`find_nearest` with k = 1 in each direction, sharing what work the two can."""
    a, b = _searchable(a, b)
    there, back = backend_for(a.device).nearest_both_ways(a.detach(), b.detach())
    return Neighbours(distances_to(a, b, there, squared), there), Neighbours(
        distances_to(b, a, back, squared), back
    )


def _searchable(*clouds: Tensor) -> list[Tensor]:
    return [cloud.contiguous() for cloud in working_precision(*clouds)]
