"""Mesh files, and PLY clouds, through trimesh."""

import codecs
import io
import re
from typing import NamedTuple

import numpy as np

from pcgen.errors import PcgenError

MESH_SUFFIXES = (".glb", ".obj", ".off", ".ply", ".stl")
# ModelNet's meshes reach tens of megabytes.
MAX_FILE_BYTES = 2 * 2**30


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray = np.empty((0, 3), np.int64)  # (F, 3); none for a cloud


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PcgenError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GiB for one shape. Thin it first.")


def parse_mesh(data: bytes, suffix: str) -> Mesh:
    """All of a file's bodies as one mesh. Given only bytes, the parser cannot follow links to other files."""
    import trimesh  # Half a second that training from a store need not pay.

    data = data.removeprefix(codecs.BOM_UTF8)
    if suffix == ".off" and b"#" in data:  # Comment lines must not count as rows.
        data = re.sub(rb"#[^\r\n]*", b"", data)
    _check_whole(data, suffix)
    scene = trimesh.load_scene(io.BytesIO(data), suffix[1:], process=False, skip_materials=True)
    vertices, faces, count = [], [], 0
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        body = scene.geometry[name]
        vertices.append(trimesh.transform_points(body.vertices, transform))
        faces.append(np.asarray(getattr(body, "faces", ()), np.int64).reshape(-1, 3) + count)
        count += len(body.vertices)
    if not count:
        raise PcgenError("it holds no points. Export it again.")
    mesh = Mesh(np.concatenate(vertices), np.concatenate(faces))
    if mesh.faces.size and not 0 <= mesh.faces.min() <= mesh.faces.max() < count:
        raise PcgenError("a face names a vertex that does not exist. Export it again.")
    if suffix == ".ply" and re.search(rb"property float(32)? x\b", data.partition(b"end_header")[0]):
        return mesh._replace(vertices=mesh.vertices.astype(np.float32))
    return mesh


def _check_whole(data: bytes, suffix: str) -> None:
    """trimesh reads a truncated text file as a smaller shape, so hold it to its header's counts."""
    if suffix == ".off" and (header := re.match(rb"\s*C?OFF\s*(\d+)\s+(\d+)[^\r\n]*", data)):
        counts, body = list(header.groups()), data[header.end() :]
        ends_in_face = int(counts[1]) > 0
    elif suffix == ".ply" and re.search(rb"format\s+ascii", data[:100]):
        declarations, _, body = data.partition(b"end_header")
        counts = re.findall(rb"(?m)^element\s+\S+\s+(\d+)", declarations)
        ends_in_face = bool(re.search(rb"element face [1-9]\d*\s+property list [\w ]+\s*$", declarations))
    else:
        return
    rows = body.strip().splitlines()
    promised, found, last = sum(map(int, counts)), len(rows), rows[-1].split() if rows else []
    if found == promised and ends_in_face and len(last) <= int(last[0]):
        found -= 1
    if found < promised:
        raise PcgenError(f"it is cut short, with {found:,} of its {promised:,} rows. Copy it again.")
