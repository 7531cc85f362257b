"""The nearest point and the points in a ball, by comparing every pair. A program takes a few queries."""

import torch
import triton
import triton.language as tl
from torch import Tensor

QUERIES = 128  # Of one program of `nearest_in`
BALLS = 16


@triton.jit
def load_points(cloud: tl.tensor, rows: tl.tensor) -> tuple[tl.tensor, ...]:
    return tl.load(cloud + 3 * rows), tl.load(cloud + 3 * rows + 1), tl.load(cloud + 3 * rows + 2)


@triton.jit
def _squares(x: tl.tensor, y: tl.tensor, z: tl.tensor, cloud: tl.tensor, columns: tl.tensor) -> tl.tensor:
    """From differences: a matrix product would cancel far from the origin."""
    u, v, w = load_points(cloud, columns)
    dx, dy, dz = x[:, None] - u, y[:, None] - v, z[:, None] - w
    return dx * dx + dy * dy + dz * dz


@triton.jit
def nearest_in(cloud: tl.tensor, size: tl.tensor, x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    """Each query's nearest index. It is in range whatever the coordinates hold.

    A lane looks at every 16th point, and keeps its own best, so that no thread waits for another. It notes
    only which run of 8 held that best, which spares two of a pair's nine instructions.
    """
    lanes = tl.arange(0, 16)[None, :]
    best = tl.full((x.shape[0], 16), float("inf"), tl.float32)
    best_run = tl.zeros((x.shape[0], 16), tl.int32)
    start = 0
    while start < size:
        least = best
        for step in tl.static_range(8):
            columns = tl.minimum(start + 16 * step + lanes, size - 1)
            least = tl.minimum(least, _squares(x, y, z, cloud, columns))
        best_run = tl.where(least < best, start, best_run)
        best = least
        start += 16 * 8
    first = _place_of_least(best, best_run + lanes, size)
    run = tl.minimum(first[:, None] + 16 * tl.arange(0, 8)[None, :], size - 1)
    return _place_of_least(_squares(x, y, z, cloud, run), run, size)


@triton.jit
def _place_of_least(values: tl.tensor, places: tl.tensor, size: tl.tensor) -> tl.tensor:
    return tl.min(tl.where(values == tl.min(values, 1)[:, None], tl.minimum(places, size - 1), size - 1), 1)


@triton.jit
def _own_rows(size: tl.tensor, block: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This program's batch item and rows. Rows past the end repeat the last, and so store what it does."""
    blocks = tl.cdiv(size, block)
    rows = tl.program_id(0) % blocks * block + tl.arange(0, block)
    return (tl.program_id(0) // blocks).to(tl.int64), tl.minimum(rows, size - 1)


@triton.jit(do_not_specialize=["n", "m"])
def _nearest(
    query: tl.tensor, points: tl.tensor, indices: tl.tensor, n: tl.tensor, m: tl.tensor, block: tl.constexpr
) -> None:
    item, rows = _own_rows(n, block)
    x, y, z = load_points(query + 3 * n * item, rows)
    tl.store(indices + n * item + rows, nearest_in(points + 3 * m * item, m, x, y, z))


@triton.jit(do_not_specialize=["n", "m", "k"])
def _within(
    query: tl.tensor,
    points: tl.tensor,
    indices: tl.tensor,
    n: tl.tensor,
    m: tl.tensor,
    k: tl.tensor,
    squared_radius: tl.tensor,
    block: tl.constexpr,
) -> None:
    item, rows = _own_rows(n, block)
    x, y, z = load_points(query + 3 * n * item, rows)
    groups, found = indices + (n * item + rows)[:, None] * k, tl.zeros((block,), tl.int32)
    start = 0
    while (start < m) & (tl.min(found, 0) < k):
        columns = start + tl.arange(0, 128)[None, :]
        squares = _squares(x, y, z, points + 3 * m * item, tl.minimum(columns, m - 1))
        inside = (squares < squared_radius) & (columns < m)
        places = found[:, None] + tl.cumsum(inside.to(tl.int32), 1) - 1
        tl.store(groups + places, columns, inside & (places < k))
        found += tl.sum(inside.to(tl.int32), 1)
        start += 128


def nearest(query: Tensor, points: Tensor) -> Tensor:
    (batch, n, _), m = query.shape, points.shape[1]
    indices = query.new_empty(batch, n, 1, dtype=torch.int64)
    with torch.cuda.device_of(query):
        _nearest[(batch * -(-n // QUERIES),)](query, points, indices, n, m, QUERIES)
    return indices


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    (batch, n, _), m = query.shape, points.shape[1]
    indices = query.new_full((batch, n, k), -1, dtype=torch.int64)
    with torch.cuda.device_of(query):
        _within[(batch * -(-n // BALLS),)](query, points, indices, n, m, k, radius**2, BALLS)
    return indices
