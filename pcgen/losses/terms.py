"""Distances between the output and the truth, as loss terms."""

from torch import Tensor

from pcgen import ops
from pcgen.losses.objective import Term
from pcgen.model import Output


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
    """Mean distance under the best one-to-one matching."""

    is_distance = True

    def forward(self, output: Output, target: Tensor) -> Tensor:
        count = min(output.points.shape[1], target.shape[1])  # Any first part of the truth is a fair sample.
        return ops.earth_movers_distance(output.points[:, :count], target[:, :count]).mean()
