"""One shape, made ready for the store: turned upright, sampled, normalised, rendered and scanned."""

import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from pcgen import ops
from pcgen.data.framing import object_view, whole_view
from pcgen.data.geometry import Y_UP, cameras, points_of, scan_cameras, unit_ball
from pcgen.data.layouts import Shape
from pcgen.errors import PcgenError, reading
from pcgen.files import digest, hash_number
from pcgen.io import Mesh

# Points kept of a mesh, and of a cloud or scan: PCN's truth has that many.
SURFACE_POINTS, CLOUD_POINTS = 8192, 16384
_SCAN_POINTS, _SCAN_SIDE, _FEWEST_SCAN_POINTS = 2048, 160, 32
_VIEW_HEADER = struct.Struct("<HHB")  # Height, width and channels


class Recipe(NamedTuple):
    image_size: int
    surface_points: int | None
    scans: int
    renders: bool  # Or else the data set has pictures of its own
    meshes: bool = False  # Whether to keep those that are rendered


@dataclass(frozen=True)
class Record:
    """A shape's row of the store. Clouds are float32 bytes: y up, in the unit ball."""

    name: str
    category: str
    split: str
    up: str
    identity: str  # A digest of the geometry, whatever its name and the settings
    centre: list[float]
    radius: float
    points: list[bytes]  # One cloud, or none where the truth is withheld
    partials: list[bytes]
    views: list[bytes]
    vertices: list[bytes]  # One mesh, or none
    faces: list[bytes]


class Skipped(NamedTuple):
    category: str
    split: str
    reason: str


def make_record(shape: Shape, recipe: Recipe) -> Record | Skipped:
    """`shape` must have its split and up axis."""
    assert shape.split
    try:
        with reading(shape.file.path if shape.file else shape.name, "mesh or cloud"):
            return _record(shape, recipe)
    except PcgenError as error:
        return Skipped(_text(shape.category), shape.split, _text(str(error)))


def pack_view(view: np.ndarray) -> bytes:
    # Views are mostly runs of one shade, which is all that this strategy looks for.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE if view.shape[2] == 2 else zlib.Z_DEFAULT_STRATEGY)
    return (
        _VIEW_HEADER.pack(*view.shape) + packer.compress(view.transpose(2, 0, 1).tobytes()) + packer.flush()
    )


def pack_picture(picture: Image.Image, size: int) -> bytes:
    """Its object, if that can be found, then the whole. Found once here, it costs training nothing."""
    found = b""
    with suppress(PcgenError):
        found = pack_view(object_view(picture, size))
    return found + pack_view(whole_view(picture, size))


def unpack_view(packed: bytes, framing: str = "whole") -> np.ndarray:
    height, width, channels = _VIEW_HEADER.unpack_from(packed)
    unpacker = zlib.decompressobj()
    planes = unpacker.decompress(packed[_VIEW_HEADER.size :], height * width * channels + 1)
    if framing == "whole" and unpacker.unused_data:
        return unpack_view(unpacker.unused_data, "object")
    return np.frombuffer(planes, np.uint8).reshape(channels, height, width).transpose(1, 2, 0)


def _record(shape: Shape, recipe: Recipe) -> Record:
    assert shape.split and shape.up
    seed, turn = hash_number(shape.name), Y_UP[shape.up]
    partials = [points_of(Mesh(load()), CLOUD_POINTS, seed) for load in shape.partials]
    if not shape.load and not partials:
        raise PcgenError("it has neither a true shape nor a scan.")
    source = shape.load() if shape.load else Mesh(partials[0])
    is_mesh = len(source.faces) > 0
    points = points_of(source, recipe.surface_points or (SURFACE_POINTS if is_mesh else CLOUD_POINTS), seed)
    centre, radius = unit_ball(points)

    def placed(cloud: np.ndarray) -> np.ndarray:
        return (cloud - centre) @ (turn / radius)

    points, partials = placed(points), [placed(cloud) for cloud in partials]
    size, views = recipe.image_size, []
    renders, scans = size and recipe.renders, 0 if partials else recipe.scans
    if shape.load and (renders or scans):
        surface = ops.Triangles(placed(source.vertices), source.faces) if is_mesh else ops.Splats(points)
        views = list(map(pack_view, surface.render(cameras(), size))) if renders else []
        partials += [_scan(surface, seed, number) for number in range(scans)]
    if size:
        views += [pack_picture(load(), size) for load in shape.images]
    keeps_mesh = recipe.meshes and is_mesh and renders
    return Record(
        _text(shape.name),
        _text(shape.category),
        shape.split,
        shape.up,
        digest(source.vertices.tobytes(), source.faces.tobytes()),
        (centre @ turn).tolist(),
        radius,
        points=[points.astype("<f4").tobytes()] if shape.load else [],
        partials=[cloud.astype("<f4").tobytes() for cloud in partials],
        views=views,
        vertices=[placed(source.vertices).astype("<f4").tobytes()] if keeps_mesh else [],
        faces=[source.faces.astype("<i4").tobytes()] if keeps_mesh else [],
    )


def _scan(surface: "ops.Triangles", seed: int, number: int) -> np.ndarray:
    for camera in scan_cameras(seed, number):
        # From the edge, a flat shape shows nothing.
        if len(seen := surface.scan(camera, _SCAN_SIDE)) >= _FEWEST_SCAN_POINTS:
            return seen[np.random.default_rng([seed, number]).permutation(len(seen))[:_SCAN_POINTS]]
    raise PcgenError("it is too thin for a depth scan to see. Give it partial scans of its own.")


def _text(name: str) -> str:
    """A file's name need not be valid UTF-8, but HDF5's text must."""
    return name.encode(errors="backslashreplace").decode()
