"""Picks points, or their features, by index."""

from torch import Tensor


def group_points(points: Tensor, indices: Tensor) -> Tensor:
    """Rows of `points` `(B, N, C)` at `indices` `(B, ...)`, as `(B, ..., C)`, with gradients."""
    if points.ndim != 3 or indices.ndim < 1 or points.shape[0] != indices.shape[0]:
        raise ValueError(
            f"points must be (B, N, C) and indices (B, ...), "
            f"got {tuple(points.shape)} and {tuple(indices.shape)}"
        )
    channels = points.shape[2]
    rows = indices.reshape(indices.shape[0], -1, 1).long().expand(-1, -1, channels)
    return points.gather(1, rows).view(*indices.shape, channels)
