"""The auction's kernels."""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import kernel

SHORTLIST = 32


@kernel(fastmath=True)
def quote(point: NDArray, lots: NDArray, prices: NDArray, costs: NDArray) -> float:
    x, y, z = point[0], point[1], point[2]
    best = 1e30
    for j in range(len(prices)):
        dx, dy, dz = x - lots[0, j], y - lots[1, j], z - lots[2, j]
        costs[j] = math.sqrt(dx * dx + dy * dy + dz * dz) + prices[j]
        best = min(best, costs[j])
    return best


@kernel()
def appraise(bidders: NDArray, lots: NDArray, prices: NDArray, partner: NDArray) -> float:
    costs, gap = np.empty_like(prices), 0.0
    for i in range(len(prices)):
        best = quote(bidders[i], lots, prices, costs)
        gap += costs[partner[i]] - best
    return gap


@kernel()
def run_auction(bidders: NDArray, lots: NDArray, prices: NDArray, step: float, partner: NDArray) -> None:
    costs, owner = np.empty_like(prices), np.full(len(prices), -1)
    for i in range(len(prices)):
        while i >= 0:
            quote(bidders[i], lots, prices, costs)
            j = costs.argmin()
            best, costs[j] = costs[j], 1e30
            prices[j] += costs.min() - best + step
            partner[i] = j
            owner[j], i = i, owner[j]
