"""Farthest-point sampling."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from .checks import check_clouds, check_count, working_precision
from .cpu.farthest import sample_farthest
from .threads import run_in_slices
from .uncompiled import uncompiled

POINTS_PER_THREAD = 4096


@uncompiled
def farthest_point_sample(points: Tensor, n: int) -> Tensor:
    """Indices `(B, n)` into `points` `(B, N, 3)`: first 0, then always the farthest from those before.

    No index repeats. The steps are short and sequential, so every device uses the CPU kernel.
    """
    check_clouds(points)
    check_count("n", n, points)
    clouds = np.ascontiguousarray(working_precision(points)[0].numpy(force=True))
    batch, size, _ = clouds.shape
    chosen = np.empty((batch, n), np.int64)
    run_in_slices(partial(sample_farthest, clouds, chosen), batch, POINTS_PER_THREAD // size)
    return torch.from_numpy(chosen) if points.is_cpu else torch.from_numpy(chosen).to(points.device)
