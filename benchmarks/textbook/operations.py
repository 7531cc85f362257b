"""The functions that a textbook network calls in place of pcgen's."""

import math
import sys
from contextlib import nullcontext

import torch
from torch import Tensor

from pcgen import ops
from pcgen.nn.convolutions import quick_convolutions
from pcgen.nn.edge_conv import neighbour_max
from pcgen.nn.joined import on_joined

from ..neighbour_peers import SEARCHES, bucket_sample, loop_sample
from .layers import plain_on_joined
from .points import plain_neighbour_max


def chamfer_distance(a: Tensor, b: Tensor, *, squared: bool = True, one_way: bool = False) -> Tensor:
    """pykdtree's neighbours and a gather, or on a GPU `torch.cdist` and its own backward pass."""
    pairs = [(a, b)] if one_way else [(a, b), (b, a)]
    if a.is_cpu:
        found = zip(pairs, SEARCHES["pykdtree, pooled"](pairs, 1), strict=True)
        offsets = [query - points.gather(1, near.expand(-1, -1, 3)) for (query, points), (_, near) in found]
        return sum((each.square().sum(2) if squared else each.norm(dim=2)).mean(1) for each in offsets)
    matrix = torch.cdist(a, b)
    return sum(matrix.min(axis).values.pow(1 + squared).mean(1) for axis in (2, 1)[: len(pairs)])


def knn(query: Tensor, points: Tensor, k: int) -> ops.Neighbours:
    search = SEARCHES["pykdtree, pooled" if query.is_cpu and query.shape[2] <= 3 else "torch.cdist"]
    return ops.Neighbours(*search([(query.contiguous(), points.contiguous())], k)[0])


def ball_query(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    """The usual torch form, with `topk` for its sort. Each query must be one of the points."""
    size = points.shape[1]
    inside = torch.cdist(query.detach(), points.detach()) < radius
    first = torch.where(inside, torch.arange(size, device=points.device), size).topk(k, largest=False).values
    return torch.where(first == size, first[..., :1], first)


def farthest_point_sample(points: Tensor, n: int) -> Tensor:
    if not points.is_cpu:
        return loop_sample(points.detach(), n)
    return bucket_sample(points.detach(), n, max(math.ceil(math.log2(points.shape[1]) / 2) - 2, 1))


class TextbookOperations:
    """Within this context, the modules that had been imported when it was made call the plain functions.

    fpsample starts from a point of its own choice. With `comparable`, a slower loop starts from pcgen's.
    """

    def __init__(self, comparable: bool = False) -> None:
        plain = {
            ops.chamfer_distance: chamfer_distance,
            ops.knn: knn,
            ops.ball_query: ball_query,
            ops.farthest_point_sample: loop_sample if comparable else farthest_point_sample,
            neighbour_max: plain_neighbour_max,
            on_joined: plain_on_joined,
            quick_convolutions: lambda maps, batch: nullcontext(),
        }
        modules = [module for name, module in sys.modules.items() if name.startswith("pcgen")]
        self.swaps = [
            (module, ours, theirs)
            for module in modules
            for ours, theirs in plain.items()
            if (getattr(ops, ours.__name__, None) if module is ops else vars(module).get(ours.__name__))
            is ours
        ]

    def __enter__(self) -> None:
        for module, ours, theirs in self.swaps:
            setattr(module, ours.__name__, theirs)

    def __exit__(self, *_: object) -> None:
        for module, ours, _theirs in self.swaps:
            setattr(module, ours.__name__, ours)
