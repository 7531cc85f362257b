"""AdaPoinTr's layers: a grouper that turns a cloud into tokens, and blocks that know where tokens lie."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen import ops
from pcgen.nn.dense import mlp
from pcgen.nn.edge_conv import EdgeConv, neighbour_indices
from pcgen.nn.joined import on_joined

_GROUPER_NEIGHBOURS, _TOKEN_NEIGHBOURS = 16, 8


class Grouper(nn.Module):
    """Four edge convolutions by position, through twice `tokens` centres down to `tokens`."""

    width = 128

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.counts = (None, 2 * tokens, None, tokens)
        self.embed = nn.Linear(3, 8)
        widths = (8, 32), (32, 64), (64, 64), (64, self.width)
        self.layers = nn.ModuleList(EdgeConv(*each, norm="group") for each in widths)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The centres `(B, T, 3)` and their features `(B, T, 128)`."""
        features = self.embed(points)
        for layer, count in zip(self.layers, self.counts, strict=True):
            centres, own = points, features
            if count and count < points.shape[1]:
                picked = ops.farthest_point_sample(points, count)
                centres, own = ops.group_points(points, picked), ops.group_points(features, picked)
            features = layer(features, neighbour_indices(centres, points, _GROUPER_NEIGHBOURS), own)
            points = centres
        return points, features


class Graph(NamedTuple):
    """What each token may see of others."""

    neighbours: Tensor  # (B, T, k)
    mask: Tensor | None = None  # (T, S), true where it may attend


def token_graph(points: Tensor, others: Tensor, hidden: int = 0) -> Graph:
    """Within one cloud, the last `hidden` tokens see all the others, but are not seen by them."""
    if not hidden:
        return Graph(neighbour_indices(points, others, _TOKEN_NEIGHBOURS))
    shown = points.shape[1] - hidden
    count = min(_TOKEN_NEIGHBOURS, shown)
    ordinary = neighbour_indices(points[:, :shown], others[:, :shown], count)
    neighbours = torch.cat([ordinary, neighbour_indices(points[:, shown:], others, count)], 1)
    is_shown = torch.arange(points.shape[1], device=points.device) < shown
    return Graph(neighbours, is_shown[None] | ~is_shown[:, None])


class Attention(nn.Module):
    """What tokens gain from each other or a `memory`. If `local`, an edge convolution runs beside it."""

    def __init__(self, width: int, heads: int, local: bool, cross: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.memory_norm = nn.LayerNorm(width), nn.LayerNorm(width) if cross else None
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.local = EdgeConv(width, width, norm="none") if local else None
        self.merge = nn.Linear(2 * width, width) if local else None

    def forward(self, tokens: Tensor, graph: Graph, memory: Tensor | None = None) -> Tensor:
        tokens = self.norm(tokens)  # (B, T, C)
        others = tokens if self.memory_norm is None else self.memory_norm(memory)  # (B, S, C)
        query, key, value = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for each in (self.query(tokens), *self.key_value(others).chunk(2, 2))
        )
        gain = functional.scaled_dot_product_attention(
            query, key, value, graph.mask
        )  # (B, heads, T, C / heads)
        gain = self.out(gain.transpose(1, 2).flatten(2))
        if self.local is None or self.merge is None:
            return gain
        return on_joined(self.merge, gain, self.local(others, graph.neighbours, tokens))


class GeometryBlock(nn.Module):
    """Self-attention, attention to a memory if `cross`, and an MLP: each after a layer norm, and added."""

    def __init__(self, width: int, heads: int, local: bool, cross: bool = False) -> None:
        super().__init__()
        self.own = Attention(width, heads, local)
        self.cross = Attention(width, heads, local, cross=True) if cross else None
        self.mlp = nn.Sequential(nn.LayerNorm(width), mlp([width, 2 * width, width], activation=nn.GELU))

    def forward(
        self, tokens: Tensor, graph: Graph, memory: Tensor | None = None, to_memory: Graph | None = None
    ) -> Tensor:
        tokens = tokens + self.own(tokens, graph)
        if self.cross is not None:
            tokens = tokens + self.cross(tokens, to_memory, memory)
        return tokens + self.mlp(tokens)
