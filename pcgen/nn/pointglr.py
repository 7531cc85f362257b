"""The encoder of PointGLR (Rao et al., CVPR 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen.errors import PcgenError
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.dense import mlp
from pcgen.nn.pooling import PooledMLP, group_max
from pcgen.nn.set_abstraction import SetAbstraction


class Projections(nn.Module):
    """Takes each level's `(B, n, C)` features into one shared space, at unit length."""

    def __init__(self, widths: Sequence[int], shared: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(mlp([width, min(width, 512), shared], norm=True) for width in widths)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        pairs = zip(self.heads, levels, strict=True)
        return [functional.normalize(head(level), dim=2) for head, level in pairs]


def join_levels(levels: Sequence[Tensor]) -> Tensor:
    """The code: each projected level's maximum, side by side."""
    return torch.cat([group_max(level)[0] for level in levels], 1)


class PointGLR(Encoder):
    """A small PointNet++ whose code joins all its three levels. Its tokens are the second level's centres.

    Args:
        width: Size of the code, of which each level gives a third.
    """

    reads = "points"

    def __init__(self, width: int = 1536) -> None:
        super().__init__()
        if width % 3:
            raise PcgenError(f"The width of the encoder pointglr must be a multiple of 3, not {width}.")
        self.width, self.token_width = width, 512
        self.fine = SetAbstraction(0, [64, 128], centres=512, neighbours=48, radius=0.23)
        self.coarse = SetAbstraction(128, [128, 512], centres=128, neighbours=64, radius=0.32)
        self.whole = PooledMLP([3 + 512, 1024])
        self.projections = Projections([128, 512, 1024], width // 3)

    def features(self, inputs: Inputs) -> Features:
        centres, fine = self.fine(inputs.points)  # (B, 512, 3), (B, 512, 128)
        centres, coarse = self.coarse(centres, fine := fine.relu())  # (B, 128, 3), (B, 128, 512)
        whole = self.whole(torch.cat([centres, coarse := coarse.relu()], 2)).relu()  # (B, 1024)
        return Features(join_levels(self.projections([fine, coarse, whole[:, None]])), coarse, centres)
