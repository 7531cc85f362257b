"""Point cloud files."""

from pathlib import Path

import numpy as np

from pcgen.errors import PcgenError, reading
from pcgen.files import atomic_write
from pcgen.io.meshes import MESH_SUFFIXES, Mesh, check_file_size, parse_mesh
from pcgen.io.text import TEXT_SUFFIXES, parse_text

SHAPE_SUFFIXES = (*MESH_SUFFIXES, *TEXT_SUFFIXES, ".npy")
_PLY_START = "ply\nformat binary_little_endian 1.0\ncomment made by pcgen"


def read_shape(path: str | Path) -> Mesh:
    """A mesh, or a cloud as a mesh with no faces, in the file's own units and precision."""
    path = Path(path)
    suffix = path.suffix.lower()
    with reading(path, "point cloud or mesh"):
        check_file_size(path.stat().st_size)
        if suffix in MESH_SUFFIXES:
            shape = parse_mesh(path.read_bytes(), suffix)
        elif suffix in TEXT_SUFFIXES:
            shape = Mesh(parse_text(path.read_text(encoding="utf-8-sig")))
        elif suffix == ".npy":
            shape = Mesh(as_cloud(np.load(path, mmap_mode="r", allow_pickle=False)))
        else:
            raise PcgenError(f"not a cloud or mesh format. Use one of {' '.join(sorted(SHAPE_SUFFIXES))}.")
        check_finite(shape.vertices)
    return shape


def read_points(path: str | Path) -> np.ndarray:
    """An `(N, 3)` array in the file's own units and precision. A mesh gives its vertices."""
    return read_shape(path).vertices


def as_cloud(array: np.ndarray) -> np.ndarray:
    """The xyz of an `(N, 3)` or `(1, N, 3)` array, which may have further columns such as normals."""
    rows = array[0] if array.ndim == 3 and len(array) == 1 else array
    # More columns than rows is a (3, N) cloud, whose first three columns would be nonsense.
    if rows.ndim != 2 or not len(rows) or not 3 <= rows.shape[1] <= max(len(rows), 3):
        raise PcgenError(f"a cloud must be (N, 3), with one point to a row, but this is {array.shape}.")
    return np.array(rows[:, :3], np.result_type(rows.dtype, np.float32))


def check_finite(points: np.ndarray) -> None:
    if bad := np.count_nonzero(~np.isfinite(points).all(1)):
        raise PcgenError(f"{bad:,} of its {len(points):,} points are NaN or infinite. Remove them first.")


def write_ply(path: str | Path, points: np.ndarray) -> None:
    """Binary PLY that keeps float64 points in float64, which trimesh's writer does not."""
    kind, dtype = ("double", "<f8") if points.dtype == np.float64 else ("float", "<f4")
    header = [_PLY_START, f"element vertex {len(points)}"]
    header += [*(f"property {kind} {axis}" for axis in "xyz"), "end_header\n"]
    with atomic_write(Path(path)) as temporary:
        temporary.write_bytes("\n".join(header).encode() + points.astype(dtype).tobytes())


def made_by_pcgen(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PLY_START)) == _PLY_START.encode()
