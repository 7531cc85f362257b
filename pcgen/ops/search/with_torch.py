"""The back end for any device: plain torch, on as many queries at a time as a fixed budget allows."""

from collections.abc import Iterator

import torch
from torch import Tensor

PAIRS_PER_CHUNK = 2**24


def nearest(query: Tensor, points: Tensor, k: int) -> Tensor:
    chunks = _squared_distances(query, points)
    return torch.cat(
        [chunk.argmin(2, True) if k == 1 else chunk.topk(k, largest=False)[1] for chunk in chunks], 1
    )


def nearest_both_ways(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return nearest(a, b, 1), nearest(b, a, 1)


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    size = points.shape[1]
    numbers = torch.arange(size, dtype=torch.int32, device=points.device)
    keys = (torch.where(chunk < radius**2, numbers, size) for chunk in _squared_distances(query, points))
    lowest = torch.cat([chunk.topk(k, largest=False).values for chunk in keys], 1)
    return torch.where(lowest < size, lowest, -1).long()


def _squared_distances(query: Tensor, points: Tensor) -> Iterator[Tensor]:
    """`(B, rows, M)` chunks, from differences: a matrix product would cancel far from the origin."""
    batch, size, _ = points.shape
    columns = points.permute(2, 0, 1).contiguous()[:, :, None]  # (D, B, 1, M)
    for rows in query.split(max(1, PAIRS_PER_CHUNK // (batch * size)), dim=1):
        total = rows.new_zeros(batch, rows.shape[1], size)
        for axis, column in enumerate(columns):
            difference = rows[:, :, axis, None] - column
            total.addcmul_(difference, difference)
        yield total
