"""The point sets that decoders fold. In the shapes below, P counts patches and n the points of one patch."""

import math
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.nn.thinning import thin

Kind = Literal["square", "sphere", "gaussian", "grid", "fixed_square", "fixed_cube"]

# A lattice's steps along its other axes. The golden ratio spreads points best in two dimensions.
_STEPS = ((math.sqrt(5) - 1) / 2, math.sqrt(2) - 1, math.sqrt(3) - 1)


def _uniform(patches: int, axes: int, count: int, random: bool, variant: int, like: Tensor) -> Tensor:
    if random:
        return torch.rand(patches, axes, count, device=like.device).to(like.dtype)
    if variant:
        return torch.rand(patches, axes, count, generator=torch.Generator().manual_seed(variant)).to(like)
    steps = torch.arange(count, dtype=torch.float64) + 0.5
    lattice = torch.stack([steps / count, *(steps * step % 1 for step in _STEPS[: axes - 1])])
    return lattice.to(like).expand(patches, -1, -1)


def sample_square(patches: int, num_points: int, random: bool, like: Tensor, variant: int = 0) -> Tensor:
    """`(P, 2, n)` points of the unit square, with n just enough for `num_points` in all.

    They are uniform draws if `random`, as in training. Otherwise they are a Fibonacci lattice: fixed, so
    that evaluation repeats, and even for any n, which a regular grid is only for square numbers. Each
    `variant` but 0 is another fixed draw.
    """
    return _uniform(patches, 2, math.ceil(num_points / patches), random, variant, like)


def _onto_sphere(square: Tensor) -> Tensor:
    """Equal areas map to equal areas."""
    height, angle = 2 * square[:, 0] - 1, math.tau * square[:, 1]
    radius = (1 - height.square()).sqrt()
    return torch.stack([radius * angle.cos(), height, radius * angle.sin()], 1)


def _into_gaussian(cube: Tensor) -> Tensor:
    """Box and Muller's transform, from four uniform axes to three normal ones."""
    radii, angles = (-2 * (1 - cube[:, ::2]).clamp_min(1e-7).log()).sqrt(), math.tau * cube[:, 1::2]
    return torch.cat([radii * angles.cos(), radii * angles.sin()], 1)[:, :3]


def _grid(side: int, like: Tensor) -> Tensor:
    axis = torch.linspace(0, 1, side, device=like.device, dtype=like.dtype)
    return torch.stack(torch.meshgrid(axis, axis, indexing="ij")).flatten(1)  # (2, side * side)


def _grid_faces(side: int) -> Tensor:
    corners = torch.arange(side * side).view(side, side)[:-1, :-1].reshape(-1, 1, 1)
    return (corners + torch.tensor([[0, side, 1], [1, side, side + 1]])).flatten(0, 1)


class Template(nn.Module):
    """The points that each patch starts from. All shapes of a batch share them.

    The unit `square`, the unit `sphere` and the 3-D `gaussian` are sampled as in `sample_square`. The `grid`
    is a regular one on the unit square, in training too. The `fixed_square` and `fixed_cube` are
    `fixed_points` draws in all, which are made once and saved with the weights.

    The patches form `parts`, such as primitives, of `patches_per_part` each.
    """

    like: Tensor
    fixed: Tensor

    def __init__(self, kind: Kind, parts: int, patches_per_part: int = 1, fixed_points: int = 2048) -> None:
        super().__init__()
        if kind not in get_args(Kind):
            raise ValueError(f"a template is one of {', '.join(get_args(Kind))}, not {kind!r}")
        if min(parts, patches_per_part, fixed_points) < 1:
            raise ValueError("the numbers of patches, of their groups and of points must be positive")
        self.kind, self.parts, self.patches = kind, parts, parts * patches_per_part
        self.width = 2 if kind in ("square", "grid", "fixed_square") else 3
        self.varies = kind in ("square", "sphere", "gaussian")
        self.max_points = fixed_points if kind.startswith("fixed") else None
        self.register_buffer("like", torch.empty(0), persistent=False)  # Follows the device and precision
        if self.max_points:
            count = math.ceil(fixed_points / self.patches)
            self.register_buffer("fixed", torch.rand(self.patches, self.width, count))

    def forward(self, num_points: int, variant: int = 0) -> Tensor:
        """`(P, width, n)`, with n just enough for `num_points` in all."""
        count = math.ceil(num_points / self.patches)
        if self.max_points:
            if num_points > self.max_points:
                raise PcgenError(f"This model has {self.max_points:,} fixed points, not {num_points:,}.")
            return thin(self.fixed.mT, count, self.training).mT
        if self.kind == "grid":
            return _grid(math.ceil(math.sqrt(count)), self.like)[:, :count].expand(self.patches, -1, -1)
        if self.kind == "gaussian":
            return _into_gaussian(_uniform(self.patches, 4, count, self.training, variant, self.like))
        square = sample_square(self.patches, num_points, self.training, self.like, variant)
        return _onto_sphere(square) if self.kind == "sphere" else square

    def mesh(self, num_points: int) -> tuple[Tensor, Tensor] | None:
        """About `num_points` vertices `(P, width, n)` and one patch's `(F, 3)` triangles, of a surface."""
        count = num_points / self.patches
        if self.kind in ("square", "grid"):
            side = max(round(math.sqrt(count)), 2)
            vertices, faces = _grid(side, self.like), _grid_faces(side)
        elif self.kind == "sphere":
            from trimesh.creation import icosphere  # Slow to import

            sphere = icosphere(max(round(math.log(count / 10, 4)), 0))  # 10 * 4^subdivisions + 2 vertices
            vertices, faces = torch.tensor(sphere.vertices).T, torch.tensor(sphere.faces)
        else:
            return None
        return vertices.to(self.like).expand(self.patches, -1, -1), faces.to(self.like.device)
