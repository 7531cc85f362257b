"""The up axis of benchmarks that circulate both y up and z up."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcgen.data.layouts import Shape
from pcgen.errors import PcgenError, reading

_FLAT_CLASSES = ("airplane", "bed", "keyboard")
_WITNESSES = 32


def with_measured_up(found: Iterable[Shape]) -> list[Shape]:
    """Whichever way they head, airplanes, beds and keyboards are thinnest along the up axis.

    Without them, or if they leave it in doubt, the layout's own axis stands.
    """
    shapes, spreads = list(found), []
    flat = [shape for shape in shapes if shape.category in _FLAT_CLASSES and shape.file]
    for shape in flat[:: len(flat) // _WITNESSES + 1]:
        assert shape.load
        with suppress(PcgenError), reading(shape.name, "cloud"):  # Preparation reports a broken shape.
            spread = shape.load().vertices.std(0)
            spreads += [spread / spread.max()] if spread.any() else []
    _, y, z = np.median(spreads, 0) if spreads else np.ones(3)
    up = "y" if y < 0.8 * z else "z" if z < 0.8 * y else None
    return [replace(shape, up=up) for shape in shapes]
