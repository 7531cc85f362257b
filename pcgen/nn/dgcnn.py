"""DGCNN (Wang et al., ACM TOG 2019)."""

from itertools import pairwise

import torch
from torch import nn

from pcgen.errors import PcgenError
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.dense import RowNorm
from pcgen.nn.edge_conv import EdgeConv, neighbour_indices
from pcgen.nn.pooling import group_max


class DGCNN(Encoder):
    """EdgeConvs, each on the nearest neighbours in its own input. Its tokens are their outputs, joined.

    Args:
        width: Size of the code: half for the maximum over the points, and half for the mean. The paper's
            classifier has 2048.
        hidden: Widths of the EdgeConvs.
        neighbours: Of each point, itself included.
    """

    reads = "points"

    def __init__(
        self, width: int = 1024, hidden: tuple[int, ...] = (64, 64, 128, 256), neighbours: int = 20
    ) -> None:
        super().__init__()
        if width % 2 or not hidden or min(width, neighbours, *hidden) < 1:
            raise PcgenError("dgcnn needs an even `width`, and `hidden` widths and `neighbours` from 1 up.")
        self.width, self.token_width, self.neighbours = width, sum(hidden), neighbours
        self.layers = nn.ModuleList(EdgeConv(*widths) for widths in pairwise([3, *hidden]))
        self.last = nn.Sequential(
            nn.Linear(sum(hidden), width // 2, bias=False), RowNorm(width // 2), nn.LeakyReLU(0.2)
        )

    def features(self, inputs: Inputs) -> Features:
        assert inputs.points is not None
        levels = [inputs.points]
        for layer in self.layers:
            levels.append(layer(levels[-1], neighbour_indices(levels[-1], levels[-1], self.neighbours)))
        tokens = torch.cat(levels[1:], 2)  # (B, N, sum(hidden))
        last = self.last(tokens)
        return Features(torch.cat([group_max(last)[0], last.mean(1)], 1), tokens, inputs.points)
