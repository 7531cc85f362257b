"""Scores of a set of generated clouds against a set of references, with no pairing between them."""

import math
from collections.abc import Iterable, Sequence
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
            scores[name] = _jensen_shannon(*_occupancies(sets, radius))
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
    wanted = torch.ones_like(matrix, dtype=torch.bool)
    for pairs in (wanted.triu(1) if within else wanted).nonzero().split(_PAIRS_AT_ONCE):
        if len(pairs):  # A set of one cloud has none.
            row, column = pairs.T
            matrix[row, column] = getattr(ops, _DISTANCES[distance])(rows[row], columns[column]).to(matrix)
    return torch.minimum(matrix, matrix.T) if within else matrix


def _occupancies(sets: Sequence[Tensor], radius: float) -> list[Tensor]:
    """For each set, the share of its points that lies nearest to each grid node inside the ball."""
    axis = torch.linspace(-radius, radius, _GRID_SIDE, device=sets[0].device)
    nodes = torch.cartesian_prod(axis, axis, axis)
    nodes = nodes[nodes.norm(dim=1) <= radius]
    points = [clouds.reshape(-1, 3) for clouds in sets]
    nearest = ops.knn(torch.cat(points)[None], nodes[None], 1).indices.flatten()
    parts = nearest.split([len(each) for each in points])
    return [part.bincount(minlength=len(nodes)).cpu().double() / len(part) for part in parts]


def _jensen_shannon(p: Tensor, q: Tensor) -> float:
    mixed, first, second = (torch.special.entr(shares).sum().item() for shares in ((p + q) / 2, p, q))
    return max(mixed - (first + second) / 2, 0.0) / math.log(2)
