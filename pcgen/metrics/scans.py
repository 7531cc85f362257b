"""What can be said of a completion that has no truth, as on KITTI."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pcgen.metrics.cloud_metrics import CloudMetrics
from pcgen.metrics.pairs import score_pairs
from pcgen.metrics.sets import distance_matrix


class ScanMetrics(CloudMetrics):
    """`update` takes zero-padded scans in the truth's place, and gives each output's `fidelity` to its scan.

    Args:
        categories: The names that labels index.
        references: `(R, N, 3)` complete shapes. With them, `mmd` is the Chamfer distance to the nearest.
    """

    references: Tensor | None

    def __init__(self, categories: Sequence[str], references: Tensor | None = None) -> None:
        super().__init__(["fidelity"], categories)
        self.register_buffer("references", references, persistent=False)
        if references is not None:
            self.pair_names.append("mmd")

    @torch.no_grad()
    def score_batch(self, output: Tensor, truth: Tensor) -> dict[str, Tensor]:
        scores = score_pairs(output, truth, ["fidelity"])
        if self.references is not None:
            scores["mmd"] = distance_matrix(output, self.references, "chamfer").amin(1).to(output)
        return scores
