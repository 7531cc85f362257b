"""PointNet (Qi, Su, Mo and Guibas, CVPR 2017), without its transformation networks."""

from torch import Tensor, nn

from pcgen.model import Encoder, Inputs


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
            *(nn.Linear(128, width), nn.BatchNorm1d(width)),
        )

    def forward(self, inputs: Inputs) -> Tensor:
        assert inputs.points is not None
        features = self.mlp(inputs.points.flatten(0, 1))  # (B * N, width)
        return features.unflatten(0, inputs.points.shape[:2]).max(1).values  # (B, width)
