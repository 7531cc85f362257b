"""Nearest neighbours."""

from typing import NamedTuple

import torch
from torch import Tensor

from .checks import check_clouds, working_precision
from .grouping import group_points


class Neighbours(NamedTuple):
    distances: Tensor
    indices: Tensor


def knn(query: Tensor, points: Tensor, k: int) -> Neighbours:
    check_clouds(query, points, dimension=None)
    query, points = working_precision(query, points)
    with torch.no_grad():
        indices = torch.stack(
            [
                torch.cdist(q, p, compute_mode="donot_use_mm_for_euclid_dist").topk(k, largest=False).indices
                for q, p in zip(query, points, strict=True)
            ]
        )
    return Neighbours((query[:, :, None] - group_points(points, indices)).norm(dim=3), indices)


def nearest_neighbours(a: Tensor, b: Tensor) -> tuple[Neighbours, Neighbours]:
    there, back = knn(a, b, 1), knn(b, a, 1)
    return Neighbours(there[0][..., 0], there[1][..., 0]), Neighbours(back[0][..., 0], back[1][..., 0])
