"""Chamfer distance, k nearest neighbours and farthest-point sampling, beside their peers.

python -m benchmarks.neighbours [--meshes FOLDER] [--device cuda] [--only chamfer|knn|sampling]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial

import torch
from tabulate import tabulate
from torch import Tensor

from pcgen import ops
from pcgen.ops import keops
from pcgen.ops.search import backend_for

from .clouds import KINDS, cloud_pairs
from .neighbour_peers import SEARCHES, Search, bucket_sample, chamfer_with, loop_sample
from .timing import median_seconds

Case = tuple[str, int, int]  # The kind of cloud, the batch size and the number of points.
Row = dict[str, object]

K = 16
SECONDS_PER_ROW = 0.8
TRAINING_CASES = [(kind, batch, size) for batch, size in ((32, 2048), (8, 16_384)) for kind in KINDS]
SIZE_CASES = [("shapes", 32, 256), *(("shapes", 1, size) for size in (256, 2048, 16_384, 131_072, 1_000_000))]
# Comparing every pair costs the same on any kind of cloud, and torch.cdist must store them all.
GPU_CASES = [("shapes", 32, 2048), ("shapes", 8, 16_384), ("shapes", 32, 256), ("shapes", 1, 2048)]


def chamfer_row(a: Tensor, b: Tensor) -> Row:
    """Chamfer distance, forward and backward."""
    a = a.clone().requires_grad_()

    def step(chamfer: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        distance = chamfer(a, b)
        torch.autograd.grad(distance.sum(), a)
        return distance.detach()

    peers = {name: partial(step, partial(chamfer_with, search)) for name, search in _searches(a).items()}
    return _race(partial(step, ops.chamfer_distance), peers, partial(_agree, slack=0))


def knn_row(a: Tensor, b: Tensor) -> Row:
    """The 16 nearest neighbours in the other cloud."""
    peers = {name: partial(search, [(a, b)], K) for name, search in _searches(a).items()}
    return _race(partial(ops.knn, a, b, K), peers, lambda ours, theirs: _agree(ours[0], theirs[0][0], 1e-3))


def sampling_row(a: Tensor, _: Tensor) -> Row:
    """Farthest-point sampling of an eighth of the points, at most 2,048."""
    size = a.shape[1]
    n = min(size // 8, 2048)
    if a.is_cpu:
        # fpsample is quickest with about this many levels of buckets.
        best = math.ceil(math.log2(size) / 2) - 2
        heights = {"fewer buckets": best - 1, "usual": best, "more buckets": best + 1}
        peers = {
            f"fpsample, {name}": partial(bucket_sample, a, n, height) for name, height in heights.items()
        }
    else:
        peers = {"torch loop": partial(loop_sample, a, n)}

    def check(_: Tensor, theirs: Tensor) -> None:
        """fpsample starts where it likes, so start there too. Near ties part the paths later on."""
        rolled = a[:1].roll(-int(theirs[0, 0]), dims=1)
        path = ops.group_points(rolled, ops.farthest_point_sample(rolled, 16))
        _agree(path, ops.group_points(a[:1], theirs[:1, :16]), slack=0)

    return _race(partial(ops.farthest_point_sample, a, n), peers, check)


def _searches(cloud: Tensor) -> dict[str, Search]:
    """The peers worth running: those that trail at smaller sizes are left out of the largest."""
    batch, size, _ = cloud.shape
    if not cloud.is_cpu:
        names = ["torch.cdist"]
    else:
        names = ["pykdtree", "pykdtree, pooled"] + ["SciPy, pooled"] * (size < 1_000_000)
        if batch * size**2 <= 32 * 2048**2:
            names += ["KeOps"] * keops.available(cloud.device) + ["torch.cdist"] * (batch * size <= 8192)
    return {name: SEARCHES[name] for name in names}


def _agree(ours: Tensor, theirs: Tensor, slack: float) -> None:
    """The tolerances are for torch.cdist, whose matrix product loses digits."""
    torch.testing.assert_close(ours, theirs.to(ours.dtype), rtol=1e-3, atol=slack)


def _race(
    ours: Callable[[], object], peers: dict[str, Callable[[], object]], check: Callable[..., None]
) -> Row:
    """Check each peer's answer, then time all in turns. Slow or hopeless peers are timed just once."""
    answer, seconds = ours(), {}
    for name, peer in peers.items():
        start = time.perf_counter()
        theirs = peer()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        seconds[name] = time.perf_counter() - start
        check(answer, theirs)
    limit = min(1.0, 2 * min(seconds.values()) + 0.05)
    quick = {name: peer for name, peer in peers.items() if seconds[name] < limit}
    rounds = int(SECONDS_PER_ROW / (sum(seconds[name] for name in quick) or math.inf))
    seconds |= median_seconds({"pcgen": ours, **quick}, rounds=min(max(rounds, 3), 101))
    mine = seconds.pop("pcgen")
    times = {name: _milliseconds(value) for name, value in {"pcgen": mine, **seconds}.items()}
    return {"Fastest peer / pcgen": f"{min(seconds.values()) / mine:.1f}", **times}


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}" if seconds >= 0.1 else f"{seconds * 1000:.3g}"


def rows(
    measure: Callable[..., Row], cases: list[Case], device: torch.device, meshes: str | None
) -> Iterator[Row]:
    for kind, batch, size in cases:
        a, b = (cloud.to(device) for cloud in _clouds(kind, batch, size, meshes))
        yield {"Clouds": kind, "Size": f"{batch} x {size:,}", **measure(a, b)}


_clouds = cache(cloud_pairs)
TABLES = {"chamfer": chamfer_row, "knn": knn_row, "sampling": sampling_row}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--meshes", help="a folder of OFF files; without it, shapes are generated")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--only", choices=TABLES)
    options = parser.parse_args()
    cases = TRAINING_CASES + SIZE_CASES if options.device.type == "cpu" else GPU_CASES
    print(f"{options.device}, {torch.get_num_threads()} threads, {backend_for(options.device).__name__}")
    for name, measure in TABLES.items():
        if options.only in (None, name):
            measure(*(cloud.to(options.device) for cloud in cloud_pairs("flat", 2, 256)))  # Compiles.
            table = list(rows(measure, cases, options.device, options.meshes))
            print(f"\n{measure.__doc__} Times are in milliseconds.\n")
            print(tabulate(table, "keys", tablefmt="github", disable_numparse=True), flush=True)


if __name__ == "__main__":
    main()
