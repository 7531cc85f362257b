"""Fully connected layers: MLPs, and the decoder that makes a whole cloud with one."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.nn.thinning import thin


class RowNorm(nn.BatchNorm1d):
    """Batch norm of `(..., C)`, over all axes but the last."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.numel() == self.num_features:
            raise PcgenError("This model's batch norm needs two shapes in a step. Add more training shapes.")
        return super().forward(input.flatten(0, -2)).view_as(input)


def mlp(
    widths: Sequence[int], norm: bool = False, activation: Callable[[], nn.Module] = nn.ReLU
) -> nn.Sequential:
    """From `(..., widths[0])` to `(..., widths[-1])`. The last layer has no batch norm and no activation."""
    if min(widths) < 1:
        raise PcgenError(f"Every width of the model's layers must be at least 1, unlike {list(widths)}.")
    layers: list[nn.Module] = []
    for before, after in pairwise(widths[:-1]):
        layers += [nn.Linear(before, after), *([RowNorm(after)] if norm else []), activation()]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def normed_mlp(widths: Sequence[int]) -> nn.Sequential:
    """Batch norm and ReLU after every layer, the last too. A single width makes no layer."""
    layers = [*mlp(widths, norm=True), RowNorm(widths[-1]), nn.ReLU()] if len(widths) > 1 else []
    return nn.Sequential(*layers)


def classifier_head(width: int, classes: int) -> nn.Module:
    """From a code to a score for each class: PointNet's head, which PointNet++ and DGCNN share."""
    return mlp(
        [width, 512, 256, classes], norm=True, activation=lambda: nn.Sequential(nn.ReLU(), nn.Dropout(0.3))
    )


class DenseDecoder(nn.Module):
    """An MLP through `widths`, of which the first is the code's, to the coordinates of `points` points."""

    def __init__(self, widths: Sequence[int], points: int, norm: bool = True, tanh: bool = False) -> None:
        super().__init__()
        self.layers = mlp([*widths, 3 * points], norm)
        self.bound = nn.Tanh() if tanh else nn.Identity()

    def forward(self, code: Tensor, num_points: int) -> Tensor:
        points = self.bound(self.layers(code)).unflatten(1, (-1, 3))  # (B, points, 3)
        return thin(points, num_points, random=self.training)
