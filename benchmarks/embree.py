"""Views of a mesh by Embree's ray casting. It imports no torch, which a rival process would wait for."""

import numpy as np
import trimesh
from trimesh.ray.ray_pyembree import RayMeshIntersector

from pcgen.data.geometry import cameras


def rays(camera: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    axis = (np.arange(size) + 0.5) * 2 / size - 1
    grid = np.stack([*np.meshgrid(axis, -axis), np.full((size, size), 2)], -1).reshape(-1, 3)
    return grid @ camera, np.broadcast_to(-camera[2], grid.shape)


def cast_views(mesh: trimesh.Trimesh, size: int) -> np.ndarray:
    """12 shaded views of a mesh in the unit ball, from one ray a pixel."""
    caster, views = RayMeshIntersector(mesh), []
    for camera in cameras():
        faces = caster.intersects_first(*rays(camera, size))
        view = np.zeros(size * size, np.uint8)
        view[faces >= 0] = 50 + 200 * np.abs(mesh.face_normals[faces[faces >= 0]] @ camera[2])
        views.append(view.reshape(size, size))
    return np.stack(views)
