"""Shaded views and depth scans of a cloud, which has no faces to draw."""

import math

import numpy as np

from pcgen.ops.jit import kernel
from pcgen.ops.raster import Triangles

_MOST_POINTS = 4096
# A point's spacing is its distance to this neighbour. A splat reaches so many spacings.
_NEIGHBOUR, _REACH = 12, 1.7
# Shades are smoothed over this many spacings, but not across a step in depth of so many.
_BLUR, _STEP = 0.14, 0.3
_SIDES = [[1, 2, 3], [0, 2, 3], [0, 1, 3], [0, 1, 2]]  # Of a tetrahedron, opposite each corner


class Splats(Triangles):
    """Each point is drawn as a splat of triangles that reach to its near Delaunay neighbours.

    Discs would leave holes in a sparse cloud, and fringes round its edges. These meet, and end at points.
    """

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import Delaunay, KDTree  # Our own search would load torch in every worker.

        points = np.random.default_rng(0).permutation(np.asarray(points, np.float64))[:_MOST_POINTS]
        points = np.unique(points, axis=0)
        spacings = KDTree(points).query(points, [min(_NEIGHBOUR + 1, len(points))])[0][:, 0]
        self.spacing = float(np.median(spacings))
        # Qhull needs five points. Joggled, it takes flat clouds and repeats.
        cells = Delaunay(np.resize(points, (max(len(points), 5), 3)), qhull_options="QJ")
        faces = cells.simplices[:, _SIDES] % len(points)  # (cells, 4, 3)
        edges = points[faces] - points[np.roll(faces, 1, 2)]
        reach = _REACH * np.minimum(spacings[faces].max(2), 1.5 * self.spacing)
        short = np.einsum("...i,...i", edges, edges).max(2) <= reach**2
        # A face between two filled cells cannot be seen. Index -1 is the outside.
        filled, beyond = np.append(short.all(1), False), cells.neighbors
        hidden = filled[:-1, None] & filled[beyond]
        super().__init__(points, faces[short & ~hidden & (beyond < np.arange(len(faces))[:, None])])

    def _trace(self, camera: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        nearness, shades = super()._trace(camera, side)
        spacing = self.spacing * side / 2
        carry, step = np.float32(math.exp(-1 / (_BLUR * spacing))), np.float32(_STEP * spacing)
        _smooth(nearness, shades, carry, step)
        _smooth(nearness.T, shades.T, carry, step)
        return nearness, shades


@kernel()
def _smooth(nearness: np.ndarray, shades: np.ndarray, carry: float, step: float) -> None:
    """A recursive filter down the rows and back up, which hides the facets at one cost for any width."""
    last = len(shades) - 1
    for turn in range(2 * last):
        row, before = (turn + 1, turn) if turn < last else (2 * last - turn - 1, 2 * last - turn)
        for column in range(last + 1):
            # Where either sample is empty, the difference is infinite or NaN.
            if abs(nearness[row, column] - nearness[before, column]) < step:
                shades[row, column] += carry * (shades[before, column] - shades[row, column])
