"""Learnt shape primitives (Lin, dissertation, UT Dallas 2022, section 4.1.2).

In the shapes below, K counts primitives, P patches, and n and m the points of one patch and one primitive.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, get_args

from torch import Tensor, nn

from pcgen.nn.edge_conv import edge_moments, neighbour_indices, neighbour_max
from pcgen.nn.norm import mean_and_scale
from pcgen.nn.patch_mlp import PatchMLP
from pcgen.nn.templates import Kind, Template

Transform = Literal["mlp", "edge_conv"]
_NEIGHBOURS = 20


class PatchEdgeConv(nn.Module):
    """`PatchMLP` with EdgeConv layers, each on the nearest neighbours among its own input's points."""

    def __init__(self, patches: int, widths: Sequence[int]) -> None:
        super().__init__()
        # A linear map of the edge (x_j - x_i, x_i) is a map of x_i plus a map of x_j.
        self.own, self.others = (
            nn.ModuleList(PatchMLP(patches, layer, tanh=False) for layer in pairwise(widths))
            for _ in range(2)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(patches * width) for width in widths[1:-1])

    def forward(self, features: Tensor) -> Tensor:
        """`(K, widths[0], m)` to `(K, widths[-1], m)`."""
        for layer, norm in enumerate(self.norms):
            features = self._best_edges(layer, features, norm).relu()
        return self._best_edges(-1, features, None).tanh()

    def _best_edges(self, layer: int, features: Tensor, norm: nn.Module | None) -> Tensor:
        neighbours = neighbour_indices(features.mT, features.mT, _NEIGHBOURS)  # (K, m, k)
        own, others = self.own[layer](features).mT, self.others[layer](features).mT  # (K, m, C)
        if isinstance(norm, nn.BatchNorm1d):
            own, others = own.to(norm.weight.dtype), others.to(norm.weight.dtype)  # Even under autocast

            def moments() -> tuple[Tensor, Tensor]:
                mean, variance = edge_moments(own, others, neighbours)
                return mean.flatten(), variance.flatten()

            statistics = (*mean_and_scale(norm, moments, neighbours[0].numel()), norm.bias)
            mean, scale, bias = (each.view(len(own), 1, -1) for each in statistics)
            own, others = (own - mean) * scale + bias, others * scale
        return (own + neighbour_max(others, neighbours)).mT


class Primitives(Template):
    """A template whose parts are each bent by their own network ψ, into `width` dimensions.

    ψ sees no input, so it holds what the training shapes have in common. Each patch of a primitive gets
    its own points of it.
    """

    def __init__(
        self,
        kind: Kind,
        parts: int,
        patches_per_part: int = 1,
        fixed_points: int = 2048,
        width: int = 3,
        transform: Transform = "mlp",
    ) -> None:
        super().__init__(kind, parts, patches_per_part, fixed_points)
        if transform not in get_args(Transform):
            raise ValueError(f"transform is {' or '.join(get_args(Transform))}, not {transform!r}")
        widths = [self.width, 128, 128, width]
        self.psi = PatchMLP(parts, widths) if transform == "mlp" else PatchEdgeConv(parts, widths)
        self.width = width

    def forward(self, num_points: int, variant: int = 0) -> Tensor:
        return self._bend(super().forward(num_points, variant))

    def mesh(self, num_points: int) -> tuple[Tensor, Tensor] | None:
        plain = super().mesh(num_points)
        return None if plain is None else (self._bend(plain[0]), plain[1])

    def _bend(self, points: Tensor) -> Tensor:
        """`(P, d, n)` to `(P, width, n)`."""
        by_primitive = points.unflatten(0, (self.parts, -1)).transpose(1, 2).flatten(2)  # (K, d, m)
        return self.psi(by_primitive).unflatten(2, (-1, points.shape[2])).transpose(1, 2).flatten(0, 1)
