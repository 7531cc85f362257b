"""Loss terms that suit any model. Each maps `(output, target)` to a scalar."""

from torch import Tensor

from pcgen import ops
from pcgen.model import Output


def chamfer(output: Output, target: Tensor) -> Tensor:
    return ops.chamfer_distance(output.points, target).mean()


def emd(output: Output, target: Tensor) -> Tensor:
    count = min(output.points.shape[1], target.shape[1])  # Any first part of the truth is a fair sample.
    return ops.earth_movers_distance(output.points[:, :count], target[:, :count]).mean()
