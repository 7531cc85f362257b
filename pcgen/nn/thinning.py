"""Any number of points from a decoder whose layers fix its output's size."""

import torch
from torch import Tensor

from pcgen.errors import PcgenError


def thin(points: Tensor, count: int, random: bool) -> Tensor:
    """`count` of `(B, N, ...)` points: drawn afresh if `random`, so that all of them learn, or else fixed."""
    size = points.shape[1]
    if count > size:
        raise PcgenError(f"This model makes at most {size:,} points, not {count:,}.")
    if count == size:
        return points
    # A stride would keep the same child of every parent, or the same column of every grid.
    generator = None if random else torch.Generator().manual_seed(0)
    return points[:, torch.randperm(size, generator=generator)[:count].to(points.device)]
