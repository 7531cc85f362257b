"""The plain tiled brute-force search of the usual Chamfer extensions, in Triton, which needs no build."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

from .neighbour_peers import Pair

QUERIES, TILE = 128, 32


@triton.jit
def _nearest(
    query, points, squared, indices, n: tl.constexpr, m: tl.constexpr, block: tl.constexpr, tile: tl.constexpr
):
    """A program takes `block` queries of one cloud past all its points, a `tile` at a time."""
    cloud, rows = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    mine, is_real = query + 3 * (cloud * n + rows), rows < n
    x, y, z = tl.load(mine, is_real), tl.load(mine + 1, is_real), tl.load(mine + 2, is_real)
    best, best_at = tl.full((block,), float("inf"), tl.float32), tl.zeros((block,), tl.int32)
    for start in range(0, m, tile):
        theirs = points + 3 * (cloud * m + tl.minimum(start + tl.arange(0, tile), m - 1))
        dx = x[:, None] - tl.load(theirs)[None, :]
        dy = y[:, None] - tl.load(theirs + 1)[None, :]
        dz = z[:, None] - tl.load(theirs + 2)[None, :]
        least, at = tl.min(dx * dx + dy * dy + dz * dz, 1, return_indices=True)
        best_at = tl.where(least < best, start + at, best_at)
        best = tl.minimum(least, best)
    tl.store(squared + cloud * n + rows, best, is_real)
    tl.store(indices + cloud * n + rows, best_at.to(tl.int64), is_real)


def tiled_search(pairs: Sequence[Pair], k: int) -> list[Pair]:
    """A `Search` of float32 clouds, for k = 1."""
    found = []
    for query, points in pairs:
        (batch, n, _), m = query.shape, points.shape[1]
        squared, indices = query.new_empty(batch, n, k), query.new_empty(batch, n, k, dtype=torch.int64)
        clouds = (cloud.detach().contiguous() for cloud in (query, points))
        _nearest[triton.cdiv(n, QUERIES), batch](*clouds, squared, indices, n, m, QUERIES, TILE)
        found.append((squared.sqrt(), indices))
    return found
