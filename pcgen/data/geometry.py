"""Surface samples, frames and cameras. Inside pcgen, y is up."""

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io import Mesh

VIEWS = 12
ELEVATION = np.radians(30)

# `points @ Y_UP[axis]` turns `axis` into y. These are rotations, so nothing is mirrored.
Y_UP = {"y": np.eye(3), "z": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])}


def cameras() -> np.ndarray:
    """`(VIEWS, 3, 3)`, evenly spaced about y and looking down. Rows: right, up, towards the viewer."""
    azimuth = np.arange(VIEWS) * 2 * np.pi / VIEWS
    sin, cos, zero = np.sin(azimuth), np.cos(azimuth), np.zeros(VIEWS)
    right = np.stack([cos, zero, -sin], 1)
    towards = np.stack([sin * np.cos(ELEVATION), zero + np.sin(ELEVATION), cos * np.cos(ELEVATION)], 1)
    return np.stack([right, np.cross(towards, right), towards], 1)


def sample_surface(mesh: Mesh, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`(count, 3)` independent points, uniform by area, and their faces' unit normals."""
    corner, second, third = (mesh.vertices[index].astype(np.float64) for index in mesh.faces.T)
    edge, other_edge = second - corner, third - corner
    normals = np.cross(edge, other_edge)
    areas = np.linalg.norm(normals, axis=1)
    if not 0 < areas.sum() < np.inf:
        raise PcgenError("it has no surface: its faces are missing, flat or NaN. Export it again.")
    # Counts and a shuffle are the same draw as one search per point, in a fraction of the time.
    faces = np.flatnonzero(areas)
    faces = rng.permutation(faces.repeat(rng.multinomial(count, areas[faces] / areas.sum())))
    u, v = rng.random((2, count, 1))
    outside = u + v > 1  # That half of the parallelogram folds back onto the triangle.
    u, v = np.where(outside, 1 - u, u), np.where(outside, 1 - v, v)
    return corner[faces] + u * edge[faces] + v * other_edge[faces], normals[faces] / areas[faces, None]


def unit_ball(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centroid and the largest distance from it: `(points - centre) / radius` fills the unit ball."""
    centre = points.mean(0, dtype=np.float64)
    radius = float(np.linalg.norm(points - centre, axis=1).max())
    if not radius > 0:
        raise PcgenError("all of its points are the same, so it has no shape.")
    return centre, radius


def points_of(shape: Mesh, count: int, seed: int = 0) -> np.ndarray:
    """`count` points of a mesh's surface, or of a cloud. A smaller cloud is taken whole, and never padded."""
    rng = np.random.default_rng(seed)
    if len(shape.faces):
        return sample_surface(shape, count, rng)[0]
    if len(shape.vertices) <= count:
        return shape.vertices
    return shape.vertices[rng.choice(len(shape.vertices), count, replace=False)]
