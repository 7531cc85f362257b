"""Farthest-point sampling."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from . import cuda
from .checks import check_clouds, check_count, working_precision
from .cpu.farthest import sample_farthest
from .threads import run_in_slices
from .uncompiled import uncompiled

POINTS_PER_THREAD = 4096
MOST_IN_REGISTERS = 8192


@uncompiled
def farthest_point_sample(points: Tensor, n: int) -> Tensor:
    """Indices `(B, n)` into `points` `(B, N, 3)`: first 0, then always the farthest from those before.

    No index repeats. The steps are short and sequential, so what no one GPU kernel can hold goes to the CPU.
    """
    check_clouds(points)
    check_count("n", n, points)
    (points,) = working_precision(points.detach())
    if cuda.serves(points) and points.shape[1] <= MOST_IN_REGISTERS:
        from .cuda import farthest

        return farthest.sample_farthest(points.contiguous(), n)
    clouds = np.ascontiguousarray(points.numpy(force=True))
    batch, size, _ = clouds.shape
    chosen = np.empty((batch, n), np.int64)
    run_in_slices(partial(sample_farthest, clouds, chosen), batch, POINTS_PER_THREAD // size)
    return torch.from_numpy(chosen) if points.is_cpu else torch.from_numpy(chosen).to(points.device)
