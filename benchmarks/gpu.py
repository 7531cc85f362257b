"""The operations' targets on an H100. With `toy`, it also runs on the CPU, under Triton's interpreter."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from pcgen import ops

from .contest import Contest, clouds_for, contest_rows, labels
from .neighbour_peers import SEARCHES, Search, chamfer_with
from .neighbours import with_backward
from .table import Figure, Row, Setup, Table, milliseconds
from .tiled import tiled_search
from .timing import median_seconds

USUAL, LARGE = ("shapes", 32, 2048), ("shapes", 32, 16_384)


def chamfer_against(name: str, search: Search, target: float, a: Tensor, b: Tensor) -> Contest:
    peer = partial(with_backward, partial(chamfer_with, search), a, b)
    return Contest(partial(with_backward, ops.chamfer_distance, a, b), {name: peer}, target=target)


def rows(setup: Setup) -> Iterator[Row]:
    dense = partial(chamfer_against, "torch.cdist", SEARCHES["torch.cdist"], 5)
    yield from contest_rows("chamfer_distance", dense, [USUAL], setup)
    tiled = partial(chamfer_against, "tiled kernel", tiled_search, 1)
    for case in (USUAL, LARGE):
        tiled_search([tuple(clouds_for(case, setup))], 1)  # It compiles for each size.
        yield from contest_rows("chamfer_distance", tiled, [case], setup)

    a, b = clouds_for(LARGE, setup)
    torch.cuda.reset_peak_memory_stats()
    with_backward(ops.chamfer_distance, a, b)
    peak = Figure(torch.cuda.max_memory_allocated() / 1e6, "MB", at_most=1000)
    yield {**labels("chamfer_distance", "shapes", a), "pcgen": peak}

    a, b = clouds_for(USUAL, setup)
    for name in ("earth_movers_distance", "approxmatch", "sinkhorn_divergence"):
        distance = partial(getattr(ops, name), a, b)
        seconds = median_seconds({name: distance}, rounds=1 if setup.toy else 7)[name]
        yield {**labels(name, "shapes", a), "pcgen": milliseconds(seconds, at_most=100)}


def tables(setup: Setup) -> Iterator[Table]:
    yield Table(
        "Targets for an H100",
        "Chamfer distance, forward and backward, should be 5x as fast as `torch.cdist`, no slower than a "
        "plain tiled brute-force kernel, and peak under 1 GB of torch's memory. Both peers find indices "
        "and take gradients by a gather. Each EMD should take under 100 ms; the exact one matches on the "
        "CPU's threads.",
        rows(setup),
    )
