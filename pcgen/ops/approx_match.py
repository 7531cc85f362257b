"""The soft matching that most papers report as the earth mover's distance."""

import warnings
from functools import partial

import torch
from torch import Tensor

from .gaussian import MAX_COORDINATE, centre_and_sort, gaussian_sums
from .transport import check_equal_sizes, finite_pairs, with_gradient

SHARPNESSES = [4.0**level for level in range(7, -2, -1)]
GUARD = 1e-9  # The published code adds this to each divisor.
LOG_FLOOR = -36.0  # Terms below this vanish beside the guard.


def approxmatch(a: Tensor, b: Tensor) -> Tensor:
    """Fan, Su and Guibas's `approxmatch` cost over N: (B, N, 3) and (B, N, 3) to (B,).

    Every point starts with mass 1. In nine rounds, with Gaussian kernels exp(-4^j d^2) for j = 7 down to -1,
    each point of `a` offers its remaining mass, and each point of `b` takes what it has room for. The result
    is the mass moved times the unsquared distance, divided by N. The plan is constant for gradients. This is
    the PyTorch port that PointFlow and TDPNet ran; the TensorFlow original adds a tenth round, with kernel 1.

    Use it to compare with published tables. It is not symmetric, it usually overstates
    `earth_movers_distance`, and its kernels suit clouds of about unit size: mass that would have to move
    further than about 10 stays put and costs nothing, so past a tenth of it the pair scores NaN.

    A pair that holds a NaN or a coordinate beyond 1e12 scores NaN. Memory is linear in N, time quadratic.
    """
    check_equal_sizes(a, b)
    a, b, validity = finite_pairs(a, b, MAX_COORDINATE)
    a, b = centre_and_sort(a, b)
    x, y = a.detach(), b.detach()
    supply, room, cost = x.new_ones(x.shape[:2]), x.new_ones(x.shape[:2]), x.new_zeros(x.shape[:2])
    gradient_a, gradient_b = torch.zeros_like(x), torch.zeros_like(y)
    for sharpness in SHARPNESSES:
        over_b = partial(gaussian_sums, x, y, sharpness=sharpness, wanted=supply > 0, floor=LOG_FLOOR)
        over_a = partial(gaussian_sums, y, x, sharpness=sharpness, wanted=room > 0, floor=LOG_FLOOR)
        # This round's plan is offer[i] * kernel[i, j] * accept[j].
        offer = supply / (over_b(room.log()).log_total.exp() + GUARD)
        arriving = over_a(offer.log(), power=1 if b.requires_grad else 0)
        offered = arriving.log_total.exp()
        accept = room * (room / (room * offered + GUARD)).clamp_max(1)
        leaving = over_b(accept.log(), power=1)
        sent = offer * leaving.log_total.exp()
        cost += sent * leaving.cost
        gradient_a += sent[..., None] * leaving.pull
        gradient_b += (accept * offered)[..., None] * arriving.pull
        supply, room = (supply - sent).clamp_min(0), (room - room * offered).clamp_min(0)
    stranded = supply.mean(1) > 0.1
    if stranded.any():
        validity = validity.masked_fill(stranded, torch.nan)
        warnings.warn(
            "approxmatch left over a tenth of the mass unmatched, so it gives NaN and not a score too low: "
            "scale the clouds to about unit size, or use earth_movers_distance",
            RuntimeWarning,
            stacklevel=2,
        )
    total = with_gradient(with_gradient(cost.sum(1), a, gradient_a), b, gradient_b)
    return total / a.shape[1] * validity
