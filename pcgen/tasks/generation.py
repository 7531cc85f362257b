"""Scores a generative model's new shapes, as a set, against test shapes."""

from collections.abc import Collection, Iterable
from typing import Any

import torch

from pcgen.data.dataset import EvaluationSet
from pcgen.metrics.sets import SET_METRICS, score_sets
from pcgen.model import Model

_METRICS = ("mmd_chamfer", "coverage_chamfer", "nna_chamfer")
_MOST_SHAPES = 1000  # Every pair of clouds is measured. Each of ShapeNet's usual categories fits.
_AT_ONCE = 16


@torch.no_grad()
def score_generation(
    model: Model, shapes: EvaluationSet, rows: Collection[int], metrics: Iterable[str], device: torch.device
) -> dict[str, Any]:
    """Findings on as many new shapes as `shapes` has among `rows`, or none if the model makes none.

    MMD, coverage and 1-NNA go by Chamfer distance, and any set metric among `metrics` is added. A sample
    has no category and no size of its own, so all shapes form one set, in the unit ball. The draws have a
    fixed seed, and every rank does the same work, so that none waits for another until DDP times out.
    """
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(0)
        scored = [index for index, row in enumerate(shapes.rows) if row in rows]
        chosen = torch.tensor(scored)[torch.randperm(len(scored))[:_MOST_SHAPES]]
        batches = []
        for part in chosen.split(_AT_ONCE):
            if (batch := model.sample(len(part), shapes.points)) is None:
                return {}
            batches.append(batch.float())
    references = torch.stack([torch.from_numpy(shapes[index]["truth"]) for index in chosen.tolist()])
    names = dict.fromkeys([*_METRICS, *(name for name in metrics if name in SET_METRICS)])
    scores = score_sets(torch.cat(batches), references.to(device), names, radius=1)
    title = f"{len(chosen):,} new shapes against as many test shapes, as one set in the unit ball"
    return {
        "generation": {"shapes": len(chosen), **scores},
        "tables": {title: [{name: f"{score:#.4g}" for name, score in scores.items()}]},
    }
