"""The exact earth mover's distance."""

import numpy as np
import torch
from torch import Tensor

from .cpu.auction import match
from .grouping import group_points
from .threads import run_in_threads
from .transport import check_equal_sizes, finite_pairs
from .uncompiled import uncompiled

MAX_POINTS = 65_536


def earth_movers_distance(a: Tensor, b: Tensor) -> Tensor:
    """Mean unsquared distance under the best one-to-one matching: (B, N, 3) and (B, N, 3) to (B,).

    The result is the cost of a real matching, which the duality gap certifies to be at most 0.1% above the
    optimum, at any scale of coordinates. The matching is constant for gradients. A pair that holds a NaN or
    an infinity scores NaN. Offsets under 1e-150 of the pair's largest coordinate are not told apart.

    Memory is linear in N and time about quadratic; more than 65,536 points are refused. Pairs are matched on
    the CPU, one to a thread, even if the tensors are on CUDA; the result is on the tensors' device.
    Points on one straight line tie in very many ways, and can take 20 to 200 times as long as a surface.
    """
    _check(a, b)
    a, b, validity = finite_pairs(a, b)
    offsets = a - group_points(b, _partners(a, b))
    # Squares of very large or very small offsets would leave the type's range.
    unit = offsets.detach().abs().amax((1, 2)).clamp_min(torch.finfo(a.dtype).tiny)
    return (offsets / unit[:, None, None]).norm(dim=2).mean(1) * unit * validity


def best_matching(a: Tensor, b: Tensor) -> Tensor:
    """For each point of `a`, the index of its partner in `b` under `earth_movers_distance`: (B, N)."""
    _check(a, b)
    return _partners(*finite_pairs(a, b)[:2])


def _check(a: Tensor, b: Tensor) -> None:
    check_equal_sizes(a, b)
    if a.shape[1] > MAX_POINTS:
        raise ValueError(
            f"the exact distance takes at most {MAX_POINTS:,} points, got {tuple(a.shape)} and "
            f"{tuple(b.shape)}; sample the clouds down"
        )


@uncompiled
def _partners(a: Tensor, b: Tensor) -> Tensor:
    first, second = (cloud.detach().cpu().double().numpy() for cloud in (a, b))
    partners = np.empty(a.shape[:2], np.int64)

    def match_pair(pair: int) -> None:
        partners[pair] = match(first[pair], second[pair])

    run_in_threads(match_pair, len(partners))
    return torch.from_numpy(partners).to(a.device)
