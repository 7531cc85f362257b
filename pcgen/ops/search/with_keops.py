"""The CUDA back end for any cloud: one KeOps reduction over all pairs, which are never stored."""

import torch
from torch import Tensor

from .. import keops
from . import with_torch


def nearest(query: Tensor, points: Tensor, k: int) -> Tensor:
    if _is_single(query, points):
        return with_torch.nearest(query, points, k)
    distances = keops.squared_distances(query, points)
    return distances.argmin(dim=2) if k == 1 else distances.argKmin(k, dim=2)


def nearest_both_ways(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return nearest(a, b, 1), nearest(b, a, 1)  # One formula, so one compilation.


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    if _is_single(query, points):
        return with_torch.within(query, points, radius, k)
    batch, size, _ = points.shape
    numbers = torch.arange(size, dtype=points.dtype, device=points.device).expand(batch, size)
    # As KeOps parameters, the radius and the size can change without a new compilation.
    squared_radius, beyond = (keops.lazy(points.new_full((1,), value)) for value in (radius**2, size))
    outside = (keops.squared_distances(query, points) - squared_radius).step()
    keys = (keops.lazy(numbers[:, None, :, None]) + outside * beyond).Kmin(k, dim=2)
    return torch.where(keys < size, keys, -1).long()


def _is_single(query: Tensor, points: Tensor) -> bool:
    """KeOps would take a cloud of one point for a parameter, with no axis to reduce."""
    return min(query.shape[1], points.shape[1]) == 1
