"""Batch norm, ReLU and the next linear layer of many patches, as one training operation on the CPU.

It keeps only its input, which the backward pass turns into that input's gradient. The activations are made
when they are needed, a block at a time, and are still in cache when they are multiplied.

In the shapes below, P counts patches, M the rows of one patch, C its channels and O its outputs.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .cpu import norms
from .eager import graph_is_kept, plain_gradients
from .threads import run_in_slices

_BLOCK = 2**20  # Values, of which a processor's last cache holds several times as many
_GRAIN = 2**16  # Values that are worth waking a thread for


class BatchNorm(NamedTuple):
    """Its tensors are `(P, C)`. The statistics must be `moments(values)`, as the gradient allows for that."""

    mean: Tensor
    variance: Tensor
    eps: float
    gain: Tensor
    shift: Tensor


@torch.no_grad()
def moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and biased variance `(P, C)` of contiguous `(P, M, C)`."""
    offset, squares = (_summed(norms.sum_powers, values) / values.shape[1]).unbind(1)
    return values[:, 0] + offset, (squares - offset.square()).clamp_min(0)


def activated_linear(values: Tensor, weight: Tensor, bias: Tensor, norm: BatchNorm | None) -> Tensor:
    """`(P, M, O)`, from `weight` `(P, O, C)`, `bias` `(P, O)` and contiguous `values`, which it uses up."""
    return _ActivatedLinear.apply(norm, values, weight, bias, *([norm.gain, norm.shift] if norm else []))


class _ActivatedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, norm: BatchNorm | None, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        values, weight, bias = inputs[:3]
        if norm:
            ctx.eps, ctx.inverse_deviation = norm.eps, (norm.variance + norm.eps).rsqrt()
            ctx.affine = torch.stack([norm.mean, norm.gain * ctx.inverse_deviation, norm.shift], 1)
        else:
            ctx.affine = values.new_tensor([[0], [1], [0]]).repeat(len(values), 1, values.shape[2])
        outputs = values.new_empty(*values.shape[:2], weight.shape[1])
        for patches, rows, active in _activations(values, ctx.affine, whole_patches=False):
            torch.baddbmm(bias[patches, None], active, weight[patches].mT, out=outputs[patches, rows])
        return outputs

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        values, weight, _, *normed = inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, *plain_gradients(lambda *given: _plain(ctx, *given), inputs, incoming)
        values, incoming = values.clone() if graph_is_kept() else values.detach(), incoming.contiguous()
        to_weight, sums = torch.zeros_like(weight), values.new_zeros(len(values), 2, values.shape[2])
        trend = torch.zeros_like(sums)
        for patches, rows, room in _activations(values, ctx.affine, whole_patches=bool(normed)):
            to_weight[patches].baddbmm_(incoming[patches, rows].mT, room)
            gradient = torch.bmm(incoming[patches, rows], weight[patches], out=room)
            block = values[patches, rows], ctx.affine[patches], gradient
            sums[patches] = _summed(norms.gate, *block)
            if normed:
                trend[patches] = sums[patches] / values.shape[1]
                trend[patches, 1] *= ctx.inverse_deviation[patches].square()
            _run(norms.unnormalise, *block, trend[patches])
        to_norm = (sums[:, 1] * ctx.inverse_deviation, sums[:, 0]) if normed else ()
        return None, values, to_weight, incoming.sum(1), *to_norm


def _plain(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor, *normed: Tensor) -> Tensor:
    if normed:
        (variance, mean), (gain, shift) = torch.var_mean(values, 1, correction=0, keepdim=True), normed
        values = (values - mean) * (variance + ctx.eps).rsqrt() * gain[:, None] + shift[:, None]
    return values.relu() @ weight.mT + bias[:, None]


def _activations(
    values: Tensor, affine: Tensor, whole_patches: bool
) -> Iterator[tuple[slice, slice, Tensor]]:
    """Blocks of several patches, or of one patch's rows. Each overwrites the one before."""
    count, size, width = values.shape
    rows_at_once = size if whole_patches else min(max(_BLOCK // width, 1), size)
    patches_at_once = min(max(_BLOCK // (size * width), 1), count)
    room = values.new_empty(patches_at_once, rows_at_once, width)
    for first in range(0, count, patches_at_once):
        for start in range(0, size, rows_at_once):
            patches, rows = slice(first, first + patches_at_once), slice(start, start + rows_at_once)
            block = values[patches, rows]
            _run(norms.activate, block, affine[patches], active := room[: len(block), : block.shape[1]])
            yield patches, rows, active


def _summed(kernel: Callable[..., None], values: Tensor, *others: Tensor) -> Tensor:
    """`(P, 2, C)`. Each tile has sums of its own, so the threads' number changes nothing."""
    sums = values.new_zeros(len(values), -(-values.shape[1] // norms.ROWS), 2, values.shape[2])
    _run(kernel, values, *others, sums)
    return sums.sum(1)


def _run(kernel: Callable[..., None], values: Tensor, *others: Tensor) -> None:
    tiles = len(values) * -(-values.shape[1] // norms.ROWS)
    arrays = [each.numpy(force=True) for each in (values, *others)]
    run_in_slices(lambda *span: kernel(*arrays, *span), tiles, _GRAIN * tiles // values.numel())
