"""PointNet (Qi et al., CVPR 2017)."""

from typing import Literal

import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.model import Encoder, Features, Inputs
from pcgen.nn.dense import mlp, normed_mlp
from pcgen.nn.penalties import add_penalty
from pcgen.nn.pooling import PooledMLP

ORTHOGONALITY_WEIGHT = 1e-3


class TNet(nn.Module):
    """Multiplies a cloud's rows by a matrix that it predicts from them."""

    def __init__(self, size: int, penalised: bool = False) -> None:
        super().__init__()
        self.penalised = penalised
        self.pooled = PooledMLP([size, 64, 128, 1024])
        self.predict = mlp([1024, 512, 256, size * size], norm=True)

    def forward(self, rows: Tensor) -> Tensor:
        identity = torch.eye(rows.shape[2], device=rows.device)
        matrix = self.predict(self.pooled(rows).relu()).view(-1, *identity.shape) + identity
        if self.penalised and self.training:
            distance = torch.linalg.matrix_norm(matrix @ matrix.mT - identity)
            add_penalty("orthogonality", ORTHOGONALITY_WEIGHT * distance.mean())
        return rows @ matrix


class PointNet(Encoder):
    """One MLP on every point, then the maximum over the points. Its tokens are the last hidden layer.

    Args:
        width: Size of the code.
        hidden: Hidden widths of the MLP.
        tnets: Learnt transformations: none, of the input, or also of the first hidden layer. The last is
            kept near a rotation by a term of the loss, with weight 0.001.
        head: Widths between the maximum and the code, the pooled width first. AtlasNet has [1024].
        relu: Whether the pooled layer has a ReLU too, as in L-GAN.
    """

    reads = "points"

    def __init__(
        self,
        width: int = 1024,
        hidden: tuple[int, ...] = (64, 128),
        tnets: Literal["none", "input", "both"] = "none",
        head: tuple[int, ...] = (),
        relu: bool = False,
    ) -> None:
        super().__init__()
        if not hidden or tnets not in ("none", "input", "both"):
            raise PcgenError("pointnet needs a `hidden` width, and `tnets` of none, input or both.")
        self.width, self.token_width, after = width, hidden[-1], [*head, width]
        self.mlp = PooledMLP([3, *hidden, after[0]])
        if tnets == "both":
            self.mlp.hidden.insert(3, TNet(hidden[0], penalised=True))  # After linear, norm and ReLU
        if tnets != "none":
            self.mlp.hidden.insert(0, TNet(3))
        self.head = nn.Sequential(*[nn.ReLU()] * relu, *normed_mlp(after))

    def features(self, inputs: Inputs) -> Features:
        assert inputs.points is not None
        tokens = self.mlp.hidden(inputs.points)  # (B, N, hidden[-1])
        return Features(self.head(self.mlp.pool(tokens)), tokens, inputs.points)
