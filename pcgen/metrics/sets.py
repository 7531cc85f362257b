"""Scores of a set of generated clouds against a set of references, with no pairing between them."""

import math
from collections.abc import Iterable
from functools import cache

import torch
from torch import Tensor

from pcgen import ops
from pcgen.errors import unknown
from pcgen.ops.checks import check_clouds

_DISTANCES = {"chamfer": "chamfer_distance", "emd": "earth_movers_distance", "approxmatch": "approxmatch"}
SET_METRICS = (
    "jsd",
    *(f"{kind}_{distance}" for distance in _DISTANCES for kind in ("mmd", "coverage", "nna")),
)
_GRID_SIDE = 28
_PAIRS_AT_ONCE = 64


@torch.no_grad()
def score_sets(
    samples: Tensor, references: Tensor, names: Iterable[str], radius: float = 0.5
) -> dict[str, float]:
    """Score `samples (S, N, 3)` against `references (R, N, 3)`. JSD's grid fills the ball of `radius`."""
    check_clouds(samples)
    check_clouds(references)
    sets = (samples, references)
    finite = all(clouds.isfinite().all() for clouds in sets)

    @cache
    def matrix(distance: str, rows: int, columns: int) -> Tensor:
        return distance_matrix(sets[rows], sets[columns], distance)

    scores = {}
    for name in names:
        if name not in SET_METRICS:
            raise unknown("set metric", name, SET_METRICS)
        kind, _, distance = name.partition("_")
        if not finite:
            scores[name] = math.nan
        elif kind == "jsd":
            scores[name] = _jensen_shannon(*(_occupancy(clouds, radius) for clouds in sets))
        elif kind == "mmd":
            scores[name] = matrix(distance, 0, 1).amin(0).mean().item()
        elif kind == "coverage":
            scores[name] = len(matrix(distance, 0, 1).argmin(1).unique()) / len(references)
        else:
            across = matrix(distance, 0, 1)
            own = torch.cat([matrix(distance, side, side).amin(1) for side in (0, 1)])
            other = torch.cat([across.amin(1), across.amin(0)])
            scores[name] = ((own < other).double() + (own == other) / 2).mean().item()
    return scores


def distance_matrix(rows: Tensor, columns: Tensor, distance: str) -> Tensor:
    """All pairs' distances. Within one set each pair is measured once, and no cloud is its own neighbour."""
    matrix = torch.full((len(rows), len(columns)), torch.inf, dtype=torch.float64)
    within = rows is columns
    for row, cloud in enumerate(rows):
        for start in range(row + 1 if within else 0, len(columns), _PAIRS_AT_ONCE):
            others = columns[start : start + _PAIRS_AT_ONCE]
            distances = getattr(ops, _DISTANCES[distance])(cloud.expand(len(others), -1, -1), others)
            matrix[row, start : start + len(others)] = distances
    return torch.minimum(matrix, matrix.T) if within else matrix


def _occupancy(clouds: Tensor, radius: float) -> Tensor:
    """The share of all points that lies nearest to each grid node inside the ball."""
    axis = torch.linspace(-radius, radius, _GRID_SIDE, device=clouds.device)
    nodes = torch.cartesian_prod(axis, axis, axis)
    nodes = nodes[nodes.norm(dim=1) <= radius]
    nearest = ops.knn(clouds.reshape(1, -1, 3), nodes[None], 1).indices.flatten()
    return nearest.bincount(minlength=len(nodes)).cpu().double() / len(nearest)


def _jensen_shannon(p: Tensor, q: Tensor) -> float:
    mixed, first, second = (torch.special.entr(shares).sum().item() for shares in ((p + q) / 2, p, q))
    return max(mixed - (first + second) / 2, 0.0) / math.log(2)
