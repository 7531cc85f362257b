"""Scores of each output against its own truth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pcgen import ops
from pcgen.errors import unknown

DEFAULT_THRESHOLD = 0.01
_DENSITY_ALPHA = 1000


@dataclass
class _Pair:
    output: Tensor
    truth: Tensor
    threshold: float

    @cached_property
    def nearest(self) -> tuple[ops.Neighbours, ops.Neighbours]:
        """Output to truth, and truth to output: one search serves every metric."""
        return ops.nearest_neighbours(self.output, self.truth)

    def both_ways(self, reduce: Callable[[Tensor], Tensor]) -> Tensor:
        """`(2, B)`"""
        return torch.stack([reduce(side.distances) for side in self.nearest])


def _fscore(pair: _Pair) -> Tensor:
    precision, recall = pair.both_ways(lambda distances: (distances < pair.threshold).to(distances).mean(1))
    return 2 * precision * recall / (precision + recall).clamp_min(torch.finfo(precision.dtype).tiny)


def _density_aware_chamfer(pair: _Pair) -> Tensor:
    halves = []
    for (distances, indices), target in zip(pair.nearest, (pair.truth, pair.output), strict=True):
        hits = distances.new_zeros(target.shape[:2]).scatter_add_(1, indices, torch.ones_like(distances))
        weight = distances.shape[1] / target.shape[1] / hits.gather(1, indices)
        halves.append((1 - weight * torch.exp(-_DENSITY_ALPHA * distances.square())).mean(1))
    return (halves[0] + halves[1]) / 2


def _fidelity(pair: _Pair) -> Tensor:
    real = pair.truth.ne(0).any(2)  # Scans are padded with zeros, which are not geometry.
    return (pair.nearest[1].distances.square() * real).sum(1) / real.sum(1)


PAIR_METRICS: dict[str, Callable[[_Pair], Tensor]] = {
    "chamfer_l2": lambda pair: pair.both_ways(lambda distances: distances.square().mean(1)).sum(0),
    "chamfer_l1": lambda pair: pair.both_ways(lambda distances: distances.mean(1)).mean(0),
    "emd": lambda pair: ops.earth_movers_distance(pair.output, pair.truth),
    "approxmatch": lambda pair: ops.approxmatch(pair.output, pair.truth),
    "sinkhorn": lambda pair: ops.sinkhorn_divergence(pair.output, pair.truth),
    "fscore": _fscore,
    "dcd": _density_aware_chamfer,
    "hausdorff": lambda pair: pair.both_ways(lambda distances: distances.amax(1)).amax(0),
    "fidelity": _fidelity,
}


@torch.no_grad()
def score_pairs(
    output: Tensor, truth: Tensor, names: Iterable[str], threshold: float = DEFAULT_THRESHOLD
) -> dict[str, Tensor]:
    """`(B,)` unscaled scores under each name. A pair with NaN or infinity in it scores NaN."""
    pair, scores = _Pair(output, truth, threshold), {}
    for name in names:
        if name not in PAIR_METRICS:
            raise unknown("metric", name, PAIR_METRICS)
        scores[name] = PAIR_METRICS[name](pair)
    finite = output.isfinite().flatten(1).all(1) & truth.isfinite().flatten(1).all(1)
    return {name: score.where(finite, torch.nan) for name, score in scores.items()}
