"""Each benchmark's conventions under one name. Scores are comparable only within a protocol."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pcgen.errors import unknown
from pcgen.metrics.cloud_metrics import CloudMetrics
from pcgen.metrics.pairs import DEFAULT_THRESHOLD
from pcgen.metrics.remembering import RememberedMetrics


@dataclass(frozen=True)
class Protocol:
    name: str
    points: int | None  # None takes the clouds whole.
    unit_ball: bool  # Score in the truth's unit ball, or else in the data's own units.
    scales: dict[str, float]  # Its metrics, and what its tables multiply each by.
    average: Literal["over_shapes", "over_categories"] = "over_shapes"
    threshold: float = DEFAULT_THRESHOLD
    separate_input: bool = False  # An auto-encoder reads one sample and is scored against another.

    def with_points(self, points: int) -> "Protocol":
        """Truth is never padded, so data with too few points is scored under another name."""
        if self.points is None or points >= self.points:
            return self
        return replace(self, name=f"{self.name}@{points}", points=points)

    def with_metrics(self, names: str | Sequence[str] | None) -> "Protocol":
        """The same conventions for other metrics, as a list or joined by commas. Chamfer is always there."""
        names = names.split(",") if isinstance(names, str) else names or list(self.scales)
        chosen = dict.fromkeys([*(name.strip() for name in names), "chamfer_l2"])
        return replace(self, scales={name: self.scales.get(name, 1) for name in chosen})

    def create_metrics(self, categories: Sequence[str], remember: bool = False) -> CloudMetrics:
        """`remember` is for clouds that later tests will score too."""
        kind = RememberedMetrics if remember else CloudMetrics
        return kind(list(self.scales), categories, self.threshold, radius=1 if self.unit_ball else 0.5)

    def describe(self) -> dict[str, Any]:
        """What every stored score carries."""
        conventions = {
            key: getattr(self, key) for key in ("points", "unit_ball", "average", "threshold", "scales")
        }
        return {"protocol": self.name, "conventions": conventions}


PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol("dissertation", 2048, True, {"chamfer_l2": 1e3, "approxmatch": 1e2}),
        Protocol("few_shot", 2048, True, {"chamfer_l2": 1e2, "sinkhorn": 1e2}, "over_categories"),
        Protocol("atlasnet", 2500, True, {"chamfer_l2": 1e3, "fscore": 1}, threshold=math.sqrt(0.001)),
        Protocol("pointflow", 2048, False, {"chamfer_l2": 1e4, "approxmatch": 1e2}, separate_input=True),
        Protocol("completion", 2048, True, {"chamfer_l2": 1e3, "chamfer_l1": 1e3}),
        Protocol("pcn", 16384, False, {"chamfer_l1": 1e3, "chamfer_l2": 1e3, "fscore": 1}, "over_categories"),
        Protocol("completion3d", 2048, False, {"chamfer_l2": 1e4, "approxmatch": 1}),
        Protocol("shapenet55", 8192, True, {"chamfer_l2": 1e3, "fscore": 1}, "over_categories"),
        Protocol("mvp", 2048, False, {"chamfer_l2": 1e4, "chamfer_l1": 1, "fscore": 1}),
        Protocol("kitti", None, False, {"fidelity": 1}),
        Protocol("as_given", None, False, {"chamfer_l2": 1, "chamfer_l1": 1, "fscore": 1, "hausdorff": 1}),
    ]
}


def get_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]
