"""The plain tiled brute-force search of the usual Chamfer extensions, in Triton, which needs no build."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

from .neighbour_peers import Pair

QUERIES, TILE = 128, 16


@triton.jit
def _nearest(
    query, points, squared, indices, n: tl.constexpr, m: tl.constexpr, block: tl.constexpr, tile: tl.constexpr
):
    """A program takes `block` queries of one cloud past all its points, a `tile` at a time."""
    cloud, rows = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    mine, is_real = query + 3 * (cloud * n + rows), rows < n
    x, y, z = tl.load(mine, is_real), tl.load(mine + 1, is_real), tl.load(mine + 2, is_real)
    # Each of a tile's columns keeps its own best, so that no thread waits for another within the loop.
    best, best_at = tl.full((block, tile), float("inf"), tl.float32), tl.zeros((block, tile), tl.int32)
    for start in range(0, m, tile):
        columns = tl.minimum(start + tl.arange(0, tile), m - 1)[None, :]
        theirs = points + 3 * (cloud * m + columns)
        dx = x[:, None] - tl.load(theirs)
        dy = y[:, None] - tl.load(theirs + 1)
        dz = z[:, None] - tl.load(theirs + 2)
        distances = dx * dx + dy * dy + dz * dz
        best_at = tl.where(distances < best, columns, best_at)
        best = tl.minimum(distances, best)
    least = tl.min(best, 1)
    nearest = tl.min(tl.where(best == least[:, None], best_at, m - 1), 1)
    tl.store(squared + cloud * n + rows, least, is_real)
    tl.store(indices + cloud * n + rows, nearest.to(tl.int64), is_real)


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
