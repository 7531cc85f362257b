"""The three earth mover's distances, beside their peers."""

from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from itertools import chain

import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor

from pcgen import ops

from .clouds import KINDS
from .contest import Contest, agree, contest_rows
from .neighbour_peers import map_clouds
from .table import Setup, Table

with redirect_stdout(None):  # Both import KeOps, which prints.
    import ot
    from geomloss import SamplesLoss

Distance = Callable[[Tensor, Tensor], Tensor]
CASES = [("shapes", 32, 256), ("shapes", 4, 2048)]


def solved_by(solver: Callable[[NDArray], float], a: Tensor, b: Tensor) -> Tensor:
    """Both solvers release the GIL, so the pairs are spread over threads."""
    return torch.tensor(map_clouds(lambda x, y: solver(cdist(x, y)), a.numpy(), b.numpy(), pooled=True))


def dense_approxmatch(a: Tensor, b: Tensor) -> Tensor:
    """The published rounds on one pair's stored matrix, without forming the plan."""
    distances = torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist")
    squared, supply, room, cost = distances.square(), a.new_ones(len(a)), b.new_ones(len(b)), 0
    for level in range(7, -2, -1):
        kernel = (squared * -(4.0**level)).clamp_min_(-40).exp_()  # Subnormal numbers would be slow.
        offer = supply / (kernel @ room + 1e-9)
        demand = room * (offer @ kernel)
        accept = room * (room / (demand + 1e-9)).clamp_max(1)
        supply, room = (supply - offer * (kernel @ accept)).clamp_min(0), (room - demand).clamp_min(0)
        cost += offer @ (kernel.mul_(distances) @ accept)
    return cost / len(a)


def by_pair(distance: Distance, a: Tensor, b: Tensor) -> Tensor:
    """One pair's matrix stays in the processor's cache, and GeomLoss would share a batch's diameter."""
    return torch.stack([distance(x, y) for x, y in zip(a, b, strict=True)])


# By the name of the metric
PEERS: dict[str, dict[str, Distance]] = {
    "emd": {
        "POT": partial(solved_by, lambda costs: ot.emd2([], [], costs, numItermax=10**9)),
        "SciPy": partial(solved_by, lambda costs: costs[linear_sum_assignment(costs)].mean()),
    },
    "approxmatch": {"dense torch": partial(by_pair, dense_approxmatch)},
    "sinkhorn": {"GeomLoss": partial(by_pair, SamplesLoss())},
}


def transport(metric: str, ours: Distance, a: Tensor, b: Tensor) -> Contest:
    peers = {name: partial(peer, a, b) for name, peer in PEERS[metric].items()}
    if a.shape[1] > 2048:
        peers.pop("SciPy", None)  # It would take many minutes.
    return Contest(partial(ours, a, b), peers)


def matching(a: Tensor, b: Tensor) -> Contest:
    def check(partners: Tensor, optimum: Tensor) -> None:
        agree((a - ops.group_points(b, partners)).norm(dim=2).mean(1), optimum)

    contest = transport("emd", ops.best_matching, a, b)
    return Contest(contest.ours, contest.peers, check)


def tables(setup: Setup) -> Iterator[Table]:
    exact_cases = [*CASES, ("shapes", 2, 8192), *((kind, 4, 1024) for kind in KINDS[1:])]
    yield Table(
        "Earth mover's distances",
        "The exact distance runs against POT and, up to 2,048 points, SciPy, whose times include their "
        "matrix of distances; it must be within 0.1% of their optimum. No library has `approxmatch` for "
        "the CPU, so its peer is the published algorithm in torch. Size is pairs x points. The target is "
        "2x.",
        chain(
            contest_rows(
                "earth_movers_distance",
                partial(transport, "emd", ops.earth_movers_distance),
                exact_cases,
                setup,
            ),
            contest_rows("best_matching", matching, CASES, setup),
            contest_rows("approxmatch", partial(transport, "approxmatch", ops.approxmatch), CASES, setup),
            contest_rows(
                "sinkhorn_divergence", partial(transport, "sinkhorn", ops.sinkhorn_divergence), CASES, setup
            ),
        ),
    )
