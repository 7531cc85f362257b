"""Shaded views and depth scans of a cloud, by surface splatting (Zwicker et al., SIGGRAPH 2001)."""

import math

import numpy as np

from pcgen.ops.jit import kernel
from pcgen.ops.raster import Surface, blinn_phong, first_sample

_MOST_POINTS, _NEIGHBOURS, _REACH = 4096, 10, 2.2


class Splats(Surface):
    """Each point becomes the ellipsoid that fits its neighbours: a disc on a wall, a needle on a leg."""

    def __init__(self, points: np.ndarray) -> None:
        from scipy.spatial import KDTree  # Our own search would load torch in every worker.

        points = np.unique(np.asarray(points[:_MOST_POINTS], np.float64), axis=0)
        near = points[KDTree(points).query(points, range(1, min(_NEIGHBOURS, len(points)) + 1))[1]]
        self.centres = near.mean(1)
        offsets = near - self.centres[:, None]
        self.spreads = _REACH**2 * offsets.transpose(0, 2, 1) @ offsets / near.shape[1]

    def _trace(self, camera: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        return _blend(self.centres @ camera.T, camera @ self.spreads @ camera.T, side)


@kernel()
def _blend(centres: np.ndarray, spreads: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    half = side / 2
    nearness = np.full((side, side), -np.inf, np.float32)
    shades = np.zeros((side, side), np.float32)
    for i in range(len(centres)):
        x, y, z = half - 0.5 + half * centres[i, 0], half - 0.5 - half * centres[i, 1], half * centres[i, 2]
        s = spreads[i] * half * half
        xx, xy, yy, xz, yz = s[0, 0] + 1, -s[0, 1], s[1, 1] + 1, s[0, 2], -s[1, 2]
        det = xx * yy - xy * xy
        a, b, c = yy / det, -xy / det, xx / det
        per_column, per_row = a * xz + b * yz, b * xz + c * yz
        shade = blinn_phong(-per_column, per_row)
        for row in range(first_sample(y - math.sqrt(yy), side), first_sample(y + math.sqrt(yy), side)):
            for column in range(first_sample(x - math.sqrt(xx), side), first_sample(x + math.sqrt(xx), side)):
                u, v = column - x, row - y
                near = z + per_column * u + per_row * v
                if a * u * u + 2 * b * u * v + c * v * v < 1 and near > nearness[row, column]:
                    nearness[row, column], shades[row, column] = near, shade
    return nearness, shades
