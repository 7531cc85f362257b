"""The folding layer: many patches' MLPs on pairs of a code and a point, with the code applied once per shape.

In the shapes below, P counts patches, B shapes and n the points of one patch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pcgen.model import Output
from pcgen.nn.norm import mean_and_scale
from pcgen.nn.patch_mlp import PatchMLP, patch_norm, patch_weights, wants_channels_first
from pcgen.ops.eager import runs_eagerly_on_cpu

_MOST_VALUES = 2**24  # Of a shape's first layer at once, so that a dense cloud fits in memory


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
        self.norm = patch_norm(patches * hidden[0], norm)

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
            per_shape = per_shape.unflatten(0, self.bias.shape[:2])  # (P, H, B)
        else:
            per_shape = torch.baddbmm(self.bias, self.code_weight, code.permute(1, 2, 0))
        second = (self._on_shared_points if points.ndim == 3 else self._on_own_points)(per_shape, points)
        return self.rest.after_first(second).unflatten(1, (-1, points.shape[2])).transpose(0, 1)

    def _on_own_points(self, per_shape: Tensor, points: Tensor) -> Tensor:
        """The second linear layer's `(P, B * n, C)`."""
        rows, size = points.transpose(0, 1).flatten(1, 2), points.shape[2]  # (P, B * n, D)
        first = wants_channels_first(self.norm, rows)
        features = (self.point_weight @ rows.mT).mT if first else rows @ self.point_weight.mT
        features = features.unflatten(1, (-1, size)) + per_shape.mT.contiguous()[:, :, None]  # (P, B, n, H)
        return self.rest.activated_linear(0, self.norm, features)

    def _on_shared_points(self, per_shape: Tensor, points: Tensor) -> Tensor:
        """The second linear layer's `(P, B * n, C)`."""
        slopes: Tensor = self.point_weight  # (P, H, D)
        if isinstance(self.norm, nn.BatchNorm1d):
            per_shape, slopes = self._normalise(self.norm, per_shape, points)
        offsets, weight = per_shape.mT.contiguous(), self.rest.weights[0]  # (P, B, H) and (P, C, H)
        if runs_eagerly_on_cpu(offsets) and _gains_from_pieces(offsets, points, weight):
            from pcgen.ops.piecewise import piecewise_layers  # Numba is slow to import.

            return piecewise_layers(offsets, slopes, points.mT, weight, self.rest.biases[0][..., 0])
        features = (offsets[:, :, None] + (points.mT @ slopes.mT)[:, None]).relu_()  # (P, B, n, H)
        return self.rest.linear(0, features.flatten(1, 2))

    def _normalise(self, norm: nn.BatchNorm1d, per_shape: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Batch norm of the sum, done on its two parts: over all pairs, their means and variances add."""
        shapes = per_shape.to(self.bias.dtype)  # Even under autocast

        def moments() -> tuple[Tensor, Tensor]:
            per_point = (self.point_weight @ points).to(shapes.dtype)  # (P, H, n)
            variance = shapes.var(2, correction=0) + per_point.var(2, correction=0)
            return (shapes.mean(2) + per_point.mean(2)).flatten(), variance.flatten()

        statistics = *mean_and_scale(norm, moments, shapes.shape[2] * points.shape[2]), norm.bias
        mean, scale, shift = (each.view_as(self.bias) for each in statistics)
        return ((shapes - mean) * scale + shift).to(per_shape.dtype), self.point_weight * scale


def _gains_from_pieces(offsets: Tensor, points: Tensor, weight: Tensor) -> bool:
    """Points must have near neighbours, a switch many outputs to serve, and the whole enough work.

    A single prediction would also have to repay importing Numba.
    """
    (_, axes, size), least = points.shape, 2**21 if torch.is_grad_enabled() else 2**22
    suited = axes <= 3 and size >= 32 and weight.shape[1] >= 32
    return suited and offsets.shape[1] * size >= 256 and offsets.numel() * size >= least


def join_patches(patches: Tensor, num_points: int, code: Tensor) -> Output:
    """`(B, P, n, 3)` to a cloud of exactly `num_points`; a patch gives up at most one point for that."""
    points = patches.transpose(1, 2).flatten(1, 2)[:, :num_points]  # (B, N, 3)
    patch = torch.arange(points.shape[1], device=points.device) % patches.shape[1]
    return Output(points, code=code, patch=patch.expand(points.shape[0], -1))
