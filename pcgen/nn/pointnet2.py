"""PointNet++ with single-scale grouping (Qi et al., NeurIPS 2017)."""

import torch

from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.pooling import PooledMLP
from pcgen.nn.set_abstraction import SetAbstraction


class PointNet2(Encoder):
    """Pools balls around 512 centres, then around 128, then everything. Its tokens are the 128 centres.

    Args:
        width: Size of the code.
    """

    reads = "points"

    def __init__(self, width: int = 1024) -> None:
        super().__init__()
        self.width, self.token_width = width, 256
        self.fine = SetAbstraction(0, [64, 64, 128], centres=512, neighbours=32, radius=0.2)
        self.coarse = SetAbstraction(128, [128, 128, 256], centres=128, neighbours=64, radius=0.4)
        self.whole = PooledMLP([3 + 256, 256, 512, width])

    def features(self, inputs: Inputs) -> Features:
        centres, tokens = self.fine(inputs.points)  # (B, 512, 3), (B, 512, 128)
        centres, tokens = self.coarse(centres, tokens.relu())  # (B, 128, 3), (B, 128, 256)
        tokens = tokens.relu()
        return Features(self.whole(torch.cat([centres, tokens], 2)).relu(), tokens, centres)
