"""The graph encoder of FoldingNet (Yang et al., CVPR 2018)."""

import torch
from torch import Tensor

from pcgen import ops
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.dense import mlp
from pcgen.nn.edge_conv import neighbour_indices, neighbour_max
from pcgen.nn.pooling import PooledMLP


def local_covariance(points: Tensor, neighbours: Tensor) -> Tensor:
    """`(B, N, 3, 3)`, of each point's neighbours."""
    groups = ops.group_points(points, neighbours)  # (B, N, k, 3)
    centred = groups - groups.mean(2, keepdim=True)
    return (centred[..., None] * centred[..., None, :]).mean(2)


class GraphEncoder(Encoder):
    """MLPs on each point and its local covariance, with two maxima over its 16 nearest points between them.

    Args:
        width: Size of the code.
    """

    reads = "points"

    def __init__(self, width: int = 512) -> None:
        super().__init__()
        self.width, self.token_width = width, 128
        self.first, self.second = mlp([12, 64, 64, 64]), mlp([64, 64, 128])
        self.third, self.head = PooledMLP([128, 128, 1024], norm=False), mlp([1024, 512, width])

    def features(self, inputs: Inputs) -> Features:
        points = inputs.points
        assert points is not None
        neighbours = neighbour_indices(points, points, 16)
        tokens = torch.cat([points, local_covariance(points, neighbours).flatten(2)], 2)  # (B, N, 12)
        for layers in (self.first, self.second):
            tokens = neighbour_max(layers(tokens), neighbours).relu()
        return Features(self.head(self.third(tokens)), tokens, points)
