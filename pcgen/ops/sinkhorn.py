"""The debiased Sinkhorn divergence."""

import math

import torch
from torch import Tensor

from .checks import check_clouds
from .gaussian import MAX_COORDINATE, centre_and_sort, gaussian_sums
from .transport import finite_pairs, with_gradient

BLUR = 0.05
SCALING = 0.5


def sinkhorn_divergence(a: Tensor, b: Tensor) -> Tensor:
    """The debiased Sinkhorn divergence of Feydy et al. (2019): (B, N, 3) and (B, M, 3) to (B,).

    It equals GeomLoss's `SamplesLoss()` called on each pair alone: cost d^2 / 2, uniform weights, and one
    averaged update at each blur, which halves from the pair's diameter down to 0.05. No root is taken, so the
    result is a squared length, not comparable with `earth_movers_distance`. The blur is absolute and suits
    clouds of about unit size. Gradients are GeomLoss's too: the potentials are held constant.

    A pair that holds a NaN or a coordinate beyond 1e12 scores NaN. Memory is linear in N + M, time in N M.
    """
    check_clouds(a, b)
    a, b, validity = finite_pairs(a, b, MAX_COORDINATE)
    a, b = centre_and_sort(a, b)
    x, y = a.detach(), b.detach()
    schedule = _temperatures(torch.cat([x, y], dim=1))
    # One potential for each (queries, sources). Each is updated from the potential on its sources.
    problems, opposite = [(x, y), (y, x), (x, x), (y, y)], [1, 0, 2, 3]
    potentials = [
        _softmin(queries, sources, torch.zeros_like(sources[..., 0]), *schedule[0])[0]
        for queries, sources in problems
    ]
    for temperature, active in schedule:
        updates = [
            _softmin(*problem, potentials[other], temperature, active)[0]
            for problem, other in zip(problems, opposite, strict=True)
        ]
        potentials = [
            torch.where(active[:, None], (old + new) / 2, old)
            for old, new in zip(potentials, updates, strict=True)
        ]
    power = 2 if a.requires_grad or b.requires_grad else 0
    (ab, pull_ab), (ba, pull_ba), (aa, pull_aa), (bb, pull_bb) = (
        _softmin(*problem, potentials[other], *schedule[-1], power)
        for problem, other in zip(problems, opposite, strict=True)
    )
    from_a = with_gradient((ab - aa).sum(1), a, pull_ab - pull_aa) / a.shape[1]
    from_b = with_gradient((ba - bb).sum(1), b, pull_ba - pull_bb) / b.shape[1]
    return (from_a + from_b) * validity


def _temperatures(points: Tensor) -> list[tuple[Tensor, Tensor]]:
    """For each step, the squared blur (B,) and which pairs take part (B,): wider pairs need more steps."""
    diameter = (points.amax(1) - points.amin(1)).norm(dim=1).clamp_min(1e-6)
    everyone = torch.ones_like(diameter, dtype=torch.bool)
    steps = math.ceil(math.log(BLUR / diameter.max().item(), SCALING))
    blurs = [diameter * SCALING**step for step in range(steps)]
    return [
        (diameter**2, everyone),
        *((blur.clamp_min(BLUR) ** 2, blur > BLUR) for blur in blurs),
        (torch.full_like(diameter, BLUR**2), everyone),
    ]


def _softmin(
    queries: Tensor, sources: Tensor, potential: Tensor, temperature: Tensor, active: Tensor, power: int = 0
) -> tuple[Tensor, Tensor]:
    """Each query's soft minimum of d^2 / 2 - potential over the sources, and for `power` 2 its gradient."""
    log_weights = potential / temperature[:, None] - math.log(sources.shape[1])
    wanted = active[:, None].expand(queries.shape[:2])
    sums = gaussian_sums(queries, sources, log_weights, 0.5 / temperature, power, wanted)
    return -temperature[:, None] * sums.log_total, sums.pull
