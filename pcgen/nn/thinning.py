"""Fewer points of a cloud."""

import numpy as np
import torch
from torch import Tensor

from pcgen import ops
from pcgen.errors import PcgenError


def thin(points: Tensor, count: int, random: bool) -> Tensor:
    """`count` of a fixed-size decoder's `(B, N, ...)` points: fixed, or if `random` fresh, so all learn."""
    size = points.shape[1]
    if count > size:
        raise PcgenError(f"This model makes at most {size:,} points, not {count:,}.")
    if count == size:
        return points
    # A stride would keep the same child of every parent, or the same column of every grid.
    if random:
        return points[:, torch.randperm(size, device=points.device)[:count]]
    order = torch.from_numpy(np.random.default_rng(0).permutation(size)[:count])
    return points[:, order.to(points.device, non_blocking=points.is_cuda)]


def farthest(points: Tensor, count: int) -> Tensor:
    """Up to `count` of `(B, N, 3)` points, spread evenly by farthest-point sampling."""
    return ops.group_points(points, ops.farthest_point_sample(points, min(count, points.shape[1])))
