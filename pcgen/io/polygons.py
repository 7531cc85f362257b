"""A mesh's polygons as triangles."""

from collections.abc import Iterable

import numpy as np
from mapbox_earcut import triangulate_float64

from pcgen.errors import PcgenError
from pcgen.io.checks import NO_FACES, Mesh, check_finite


def triangulated(vertices: np.ndarray, polygons: Iterable[np.ndarray]) -> Mesh:
    """From `(n, corners)` arrays of indices. The triangles wind as their polygons do."""
    parts = [NO_FACES]
    for group in polygons:
        if group.size and not 0 <= group.min() <= group.max() < len(vertices):
            raise PcgenError("a face names a vertex that does not exist. Export it again.")
        if group.shape[1] == 3:
            parts.append(group)
        elif group.shape[1] > 3:
            check_finite(vertices)
            parts += _triangles(vertices, group)
    return Mesh(vertices, np.concatenate(parts, dtype=np.int64))


def _triangles(vertices: np.ndarray, polygons: np.ndarray) -> list[np.ndarray]:
    """Fans, but where a fan would fold back and so cover what lies outside a concave polygon."""
    spokes = vertices[polygons].astype(np.float64) - vertices[polygons[:, :1]]  # (n, corners, 3)
    normals = np.cross(spokes[:, 1:-1], spokes[:, 2:])
    totals = normals.sum(1)
    folds = (np.einsum("nkc,nc->nk", normals, totals) < 0).any(1)
    fan = [[0, k - 1, k] for k in range(2, polygons.shape[1])]
    parts = [polygons[~folds][:, fan].swapaxes(0, 1).reshape(-1, 3)]
    for polygon, outline, normal in zip(polygons[folds], spokes[folds], totals[folds], strict=True):
        axis = np.abs(normal).argmax()
        # Seen from its front it runs anticlockwise, as earcut's triangles do.
        plane = [axis - 2, axis - 1] if normal[axis] > 0 else [axis - 1, axis - 2]
        ends = np.array([len(polygon)], np.uint32)
        parts.append(polygon[triangulate_float64(outline.take(plane, axis=1), ends)].reshape(-1, 3))
    return parts
