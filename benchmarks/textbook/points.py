"""Layers on clouds as published: every point's and every edge's values are formed and kept."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen import Inputs, ops
from pcgen.model import Features
from pcgen.nn.edge_conv import EdgeConv
from pcgen.nn.pcn_encoder import PCNEncoder
from pcgen.nn.pooling import PooledMLP, group_max
from pcgen.nn.set_abstraction import SetAbstraction


def max_pool(values: Tensor) -> Tensor:
    """`(..., n, C)` to `(..., C)`, by torch's pooling layer. `max` along this axis would be far slower."""
    return group_max(values.flatten(0, -3))[0].view(*values.shape[:-2], -1)


def plain_neighbour_max(values: Tensor, neighbours: Tensor) -> Tensor:
    return max_pool(ops.group_points(values, neighbours))


def _normalise(norm: nn.Module, edges: Tensor) -> Tensor:
    if isinstance(norm, nn.GroupNorm):
        return norm(edges.movedim(3, 1)).movedim(1, 3)
    return norm(edges.flatten(0, 2)).view_as(edges)


class PlainPooledMLP(PooledMLP):
    def forward(self, features: Tensor) -> Tensor:
        return self.pool(self.hidden(features))

    def pool(self, hidden: Tensor) -> Tensor:
        return max_pool(self.last(hidden) if self.norm is None else self.norm(self.last(hidden)))


class PlainEdgeConv(EdgeConv):
    def forward(self, features: Tensor, neighbours: Tensor, centres: Tensor | None = None) -> Tensor:
        others = ops.group_points(features, neighbours)  # (B, M, k, C)
        own = (features if centres is None else centres)[:, :, None].expand_as(others)
        edges = _normalise(self.norm, self.linear(torch.cat([others - own, own], 3)))
        return max_pool(functional.leaky_relu(edges, 0.2))


class PlainSetAbstraction(SetAbstraction):
    def forward(self, points: Tensor, features: Tensor | None = None) -> tuple[Tensor, Tensor]:
        centres, neighbours = self.groups(points)
        grouped = ops.group_points(points, neighbours) - centres[:, :, None]  # (B, M, k, 3)
        if features is not None:
            grouped = torch.cat([grouped, ops.group_points(features, neighbours)], 3)
        return centres, self.rest(_normalise(self.norm, self.first(grouped)).relu())


class PlainPCNEncoder(PCNEncoder):
    def features(self, inputs: Inputs) -> Features:
        first = self.first.last(self.first.hidden(inputs.points))  # (B, N, 256)
        tokens = self.join(torch.cat([first, max_pool(first)[:, None].expand_as(first)], 2)).relu()
        return Features(self.second(tokens), tokens, inputs.points)


FORMS = PlainPooledMLP, PlainEdgeConv, PlainSetAbstraction, PlainPCNEncoder
