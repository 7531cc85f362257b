"""Distances between the output and the truth, as loss terms."""

from torch import Tensor

from pcgen import ops
from pcgen.errors import PcgenError
from pcgen.losses.objective import Term
from pcgen.model import Output
from pcgen.nn.thinning import thin


class Chamfer(Term):
    """Mean squared distance to the nearest point, both directions added."""

    is_distance = True

    def forward(self, output: Output, target: Tensor) -> Tensor:
        return ops.chamfer_distance(output.points, target).mean()


class ChamferL1(Term):
    """Mean distance to the nearest point, both directions averaged."""

    is_distance = True

    def forward(self, output: Output, target: Tensor) -> Tensor:
        return ops.chamfer_distance(output.points, target, squared=False).mean() / 2


class EMD(Term):
    """Mean distance under the best one-to-one matching.

    Args:
        samples: Match only so many points of each cloud. A few spread an output evenly, at little cost.
    """

    is_distance = True

    def __init__(self, samples: int | None = None) -> None:
        super().__init__()
        if samples is not None and samples < 1:
            raise PcgenError(f"task.loss.emd.samples must be at least 1, not {samples}.")
        self.samples = samples

    def forward(self, output: Output, target: Tensor) -> Tensor:
        count = min(output.points.shape[1], target.shape[1])  # Any first part of the truth is a fair sample.
        points = output.points[:, :count]
        if self.samples and self.samples < count:
            points, count = thin(output.points, self.samples, random=True), self.samples
        return ops.earth_movers_distance(points, target[:, :count]).mean()
