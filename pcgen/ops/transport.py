"""What the three earth mover's distances share."""

import math

import torch
from torch import Tensor

from .checks import check_clouds, working_precision


def check_equal_sizes(a: Tensor, b: Tensor) -> None:
    """Refuse clouds that cannot be matched one to one."""
    check_clouds(a, b)
    if a.shape != b.shape:
        raise ValueError(
            f"clouds must have equally many points, got {tuple(a.shape)} and {tuple(b.shape)}; "
            "sinkhorn_divergence takes unequal sizes"
        )


def finite_pairs(a: Tensor, b: Tensor, limit: float = math.inf) -> tuple[Tensor, Tensor, Tensor]:
    """Both clouds in working precision, with zeros for each pair that holds a NaN or reaches `limit`.

    Solvers then never see such a value. The third result, (B,), is NaN for those pairs and 1 for the rest:
    multiply the score by it.
    """
    a, b = working_precision(a, b)
    finite = (a.abs() < limit).flatten(1).all(1) & (b.abs() < limit).flatten(1).all(1)
    keep = finite[:, None, None]
    return a.where(keep, 0), b.where(keep, 0), torch.where(finite, 1, torch.nan).to(a.dtype)


def with_gradient(value: Tensor, cloud: Tensor, gradient: Tensor) -> Tensor:
    """`value` (B,), whose gradient with respect to `cloud` (B, N, 3) becomes the given one."""
    return value + ((cloud - cloud.detach()) * gradient).sum((1, 2))
