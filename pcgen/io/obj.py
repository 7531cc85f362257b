"""OBJ, as rows of numbers.

trimesh counts relative indices from the file's end, which puts all bodies but the last in the wrong place,
and it passes over rows that are indented or have tabs.
"""

import re

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io.checks import Mesh
from pcgen.io.polygons import triangulated
from pcgen.io.rows import numbers, take_points, text_lines

_VERTEX, _FACE, _TEXTURE = (re.compile(rf"\n[ \t]*{kind}[ \t](.*)") for kind in ("v", "f", "vt"))
_HALF_A_ROW = re.compile(r"\n(?:(?:v|vn|f)(?:[ \t]+\S+){0,2}\s*|f.*/)\Z")


def parse_obj(data: bytes) -> Mesh:
    """The format states no counts, so a cut shows only within a row, or before a textured mesh's faces."""
    text = re.sub("#.*", "", "\n" + text_lines(data).read()).replace("\\\n", " ")
    points, faces = _VERTEX.findall(text), _FACE.findall(text)
    if _HALF_A_ROW.search(text[-200:]) or (not faces and _TEXTURE.search(text)):
        raise PcgenError("it is cut short. Copy it again.")
    vertices = take_points(iter(points), len(points), (0, 1, 2))
    rows = np.array(re.sub(r"/\S*", "", "\n".join(faces)).split("\n"), object)  # Without textures and normals
    sizes = np.array([len(row.split()) for row in rows], np.int64)
    polygons, above = [], None
    for size in np.unique(sizes[sizes >= 3]):
        corners = numbers(rows[sizes == size], range(size), np.int64)
        if corners.min() < 0:  # These count back from the last vertex above the face.
            above = np.searchsorted(_starts(_VERTEX, text), _starts(_FACE, text)) if above is None else above
            corners += (corners < 0) * (above[sizes == size, None] + 1)
        polygons.append(corners - 1)
    return triangulated(vertices, polygons)


def _starts(row: re.Pattern[str], text: str) -> list[int]:
    return [match.start() for match in row.finditer(text)]
