"""New training shapes from old ones, by other proportions."""

import numpy as np

_MEASURED_POINTS = 512


def draw_stretch(points: np.ndarray, stretch: float, rng: np.random.Generator) -> np.ndarray:
    """`(3,)` factors for a centred `(N, 3)` cloud, after which it fills the unit ball again.

    Its longer side on the ground stays the longer, since data sets such as ModelNet turn shapes by that.
    """
    factors = (1 + stretch) ** rng.uniform(-1, 1, 3)
    x, z = (np.ptp(points[:: len(points) // _MEASURED_POINTS + 1, axis]) for axis in (0, 2))
    if (x > z) != (x * factors[0] > z * factors[2]):
        factors = factors[::-1]
    factors = factors.astype(np.float32)
    return factors / np.sqrt((np.square(points) @ np.square(factors)).max())
