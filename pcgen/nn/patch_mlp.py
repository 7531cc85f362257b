"""Many patches' MLPs in one batched product a layer.

In the shapes below, P counts patches and M the points that one patch is given.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pcgen.nn.norm import running_mean_and_scale, track
from pcgen.ops.eager import runs_eagerly_on_cpu

_FEWEST_VALUES = 2**18  # Of a layer's input, below which the fused kernel does not repay its call


def patch_weights(*shape: int, fan_in: int) -> nn.Parameter:
    """Drawn as `nn.Linear` draws its own."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def patch_norm(width: int, wanted: bool) -> nn.Module:
    return nn.BatchNorm1d(width) if wanted else nn.Identity()


def wants_channels_first(norm: nn.Module, features: Tensor) -> bool:
    """In memory. Only torch's own batch norm does, and only to take a batch's statistics."""
    return isinstance(norm, nn.BatchNorm1d) and norm.training and not runs_eagerly_on_cpu(features)


class PatchMLP(nn.Module):
    """One MLP per patch, with no shared weights: batch norm and ReLU on hidden layers, then tanh."""

    def __init__(self, patches: int, widths: Sequence[int], norm: bool = True, tanh: bool = True) -> None:
        super().__init__()
        if min(patches, *widths) < 1:
            raise ValueError(f"patches and widths must be positive, got {patches} and {list(widths)}")
        layers, self.tanh = list(pairwise(widths)), tanh
        self.weights = nn.ParameterList(patch_weights(patches, out, in_, fan_in=in_) for in_, out in layers)
        self.biases = nn.ParameterList(patch_weights(patches, out, 1, fan_in=in_) for in_, out in layers)
        self.norms = nn.ModuleList(patch_norm(patches * width, norm) for width in widths[1:-1])

    def forward(self, features: Tensor) -> Tensor:
        """`(P, widths[0], M)` to `(P, widths[-1], M)`."""
        return self.after_first(self.linear(0, features.mT)).mT

    def after_first(self, features: Tensor) -> Tensor:
        """From the first linear layer's `(P, M, widths[1])` to `(P, M, widths[-1])`."""
        for layer, norm in enumerate(self.norms, 1):
            features = self.activated_linear(layer, norm, features)
        return features.tanh() if self.tanh else features

    def linear(self, layer: int, features: Tensor) -> Tensor:
        """`(P, M, in)` to `(P, M, out)`."""
        weight, bias = self.weights[layer], self.biases[layer]
        if layer < len(self.norms) and wants_channels_first(self.norms[layer], features):
            return torch.baddbmm(bias, weight, features.mT).mT
        return torch.baddbmm(bias.mT, features, weight.mT)

    def activated_linear(self, layer: int, norm: nn.Module, features: Tensor) -> Tensor:
        """`norm`, ReLU and `linear` on `(P, ..., in)`, which it may overwrite.

        ReLU works in place, but never on a view, whose whole gradient would be copied.
        """
        if norm.training and runs_eagerly_on_cpu(features) and features.numel() >= _FEWEST_VALUES:
            return self._fused(layer, norm, features.flatten(1, -2).contiguous())
        if not isinstance(norm, nn.BatchNorm1d):
            return self.linear(layer, features.relu_().flatten(1, -2))
        features = features.flatten(1, -2)
        if norm.training:
            active = norm(features.mT.reshape(1, norm.num_features, -1)).relu_()
            return self.linear(layer, active.view_as(features.mT).mT)
        mean, scale = running_mean_and_scale(norm)
        shift, scale = (each.view(len(features), 1, -1) for each in (norm.bias - mean * scale, scale))
        return self.linear(layer, torch.addcmul(shift, features, scale).relu_())

    def _fused(self, layer: int, norm: nn.Module, features: Tensor) -> Tensor:
        from pcgen.ops.activated_linear import (  # Numba is slow to import.
            BatchNorm,
            activated_linear,
            moments,
        )

        statistics = None
        if isinstance(norm, nn.BatchNorm1d):
            mean, variance = moments(features)
            track(norm, mean.flatten(), variance.flatten(), features.shape[1])
            statistics = BatchNorm(
                mean, variance, norm.eps, norm.weight.view_as(mean), norm.bias.view_as(mean)
            )
        return activated_linear(features, self.weights[layer], self.biases[layer][..., 0], statistics)
