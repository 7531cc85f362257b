"""The folding layer: many patches' MLPs in one batched product, with the code applied once per shape.

In the shapes below, P counts patches, B shapes and n the points of one patch.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pcgen.model import Output
from pcgen.nn.norm import mean_and_scale

_MOST_VALUES = 2**24  # Of a shape's first layer at once, so that a dense cloud fits in memory


def patch_weights(*shape: int, fan_in: int) -> nn.Parameter:
    """Drawn as `nn.Linear` draws its own."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


def _norm(width: int, wanted: bool) -> nn.Module:
    return nn.BatchNorm1d(width) if wanted else nn.Identity()


def _linear(weight: Tensor, features: Tensor, bias: Tensor) -> Tensor:
    """`(P, out, in)` on `(P, in, M)`. For one patch on a CPU, the convolution library is the faster."""
    if len(weight) == 1 and features.is_cpu:
        return nn.functional.conv1d(features, weight[0, :, :, None], bias.flatten())
    return torch.baddbmm(bias, weight, features)


def _activate(norm: nn.Module, features: Tensor) -> Tensor:
    """Norm and ReLU. ReLU works in place, but never on a view, whose whole gradient would be copied."""
    if isinstance(norm, nn.BatchNorm1d):
        return norm(features.view(1, norm.num_features, -1)).relu_().view_as(features)
    return features.relu_()


class PatchMLP(nn.Module):
    """One MLP per patch, with no shared weights: batch norm and ReLU on hidden layers, then tanh."""

    def __init__(self, patches: int, widths: Sequence[int], norm: bool = True, tanh: bool = True) -> None:
        super().__init__()
        if min(patches, *widths) < 1:
            raise ValueError(f"patches and widths must be positive, got {patches} and {list(widths)}")
        layers, self.tanh = list(pairwise(widths)), tanh
        self.weights = nn.ParameterList(patch_weights(patches, out, in_, fan_in=in_) for in_, out in layers)
        self.biases = nn.ParameterList(patch_weights(patches, out, 1, fan_in=in_) for in_, out in layers)
        self.norms = nn.ModuleList(_norm(patches * width, norm) for width in widths[1:-1])

    def forward(self, features: Tensor) -> Tensor:
        """`(P, widths[0], M)` to `(P, widths[-1], M)`."""
        for layer, norm in enumerate(self.norms):
            features = _linear(self.weights[layer], features, self.biases[layer])
            features = _activate(norm, features)
        features = _linear(self.weights[-1], features, self.biases[-1])
        return features.tanh() if self.tanh else features


class Folding(nn.Module):
    """A `PatchMLP` on every `(code, point)` pair.

    It equals the published form, which repeats the code and joins it to each point. Here the first
    weight matrix is split instead, since `W [code, point] = W_code code + W_point point`.
    """

    def __init__(
        self,
        patches: int,
        code_width: int,
        point_width: int,
        hidden: Sequence[int],
        out: int = 3,
        norm: bool = True,
        tanh: bool = True,
    ) -> None:
        super().__init__()
        if not hidden:
            raise ValueError("a folding layer needs at least one hidden width")
        self.rest = PatchMLP(patches, [*hidden, out], norm, tanh)
        # Each part starts at its own scale. Drawn as one matrix, hundreds of code values would drown
        # the point's few, and every patch would start collapsed to a dot.
        self.code_weight = patch_weights(patches, hidden[0], code_width, fan_in=code_width)
        self.point_weight = patch_weights(patches, hidden[0], point_width, fan_in=point_width)
        if not norm:  # Nothing would amplify the points later, so give a unit square a variance of 1.
            self.point_weight.data *= 12**0.5
        self.bias = patch_weights(patches, hidden[0], 1, fan_in=code_width + point_width)
        self.norm = _norm(patches * hidden[0], norm)

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        """`(B, P, n, out)`.

        `code` is `(B, C)`, or `(B, P, C)` if each patch has its own. `points` are `(P, D, n)` if all shapes
        share them, or else `(B, P, n, D)`, as another folding layer gives them.
        """
        step = max(_MOST_VALUES // self.bias.numel(), 1)
        if not self.training and points.shape[2] > step:  # Points are then independent of one another.
            return torch.cat([self(code, part) for part in points.split(step, 2)], 2)
        if code.ndim == 2:
            per_shape = torch.addmm(self.bias.flatten(0, 1), self.code_weight.flatten(0, 1), code.T)
        else:
            per_shape = torch.baddbmm(self.bias, self.code_weight, code.permute(1, 2, 0)).flatten(0, 1)
        if points.ndim == 3:
            per_point = (self.point_weight @ points).flatten(0, 1)  # (P * H, n)
            if isinstance(self.norm, nn.BatchNorm1d):
                per_shape, per_point = self._normalise(self.norm, per_shape, per_point)
            features = (per_shape[:, :, None] + per_point[:, None, :]).relu_()  # (P * H, B, n)
        else:
            per_point = self.point_weight @ points.permute(1, 3, 0, 2).flatten(2)  # (P, H, B * n)
            features = per_shape[:, :, None] + per_point.view(len(per_shape), -1, points.shape[2])
            features = _activate(self.norm, features)
        folded = self.rest(features.view(*self.bias.shape[:2], -1))  # (P, out, B * n)
        return folded.unflatten(2, features.shape[1:]).permute(2, 0, 3, 1)

    def _normalise(self, norm: nn.BatchNorm1d, per_shape: Tensor, per_point: Tensor) -> tuple[Tensor, Tensor]:
        """Batch norm of the sum, done on its two parts: over all pairs, their means and variances add."""
        shapes, points = per_shape.to(self.bias.dtype), per_point.to(self.bias.dtype)  # Even under autocast

        def moments() -> tuple[Tensor, Tensor]:
            return shapes.mean(1) + points.mean(1), shapes.var(1, correction=0) + points.var(1, correction=0)

        mean, scale = mean_and_scale(norm, moments, shapes.shape[1] * points.shape[1])
        shapes = (shapes - mean[:, None]) * scale[:, None] + norm.bias[:, None]
        return shapes.to(per_shape.dtype), (points * scale[:, None]).to(per_shape.dtype)


def join_patches(patches: Tensor, num_points: int, code: Tensor) -> Output:
    """`(B, P, n, 3)` to a cloud of exactly `num_points`; a patch gives up at most one point for that."""
    points = patches.transpose(1, 2).flatten(1, 2)[:, :num_points]  # (B, N, 3)
    patch = torch.arange(points.shape[1], device=points.device) % patches.shape[1]
    return Output(points, code=code, patch=patch.expand(points.shape[0], -1))
