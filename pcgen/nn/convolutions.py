"""Picks the quickest way to compute each convolution on the CPU, and leaves the network as it is."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from pcgen.nn.winograd import tile_count, winograd_conv2d
from pcgen.ops.eager import runs_eagerly_on_cpu


def quick_convolutions(maps: Tensor, batch: int) -> AbstractContextManager[Any]:
    """For a pass over `maps`. The ways differ only in rounding, and are chosen for a batch of this size."""
    suited = maps.dtype == torch.float32 and runs_eagerly_on_cpu(maps)
    return _QuickConvolutions(batch) if suited else nullcontext()


class _QuickConvolutions(TorchFunctionMode):
    def __init__(self, batch: int) -> None:
        super().__init__()
        self.batch = batch

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is not torch.conv2d or args[5:] != ((1, 1), 1):  # Dilated, grouped or not called by a layer
            return func(*args, **kwargs or {})
        maps, weight, bias, stride, padding = args[:5]
        if (weight.shape[2:], stride, padding) == ((3, 3), (1, 1), (1, 1)) and self._pays(maps, weight):
            return winograd_conv2d(maps, weight, bias)
        only_weight_learns = torch.is_grad_enabled() and weight.requires_grad and not maps.requires_grad
        if only_weight_learns and stride == (2, 2) and isinstance(padding, tuple) and weight.shape[1] >= 64:
            return _conv2d_as_product(maps, weight, bias, stride, padding)
        return func(*args)

    def _pays(self, maps: Tensor, weight: Tensor) -> bool:
        """Whether Winograd's way is quicker. The costs are measured ones, in units of one tile's products."""
        (height, width), (outputs, inputs) = maps.shape[2:], weight.shape[:2]
        per_tile = 1.25 + 60 / inputs + 60 / outputs
        fixed = 40 + 350_000 / (inputs * outputs)  # The filters' transform, and the calls themselves
        return self.batch * tile_count(height, width) * per_tile + fixed < self.batch * height * width / 4


def _conv2d_as_product(
    maps: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, int], padding: tuple[int, int]
) -> Tensor:
    """Its weight's gradient takes two thirds of the time of `conv2d`'s."""
    windows = functional.pad(maps.permute(0, 2, 3, 1), (0, 0, padding[1], padding[1], padding[0], padding[0]))
    windows = windows.unfold(1, weight.shape[2], stride[0]).unfold(2, weight.shape[3], stride[1])
    windows = windows.movedim(3, -1).flatten(3)  # (B, H', W', taps * C)
    return functional.linear(windows, weight.movedim(1, -1).flatten(1), bias).movedim(-1, 1)
