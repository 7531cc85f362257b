"""Keeps `torch.compile` out of operations that call Numba, Triton or KeOps."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")


def uncompiled(function: Callable[P, T]) -> Callable[P, T]:
    """`torch.compiler.disable`, without the second that importing the compiler adds to a short command."""
    disabled = torch._disable_dynamo(function)  # It imports on its first call.

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        return (disabled if "torch._dynamo" in sys.modules else function)(*arguments, **keywords)

    return call
