"""PointNet++'s set abstraction (Qi et al., NeurIPS 2017)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen import ops
from pcgen.nn.edge_conv import neighbour_indices, normalise_edges
from pcgen.nn.pooling import PooledMLP
from pcgen.nn.thinning import farthest


class SetAbstraction(nn.Module):
    """Picks far-apart centres, and pools an MLP on `(offset, features)` over each one's neighbours.

    Neighbours lie within `radius`, or without one are the nearest. A small cloud gives as many centres and
    neighbours as it has points. The last layer has no ReLU; one may follow the maximum instead.
    """

    def __init__(
        self,
        in_width: int,
        widths: Sequence[int],
        centres: int,
        neighbours: int,
        radius: float | None = None,
        norm: bool = True,
    ) -> None:
        super().__init__()
        self.centres, self.neighbours, self.radius = centres, neighbours, radius
        self.first = nn.Linear(3 + in_width, widths[0])
        self.norm = nn.BatchNorm1d(widths[0]) if norm else nn.Identity()
        self.rest = PooledMLP(widths, norm)

    def groups(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The centres `(B, M, 3)`, and their neighbours' indices `(B, M, k)`."""
        centres = farthest(points, self.centres)
        if self.radius is None:
            return centres, neighbour_indices(centres, points, self.neighbours)
        return centres, ops.ball_query(centres, points, self.radius, min(self.neighbours, points.shape[1]))

    def forward(self, points: Tensor, features: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`(B, N, 3)` and `(B, N, in_width)` to `(B, M, 3)` and `(B, M, widths[-1])`."""
        (centres, neighbours), weight = self.groups(points), self.first.weight
        # The first layer and its norm run once per point, and not once per group that holds the point.
        joined = points if features is None else torch.cat([points, features], 2)
        with torch.autocast(points.device.type, enabled=False):  # The two parts nearly cancel.
            own = functional.linear(centres.to(weight.dtype), -weight[:, :3], self.first.bias)
            others = functional.linear(joined.to(weight.dtype), weight)
        own, others = normalise_edges(self.norm, own, others, neighbours)
        grouped = ops.group_points(others, neighbours) + own[:, :, None]  # (B, M, k, widths[0])
        return centres, self.rest(grouped.relu_())
