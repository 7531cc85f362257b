"""EdgeConv (Wang et al., ACM TOG 2019), with nothing kept per edge.

A linear layer on an edge `(x_j - x_i, x_i)` is a sum `own_i + others_j`, whose parts are computed per point.
The norm's statistics and the maximum over j follow from those parts. `neighbours` are `(B, M, k)` indices
into the `(B, N, C)` others.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen import ops
from pcgen.nn.norm import mean_and_scale
from pcgen.nn.pooling import group_max, in_chunks


def neighbour_indices(query: Tensor, points: Tensor, k: int) -> Tensor:
    """The `k` nearest of `points` to each query, or all of a smaller cloud."""
    k = min(k, points.shape[1])
    if torch.compiler.is_exporting():  # A graph cannot hold pcgen's kernels. Doubles keep near ties in order.
        query, points = query.double(), points.double()
        return (2 * query @ points.mT - points.square().sum(2)[:, None]).topk(k).indices
    return ops.knn(query.detach(), points.detach(), k).indices


def _rows(neighbours: Tensor, values: Tensor) -> Tensor:
    """`(B * M, k)` indices into `values.flatten(0, 1)`."""
    starts = torch.arange(values.shape[0], device=values.device) * values.shape[1]
    return (neighbours + starts[:, None, None]).flatten(0, 1)


def neighbour_max(values: Tensor, neighbours: Tensor) -> Tensor:
    """`(B, M, C)`: each channel's maximum over a point's neighbours."""
    table = values.flatten(0, 1)
    chunks = in_chunks(_rows(neighbours, values), neighbours.shape[2] * values.shape[2])
    winners = [rows.gather(1, group_max(functional.embedding(rows, table.detach()))[1]) for rows in chunks]
    return table.gather(0, torch.cat(winners)).view(*neighbours.shape[:2], -1)


def edge_moments(own: Tensor, others: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and biased variance of `own_i + others_j` over each item's edges, `(B, C)` each."""
    rows, k = _rows(neighbours, others), neighbours.shape[2]
    uses = others.new_zeros(others.shape[:2])
    uses.scatter_add_(1, neighbours.flatten(1), others.new_ones(len(others), neighbours[0].numel()))
    shares = uses[:, :, None] / neighbours[0].numel()  # (B, N, 1)
    own_mean, others_mean = own.mean(1, keepdim=True), (shares * others).sum(1, keepdim=True)
    own, others = own - own_mean.detach(), others - others_mean.detach()
    around = functional.embedding_bag(rows, others.flatten(0, 1), mode="sum").view_as(own)
    variance = (own * own.add(around, alpha=2 / k)).mean(1) + (shares * others.square()).sum(1)
    return (own_mean + others_mean)[:, 0], variance.clamp_min(0)


def _combine(means: Tensor, variances: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The moments of the union of equally large sets."""
    return means.mean(dim), variances.mean(dim) + means.var(dim, correction=0)


def normalise_edges(
    norm: nn.Module, own: Tensor, others: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """New parts, whose sums are a batch norm or group norm of the old ones' sums."""
    if not isinstance(norm, nn.BatchNorm1d | nn.GroupNorm):
        return own, others
    if isinstance(norm, nn.BatchNorm1d):
        mean, scale = mean_and_scale(
            norm, lambda: _combine(*edge_moments(own, others, neighbours), dim=0), neighbours.numel()
        )
    else:
        size = norm.num_channels // norm.num_groups
        means, variances = (each.unflatten(1, (-1, size)) for each in edge_moments(own, others, neighbours))
        mean, variance = (each.repeat_interleave(size, 1)[:, None] for each in _combine(means, variances, 2))
        scale = norm.weight * (variance + norm.eps).rsqrt()
    return torch.addcmul(norm.bias - mean * scale, own, scale), others * scale


class EdgeConv(nn.Module):
    """A linear layer on every edge `(x_j - x_i, x_i)`, a norm, LeakyReLU, and the maximum over j."""

    def __init__(
        self, in_width: int, out_width: int, norm: Literal["batch", "group", "none"] = "batch"
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * in_width, out_width, bias=norm == "none")
        self.norm: nn.Module = nn.Identity()
        if norm != "none":
            self.norm = nn.BatchNorm1d(out_width) if norm == "batch" else nn.GroupNorm(4, out_width)

    def forward(self, features: Tensor, neighbours: Tensor, centres: Tensor | None = None) -> Tensor:
        """`(B, M, out_width)`. The x_i are `centres`, if they are not the `features` themselves."""
        of_offset, of_centre = self.linear.weight.chunk(2, 1)
        centres = features if centres is None else centres
        with torch.autocast(features.device.type, enabled=False):  # The two parts nearly cancel.
            own = functional.linear(centres.to(of_centre.dtype), of_centre - of_offset, self.linear.bias)
            others = functional.linear(features.to(of_offset.dtype), of_offset)
        own, others = normalise_edges(self.norm, own, others, neighbours)
        return functional.leaky_relu(own + neighbour_max(others, neighbours), 0.2)
