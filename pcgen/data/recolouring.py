"""Random colours and backgrounds for training pictures."""

import numpy as np
from PIL import Image

from pcgen.data.framing import Framing


def recoloured(
    view: np.ndarray,
    framing: Framing,
    colour_jitter: float,
    random_background: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """`framing(view)` as `(3, size, size)` bytes, with its object tinted and perhaps another background."""
    placed = framing.place(view.transpose(2, 0, 1), view[..., -1]).astype(np.float32)
    colour, coverage = placed[:-1], placed[-1]
    shifts = rng.uniform(-1, 1) + rng.uniform(-1, 1, (3, 1, 1))  # Of brightness, and of each channel
    colour = np.minimum(colour * (2 ** (colour_jitter * shifts)).astype(np.float32), coverage)
    behind = np.float32(255 * (framing.background == "white"))
    ground = _blotches(framing.size, rng) if rng.random() < random_background else behind
    return (colour + (1 - coverage / 255) * ground + 0.5).astype(np.uint8)


def _blotches(size: int, rng: np.random.Generator) -> np.ndarray:
    """`(3, size, size)`: anything from one colour, through a gradient, to clutter."""
    cells = 2 ** rng.integers(5)
    coarse = Image.fromarray(rng.integers(256, size=(cells, cells, 3), dtype=np.uint8))
    return np.asarray(coarse.resize((size, size), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
