"""Chamfer distance and its variants."""

import torch
from torch import Tensor

from . import cuda
from .checks import check_clouds, working_precision
from .neighbours import find_both_ways, find_nearest
from .uncompiled import uncompiled


@uncompiled
def chamfer_distance(
    a: Tensor,
    b: Tensor,
    *,
    squared: bool = True,
    one_way: bool = False,
    a_lengths: Tensor | None = None,
    b_lengths: Tensor | None = None,
) -> Tensor:
    """`(B,)`: the mean distance from `a` `(B, N, 3)` to its nearest in `b` `(B, M, 3)`, plus the same back.

    Args:
        squared: average squared distances, or else plain ones.
        one_way: measure only from `a` to `b`.
        a_lengths, b_lengths: `(B,)` counts of the real points in a padded batch. Padding may hold anything.
    """
    check_clouds(a, b)
    a, b = working_precision(a, b)
    if cuda.serves(a) and not one_way and a_lengths is None and b_lengths is None:
        from .cuda.chamfer import Chamfer

        return Chamfer.apply(a.contiguous(), b.contiguous(), squared)
    a, a_real = _without_padding(a, a_lengths)
    b, b_real = _without_padding(b, b_lengths)
    if one_way:
        return _mean(find_nearest(a, b, 1, squared).distances, a_real)
    there, back = find_both_ways(a, b, squared)
    return _mean(there.distances, a_real) + _mean(back.distances, b_real)


def _without_padding(cloud: Tensor, lengths: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """Overwrite the padding with the first point, which changes no nearest distance, and mask the rest."""
    if lengths is None:
        return cloud, None
    lengths = torch.as_tensor(lengths)
    batch, size, _ = cloud.shape
    if lengths.shape != (batch,) or lengths.is_floating_point():
        raise ValueError(
            f"lengths must be ({batch},) integers for clouds {tuple(cloud.shape)}, "
            f"got {tuple(lengths.shape)} of {lengths.dtype}"
        )
    valid = (lengths > 0) & (lengths <= size)
    if lengths.device.type == "cpu" and not valid.all():
        raise ValueError(
            f"lengths must be 1 to {size} for clouds {tuple(cloud.shape)}, got {lengths.tolist()}"
        )
    # Reading lengths back from a GPU would stall it, so there a bad one empties the cloud, and scores NaN.
    lengths = (lengths * valid).to(cloud.device, non_blocking=cloud.is_cuda)
    real = (torch.arange(size, device=cloud.device) < lengths[:, None])[..., None]  # (B, N, 1)
    filler = cloud[:, :1].masked_fill(~real[:, :1], torch.nan)
    return torch.where(real, cloud, filler), real


def _mean(distances: Tensor, real: Tensor | None) -> Tensor:
    return distances.mean((1, 2)) if real is None else (distances * real).sum((1, 2)) / real.sum((1, 2))
