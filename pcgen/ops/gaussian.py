"""Sums of Gaussians over all pairs of points, in linear memory: the step that soft matchings repeat."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from . import keops
from .cpu.gaussian import LOWEST, TILE, sum_gaussians
from .threads import run_in_threads
from .uncompiled import uncompiled

PAIRS_PER_CHUNK = 2**22
MAX_COORDINATE = 1e12  # Beyond it, a real exponent could fall below LOWEST.


class GaussianSums(NamedTuple):
    """Per query. The means weigh each source by its share of the total, and are zero for `power` 0."""

    log_total: Tensor  # (B, N)
    cost: Tensor  # (B, N): the mean of distance ** power
    pull: Tensor  # (B, N, 3): the mean gradient of distance ** power / power with respect to the query


@uncompiled
def gaussian_sums(
    queries: Tensor,
    sources: Tensor,
    log_weights: Tensor,
    sharpness: Tensor | float,
    power: int = 0,
    wanted: Tensor | None = None,
    floor: float = LOWEST / 2,
) -> GaussianSums:
    """Sum exp(log_weight - sharpness * distance ** 2) over `sources` (B, M, 3) for `queries` (B, N, 3).

    `sharpness` is one number or one per pair. `power` is 0, 1 or 2. Two hints let the CPU skip work: only the
    `wanted` queries (B, N) need an answer, and terms whose logarithm is under `floor` may be left out.
    It is fastest on clouds from `centre_and_sort`. Inputs must be finite, but for log weights of -inf, and
    must not require gradients.
    """
    sharpness = torch.as_tensor(sharpness, dtype=queries.dtype, device=queries.device).expand(len(queries))
    log_weights = log_weights.clamp_min(LOWEST)
    if queries.is_cpu:
        sums = _with_numba(queries, sources, log_weights, sharpness, power, wanted, floor)
    # KeOps would take a cloud of one point for a constant.
    elif queries.is_cuda and min(queries.shape[1], sources.shape[1]) > 1 and keops.available(queries.device):
        sums = _with_keops(queries, sources, log_weights, sharpness, power)
    else:
        sums = _with_torch(queries, sources, log_weights, sharpness, power)
    return GaussianSums(sums[..., 0], sums[..., 1], sums[..., 2:])


def centre_and_sort(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Move each pair to the origin, and order its points so that neighbours in space are close in memory."""
    centre = b.detach().mean(1, keepdim=True)
    return _in_z_order(a - centre), _in_z_order(b - centre)


def _in_z_order(cloud: Tensor) -> Tensor:
    if not cloud.is_cpu:
        return cloud
    offsets = cloud.detach() - cloud.detach().amin(1, keepdim=True)
    cells = (offsets / offsets.amax((1, 2), keepdim=True)).nan_to_num().mul(255).long()
    spread_bits = torch.tensor([int(f"{cell:b}", 8) for cell in range(256)])
    codes = (spread_bits[cells] << torch.arange(3)).sum(2, keepdim=True)
    return cloud.gather(1, codes.argsort(dim=1, stable=True).expand_as(cloud))


def _with_numba(
    queries: Tensor,
    sources: Tensor,
    log_weights: Tensor,
    sharpness: Tensor,
    power: int,
    wanted: Tensor | None,
    floor: float,
) -> Tensor:
    points, sharpnesses = queries.contiguous().numpy(), sharpness.numpy()
    columns = torch.cat([sources.mT, log_weights[:, None]], dim=1).numpy()  # (B, 4, M)
    needed = np.ones(points.shape[:2], bool) if wanted is None else wanted.numpy()
    sums = np.zeros((*points.shape[:2], 5), points.dtype)
    sums[..., 0] = LOWEST
    parts = math.ceil(torch.get_num_threads() / len(points))  # A small batch still fills every core.

    def sum_part(job: int) -> None:
        pair, part = divmod(job, parts)
        rows = np.flatnonzero(needed[pair])
        # Whole tiles, so that the split changes no result.
        share = TILE * math.ceil(len(rows) / parts / TILE)
        rows = rows[part * share : (part + 1) * share]
        live = columns[pair].compress(columns[pair, 3] >= floor, axis=1)
        sum_gaussians(points[pair], rows, live, sharpnesses[pair], floor, power, sums[pair])

    run_in_threads(sum_part, len(points) * parts)
    return torch.from_numpy(sums)


def _with_keops(
    queries: Tensor, sources: Tensor, log_weights: Tensor, sharpness: Tensor, power: int
) -> Tensor:
    sums = queries.new_zeros(*queries.shape[:2], 5)
    offsets = keops.lazy(queries[:, :, None]) - keops.lazy(sources[:, None])  # (B, N, M, 3)
    squared = offsets.sqnorm2()
    exponents = (
        keops.lazy(log_weights[:, None, :, None]) - keops.lazy(sharpness[:, None, None, None]) * squared
    )
    sums[..., :1] = exponents.logsumexp(dim=2)
    if power:
        moments = squared.concat(offsets)
        if power == 1:
            moments = moments * squared.rsqrt()  # KeOps defines rsqrt(0) as 0.
        sums[..., 1:] = exponents.sumsoftmaxweight(moments, dim=2)
    return sums


def _with_torch(
    queries: Tensor, sources: Tensor, log_weights: Tensor, sharpness: Tensor, power: int
) -> Tensor:
    sums = queries.new_zeros(*queries.shape[:2], 5)
    rows = max(1, PAIRS_PER_CHUNK // log_weights.numel())
    for chunk, out in zip(queries.split(rows, dim=1), sums.split(rows, dim=1), strict=True):
        offsets = chunk[:, :, None] - sources[:, None]  # (B, rows, M, 3)
        squared = (offsets * offsets).sum(3)
        exponents = log_weights[:, None] - sharpness[:, None, None] * squared
        out[..., 0] = exponents.logsumexp(2)
        if power:
            shares = exponents.softmax(2)
            if power == 1:
                shares *= (squared + 1e-30).rsqrt()
            out[..., 1] = (shares * squared).sum(2)
            out[..., 2:] = (shares[..., None] * offsets).sum(2)
    return sums
