"""Chamfer distance."""

import torch
from torch import Tensor

from .checks import check_clouds
from .neighbours import nearest_neighbours


def chamfer_distance(
    a: Tensor,
    b: Tensor,
    *,
    squared: bool = True,
    one_way: bool = False,
    a_lengths: Tensor | None = None,
    b_lengths: Tensor | None = None,
) -> Tensor:
    check_clouds(a, b)
    if a_lengths is not None or b_lengths is not None:
        return torch.cat(
            [
                chamfer_distance(
                    a[i : i + 1, : None if a_lengths is None else int(a_lengths[i])],
                    b[i : i + 1, : None if b_lengths is None else int(b_lengths[i])],
                    squared=squared,
                    one_way=one_way,
                )
                for i in range(len(a))
            ]
        )
    there, back = (found.distances.pow(2 if squared else 1).mean(1) for found in nearest_neighbours(a, b))
    return there if one_way else there + back
