"""The point sets that decoders fold."""

import math

import torch
from torch import Tensor

_GOLDEN = (math.sqrt(5) - 1) / 2


def sample_square(patches: int, num_points: int, random: bool, like: Tensor) -> Tensor:
    """`(patches, 2, n)` points of the unit square, with n just enough for `num_points` in all.

    They are uniform draws if `random`, as in training. Otherwise they are a Fibonacci lattice: fixed, so
    that evaluation repeats, and even for any n, which a regular grid is only for square numbers.
    """
    count = math.ceil(num_points / patches)
    if random:
        return torch.rand(patches, 2, count, device=like.device).to(like.dtype)
    steps = torch.arange(count, dtype=torch.float64) + 0.5
    return torch.stack([steps / count, steps * _GOLDEN % 1]).to(like).expand(patches, -1, -1)
