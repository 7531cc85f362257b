"""The auction's kernels. Clouds are (3, N) here, so that a scan over all lots vectorises."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import inner_kernel, kernel
from .vector_math import larger, smaller

SHORTLIST = 48
HUGE = 1e30  # Fast math may assume that nothing is infinite.


class Shortlists(NamedTuple):
    """Each bidder's cheapest lots at its last scan. Prices only rise, so most bids need no new scan."""

    lots: NDArray  # (N, SHORTLIST + 8), with room to write past the end
    distances: NDArray  # (N, SHORTLIST)
    lengths: NDArray  # (N,)
    bounds: NDArray  # (N,): no lot off the list costs less
    margins: NDArray  # (N,): how far above the cheapest lot the next list should reach


def empty_shortlists(size: int, dtype: type[np.floating]) -> Shortlists:
    lots, distances = np.zeros((size, SHORTLIST + 8), np.uint32), np.empty((size, SHORTLIST), dtype)
    return Shortlists(lots, distances, np.zeros(size, np.int64), np.zeros(size, dtype), np.zeros(size, dtype))


@inner_kernel
def _scan(bidders: NDArray, i: int, lots: NDArray, prices: NDArray, costs: NDArray) -> float:
    """Fill `costs` with each lot's distance from bidder `i` plus its price, and return the least."""
    x, y, z = bidders[0, i], bidders[1, i], bidders[2, i]
    least = prices.dtype.type(HUGE)
    for j in range(len(prices)):
        dx, dy, dz = x - lots[0, j], y - lots[1, j], z - lots[2, j]
        cost = math.sqrt(dx * dx + dy * dy + dz * dz) + prices[j]
        costs[j] = cost
        least = smaller(least, cost)
    return least


@inner_kernel
def _mark(costs: NDArray, limit: float, marks: NDArray) -> int:
    """Mark and count the costs up to `limit`."""
    count = np.int32(0)  # A wider count would halve the vector's lanes.
    for j in range(len(costs)):
        marks[j] = marked = costs[j] <= limit
        count = np.int32(count + marked)
    return int(count)


@inner_kernel
def _renew_shortlist(
    shortlists: Shortlists,
    i: int,
    costs: NDArray,
    least: float,
    prices: NDArray,
    step: float,
    marks: NDArray,
) -> None:
    """List the lots within a margin of the least cost, narrowing the margin until they fit."""
    real = prices.dtype.type
    margin = max(shortlists.margins[i], step)
    while True:
        limit = real(least + margin)
        count = _mark(costs, limit, marks)
        # The count grows with the margin's first to third power, and the list should end 70% full.
        rescale = math.sqrt(0.7 * SHORTLIST / count)
        if count <= SHORTLIST or margin <= step / 4:
            break
        margin = real(margin * max(0.25, 0.9 * rescale))
    shortlists.margins[i] = margin * min(2.0, rescale)
    # If they still do not fit, they are as good as tied, and any of them will do.
    shortlists.bounds[i] = limit if count <= SHORTLIST else least
    shortlists.lengths[i] = length = min(count, SHORTLIST)
    words, found = marks.view(np.uint64), 0
    for word in range(len(words)):
        if words[word]:
            for j in range(8 * word, 8 * word + 8):
                shortlists.lots[i, found] = j  # Always writing costs less than a mispredicted branch.
                found += marks[j]
            if found >= length:
                break
    for k in range(length):
        j = shortlists.lots[i, k]
        shortlists.distances[i, k] = costs[j] - prices[j]


@inner_kernel
def _two_cheapest(shortlists: Shortlists, i: int, prices: NDArray) -> tuple[int, float, float]:
    """The cheapest listed lot, its cost, and a cost that no other lot is under."""
    choice, best, second = 0, prices.dtype.type(HUGE), shortlists.bounds[i]
    for k in range(shortlists.lengths[i]):
        cost = shortlists.distances[i, k] + prices[shortlists.lots[i, k]]
        choice = k if cost < best else choice
        best, second = smaller(best, cost), smaller(second, larger(best, cost))
    return shortlists.lots[i, choice], best, second


@kernel(fastmath=True)
def run_auction(
    bidders: NDArray, lots: NDArray, prices: NDArray, step: float, shortlists: Shortlists, partners: NDArray
) -> None:
    """Sell every lot, raising `prices` by at least `step` a bid, and write each bidder's to `partners`."""
    size = len(prices)
    costs, marks = np.empty(size, prices.dtype), np.zeros((size + 7) // 8 * 8, np.uint8)
    owners, queue = np.empty(size, np.int64), np.empty(size, np.int64)
    for i in range(size):
        owners[i], queue[i] = -1, i
    waiting = size
    while waiting:
        outbid = 0
        for turn in range(waiting):
            i = queue[turn]
            lot, best, second = _two_cheapest(shortlists, i, prices)
            if best > second + step / 4:
                least = _scan(bidders, i, lots, prices, costs)
                _renew_shortlist(shortlists, i, costs, least, prices, step, marks)
                lot, best, second = _two_cheapest(shortlists, i, prices)
            prices[lot] += max(second - best, step)
            queue[outbid] = owners[lot]
            outbid += owners[lot] >= 0
            owners[lot], partners[i] = i, lot
        waiting = outbid


@kernel(fastmath=True)
def lower_bound(bidders: NDArray, lots: NDArray, prices: NDArray) -> float:
    """A mean distance that no matching can beat: the dual objective at these prices."""
    size = len(prices)
    costs = np.empty(size, prices.dtype)
    discounts = np.empty(size, prices.dtype)  # How far each price can fall before anyone's least cost does.
    discounts[:] = HUGE
    total = 0.0
    for i in range(size):
        least = _scan(bidders, i, lots, prices, costs)
        total += least
        for j in range(size):
            discounts[j] = smaller(discounts[j], costs[j] - least)
    for j in range(size):
        total -= prices[j] - discounts[j]
    return total / size
