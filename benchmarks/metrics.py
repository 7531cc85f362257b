"""Every metric, through `pcgen.metrics`, beside the same formula on the fastest peer."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor

from pcgen.metrics import CloudMetrics, score_pairs, score_sets

from . import emd, metric_peers
from .contest import Contest, agree, contest_rows
from .neighbour_peers import SEARCHES
from .table import Row, Setup, Table

PAIR_CASES = [("shapes", 32, 256), ("shapes", 32, 2048)]
SET_CASES = {
    "chamfer": [("shapes", 16, 256), ("shapes", 24, 2048)],
    "emd": [("shapes", 6, 256), ("shapes", 3, 1024)],
    "approxmatch": [("shapes", 6, 256), ("shapes", 3, 2048)],
}
TOGETHER = ["chamfer_l2", "chamfer_l1", "fscore", "hausdorff"]


def _on_trees(names: list[str], a: Tensor, b: Tensor) -> dict[str, partial]:
    peers = ("pykdtree", "pykdtree, pooled")
    return {peer: partial(metric_peers.pair_scores, SEARCHES[peer], names, a, b) for peer in peers}


def pair_metric(name: str, a: Tensor, b: Tensor) -> Contest:
    if name in emd.PEERS:
        return emd.transport(name, lambda *pair: score_pairs(*pair, [name])[name], a, b)
    # One point at the F-score's very threshold may fall on either side.
    check = partial(agree, slack=2 / a.shape[1]) if name == "fscore" else agree
    return Contest(partial(score_pairs, a, b, [name]), _on_trees([name], a, b), check)


def accumulated(a: Tensor, b: Tensor) -> Contest:
    def ours() -> dict[str, float]:
        metrics = CloudMetrics(TOGETHER)
        metrics.update(a, b)
        return metrics.compute()["over_shapes"]

    def check(means: dict[str, float], scores: dict[str, Tensor]) -> None:
        agree(means, {name: each.mean().item() for name, each in scores.items()}, slack=1e-4)

    return Contest(ours, _on_trees(TOGETHER, a, b), check)


def set_metrics(names: list[str], peers: dict[str, partial], a: Tensor, b: Tensor) -> Contest:
    return Contest(
        lambda: list(score_sets(a, b, names, radius=1).values()),
        {name: partial(peer, a, b) for name, peer in peers.items()},
    )


def pair_rows(setup: Setup) -> Iterator[Row]:
    for name in (*metric_peers.FORMULAS, *emd.PEERS):
        cases = emd.CASES if name in emd.PEERS else PAIR_CASES
        yield from contest_rows(name, partial(pair_metric, name), cases, setup)
    yield from contest_rows("CloudMetrics", accumulated, PAIR_CASES, setup)


def set_rows(setup: Setup) -> Iterator[Row]:
    for distance, cases in SET_CASES.items():
        matrices = {"pykdtree, pooled": metric_peers.chamfer_matrix}
        if distance in emd.PEERS:
            matrices = {
                name: partial(metric_peers.pairwise_matrix, by) for name, by in emd.PEERS[distance].items()
            }
        peers = {name: partial(metric_peers.set_scores, matrix_of) for name, matrix_of in matrices.items()}
        names = [f"{kind}_{distance}" for kind in ("mmd", "coverage", "nna")]
        yield from contest_rows(" ".join(names), partial(set_metrics, names, peers), cases, setup)
    jsd = partial(set_metrics, ["jsd"], {"pykdtree": partial(metric_peers.jsd)})
    yield from contest_rows("jsd", jsd, [("shapes", 16, 256), ("shapes", 128, 2048)], setup)


def tables(setup: Setup) -> Iterator[Table]:
    yield Table(
        "Metrics of pairs",
        "`score_pairs` against the same formula on pykdtree, or on the EMDs' peers. `CloudMetrics` takes "
        f"in one batch and sums up {', '.join(f'`{name}`' for name in TOGETHER)}. Size is pairs x points. "
        "The target is 2x.",
        pair_rows(setup),
    )
    yield Table(
        "Metrics of sets",
        "`score_sets` against peers that measure each pair of clouds once and build each cloud's tree once. "
        "Size is the clouds of each set x points. The target is 2x.",
        set_rows(setup),
    )
