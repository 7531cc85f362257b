"""The CPU back end: trees up to three dimensions, and every pair above that."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..cpu.exhaustive import search_exhaustively
from ..cpu.tree import Tree, build_tree
from ..cpu.tree_search import LEAF_SIZE, search_batch, search_tree
from ..threads import run_in_threads

POINTS_PER_JOB = 2048  # Enough work to repay handing it to another thread.


def nearest(query: Tensor, points: Tensor, k: int) -> Tensor:
    if query.shape[2] <= 3:
        return _search_trees(query, points, k)[0]
    indices = np.empty((*query.shape[:2], k), np.int64)
    queries, targets = query.numpy(), points.numpy()

    def search(item: int, start: int, stop: int) -> None:
        search_exhaustively(queries[item, start:stop], targets[item], indices[item, start:stop])

    _for_rows(search, len(query), query.shape[1], rows_per_job=256)
    return torch.from_numpy(indices)


def nearest_both_ways(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return _search_trees(a, b, 1, both_ways=True)


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    return _search_trees(query, points, k, radius)[0]


def _search_trees(
    a: Tensor, b: Tensor, k: int, radius: float = math.inf, both_ways: bool = False
) -> tuple[Tensor, Tensor]:
    """Indices from `a` to `b`, and on request back. Queries get a tree too, to put neighbours together."""
    (batch, n, _), m = a.shape, b.shape[1]
    clouds = _in_three_dimensions(a), _in_three_dimensions(b)
    there, back = np.empty((batch, n, k), np.int64), np.empty((batch, m if both_ways else 0, k), np.int64)
    if max(n, m) <= POINTS_PER_JOB or batch >= 4 * torch.get_num_threads():
        search = partial(search_batch, *clouds, radius, there, back)
        _for_rows(lambda _, start, stop: search(start, stop), 1, batch, max(1, POINTS_PER_JOB // max(n, m)))
    else:
        _share_out_each_cloud(clouds, radius, (there, back))
    return torch.from_numpy(there), torch.from_numpy(back)


def _share_out_each_cloud(
    clouds: tuple[np.ndarray, ...], radius: float, indices: tuple[np.ndarray, ...]
) -> None:
    """`search_batch` for large clouds that are too few to keep every thread busy."""
    batch = len(clouds[0])
    trees: dict[tuple[int, int], Tree] = {}

    def build(job: int) -> None:
        side, item = divmod(job, batch)
        trees[side, item] = build_tree(clouds[side][item], LEAF_SIZE)

    def search(side: int, item: int, start: int, stop: int) -> None:
        search_tree(trees[side, item], trees[1 - side, item], radius, indices[side][item], start, stop)

    run_in_threads(build, 2 * batch)
    for side, found in enumerate(indices):
        _for_rows(partial(search, side), batch, found.shape[1], POINTS_PER_JOB)


def _for_rows(job: Callable[[int, int, int], None], batch: int, rows: int, rows_per_job: int) -> None:
    """Call `job(item, start, stop)` in threads, until every row of every item is covered."""
    starts = range(0, rows, rows_per_job)

    def run(index: int) -> None:
        item, part = divmod(index, len(starts))
        job(item, starts[part], min(starts[part] + rows_per_job, rows))

    run_in_threads(run, batch * len(starts))


def _in_three_dimensions(cloud: Tensor) -> np.ndarray:
    missing = 3 - cloud.shape[2]
    return (torch.nn.functional.pad(cloud, (0, missing)) if missing else cloud).numpy()
