"""Points, meshes and images, to and from files."""

from pcgen.io.checks import Mesh, as_cloud, finite_rows
from pcgen.io.images import IMAGE_SUFFIXES, parse_image, read_image, write_image
from pcgen.io.shapes import SHAPE_SUFFIXES, parse_shape, read_points, read_shape
from pcgen.io.writing import MESH_OUTPUTS, POINT_OUTPUTS, write_mesh, write_points

__all__ = [
    "IMAGE_SUFFIXES",
    "MESH_OUTPUTS",
    "POINT_OUTPUTS",
    "SHAPE_SUFFIXES",
    "Mesh",
    "as_cloud",
    "finite_rows",
    "parse_image",
    "parse_shape",
    "read_image",
    "read_points",
    "read_shape",
    "write_image",
    "write_mesh",
    "write_points",
]
