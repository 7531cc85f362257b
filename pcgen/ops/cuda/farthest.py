"""Farthest-point sampling. One program holds a whole cloud in its registers, and takes every step."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .search import load_points


@triton.jit(do_not_specialize=["size", "count"])
def _sample(
    points: tl.tensor, chosen: tl.tensor, size: tl.tensor, count: tl.tensor, block: tl.constexpr
) -> None:
    item, rows = tl.program_id(0).to(tl.int64), tl.arange(0, block)
    cloud = points + 3 * size * item
    x, y, z = load_points(cloud, tl.minimum(rows, size - 1))
    gaps = tl.where(rows < size, float("inf"), -1.0)  # -1 for what may not be picked
    step, pick = 0, 0
    while step < count:
        tl.store(chosen + count * item + step, pick)
        u, v, w = load_points(cloud, pick)
        squares = (x - u) * (x - u) + (y - v) * (y - v) + (z - w) * (z - w)
        gaps = tl.where(rows == pick, -1.0, tl.where(squares < gaps, squares, gaps))  # No NaN gets in.
        # Such floats sort as their bits do, and a GPU reduces integers in one instruction.
        keys = gaps.to(tl.int32, bitcast=True)
        pick = tl.min(tl.where(keys == tl.max(keys, 0), rows, block), 0)
        step += 1


def sample_farthest(points: Tensor, count: int) -> Tensor:
    batch, size, _ = points.shape
    chosen = points.new_empty(batch, count, dtype=torch.int64)
    block = max(triton.next_power_of_2(size), 256)
    with torch.cuda.device_of(points):
        _sample[(batch,)](points, chosen, size, count, block, num_warps=max(block // 512, 1))
    return chosen
