"""Reads a cloud or a mesh, in whichever format its extension names."""

from pathlib import Path

import numpy as np

from pcgen.errors import PcgenError, reading
from pcgen.io import arrays, meshes, scans
from pcgen.io.checks import Mesh, as_cloud, check_bytes, check_finite, finite_rows
from pcgen.io.obj import parse_obj
from pcgen.io.ply import parse_ply
from pcgen.io.text import parse_text

_PARSERS = {
    **dict.fromkeys((".asc", ".csv", ".pts", ".txt", ".xyz", ".xyzn", ".xyzrgb"), parse_text),
    **dict.fromkeys((".h5", ".hdf5"), arrays.parse_hdf5),
    **dict.fromkeys((".las", ".laz"), scans.parse_las),
    ".glb": meshes.parse_glb,
    ".npy": arrays.parse_npy,
    ".npz": arrays.parse_npz,
    ".obj": parse_obj,
    ".off": meshes.parse_off,
    ".pcd": scans.parse_pcd,
    ".ply": parse_ply,
    ".stl": meshes.parse_stl,
}
SHAPE_SUFFIXES = tuple(sorted(_PARSERS))


def read_shape(path: str | Path, drop_nan: bool = True) -> Mesh:
    """A mesh, or a cloud as a mesh with no faces, in the file's own units and precision.

    A cloud's NaN rows are dropped, as the gaps of a scan; without `drop_nan` they are an error.
    """
    path = Path(path)
    with reading(path, "point cloud or mesh"):
        check_bytes(path.stat().st_size)
        return parse_shape(path.read_bytes(), path.suffix, drop_nan)


def read_points(path: str | Path) -> np.ndarray:
    """An `(N, 3)` array in the file's own units and precision. A mesh gives its vertices."""
    return read_shape(path).vertices


def parse_shape(data: bytes, suffix: str, drop_nan: bool = True) -> Mesh:
    if suffix.lower() not in _PARSERS:
        raise PcgenError(f"not a cloud or mesh format. Use one of {' '.join(SHAPE_SUFFIXES)}.")
    vertices, faces = _PARSERS[suffix.lower()](data)
    vertices = as_cloud(vertices)
    if drop_nan and not len(faces):
        return Mesh(finite_rows(vertices))
    check_finite(vertices)
    return Mesh(vertices, faces)
