"""Batch norm, ReLU and the next linear layer of many patches as one training operation on the CPU.

It keeps only its input for the backward pass. The activations are made when needed, a block at a time, and
are still in cache when they are multiplied.

In the shapes below, P counts patches, M the rows of one patch, C its channels and O its outputs.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .cpu import norms
from .eager import plain_gradients
from .threads import run_in_slices

_BLOCK = 2**20  # Values, of which a processor's last cache holds several times as many
_GRAIN = 2**16  # Values that are worth waking a thread for


def normed_linear(
    values: Tensor, gain: Tensor, shift: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The outputs `(P, M, O)`, and the mean and biased variance `(P, C)` that `values` were normalised by.

    Args:
        values: `(P, M, C)`
        gain, shift: `(P, C)`, the norm's parameters
        weight, bias: `(P, O, C)` and `(P, O)`
    """
    values = values.contiguous()
    with torch.no_grad():
        _run(norms.sum_powers, values, sums := _new_sums(values))
        offset, squares = (sums.sum(1) / values.shape[1]).unbind(1)
        mean, variance = values[:, 0] + offset, (squares - offset.square()).clamp_min(0)
    return _NormedLinear.apply(values, gain, shift, weight, bias, mean, variance, eps), mean, variance


def _plain(eps: float, values: Tensor, gain: Tensor, shift: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    variance, mean = torch.var_mean(values, 1, correction=0, keepdim=True)
    normed = (values - mean) * (variance + eps).rsqrt() * gain[:, None] + shift[:, None]
    return normed.relu() @ weight.mT + bias[:, None]


class _NormedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> Tensor:
        values, gain, shift, weight, bias, mean, variance, ctx.eps = given
        ctx.save_for_backward(values, gain, shift, weight, bias)
        ctx.inverse_deviation = (variance + ctx.eps).rsqrt()
        ctx.norm = torch.stack([mean, gain * ctx.inverse_deviation, shift], 1)
        outputs = values.new_empty(*values.shape[:2], weight.shape[1])
        for patches, rows, active in _activations(values, ctx.norm):
            torch.baddbmm(bias[patches, None], active, weight[patches].mT, out=outputs[patches, rows])
        return outputs

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        values, _, _, weight, _ = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *plain_gradients(partial(_plain, ctx.eps), ctx.saved_tensors, incoming), None, None, None
        incoming, to_weight = incoming.contiguous(), torch.zeros_like(weight)
        for patches, rows, active in _activations(values, ctx.norm):
            to_weight[patches].baddbmm_(incoming[patches, rows].mT, active)
        to_values = incoming @ weight
        _run(norms.gate, values, ctx.norm, to_values, sums := _new_sums(values))
        to_shift, to_scale = sums.sum(1).unbind(1)
        trend = torch.stack([to_shift, to_scale * ctx.inverse_deviation.square()], 1) / values.shape[1]
        _run(norms.unnormalise, values, ctx.norm, to_values, trend)
        return (
            to_values,
            to_scale * ctx.inverse_deviation,
            to_shift,
            to_weight,
            incoming.sum(1),
            None,
            None,
            None,
        )


def _activations(values: Tensor, norm: Tensor) -> Iterator[tuple[slice, slice, Tensor]]:
    """Blocks of whole patches, or of one patch's rows. Each overwrites the one before."""
    count, size, width = values.shape
    rows_at_once = min(max(_BLOCK // width, 1), size)
    patches_at_once = min(max(_BLOCK // (size * width), 1), count)
    room = values.new_empty(patches_at_once, rows_at_once, width)
    for first in range(0, count, patches_at_once):
        for start in range(0, size, rows_at_once):
            patches, rows = slice(first, first + patches_at_once), slice(start, start + rows_at_once)
            block = values[patches, rows]
            _run(norms.activate, block, norm[patches], active := room[: len(block), : block.shape[1]])
            yield patches, rows, active


def _new_sums(values: Tensor) -> Tensor:
    return values.new_zeros(len(values), -(-values.shape[1] // norms.ROWS), 2, values.shape[2])


def _run(kernel: Callable[..., None], values: Tensor, *others: Tensor) -> None:
    tiles = len(values) * -(-values.shape[1] // norms.ROWS)
    job = partial(kernel, *(each.numpy(force=True) for each in (values, *others)))
    run_in_slices(job, tiles, _GRAIN * tiles // values.numel())
