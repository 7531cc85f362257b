"""Every metric as one torchmetric, per category."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from pcgen.errors import unknown
from pcgen.metrics.pairs import DEFAULT_THRESHOLD, PAIR_METRICS, score_pairs
from pcgen.metrics.sets import SET_METRICS, score_sets

METRICS = (*PAIR_METRICS, *SET_METRICS)


class CloudMetrics(Metric):
    """Accumulates the named metrics. Set metrics keep every cloud until `compute`.

    Args:
        names: Any of `METRICS`.
        categories: The names that labels index.
        threshold: F-score's distance.
        radius: Of the ball that JSD's grid fills.
    """

    full_state_update = False
    scores: list[Tensor]
    labels: list[Tensor]
    ids: list[Tensor]
    outputs: list[Tensor]
    truths: list[Tensor]

    def __init__(
        self,
        names: Sequence[str] = ("chamfer_l2",),
        categories: Sequence[str] = ("all",),
        threshold: float = DEFAULT_THRESHOLD,
        radius: float = 0.5,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        for name in names:
            if name not in METRICS:
                raise unknown("metric", name, METRICS)
        self.pair_names = [name for name in names if name in PAIR_METRICS]
        self.set_names = [name for name in names if name in SET_METRICS]
        self.categories, self.threshold, self.radius = list(categories), threshold, radius
        for state in ("scores", "labels", "ids", *(("outputs", "truths") if self.set_names else ())):
            self.add_state(state, [], dist_reduce_fx="cat")

    def update(
        self, output: Tensor, truth: Tensor, labels: Tensor | None = None, ids: Tensor | None = None
    ) -> None:
        """Add a batch. Shapes with the same id (0 or more) count once, so padding for DDP changes nothing."""
        scores = self.score_batch(output, truth).values()
        zeros = torch.zeros(len(output), dtype=torch.long, device=output.device)
        self.scores.append(torch.stack(list(scores), 1) if scores else output.new_empty(len(output), 0))
        self.labels.append(zeros if labels is None else labels)
        self.ids.append(zeros - 1 if ids is None else ids)
        if self.set_names:
            self.outputs.append(output.detach())
            self.truths.append(truth.detach())

    def score_batch(self, output: Tensor, truth: Tensor) -> dict[str, Tensor]:
        return score_pairs(output, truth, self.pair_names, self.threshold)

    def compute(self) -> dict[str, Any]:
        """Unscaled scores: `over_shapes`, `over_categories`, each of the `categories`, and all `shapes`."""
        ids = dim_zero_cat(self.ids).tolist()
        positions = {(id_, at if id_ < 0 else 0): at for at, id_ in enumerate(ids)}
        kept = torch.tensor([positions[key] for key in sorted(positions)])
        scores, labels = dim_zero_cat(self.scores).cpu().double(), dim_zero_cat(self.labels).cpu()

        def summary(members: Tensor) -> dict[str, float]:
            means = dict(zip(self.pair_names, scores[members].mean(0).tolist(), strict=True))
            if self.set_names:
                sets = dim_zero_cat(self.outputs)[members], dim_zero_cat(self.truths)[members]
                means |= score_sets(*sets, self.set_names, self.radius)
            return means

        groups = {self.categories[label]: kept[labels[kept] == label] for label in labels.unique().tolist()}
        categories = {name: summary(members) for name, members in groups.items()}
        over_categories = {
            name: sum(means[name] for means in categories.values()) / len(categories)
            for name in self.pair_names + self.set_names
        }
        return {
            "over_shapes": summary(kept) if len(groups) > 1 else over_categories,
            "over_categories": over_categories,
            "categories": {
                name: {"shapes": len(groups[name]), **means} for name, means in categories.items()
            },
            "shapes": [
                {"id": ids[at], **dict(zip(self.pair_names, scores[at].tolist(), strict=True))}
                for at in kept.tolist()
            ],
        }
