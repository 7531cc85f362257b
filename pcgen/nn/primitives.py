"""Learnt shape primitives (Lin, dissertation, UT Dallas 2022, section 4.1.2)."""

from torch import Tensor

from pcgen.nn.folding import PatchMLP
from pcgen.nn.templates import Kind, Template


class Primitives(Template):
    """A template whose parts are each bent by their own network ψ, into `width` dimensions.

    ψ sees no input, so it holds what the training shapes have in common. Each patch of a primitive gets
    its own points of it.
    """

    def __init__(
        self, kind: Kind, parts: int, patches_per_part: int = 1, fixed_points: int = 2048, width: int = 3
    ) -> None:
        super().__init__(kind, parts, patches_per_part, fixed_points)
        self.psi = PatchMLP(parts, [self.width, 128, 128, width])
        self.width = width

    def forward(self, num_points: int, variant: int = 0) -> Tensor:
        return self._bend(super().forward(num_points, variant))

    def mesh(self, num_points: int) -> tuple[Tensor, Tensor] | None:
        plain = super().mesh(num_points)
        return plain and (self._bend(plain[0]), plain[1])

    def _bend(self, points: Tensor) -> Tensor:
        """`(P, d, n)` to `(P, width, n)`."""
        by_primitive = points.unflatten(0, (self.parts, -1)).transpose(1, 2).flatten(2)  # (K, d, P / K * n)
        return self.psi(by_primitive).unflatten(2, (-1, points.shape[2])).transpose(1, 2).flatten(0, 1)
