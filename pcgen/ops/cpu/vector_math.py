"""Stand-ins for `min`, `max` and `exp`, whose library forms keep Numba from vectorising a loop."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from ..jit import inner_kernel


def _chooser(comparison: str) -> Any:
    """A choice between two finite floats, flagged so that the compiler may reorder a reduction over it."""

    def generate(context: Any, builder: Any, signature: Any, pair: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *pair, flags=["fast"]), *pair, flags=["fast"])

    return intrinsic(lambda context, first, second: (first(first, first), generate))


smaller, larger = _chooser("<"), _chooser(">")


@inner_kernel
def exp_of_negative(x: float) -> float:
    """exp(x) for x <= 0 to float32 precision. Unlike the library's, it vectorises."""
    # The floor keeps clear of slow denormals.
    exponent = max(np.float32(x) * np.float32(math.log2(math.e)), np.float32(-60))
    whole = np.rint(exponent)
    r = exponent - whole
    power = np.float32(1.3266971e-3)
    power = power * r + np.float32(9.6754597e-3)
    power = power * r + np.float32(5.5507426e-2)
    power = power * r + np.float32(2.4022122e-1)
    power = power * r + np.float32(6.9314695e-1)
    power = power * r + np.float32(1.0000001)
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
