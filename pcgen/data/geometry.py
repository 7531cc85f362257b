"""Surface samples, frames and cameras. Inside pcgen, y is up."""

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io import Mesh

VIEWS = 12
OBLIQUE_VIEW = 1  # It sees three sides of a shape, so pictures of clouds use it.
ELEVATION = np.radians(30)
_BLOCK = 2**14  # Faces at a time, so that the arithmetic stays in the cache

# `points @ Y_UP[axis]` turns `axis` into y. These are rotations, so nothing is mirrored.
Y_UP = {
    "x": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]),
    "y": np.eye(3),
    "z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "-y": np.diag([1.0, -1, -1]),  # As depth cameras have it
}
# The formats of CAD, surveying and robotics. The others come from graphics and learning, where y is up.
Z_UP_FORMATS = {".las", ".laz", ".off", ".pcd", ".stl"}


def cameras() -> np.ndarray:
    """`(VIEWS, 3, 3)`, evenly spaced about y and looking down. Rows: right, up, towards the viewer."""
    return _cameras(np.arange(VIEWS) * 2 * np.pi / VIEWS, np.full(VIEWS, ELEVATION))


def scan_cameras(seed: int, number: int) -> np.ndarray:
    """A few cameras to try for a shape's scan, from 30° below the horizon to overhead.

    Scans follow each other by the golden angle, so that any number of them surround the shape.
    """
    heights = np.random.default_rng([seed, number, 1]).uniform(-0.5, 1, 8)
    return _cameras(np.radians(seed % 360 + 137.5 * number + 40 * np.arange(8)), np.arcsin(heights))


def _cameras(azimuth: np.ndarray, elevation: np.ndarray) -> np.ndarray:
    sin, cos = np.sin(azimuth), np.cos(azimuth)
    right = np.stack([cos, 0 * cos, -sin], 1)
    towards = np.stack([sin * np.cos(elevation), np.sin(elevation), cos * np.cos(elevation)], 1)
    return np.stack([right, np.cross(towards, right), towards], 1)


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> np.ndarray:
    """`(count, 3)` independent points, uniform by area."""
    coordinates = np.ascontiguousarray(mesh.vertices.T, np.float64)
    blocks = np.split(mesh.faces, range(_BLOCK, len(mesh.faces), _BLOCK))
    areas = np.concatenate([_areas(*_corner_and_edges(coordinates, block)[1:]) for block in blocks])
    if not 0 < areas.sum() < np.inf:
        raise PcgenError("it has no surface: its faces are missing, flat or NaN. Export it again.")
    # Sorted draws are found in a fraction of the time, and a shuffle makes them independent again.
    totals = areas.cumsum()
    picks = rng.permutation(totals.searchsorted(np.sort(rng.random(count)) * totals[-1]))
    corner, edge, other_edge = _corner_and_edges(coordinates, mesh.faces.take(picks, axis=0))
    u, v = rng.random((2, count))
    outside = u + v > 1  # That half of the parallelogram folds back onto the triangle.
    return np.ascontiguousarray((corner + np.abs(outside - u) * edge + np.abs(outside - v) * other_edge).T)


def _corner_and_edges(coordinates: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, ...]:
    """`(3, F)` each."""
    corner, second, third = (coordinates.take(index, axis=1) for index in faces.T)
    return corner, second - corner, third - corner


def _areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sqrt(sum((a[i - 1] * b[i] - a[i] * b[i - 1]) ** 2 for i in range(3))) / 2


def unit_ball(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centroid and the largest distance from it: `(points - centre) / radius` fills the unit ball."""
    centre = points.mean(0, dtype=np.float64)
    offsets = points - centre
    radius = float(np.sqrt(np.einsum("ij,ij->i", offsets, offsets).max()))
    if not radius > 0:
        raise PcgenError("all of its points are the same, so it has no shape.")
    return centre, radius


def points_of(shape: Mesh, count: int, seed: int = 0) -> np.ndarray:
    """`count` points of a mesh's surface, or of a cloud. A smaller cloud is taken whole, and never padded."""
    rng = np.random.default_rng(seed)
    if len(shape.faces):
        return sample_surface(shape, count, rng)
    if len(shape.vertices) <= count:
        return shape.vertices
    return shape.vertices[rng.choice(len(shape.vertices), count, replace=False)]
