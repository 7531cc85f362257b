"""Turns the indices of neighbours into distances with gradients."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .cpu.pairs import add_pair_gradients, measure_pairs
from .grouping import group_points
from .threads import run_in_slices

PAIRS_PER_THREAD = 2**15


def distances_to(query: Tensor, points: Tensor, indices: Tensor, squared: bool) -> Tensor:
    """`(B, N, k)` distances from contiguous `query` to the `points` at `indices`.

    They are all NaN in a batch item whose `points` are not finite, as a search would just pass those over.
    """
    if query.device.type == "cpu":
        return _NumbaDistances.apply(query, points, indices, squared)
    return torch_distances(query, points, indices, squared)


def torch_distances(query: Tensor, points: Tensor, indices: Tensor, squared: bool) -> Tensor:
    offsets = query[:, :, None] - group_points(points, indices)  # (B, N, k, D)
    # The norm's gradient at zero is zero, where a root's would be NaN.
    distances = offsets.square().sum(3) if squared else torch.linalg.vector_norm(offsets, dim=3)
    return distances + (points.detach() * 0).sum((1, 2), keepdim=True)


class _NumbaDistances(torch.autograd.Function):
    """The same function without the `(B, N, k, D)` offsets, which would take longer than the search."""

    @staticmethod
    def forward(context: Any, query: Tensor, points: Tensor, indices: Tensor, squared: bool) -> Tensor:
        queries, targets, found = _arrays(query, points, indices)
        batch, size, k = found.shape
        distances = np.empty(found.shape, queries.dtype)
        measure = partial(
            measure_pairs, queries, targets, targets.reshape(batch, -1), found, squared, distances
        )
        run_in_slices(measure, batch * size, PAIRS_PER_THREAD // k)
        result = torch.from_numpy(distances)
        context.save_for_backward(query, points, indices, result)
        context.squared = squared
        return result

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        query, points, indices, distances = context.saved_tensors
        if torch.is_grad_enabled():  # A second derivative is wanted, so torch must see the arithmetic.
            plain = partial(torch_distances, indices=indices, squared=context.squared)
            return *torch.func.vjp(plain, query, points)[1](upstream), None, None
        pairs, weights = _arrays(query, points, indices), _arrays(distances, upstream.contiguous())
        wanted = context.needs_input_grad
        gradients = [np.zeros(pairs[i].shape if wanted[i] else (0, 0, 0), pairs[i].dtype) for i in (0, 1)]
        add = partial(add_pair_gradients, *pairs, context.squared, *weights, *gradients)
        run_in_slices(add, len(query), PAIRS_PER_THREAD * len(query) // indices.numel())
        return *(torch.from_numpy(gradient) if gradient.size else None for gradient in gradients), None, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.numpy(force=True) for tensor in tensors]
