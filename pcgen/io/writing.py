"""Writes clouds and meshes. A file appears only once it is whole, and float64 stays float64."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pcgen.errors import PcgenError
from pcgen.files import atomic_write
from pcgen.io.checks import NO_FACES, Mesh

Writer = Callable[[BinaryIO, Mesh], None]


def write_points(path: str | Path, points: np.ndarray) -> None:
    """`(N, 3)` points as PLY, NPY, XYZ, PCD or HDF5 (under the key `data`), by the extension."""
    _write(Path(path), _POINT_WRITERS, points, NO_FACES)


def write_mesh(path: str | Path, vertices: np.ndarray, faces: np.ndarray) -> None:
    """`(V, 3)` vertices and `(F, 3)` triangles as OBJ, PLY or GLB, by the extension."""
    _write(Path(path), _MESH_WRITERS, vertices, faces)


def _write(path: Path, writers: Mapping[str, Writer], vertices: np.ndarray, faces: np.ndarray) -> None:
    if path.suffix.lower() not in writers:
        raise PcgenError(f"{path}: cannot write this format. End the name in one of {' '.join(writers)}.")
    vertices, faces = np.asarray(vertices), np.asarray(faces)
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,):
        raise PcgenError(f"{path}: points and faces must be (N, 3), not {vertices.shape} and {faces.shape}.")
    vertices = np.ascontiguousarray(vertices, "<f8" if vertices.dtype == np.float64 else "<f4")
    with atomic_write(path) as temporary, temporary.open("w+b") as file:
        writers[path.suffix.lower()](file, Mesh(vertices, faces))


def _ply(file: BinaryIO, mesh: Mesh) -> None:
    kind = "double" if mesh.vertices.itemsize == 8 else "float"
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"element vertex {len(mesh.vertices)}", *(f"property {kind} {axis}" for axis in "xyz")]
    if len(mesh.faces):
        header += [f"element face {len(mesh.faces)}", "property list uchar int vertex_indices"]
    faces = np.empty(len(mesh.faces), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, mesh.faces
    file.write("\n".join([*header, "end_header\n"]).encode() + mesh.vertices.tobytes() + faces.tobytes())


def _row_format(points: np.ndarray) -> str:
    """Enough digits to read back the same numbers."""
    return " ".join(["%.17g" if points.itemsize == 8 else "%.9g"] * 3)


def _xyz(file: BinaryIO, mesh: Mesh) -> None:
    np.savetxt(file, mesh.vertices, _row_format(mesh.vertices))


def _obj(file: BinaryIO, mesh: Mesh) -> None:
    np.savetxt(file, mesh.vertices, f"v {_row_format(mesh.vertices)}")
    np.savetxt(file, mesh.faces + 1, "f %d %d %d")


def _npy(file: BinaryIO, mesh: Mesh) -> None:
    np.save(file, mesh.vertices)


def _hdf5(file: BinaryIO, mesh: Mesh) -> None:
    import h5py

    with h5py.File(file, "w") as written:
        written["data"] = mesh.vertices


def _pcd(file: BinaryIO, mesh: Mesh) -> None:
    from pypcd4 import PointCloud

    PointCloud.from_points(mesh.vertices, ("x", "y", "z"), [mesh.vertices.dtype] * 3).save(file)


def _glb(file: BinaryIO, mesh: Mesh) -> None:
    """GLB's vertices are float32, so a float64 mesh keeps its position in its node's transform."""
    import trimesh

    centre = mesh.vertices.mean(0) if mesh.vertices.itemsize == 8 else np.zeros(3)
    scene = trimesh.Scene()
    body = trimesh.Trimesh(mesh.vertices - centre, mesh.faces, process=False)
    scene.add_geometry(body, transform=trimesh.transformations.translation_matrix(centre))
    file.write(trimesh.exchange.gltf.export_glb(scene))


_POINT_WRITERS = {".ply": _ply, ".npy": _npy, ".xyz": _xyz, ".pcd": _pcd, ".h5": _hdf5}
_MESH_WRITERS = {".obj": _obj, ".ply": _ply, ".glb": _glb}
POINT_OUTPUTS, MESH_OUTPUTS = tuple(_POINT_WRITERS), tuple(_MESH_WRITERS)
