"""OFF, STL and GLB. Given only bytes, a parser cannot follow links to other files."""

import io
import json
import re

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io.checks import NO_FACES, Mesh, check_claim, check_whole
from pcgen.io.polygons import triangulated
from pcgen.io.rows import filled_lines, take_points, take_polygons, text_lines


def parse_off(data: bytes) -> Mesh:
    """As counted rows: trimesh is several times slower, and reads a truncated file as a smaller shape."""
    lines = filled_lines(re.sub(rb"#[^\r\n]*", b"", data) if b"#" in data else data)
    # Many of ModelNet's headers lack the line break before the counts.
    keyword, found, counts = next(lines, "").upper().partition("OFF")
    if not found or not re.fullmatch(r"\s*(ST)?C?N?", keyword):
        raise PcgenError("it does not begin with OFF. Export it again.")
    vertices, faces = map(int, (counts.strip() or next(lines, "")).split()[:2])
    return triangulated(take_points(lines, vertices, (0, 1, 2)), take_polygons(lines, faces))


def parse_stl(data: bytes) -> Mesh:
    binary_size = 84 + 50 * int.from_bytes(data[80:84], "little")
    if 0 <= len(data) - binary_size < 50:  # Some programs add a few bytes, too few for a face.
        return _bodies(data[:binary_size], "stl")
    if not re.search(rb"(?i)endsolid[^\r\n]*[\s\0]*\Z", data[-1000:]):
        raise PcgenError("it is cut short, or has not the size that its header states. Copy it again.")
    return _bodies(text_lines(data).read().encode(), "stl")


def parse_glb(data: bytes) -> Mesh:
    if not data.startswith(b"glTF"):
        raise PcgenError("it does not begin as a GLB does. Export it again.")
    size, json_size = np.frombuffer(data, "<u4", 2, 8).tolist()
    check_whole(len(data), size, "bytes")
    header = json.loads(data[20 : 20 + json_size])
    check_claim(sum(accessor["count"] for accessor in header.get("accessors", ())) // 3)
    if any(not buffer.get("uri", "data:").startswith("data:") for buffer in header.get("buffers", ())):
        raise PcgenError(
            "its geometry lies in another file, which pcgen does not open. Export it as one GLB."
        )
    if any("compression" in name for name in header.get("extensionsRequired", ())):
        raise PcgenError("its geometry is compressed. Export it without Draco or meshopt.")
    return _bodies(data, "glb")


def _bodies(data: bytes, kind: str) -> Mesh:
    """All of a scene's bodies, in their places, as one mesh."""
    import trimesh  # Half a second that training from a store need not pay.

    scene = trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True)
    placed = [(scene.geometry[name], to) for to, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    # Instances let a small file stand for a huge one.
    check_claim(sum(max(len(body.vertices), len(getattr(body, "faces", ()))) for body, _ in placed))
    vertices, faces, count = [np.empty((0, 3))], [NO_FACES], 0
    for body, transform in placed:
        own = np.asarray(getattr(body, "faces", NO_FACES), np.int64).reshape(-1, 3)
        vertices.append(trimesh.transform_points(body.vertices, transform))
        faces.append((own[:, ::-1] if np.linalg.det(transform) < 0 else own) + count)
        count += len(body.vertices)
    return triangulated(np.concatenate(vertices), faces)
