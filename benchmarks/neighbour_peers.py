"""Neighbours and sampling as a careful user of other libraries would get them, on all of torch's threads.

CPU libraries are imported on use, so that a CUDA run needs none of them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcgen.ops import keops
from pcgen.ops.threads import run_in_threads

Pair = tuple[Tensor, Tensor]
Search = Callable[[Sequence[Pair], int], list[Pair]]  # (query, points) pairs and k -> (distances, indices)


def map_clouds(job: Callable[..., Any], *arguments: Sequence[Any], pooled: bool) -> list[Any]:
    """Pooled peers get the very threads that pcgen uses, inside which their own OpenMP stays serial."""
    if not pooled or len(arguments[0]) == 1:
        return list(map(job, *arguments))
    results = [None] * len(arguments[0])

    def run(index: int) -> None:
        results[index] = job(*(argument[index] for argument in arguments))

    run_in_threads(run, len(results))
    return results


def _kd_trees(library: str, pooled: bool, pairs: Sequence[Pair], k: int) -> list[Pair]:
    """Pooled, each thread takes whole clouds, which spreads the builds too. Otherwise the library threads."""
    from pykdtree.kdtree import KDTree
    from scipy.spatial import cKDTree

    def search(query: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if library == "pykdtree":
            return KDTree(points, leafsize=16).query(query, k)
        tree = cKDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)
        return tree.query(query, k, workers=1 if pooled and len(queries) > 1 else torch.get_num_threads())

    queries, targets = ([cloud for pair in pairs for cloud in pair[side].detach().numpy()] for side in (0, 1))
    found, batch = map_clouds(search, queries, targets, pooled=pooled), len(pairs[0][0])
    results = []
    for start in range(0, len(found), batch):
        distances, indices = zip(*found[start : start + batch], strict=True)
        arrays = np.stack(distances), np.stack(indices, dtype=np.int64)
        results.append(tuple(torch.from_numpy(array.reshape(batch, -1, k)) for array in arrays))
    return results


def _cdist(pairs: Sequence[Pair], k: int) -> list[Pair]:
    query, points = pairs[0]
    matrix = torch.cdist(query.detach(), points.detach())  # A second pair is the first, reversed.
    axes = (2, 1)[: len(pairs)]
    found = [
        matrix.min(axis, keepdim=True) if k == 1 else matrix.topk(k, axis, largest=False) for axis in axes
    ]
    return [
        tuple(part if axis == 2 else part.mT for part in pair) for axis, pair in zip(axes, found, strict=True)
    ]


def _keops(pairs: Sequence[Pair], k: int) -> list[Pair]:
    matrices = (keops.squared_distances(query.detach(), points.detach()) for query, points in pairs)
    found = (matrix.min_argmin(dim=2) if k == 1 else matrix.Kmin_argKmin(k, dim=2) for matrix in matrices)
    return [(squared.sqrt(), indices) for squared, indices in found]


SEARCHES: dict[str, Search] = {
    "pykdtree": partial(_kd_trees, "pykdtree", False),
    "pykdtree, pooled": partial(_kd_trees, "pykdtree", True),
    "SciPy, pooled": partial(_kd_trees, "SciPy", True),
    "KeOps": _keops,
    "torch.cdist": _cdist,
}


def chamfer_with(search: Search, a: Tensor, b: Tensor) -> Tensor:
    """Chamfer distance from a peer's indices, made differentiable by a gather."""

    def one_way(query: Tensor, points: Tensor, indices: Tensor) -> Tensor:
        offsets = query - points.gather(1, indices.expand(-1, -1, 3))
        return offsets.square().sum((1, 2)) / query.shape[1]

    (_, there), (_, back) = search([(a, b), (b, a)], 1)
    return one_way(a, b, there) + one_way(b, a, back)


def peer_chamfer(a: Tensor, b: Tensor) -> Tensor:
    """`(B,)`: Chamfer distance by the CPU peer that is fastest at training sizes."""
    return chamfer_with(SEARCHES["pykdtree, pooled"], a.float(), b.float())


def dense_ball_query(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    """For balls that are not empty. Counting hits is much quicker than the sort of the usual torch port."""
    hits = (torch.cdist(query, points) < radius).cumsum(2, dtype=torch.int32)
    ranks = torch.arange(1, k + 1, dtype=torch.int32, device=query.device).repeat(*query.shape[:2], 1)
    found = torch.searchsorted(hits, ranks)
    return found.where(found < points.shape[1], found[..., :1])


def tree_ball_query(query: Tensor, points: Tensor, radius: float, k: int) -> Tensor:
    from scipy.spatial import cKDTree

    def search(centres: np.ndarray, cloud: np.ndarray) -> np.ndarray:
        balls = cKDTree(cloud, balanced_tree=False).query_ball_point(centres, radius, return_sorted=True)
        return np.array([ball[:k] + ball[:1] * (k - len(ball)) for ball in balls])

    return torch.from_numpy(np.stack(map_clouds(search, query.numpy(), points.numpy(), pooled=True)))


def bucket_sample(points: Tensor, n: int, height: int) -> Tensor:
    """fpsample's exact method, with 2 ** `height` buckets. Threads barely speed it up."""
    import fpsample

    sample = partial(fpsample.bucket_fps_kdline_sampling, n_samples=n, h=height, start_idx=0)
    return torch.from_numpy(np.stack(map_clouds(sample, points.numpy(), pooled=True), dtype=np.int64))


def loop_sample(points: Tensor, n: int) -> Tensor:
    """The plain torch loop that most repositories fall back on."""
    rows = torch.arange(len(points), device=points.device)
    chosen, gaps = [torch.zeros_like(rows)], torch.full_like(points[..., 0], torch.inf)
    for _ in range(n - 1):
        gaps = gaps.minimum((points - points[rows, chosen[-1], None]).square().sum(2))
        chosen.append(gaps.argmax(1))
    return torch.stack(chosen, 1)
