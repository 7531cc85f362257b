"""A folding MLP's first two layers on the CPU, without forming the features between them.

For one shape, they are an affine map of the point wherever no ReLU switches, and few switch between
neighbouring points. So each point takes its neighbour's map, and mends it for those few units.

In the shapes below, P counts patches, B shapes, n the points of one patch, H units and C outputs.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .cpu import switches
from .cpu.lanes import WIDTH
from .cpu.switches import WORD, Patch
from .eager import plain_gradients
from .threads import run_in_threads

_STRIP = 256  # The points of one tree, which takes their square to build


def piecewise_layers(offsets: Tensor, slopes: Tensor, points: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`(P, B * n, C)`: `weight @ relu(offset + slopes @ point) + bias`, for each shape and point.

    Args:
        offsets: `(P, B, H)`
        slopes: `(P, H, D)`, where D is at most 3
        points: `(P, n, D)`
        weight: `(P, C, H)`
        bias: `(P, C)`
    """
    units, axes = -slopes.shape[1] % WORD, 3 - slopes.shape[2]
    padded = pad(offsets, (0, units)), pad(slopes, (0, axes, 0, units)), pad(points, (0, axes))
    return _PiecewiseLayers.apply(*(each.contiguous() for each in (*padded, weight, bias)))


def _plain(offsets: Tensor, slopes: Tensor, points: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    features = (offsets[:, :, None] + (points @ slopes.mT)[:, None]).relu()[..., : weight.shape[2]]
    return features.flatten(1, 2) @ weight.mT + bias[:, None]


class _PiecewiseLayers(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        offsets, _, points, _, bias = inputs
        result = bias.new_empty(len(bias), offsets.shape[1] * points.shape[1], bias.shape[1])
        outputs, biases = result.unflatten(1, (offsets.shape[1], -1)).numpy(), bias.numpy(force=True)

        def fill(patch: Patch, strips: list[np.ndarray], index: int, _: int, shapes: slice) -> None:
            for members in strips:
                switches.forward(patch, members, biases[index], outputs[index, shapes])

        _for_each_patch(fill, inputs)
        return result

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        offsets, *shared, _ = inputs = ctx.saved_tensors
        if torch.is_grad_enabled():
            return plain_gradients(_plain, inputs, incoming)
        rows, moves = (
            incoming.contiguous().unflatten(1, (offsets.shape[1], -1)).numpy(),
            ctx.needs_input_grad[2],
        )
        to_offsets = torch.zeros_like(offsets)
        to_shared = [each.new_empty(_shares(offsets), *each.shape) for each in shared]
        to_slopes, to_points, to_weight = (each.numpy() for each in to_shared)

        def add(patch: Patch, strips: list[np.ndarray], index: int, share: int, shapes: slice) -> None:
            to = Patch(to_offsets.numpy()[index, shapes], *map(np.zeros_like, patch[1:]))
            for members in strips:
                switches.backward(patch, members, rows[index, shapes], to, moves)
            to_slopes[share, index], to_points[share, index] = to.slopes, to.points
            switches.copy_weights(to_weight[share, index], to.weights, False)

        _for_each_patch(add, inputs)
        return to_offsets, *(reduce(torch.add, each) for each in to_shared), incoming.sum(1)


def _shares(offsets: Tensor) -> int:
    """Into how many runs a patch's shapes are cut, so that a few patches keep all threads busy."""
    return min(-(-2 * torch.get_num_threads() // len(offsets)), offsets.shape[1])


def _for_each_patch(
    job: Callable[[Patch, list[np.ndarray], int, int, slice], None], inputs: tuple[Tensor, ...]
) -> None:
    offsets, slopes, points, weight, _ = (each.numpy(force=True) for each in inputs)
    (patches, batch, hidden), shares = offsets.shape, _shares(inputs[0])

    def run(number: int) -> None:
        index, share = divmod(number, shares)
        shapes = slice(batch * share // shares, batch * (share + 1) // shares)
        blocks = np.zeros((-(-weight.shape[1] // WIDTH), hidden, WIDTH), weight.dtype)
        switches.copy_weights(weight[index], blocks, True)
        strips = np.array_split(points[index, :, 0].argsort(), -(-points.shape[1] // _STRIP))
        job(Patch(offsets[index, shapes], slopes[index], points[index], blocks), strips, index, share, shapes)

    run_in_threads(run, patches * shares)
