"""One-to-one matching of two clouds by Bertsekas's auction, stopped by the duality gap."""

import numpy as np
from numpy.typing import NDArray

from .bidding import appraise, run_auction

TOLERANCE = 1e-3


def match(a: NDArray, b: NDArray) -> NDArray:
    """For each point of `a` (N, 3), the index of its partner in `b` (N, 3). Both are finite float64."""
    _, exponent = np.frexp(max(np.abs(a).max(), np.abs(b).max()))
    a, b = np.ldexp(a, -exponent), np.ldexp(b, -exponent)
    if a.var(0).sum() < b.var(0).sum():
        return np.argsort(_match(b, a))
    return _match(a, b)


def _match(bidders: NDArray, lots: NDArray) -> NDArray:
    size = len(lots)
    partner = np.empty(size, np.int64)
    partner[np.lexsort(bidders.T)] = np.lexsort(lots.T)
    columns = np.ascontiguousarray(lots.T)
    prices = np.zeros(size)
    step = np.inf
    while True:
        distances = np.linalg.norm(bidders - lots[partner], axis=1)
        total = distances.sum()
        gap = min(total, appraise(bidders, columns, prices, partner))
        if gap <= TOLERANCE * (total - gap):
            return partner
        if step == np.inf or prices.max() > 1000 * total:
            prices[:] = 0
            step = min(distances.max(), np.ptp(lots, axis=0).max())
        step /= 4
        run_auction(bidders, columns, prices, step, partner)
