"""Points, meshes and images, to and from files."""

from pcgen.io.images import read_image, write_image
from pcgen.io.meshes import Mesh, parse_mesh
from pcgen.io.points import SHAPE_SUFFIXES, read_points, read_shape, write_ply

__all__ = [
    "SHAPE_SUFFIXES",
    "Mesh",
    "parse_mesh",
    "read_image",
    "read_points",
    "read_shape",
    "write_image",
    "write_ply",
]
