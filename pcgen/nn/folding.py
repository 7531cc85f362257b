"""The folding layer: many patches' MLPs in one batched product, with the code applied once per shape.

In the shapes below, P counts patches, B shapes and n the points of one patch.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from pcgen.model import Output
from pcgen.nn.norm import mean_and_scale


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


class PatchMLP(nn.Module):
    """One MLP per patch, with no shared weights: batch norm and ReLU on hidden layers, then tanh."""

    def __init__(self, patches: int, widths: Sequence[int]) -> None:
        super().__init__()
        if min(patches, *widths) < 1:
            raise ValueError(f"patches and widths must be positive, got {patches} and {list(widths)}")
        layers = list(pairwise(widths))
        self.weights = nn.ParameterList(_uniform(patches, out, in_, fan_in=in_) for in_, out in layers)
        self.biases = nn.ParameterList(_uniform(patches, out, 1, fan_in=in_) for in_, out in layers)
        self.norms = nn.ModuleList(nn.BatchNorm1d(patches * width) for width in widths[1:-1])

    def forward(self, features: Tensor) -> Tensor:
        """`(P, widths[0], M)` to `(P, widths[-1], M)`."""
        for layer, norm in enumerate(self.norms):
            features = torch.baddbmm(self.biases[layer], self.weights[layer], features)
            features = norm(features.view(1, -1, features.shape[2])).relu_().view_as(features)
        return torch.baddbmm(self.biases[-1], self.weights[-1], features).tanh()


class Folding(nn.Module):
    """A `PatchMLP` on every `(code, point)` pair, for points that all shapes share.

    It equals the published form, which repeats the code and joins it to each point. Here the first
    weight matrix is split instead, since `W [code, point] = W_code code + W_point point`.
    """

    def __init__(self, patches: int, code_width: int, point_width: int, hidden: Sequence[int]) -> None:
        super().__init__()
        if not hidden:
            raise ValueError("a folding layer needs at least one hidden width")
        self.rest = PatchMLP(patches, [*hidden, 3])
        # Each part starts at its own scale. Drawn as one matrix, hundreds of code values would drown
        # the point's few, and every patch would start collapsed to a dot.
        self.code_weight = _uniform(patches, hidden[0], code_width, fan_in=code_width)
        self.point_weight = _uniform(patches, hidden[0], point_width, fan_in=point_width)
        self.bias = _uniform(patches, hidden[0], 1, fan_in=code_width + point_width)
        self.norm = nn.BatchNorm1d(patches * hidden[0])

    def forward(self, code: Tensor, points: Tensor) -> Tensor:
        """`code (B, C)` and `points (P, D, n)` to `(B, P, n, 3)`."""
        patches, batch = len(points), len(code)
        per_shape = torch.addmm(self.bias.flatten(0, 1), self.code_weight.flatten(0, 1), code.T)  # (P * H, B)
        per_point = (self.point_weight @ points).flatten(0, 1)  # (P * H, n)
        per_shape, per_point = self._normalise(per_shape, per_point)
        features = (per_shape[:, :, None] + per_point[:, None, :]).relu_()  # (P * H, B, n)
        folded = self.rest(features.view(patches, -1, batch * points.shape[2]))  # (P, 3, B * n)
        return folded.unflatten(2, (batch, -1)).permute(2, 0, 3, 1)

    def _normalise(self, per_shape: Tensor, per_point: Tensor) -> tuple[Tensor, Tensor]:
        """Batch norm of the sum, done on its two parts: over all pairs, their means and variances add."""
        shapes, points = per_shape.to(self.bias.dtype), per_point.to(self.bias.dtype)  # Even under autocast

        def moments() -> tuple[Tensor, Tensor]:
            return shapes.mean(1) + points.mean(1), shapes.var(1, correction=0) + points.var(1, correction=0)

        mean, scale = mean_and_scale(self.norm, moments, shapes.shape[1] * points.shape[1])
        shapes = (shapes - mean[:, None]) * scale[:, None] + self.norm.bias[:, None]
        return shapes.to(per_shape.dtype), (points * scale[:, None]).to(per_shape.dtype)


def join_patches(patches: Tensor, num_points: int, code: Tensor) -> Output:
    """`(B, P, n, 3)` to a cloud of exactly `num_points`; a patch gives up at most one point for that."""
    points = patches.transpose(1, 2).flatten(1, 2)[:, :num_points]  # (B, N, 3)
    patch = torch.arange(points.shape[1], device=points.device) % patches.shape[1]
    return Output(points, code=code, patch=patch.expand(len(points), -1))
