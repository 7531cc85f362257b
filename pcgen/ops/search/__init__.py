"""Finds the indices of neighbours, with the back end that suits the device.

Every back end takes detached, contiguous clouds of one type, float32 or float64, and returns int64 indices.
Non-finite coordinates give arbitrary indices, but never ones out of range.
"""

from typing import Protocol

import torch
from torch import Tensor

from .. import cuda
from . import with_numba, with_triton


class Backend(Protocol):
    def nearest(self, query: Tensor, points: Tensor, k: int) -> Tensor:
        """`(B, N, k)`: each query's nearest points, nearest first."""

    def nearest_both_ways(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """`(B, N, 1)` from `a` to `b`, and `(B, M, 1)` back."""

    def within(self, query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
        """`(B, N, k)`: the lowest indices nearer than `radius`, ascending, then -1."""


def backend_for(device: torch.device) -> Backend:
    if cuda.available(device):
        return with_triton
    return with_numba if device.type == "cpu" else with_triton.general(device)
