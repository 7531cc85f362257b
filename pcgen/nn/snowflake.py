"""SnowflakeNet's encoder, seed generator and point deconvolution. `width` is 128 in the paper."""

import torch
from torch import Tensor, nn

from pcgen.nn.dense import mlp
from pcgen.nn.joined import on_joined
from pcgen.nn.pooling import PooledMLP
from pcgen.nn.set_abstraction import SetAbstraction
from pcgen.nn.vector_attention import VectorAttention


class Residual(nn.Module):
    """A two-layer MLP beside a linear shortcut, on inputs that are joined."""

    def __init__(self, in_width: int, hidden: int, out: int) -> None:
        super().__init__()
        self.layers, self.shortcut = mlp([in_width, hidden, out]), nn.Linear(in_width, out)

    def forward(self, *parts: Tensor) -> Tensor:
        return on_joined(self.layers, *parts) + on_joined(self.shortcut, *parts)


class _Level(nn.Module):
    """Set abstraction over 16 neighbours, then attention among its centres."""

    def __init__(self, in_width: int, out: int, centres: int, inner: int) -> None:
        super().__init__()
        self.abstraction = SetAbstraction(in_width, [out // 2, out], centres, 16, norm=False)
        self.start, self.end = nn.Linear(out, inner), nn.Linear(inner, out)
        self.attention = VectorAttention(inner, inner)

    def forward(self, points: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        points, features = self.abstraction(points, features)
        inner = self.start(features)
        return points, features + self.end(self.attention(points, inner, inner, inner))


class SnowflakeEncoder(nn.Module):
    """From `(B, N, 3)` to a code of 4 x `width`."""

    def __init__(self, width: int, centres: int) -> None:
        super().__init__()
        self.fine = _Level(3, width, centres, width // 2)
        self.coarse = _Level(width, 2 * width, centres // 4, width // 2)
        self.pool = PooledMLP([2 * width + 3, 4 * width, 4 * width], norm=False)

    def forward(self, points: Tensor) -> Tensor:
        return self.pool(torch.cat(self.coarse(*self.fine(points, points)), 2))


class SnowflakeSeeds(nn.Module):
    """From a `(B, 1, 4 x width)` code to `(B, seeds, 3)`."""

    def __init__(self, width: int, seeds: int) -> None:
        super().__init__()
        self.split = nn.ConvTranspose1d(4 * width, width, seeds)
        self.first, self.last = Residual(5 * width, width, width), Residual(5 * width, width, width)
        self.middle = Residual(width, width // 2, width)
        self.place = mlp([width, width // 2, 3])

    def forward(self, code: Tensor) -> Tensor:
        features = _split(self.split, code)[:, 0]  # (B, seeds, width)
        return self.place(self.last(self.middle(self.first(features, code)), code))


class PointDeconvolution(nn.Module):
    """Splits each point into `factor` children, attending to how the step before split its own."""

    def __init__(self, width: int, factor: int) -> None:
        super().__init__()
        self.embed = mlp([3, width // 2, width])
        self.query = mlp([6 * width, 2 * width, width])
        self.value = Residual(2 * width, width, width)
        self.attention, self.end = VectorAttention(width, width // 2), nn.Linear(width // 2, width)
        self.narrow = mlp([width, width // 2, width // 4])
        self.split = nn.ConvTranspose1d(width // 4, width, factor, factor, bias=False)
        self.child = Residual(2 * width, width, width)
        self.offset = mlp([width, width // 2, 3])

    def forward(self, points: Tensor, code: Tensor, key: Tensor | None) -> tuple[Tensor, Tensor]:
        """The children `(B, N x factor, 3)`, and their features, which are the next step's `key`."""
        features = self.embed(points)  # (B, N, width)
        query = on_joined(self.query, features, features.amax(1, keepdim=True), code)
        key = query if key is None else key
        value = self.value(key, query)
        context = value + self.end(self.attention(points, query, key, value))
        children = self.child(_split(self.split, self.narrow(context)), context[:, :, None])
        points = points[:, :, None] + self.offset(children.relu()).tanh()  # (B, N, factor, 3)
        return points.flatten(1, 2), children.flatten(1, 2)


def _split(layer: nn.ConvTranspose1d, features: Tensor) -> Tensor:
    """`(B, N, C)` to `(B, N, kernel, out)`. The kernels never overlap, so it is one matrix product."""
    children = (features @ layer.weight.flatten(1)).unflatten(2, layer.weight.shape[1:]).mT
    return children if layer.bias is None else children + layer.bias
