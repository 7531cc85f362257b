"""Squares that are covered evenly in training too."""

import torch
from torch import Tensor

from pcgen.nn.templates import Template, sample_square


class ShiftedLattice(Template):
    """Unit squares whose training points are evaluation's lattice, shifted at random and wrapped around.

    Independent draws leave gaps in a patch of few points, which a model would learn to cover by overlapping.
    """

    def __init__(self, patches: int) -> None:
        super().__init__("square", patches)

    def forward(self, num_points: int, variant: int = 0) -> Tensor:
        if not self.training:
            return super().forward(num_points, variant)
        lattice = sample_square(self.patches, num_points, random=False, like=self.like)  # (P, 2, n)
        return (lattice + torch.rand_like(lattice[..., :1])) % 1
