"""The encoder of PCN (Yuan et al., 3DV 2018)."""

from torch import nn
from torch.nn import functional

from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.pooling import PooledMLP


class PCNEncoder(Encoder):
    """Two PointNets without batch norm. The second sees each point's features beside the first one's code.

    Args:
        width: Size of the code.
    """

    reads = "points"

    def __init__(self, width: int = 1024) -> None:
        super().__init__()
        self.width, self.token_width = width, 512
        self.first = PooledMLP([3, 128, 256], norm=False)
        self.join = nn.Linear(256 + 256, 512)
        self.second = PooledMLP([512, width], norm=False)

    def features(self, inputs: Inputs) -> Features:
        assert inputs.points is not None
        hidden, last = self.first.hidden(inputs.points), self.first.last  # (B, N, 128)
        # No ReLU parts `last` from `join`, so one product does both; the code's part runs once per shape.
        of_point, of_code = self.join.weight.chunk(2, 1)
        per_shape = functional.linear(self.first.pool(hidden), of_code, self.join.bias + of_point @ last.bias)
        tokens = (functional.linear(hidden, of_point @ last.weight) + per_shape[:, None]).relu_()
        return Features(self.second(tokens), tokens, inputs.points)
