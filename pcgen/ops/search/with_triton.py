"""The CUDA back end for what training asks most. It hands the rest to one that takes any cloud and `k`."""

from types import ModuleType

import torch
from torch import Tensor

from .. import cuda, keops
from . import with_keops, with_torch


def general(device: torch.device) -> ModuleType:
    return with_keops if device.type == "cuda" and keops.available(device) else with_torch


def nearest(query: Tensor, points: Tensor, k: int) -> Tensor:
    if k > 1 or not cuda.serves(query):
        return general(query.device).nearest(query, points, k)
    from ..cuda import search

    return search.nearest(query, points)


def nearest_both_ways(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return nearest(a, b, 1), nearest(b, a, 1)


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    if not cuda.serves(query):
        return general(query.device).within(query, points, radius, k)
    from ..cuda import search

    return search.within(query, points, radius, k)
