"""PointNet (Qi, Su, Mo and Guibas, CVPR 2017), without its transformation networks."""

import torch
from torch import Tensor, nn

from pcgen import ops
from pcgen.model import Encoder, Inputs
from pcgen.nn.norm import mean_and_scale


class PointNet(Encoder):
    """One MLP on every point, then the maximum over the points.

    Args:
        width: Size of the code.
    """

    reads = "points"

    def __init__(self, width: int = 1024) -> None:
        super().__init__()
        self.width = width
        self.mlp = nn.Sequential(
            *(nn.Linear(3, 64), nn.BatchNorm1d(64), nn.ReLU(inplace=True)),
            *(nn.Linear(64, 128), nn.BatchNorm1d(128), nn.ReLU(inplace=True)),
        )
        self.last, self.norm = nn.Linear(128, width), nn.BatchNorm1d(width)

    def forward(self, inputs: Inputs) -> Tensor:
        assert inputs.points is not None
        features = self.mlp(inputs.points.flatten(0, 1)).unflatten(0, inputs.points.shape[:2])  # (B, N, 128)
        with torch.autocast(features.device.type, enabled=False):  # A covariance needs full precision.
            return self._pool(features.to(self.last.weight.dtype))

    def _pool(self, features: Tensor) -> Tensor:
        """`norm(last(features)).amax(1)`, without keeping those `(B, N, width)` values.

        Their statistics follow from the narrow features' covariance, and of each channel only the winning
        point has a gradient.
        """
        rows, weight = features.flatten(0, 1), self.last.weight

        def moments() -> tuple[Tensor, Tensor]:
            centre = rows.mean(0)
            centred = rows - centre
            covariance = centred.T @ centred / len(rows)  # (128, 128)
            return self.last(centre), (weight @ covariance * weight).sum(1).clamp_min(0)

        mean, scale = mean_and_scale(self.norm, moments, len(rows))
        with torch.no_grad():  # On a CPU, one cloud's values at a time stay in its cache.
            scaled = weight * scale[:, None]
            chunks = features.split(1 if features.is_cpu else len(features))
            winners = torch.cat([(scaled @ chunk.mT).max(2).indices for chunk in chunks])  # (B, width)
        best = (ops.group_points(features, winners) * weight).sum(2) + self.last.bias
        return (best - mean) * scale + self.norm.bias
