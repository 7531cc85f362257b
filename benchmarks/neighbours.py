"""Chamfer distance, neighbours, sampling and grouping, beside their peers."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import torch
from torch import Tensor

from pcgen import ops
from pcgen.ops import keops

from .clouds import KINDS
from .contest import Contest, agree, contest_rows
from .neighbour_peers import (
    SEARCHES,
    Search,
    bucket_sample,
    chamfer_with,
    dense_ball_query,
    loop_sample,
    tree_ball_query,
)
from .table import Setup, Table

K, BALL_RADIUS, BALL_SIZE, CHANNELS = 16, 0.2, 32, 64
FEW_CASES = [("shapes", 32, 256), ("shapes", 32, 2048), ("shapes", 8, 16_384)]
MANY_CASES = [
    *(("shapes", 1, size) for size in (256, 2048, 1_000_000)),
    *FEW_CASES,
    *((kind, 32, 2048) for kind in KINDS[1:]),
]
_CDIST_SLACK = 1e-3  # Its matrix product loses the digits of short distances.


def with_backward(chamfer: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    distance = chamfer(a := a.detach().requires_grad_(), b)
    torch.autograd.grad(distance.sum(), a)
    return distance.detach()


def chamfer(a: Tensor, b: Tensor) -> Contest:
    peers = {
        name: partial(with_backward, partial(chamfer_with, search), a, b)
        for name, search in searches(a).items()
    }
    return Contest(partial(with_backward, ops.chamfer_distance, a, b), peers)


def nearest(a: Tensor, b: Tensor) -> Contest:
    def check(ours: tuple[ops.Neighbours, ...], theirs: list[tuple[Tensor, Tensor]]) -> None:
        agree([side.distances for side in ours], [side[0][..., 0] for side in theirs], _CDIST_SLACK)

    peers = {name: partial(search, [(a, b), (b, a)], 1) for name, search in searches(a).items()}
    return Contest(partial(ops.nearest_neighbours, a, b), peers, check)


def knn(a: Tensor, b: Tensor) -> Contest:
    peers = {name: partial(search, [(a, b)], K) for name, search in searches(a).items()}
    return Contest(
        partial(ops.knn, a, b, K), peers, lambda ours, theirs: agree(ours[0], theirs[0][0], _CDIST_SLACK)
    )


def ball_query(a: Tensor, _: Tensor) -> Contest:
    def check(ours: Tensor, theirs: Tensor) -> None:
        """Rounding decides a point on a ball's very edge."""
        assert (ours == theirs).all(2).float().mean() > 0.99

    arguments = (a[:, : min(a.shape[1] // 4, 512)].contiguous(), a, BALL_RADIUS, BALL_SIZE)
    peers = {"torch.cdist": dense_ball_query} | ({"SciPy, pooled": tree_ball_query} if a.is_cpu else {})
    return Contest(
        partial(ops.ball_query, *arguments),
        {name: partial(peer, *arguments) for name, peer in peers.items()},
        check,
    )


def sampling(a: Tensor, _: Tensor) -> Contest:
    size = a.shape[1]
    n = min(size // 8, 2048)
    if a.is_cpu:
        best = math.ceil(math.log2(size) / 2) - 2  # fpsample is quickest with about this many levels.
        heights = (best - 1, best, best + 1)
        peers = {f"fpsample, {2**height} buckets": partial(bucket_sample, a, n, height) for height in heights}
    else:
        peers = {"torch loop": partial(loop_sample, a, n)}

    def check(_: Tensor, theirs: Tensor) -> None:
        """fpsample starts where it likes, so start there too. Near ties part the paths later on."""
        rolled = a[:1].roll(-int(theirs[0, 0]), dims=1)
        path = ops.group_points(rolled, ops.farthest_point_sample(rolled, 16))
        agree(path, ops.group_points(a[:1], theirs[:1, :16]))

    return Contest(partial(ops.farthest_point_sample, a, n), peers, check)


def grouping(a: Tensor, _: Tensor) -> Contest:
    indices = ops.knn(a[:, :512], a, K).indices
    features = torch.rand(*a.shape[:2], CHANNELS, device=a.device)
    rows = torch.arange(len(a), device=a.device)[:, None, None]

    def select() -> Tensor:
        flat = (indices + rows * a.shape[1]).flatten()
        return features.flatten(0, 1).index_select(0, flat).unflatten(0, indices.shape)

    peers = {"indexing": lambda: features[rows, indices], "index_select": select}
    return Contest(partial(ops.group_points, features, indices), peers, target=0)


def searches(cloud: Tensor) -> dict[str, Search]:
    """The peers worth running: those that trail at smaller sizes are left out of the largest."""
    batch, size, _ = cloud.shape
    if not cloud.is_cpu:
        names = ["torch.cdist"]
    else:
        names = ["pykdtree, pooled"] + ["pykdtree", "SciPy, pooled"] * (size < 1_000_000)
        if batch * size <= 8192:
            names += ["torch.cdist"] + ["KeOps"] * keops.available(cloud.device)
    return {name: SEARCHES[name] for name in names}


def tables(setup: Setup) -> Iterator[Table]:
    # A GPU compares every pair, which costs the same on any kind of cloud.
    cases = MANY_CASES if setup.device == "cpu" else [("shapes", 1, 2048), *FEW_CASES]
    yield Table(
        "Chamfer distance and neighbours",
        f"Chamfer distance is timed forward and backward, and `knn` finds {K}. The peers are `torch.cdist` "
        "and, on the CPU, pykdtree, SciPy and KeOps; a *pooled* one gives each thread whole clouds. Size "
        "is clouds x points. *Blob* is an untrained model's output against a shape. The target is 2x.",
        chain(
            contest_rows("chamfer_distance", chamfer, cases, setup),
            contest_rows("knn", knn, cases, setup),
            contest_rows("nearest_neighbours", nearest, FEW_CASES, setup),
        ),
    )
    yield Table(
        "Sampling and grouping",
        "Sampling takes an eighth of the points, at most 2,048; fpsample gains little from a second "
        f"thread, so single clouds are the closer comparison. Up to 512 balls of radius {BALL_RADIUS} take "
        f"{BALL_SIZE} points each. The target is 2x, but for `group_points` ({K} rows of {CHANNELS} for up "
        "to 512 points), which only copies memory.",
        chain(
            contest_rows("farthest_point_sample", sampling, cases, setup),
            contest_rows("ball_query", ball_query, FEW_CASES, setup),
            contest_rows("group_points", grouping, FEW_CASES[:2], setup),
        ),
    )
