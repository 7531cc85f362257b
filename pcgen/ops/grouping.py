"""Picks points, or their features, by index."""

import torch
from torch import Tensor


def group_points(points: Tensor, indices: Tensor) -> Tensor:
    """Rows of `points` `(B, N, C)` at `indices` `(B, ...)`, as `(B, ..., C)`, with gradients."""
    if points.ndim != 3 or indices.ndim < 1 or points.shape[0] != indices.shape[0]:
        raise ValueError(
            f"points must be (B, N, C) and indices (B, ...), "
            f"got {tuple(points.shape)} and {tuple(indices.shape)}"
        )
    batch, size, channels = points.shape
    rows = indices.reshape(batch, -1).long()
    if torch.compiler.is_compiling() or not points.is_cpu or not rows.numel():
        return points.gather(1, rows[..., None].expand(-1, -1, channels)).view(*indices.shape, channels)
    # On a CPU, `gather` copies number by number, and this copies whole rows.
    if rows.min() < 0 or rows.max() >= size:
        raise IndexError(f"indices must be 0 to {size - 1} for points {tuple(points.shape)}")
    rows = rows + size * torch.arange(batch)[:, None]
    return points.flatten(0, 1).index_select(0, rows.flatten()).view(*indices.shape, channels)
