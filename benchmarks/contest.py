"""One operation against all its peers, as a row of a table."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor

from .clouds import cloud_pairs
from .table import Figure, Row, Setup, milliseconds
from .timing import median_seconds, timed

Case = tuple[str, int, int]  # The kind of cloud, the batch size and the number of points

_SECONDS_PER_ROW = 0.6
_clouds = cache(cloud_pairs)


def agree(ours: Any, theirs: Any, slack: float = 1e-6) -> None:
    """To a thousandth, as `torch.cdist` loses digits and the exact EMD promises no more."""
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=slack, check_dtype=False)


@dataclass(frozen=True)
class Contest:
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    check: Callable[[Any, Any], None] = agree  # Of pcgen's answer and a peer's
    target: float = 2

    def row(self, toy: bool) -> Row:
        """Check each peer's answer, then time all in turns. Slow or hopeless peers are timed just once."""
        answer, seconds = self.ours(), {}
        for name, peer in self.peers.items():
            theirs, seconds[name] = timed(peer)
            self.check(answer, theirs)
        limit = min(0.5, 2 * min(seconds.values()) + 0.05)
        quick = {name: peer for name, peer in self.peers.items() if seconds[name] < limit}
        rounds = int(_SECONDS_PER_ROW / (sum(seconds[name] for name in quick) or math.inf))
        seconds |= median_seconds({"pcgen": self.ours, **quick}, 1 if toy else min(max(rounds, 3), 101))
        mine, fastest = seconds.pop("pcgen"), min(seconds, key=seconds.__getitem__)
        return {
            "pcgen": milliseconds(mine),
            "Fastest peer": fastest,
            "Its time": milliseconds(seconds[fastest]),
            "Ratio": Figure(seconds[fastest] / mine, at_least=self.target),
        }


def clouds_for(case: Case, setup: Setup) -> list[Tensor]:
    kind, batch, points = case
    size = (min(batch, 3), 128) if setup.toy else (batch, points)
    return [cloud.to(setup.device) for cloud in _clouds(kind, *size, setup.meshes)]


def contest_rows(
    names: str, create: Callable[[Tensor, Tensor], Contest], cases: Iterable[Case], setup: Setup
) -> Iterator[Row]:
    """A row for each case. `names` are those of the operations or metrics, with spaces between."""
    create(*clouds_for(("flat", 2, 128), setup)).row(toy=True)  # No peer is timed while it compiles.
    for case in cases:
        a, b = clouds_for(case, setup)
        yield {**labels(names, case[0], a), **create(a, b).row(setup.toy)}


def labels(names: str, kind: str, clouds: Tensor) -> Row:
    name = ", ".join(f"`{each}`" for each in names.split())
    return {"Name": name, "Clouds": kind, "Size": f"{len(clouds)} x {clouds.shape[1]:,}"}
