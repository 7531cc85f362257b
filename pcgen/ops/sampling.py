"""Farthest-point sampling."""

import torch
from torch import Tensor

from .checks import check_clouds, working_precision


def farthest_point_sample(points: Tensor, n: int) -> Tensor:
    check_clouds(points)
    (points,) = working_precision(points.detach())
    rows = torch.arange(len(points), device=points.device)
    chosen = points.new_zeros(len(points), n, dtype=torch.int64)
    gaps = torch.full_like(points[..., 0], torch.inf)
    for step in range(1, n):
        last = chosen[:, step - 1]
        gaps = gaps.minimum((points - points[rows, last, None]).square().sum(2))
        gaps[rows, last] = -1
        chosen[:, step] = gaps.argmax(1)
    return chosen
