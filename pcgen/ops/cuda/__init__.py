"""Triton kernels for float32 clouds of three dimensions. Import them only once `serves` has agreed.

Triton comes with torch on Linux alone, and builds its launchers with a C compiler.
"""

from functools import cache

import torch
from torch import Tensor

from pcgen.errors import first_line

from ..fallback import works


def serves(cloud: Tensor) -> bool:
    return cloud.dtype == torch.float32 and cloud.shape[2] == 3 and available(cloud.device)


@cache
def available(device: torch.device) -> bool:
    """Whether `device` is a GPU that Triton runs on. Warns once, with the remedy, for one that it doesn't."""
    return device.type == "cuda" and works("Triton", device, problem(device))


@cache
def problem(device: torch.device) -> str | None:
    """Why Triton fails on `device`, and the remedy."""
    try:
        from .trial import try_kernels

        try_kernels(device)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # A missing package, compiler or header each fails in its own way.
        return f"{first_line(error)}\nIt needs Linux, torch from pip, gcc and Python's headers."
    return None
