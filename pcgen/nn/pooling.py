"""An MLP on every point of a group, then the maximum over the group: the heart of most point encoders.

In the shapes below, G counts groups, n a group's points, C the last layer's inputs and O its outputs.
"""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from pcgen.nn.dense import RowNorm, mlp
from pcgen.nn.norm import mean_and_scale

VALUES_PER_CHUNK = 2**20  # So many stay in a CPU's cache between being made and being compared.


def group_max(values: Tensor) -> tuple[Tensor, Tensor]:
    """`values.max(1)` of `(G, n, C)`. On a CPU, only the pooling kernel finds the indices with vectors."""
    if not values.is_cpu or torch.compiler.is_exporting():
        return values.max(1)
    image = values[:, :, None].permute(0, 3, 1, 2)  # (G, C, n, 1), channels last
    best, winners = functional.max_pool2d(image, (values.shape[1], 1), return_indices=True)
    return best.flatten(1), winners.flatten(1)


def in_chunks(groups: Tensor, values_per_group: int) -> Sequence[Tensor]:
    if not groups.is_cpu or torch.compiler.is_exporting():  # A graph cannot loop over a batch of any size.
        return [groups]
    return groups.split(max(VALUES_PER_CHUNK // values_per_group, 1))


class _LargestProducts(torch.autograd.Function):
    """`(features @ weight.T).amax(1)`. It keeps no `(G, n, O)` values: only the winners have a gradient."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor) -> Tensor:
        chunks = in_chunks(features, features.shape[1] * len(weight))
        best, winners = zip(*(group_max(chunk @ weight.T) for chunk in chunks), strict=True)
        context.save_for_backward(features, weight, torch.cat(winners))
        return torch.cat(best)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:
        features, weight, winners = context.saved_tensors
        rows = torch.arange(features.shape[:2].numel(), device=features.device).view(features.shape[:2])

        def weighted_sums(table: Tensor, bags: Tensor, shares: Tensor, starts: Tensor | None) -> Tensor:
            return functional.embedding_bag(bags, table, starts, mode="sum", per_sample_weights=shares)

        # A channel gathers from the rows that won it, and a row from the channels that it won.
        to_weight = weighted_sums(features.flatten(0, 1), (rows[:, :1] + winners).T, upstream.T, None)
        channels = winners.argsort(1)
        wins = torch.zeros_like(rows).scatter_add_(1, winners, torch.ones_like(winners)).flatten()
        shares = upstream.gather(1, channels).flatten()
        to_rows = weighted_sums(weight, channels.flatten(), shares, wins.cumsum(0) - wins)
        return to_rows.view_as(features), to_weight


class PooledMLP(nn.Module):
    """`norm(last(hidden(features))).amax(-2)`, from `(..., n, widths[0])` to `(..., widths[-1])`.

    The wide last layer's values are never kept. Its batch statistics follow from the covariance of the
    narrow layer before it.
    """

    def __init__(self, widths: Sequence[int], norm: bool = True) -> None:
        super().__init__()
        layers = mlp(widths, norm)
        self.hidden = nn.Sequential(*layers[:-1])
        self.last = cast(nn.Linear, layers[-1])
        self.norm = RowNorm(widths[-1]) if norm else None

    def forward(self, features: Tensor) -> Tensor:
        return self.pool(self.hidden(features))

    def pool(self, hidden: Tensor) -> Tensor:
        """The last layer and the maximum."""
        with torch.autocast(hidden.device.type, enabled=False):  # A covariance needs full precision.
            weight: Tensor = self.last.weight
            bias: Tensor = self.last.bias
            groups = hidden.reshape(-1, *hidden.shape[-2:]).to(weight.dtype)  # (G, n, C)
            if self.norm is not None:
                rows = groups.flatten(0, 1)
                mean, scale = mean_and_scale(self.norm, lambda: self._moments(rows), rows.shape[0])
                weight, bias = weight * scale[:, None], (bias - mean) * scale + self.norm.bias
            return (_LargestProducts.apply(groups, weight) + bias).view(*hidden.shape[:-2], -1)

    def _moments(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        centre, weight = rows.mean(0), self.last.weight
        centred = rows - centre.detach()
        # The gradients through the two factors are equal, so one is taken twice.
        covariance = centred.detach().T @ centred / len(rows)  # (C, C)
        covariance = 2 * covariance - covariance.detach()
        return self.last(centre), (weight @ covariance * weight).sum(1).clamp_min(0)
