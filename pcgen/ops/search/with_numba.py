"""The CPU back end: trees up to three dimensions, and every pair above that."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..cpu.exhaustive import search_exhaustively
from ..cpu.tree import Tree, build_tree
from ..cpu.tree_search import search_tree
from ..threads import run_in_threads

LEAF_SIZE = 32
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
    there, back = _search_trees(a, b, 1, both_ways=True)
    return there, back


def within(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    return _search_trees(query, points, k, radius)[0]


def _search_trees(
    a: Tensor, b: Tensor, k: int, radius: float = math.inf, both_ways: bool = False
) -> list[Tensor]:
    """Indices from `a` to `b`, and on request back. Queries get a tree too, to put neighbours together."""
    batch, clouds = len(a), (_in_three_dimensions(a), _in_three_dimensions(b))
    indices = [np.empty((*cloud.shape[:2], k), np.int64) for cloud in clouds[: 1 + both_ways]]
    trees: dict[tuple[int, int], Tree] = {}

    def build(item: int, side: int) -> None:
        trees[item, side] = build_tree(clouds[side][item], LEAF_SIZE)

    def search(side: int, item: int, start: int, stop: int) -> None:
        search_tree(trees[item, side], start, stop, trees[item, 1 - side], radius, indices[side][item])

    def whole_items(start: int, stop: int) -> None:
        for item in range(start, stop):
            build(item, 0)
            build(item, 1)
            for side, found in enumerate(indices):
                search(side, item, 0, found.shape[1])
            del trees[item, 0], trees[item, 1]

    size = max(a.shape[1], b.shape[1])
    if size <= POINTS_PER_JOB or batch >= 4 * torch.get_num_threads():
        step = max(1, POINTS_PER_JOB // size)
        run_in_threads(lambda job: whole_items(job * step, min((job + 1) * step, batch)), -(-batch // step))
    else:  # Too few clouds to keep every thread busy, so share each one out.
        run_in_threads(lambda job: build(*divmod(job, 2)), 2 * batch)
        for side, found in enumerate(indices):
            _for_rows(partial(search, side), batch, found.shape[1], POINTS_PER_JOB)
    return [torch.from_numpy(found) for found in indices]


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
