"""One-to-one matching by Bertsekas's auction with epsilon scaling, stopped by the duality gap.

Each point of one cloud bids for the lot (a point of the other) with the least distance plus price. An auction
whose bids rise by `step` ends within about `step` per point of the optimum, and leaves prices from which one
with a smaller step ends quickly. Any prices also give a lower bound on the optimum: the certificate.
"""

import numpy as np
from numpy.typing import NDArray

from .bidding import empty_shortlists, lower_bound, run_auction

TOLERANCE = 1e-3
STEP_RATIO = 6


def match(a: NDArray, b: NDArray) -> NDArray:
    """For each point of `a` (N, 3), the index of its partner in `b` (N, 3). Both must be finite float64.

    The total distance is at most `1 + TOLERANCE` times the least possible.
    """
    clouds = _to_unit_scale(np.stack([a.T, b.T]))  # (2, 3, N)
    spreads = clouds.var(axis=2).sum(axis=1)
    # The points of a small blob would all want the same few lots, so the wider cloud bids.
    if spreads[0] < spreads[1]:
        return _match(clouds[::-1]).argsort()
    return _match(clouds)


def _match(clouds: NDArray) -> NDArray:
    partners = np.arange(clouds.shape[2])
    centred = _to_unit_scale(clouds - clouds[1, :, :1])
    if not _improve(centred, partners, np.float32, coordinate_error=2e-7):
        # Each new attempt starts from prices on the scale of the last matching's cost, so it resolves more.
        while not np.array_equal(clouds[0], clouds[1].take(partners, axis=1)):
            if _improve(clouds, partners, np.float64, coordinate_error=0):
                break
    return partners


def _improve(clouds: NDArray, partners: NDArray, dtype: type[np.floating], coordinate_error: float) -> bool:
    """Run ever finer auctions on `partners`. True once it is certified; False if `dtype` is too coarse."""
    size = len(partners)
    bidders, lots = clouds.astype(dtype, order="C")
    prices, shortlists = np.zeros(size, dtype), empty_shortlists(size, dtype)
    distances = _distances(clouds, partners)
    # Optimal prices differ by no more than the width of the lots, nor than the cost of any matching.
    reach = min(np.ptp(clouds[1], axis=1).max(), distances.sum())
    step = np.inf
    while mean := distances.sum() / size:
        rounding = coordinate_error + 8 * float(np.finfo(dtype).eps) * (float(prices.max()) + distances.max())
        slack = TOLERANCE * mean
        if step > 4 * slack:
            step = max(min(step, reach) / STEP_RATIO, 2 * slack)
        elif mean <= (1 + TOLERANCE) * (lower_bound(bidders, lots, prices) - rounding):
            return True
        else:
            step /= 2.5
        if min(step, slack) < 4 * rounding:
            return False
        run_auction(bidders, lots, prices, dtype(step), shortlists, partners)
        distances = _distances(clouds, partners)
    return coordinate_error == 0


def _distances(clouds: NDArray, partners: NDArray) -> NDArray:
    return np.linalg.norm(clouds[0] - clouds[1].take(partners, axis=1), axis=0)


def _to_unit_scale(clouds: NDArray) -> NDArray:
    """Scale into [-1, 1] by a power of two, which rounds nothing."""
    return np.ldexp(clouds, -np.frexp(np.abs(clouds).max())[1], order="C")
