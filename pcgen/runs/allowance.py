"""A bound on what a checkpoint's config can make pcgen build."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pcgen.errors import PcgenError

_SIZED = {torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn, torch.full}
_SPARE_NUMBERS = 2**28  # timm builds a whole classifier before its trunk is cut out.
_MOST_TENSORS = 50_000


class Allowance(TorchFunctionMode):
    """Refuses, before it is allocated, a model far larger than the file that is meant to hold its weights."""

    def __init__(self, file_bytes: int) -> None:
        super().__init__()
        self.numbers, self.tensors = file_bytes + _SPARE_NUMBERS, _MOST_TENSORS

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if (count := _count(function, args, kwargs)) is not None:
            self.numbers, self.tensors = self.numbers - count, self.tensors - 1
            if min(self.numbers, self.tensors) < 0:
                raise PcgenError(
                    "its config asks for a far larger model than its weights, so it was not built."
                )
        return function(*args, **kwargs)


def _count(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> int | None:
    """About how many numbers a call makes from nothing."""
    if function in _SIZED:
        size = kwargs.get("size", args[0] if args and isinstance(args[0], tuple | list) else args)
        return math.prod(size)
    if function is torch.eye:
        return max(args) ** 2
    if function in (torch.arange, torch.linspace, torch.randperm):
        return max((each for each in (*args, *kwargs.values()) if isinstance(each, int)), default=0)
    return None
