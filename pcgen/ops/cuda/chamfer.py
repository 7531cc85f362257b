"""Chamfer distance in one launch each way. At usual sizes, launches take longer than the arithmetic."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..distances import torch_distances
from .search import QUERIES, load_points, nearest_in


@triton.jit
def _own_share(
    a: tl.tensor, b: tl.tensor, n: tl.tensor, m: tl.tensor, block: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """A batch item's programs take the blocks of `a`, then those of `b`.

    `rows` index `query`, and `places` the batch's `(B, n + m)` partners.
    """
    of_a = tl.cdiv(n, block)
    blocks = of_a + tl.cdiv(m, block)
    item, own = (tl.program_id(0) // blocks).to(tl.int64), tl.program_id(0) % blocks
    is_a = own < of_a
    a, b = a + 3 * n * item, b + 3 * m * item
    rows = tl.where(is_a, own, own - of_a) * block + tl.arange(0, block)
    places = (n + m) * item + tl.where(is_a, 0, n) + rows
    query, points = tl.where(is_a, a, b), tl.where(is_a, b, a)
    return item, query, points, tl.where(is_a, n, m), tl.where(is_a, m, n), rows, places


@triton.jit(do_not_specialize=["n", "m"])
def _forward(
    a: tl.tensor,
    b: tl.tensor,
    partners: tl.tensor,
    shares: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    squared: tl.constexpr,
    block: tl.constexpr,
) -> None:
    _, query, points, size, others, rows, places = _own_share(a, b, n, m, block)
    x, y, z = load_points(query, tl.minimum(rows, size - 1))
    found = nearest_in(points, others, x, y, z)
    u, v, w = load_points(points, found)
    distances = (x - u) * (x - u) + (y - v) * (y - v) + (z - w) * (z - w)
    if not squared:
        distances = tl.sqrt_rn(distances)
    tl.store(partners + places, found, rows < size)
    tl.store(shares + tl.program_id(0), tl.sum(tl.where(rows < size, distances, 0), 0) / size)


@triton.jit(do_not_specialize=["n", "m", "stride"])
def _backward(
    a: tl.tensor,
    b: tl.tensor,
    to_a: tl.tensor,
    to_b: tl.tensor,
    partners: tl.tensor,
    upstream: tl.tensor,
    stride: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    squared: tl.constexpr,
    block: tl.constexpr,
) -> None:
    item, query, points, size, _, rows, places = _own_share(a, b, n, m, block)
    to_query, to_points = _own_share(to_a, to_b, n, m, block)[1:3]
    found = tl.load(partners + places, rows < size, 0)[:, None]
    axes = tl.arange(0, 4)[None, :]
    is_real, mine, theirs = (rows < size)[:, None] & (axes < 3), 3 * rows[:, None] + axes, 3 * found + axes
    offsets = tl.load(query + mine, is_real, 0) - tl.load(points + theirs, is_real, 0)
    if squared:
        slopes = 2 * offsets
    else:
        distances = tl.sqrt_rn(tl.sum(offsets * offsets, 1))[:, None]
        slopes = offsets / tl.where(distances == 0, float("inf"), distances)
    slopes *= tl.load(upstream + stride * item) / size
    tl.atomic_add(to_query + mine, slopes, is_real, sem="relaxed")
    tl.atomic_add(to_points + theirs, -slopes, is_real, sem="relaxed")


class Chamfer(torch.autograd.Function):
    """Of contiguous clouds, both ways."""

    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor, squared: bool) -> Tensor:
        (batch, n, _), m = a.shape, b.shape[1]
        partners = a.new_empty(batch, n + m, dtype=torch.int64)
        shares = a.new_empty(batch, -(-n // QUERIES) + -(-m // QUERIES))  # A program's part of a distance
        context.grid, context.squared = (shares.numel(),), squared
        with torch.cuda.device_of(a):
            _forward[context.grid](a, b, partners, shares, n, m, squared, QUERIES)
        context.save_for_backward(a, b, partners)
        return shares.sum(1)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        a, b, partners = context.saved_tensors
        sizes, squared = (a.shape[1], b.shape[1]), context.squared
        # Torch's arithmetic has second derivatives, and can add in a fixed order.
        if torch.is_grad_enabled() or torch.are_deterministic_algorithms_enabled():
            there, back = partners[..., None].split(sizes, 1)

            def plain(a: Tensor, b: Tensor) -> Tensor:
                sides = torch_distances(a, b, there, squared), torch_distances(b, a, back, squared)
                return sides[0].mean((1, 2)) + sides[1].mean((1, 2))

            return *torch.func.vjp(plain, a, b)[1](upstream), None
        to_a, to_b, stride = torch.zeros_like(a), torch.zeros_like(b), upstream.stride(0)
        with torch.cuda.device_of(a):
            _backward[context.grid](a, b, to_a, to_b, partners, upstream, stride, *sizes, squared, QUERIES)
        return to_a, to_b, None
