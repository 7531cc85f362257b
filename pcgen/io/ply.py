"""PLY, as NumPy records.

trimesh cannot read a binary file that mixes quads and triangles, as Blender's do; it reads some truncated
files as smaller shapes, and parses text a row at a time.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io.checks import Mesh, as_cloud, check_claim, check_whole
from pcgen.io.polygons import triangulated
from pcgen.io.rows import filled_lines, take_points, take_polygons

_C_TYPES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}  # NumPy knows the rest.
_CORNERS = ("vertex_indices", "vertex_index")


class _Property(NamedTuple):
    name: str
    dtype: np.dtype
    length: np.dtype | None  # For a list, the type of the count that leads it


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]

    def column(self, *names: str) -> int:
        for index, each in enumerate(self.properties):
            if each.name in names:
                return index
            if each.length is not None:
                break
        raise PcgenError(f"its {self.name} rows do not begin with the property {names[0]}. Export it again.")


def parse_ply(data: bytes) -> Mesh:
    end = re.search(rb"[\r\n]end_header[ \t]*(\r?\n|\r|$)", data[: 2**20])
    if not end:
        raise PcgenError("it has no PLY header, or is cut short. Export it again.")
    encoding, elements = _header(filled_lines(data[: end.start()]))
    vertices, faces = np.empty((0, 3)), []
    if encoding == "ascii":
        lines = filled_lines(data[end.end() :])
        for element in elements:
            if element.name == "vertex":
                columns = [element.column(axis) for axis in "xyz"]
                vertices = take_points(lines, element.rows, columns, element.properties[columns[0]].dtype)
            elif element.name == "face":
                faces = take_polygons(lines, element.rows, element.column(*_CORNERS))
            else:
                deque(islice(lines, element.rows), 0)
        return triangulated(vertices, faces)
    offset = end.end()
    for element in elements:
        groups, offset = _records(data, offset, element)
        if element.name == "vertex":
            (records,) = groups
            vertices = as_cloud(records)
        elif element.name == "face":
            (corners,) = (each.name for each in element.properties if each.name in _CORNERS)
            faces = [group[corners] for group in groups]
    return triangulated(vertices, faces)


def _header(lines: Iterator[str]) -> tuple[str, list[_Element]]:
    encoding, elements = "", []

    def dtype(name: str) -> np.dtype:
        return np.dtype(_C_TYPES.get(name, name)).newbyteorder(">" if "big" in encoding else "<")

    for line in lines:
        match line.lower().split():
            case ["ply"] | ["comment" | "obj_info" | "created", *_]:
                pass
            case ["format", name, _]:
                encoding = name
            case ["element", name, rows]:
                check_claim(int(rows))
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", length, kind, name]:
                elements[-1].properties.append(_Property(name, dtype(kind), dtype(length)))
            case ["property", kind, name]:
                elements[-1].properties.append(_Property(name, dtype(kind), None))
            case _:
                raise PcgenError(f"its header has the line '{line.strip()[:40]}'. Export it again.")
    if encoding not in ("ascii", "binary_little_endian", "binary_big_endian"):
        raise PcgenError("its header names no PLY format. Export it again.")
    return encoding, [element for element in elements if element.rows]


def _records(data: bytes, start: int, element: _Element) -> tuple[list[np.ndarray], int]:
    """An element's rows, grouped by the lengths of their lists, and where they end."""
    lengths, end = _measure(data, start, element)
    if (stop := start + (end - start) * element.rows) <= len(data):
        records = np.frombuffer(data, _record_type(element, lengths), element.rows, start)
        if all((records[f"{name} length"] == length).all() for name, length in lengths):
            return [records], stop
    if not lengths:
        check_whole(len(data), stop, "bytes")
    groups = defaultdict(list)
    for _ in range(element.rows):
        lengths, end = _measure(data, start, element)
        groups[lengths].append(data[start:end])
        start = end
    return [np.frombuffer(b"".join(rows), _record_type(element, key)) for key, rows in groups.items()], end


def _measure(data: bytes, offset: int, element: _Element) -> tuple[tuple[tuple[str, int], ...], int]:
    """The name and length of each list in the row at `offset`, and where the row ends."""
    lengths = []
    for name, dtype, length in element.properties:
        items = 1
        if length is not None:
            count = data[offset : offset + length.itemsize]
            items = int.from_bytes(count, "big" if length.byteorder == ">" else "little")
            lengths.append((name, items))
            offset += length.itemsize
        offset += items * dtype.itemsize
    if offset > len(data):
        raise PcgenError(f"it is cut short, within its {element.name} rows. Copy it again.")
    return tuple(lengths), offset


def _record_type(element: _Element, lengths: tuple[tuple[str, int], ...]) -> np.dtype:
    fields: list[tuple] = []
    for name, dtype, length in element.properties:
        if length is None:
            fields.append((name, dtype))
        else:
            fields += [(f"{name} length", length), (name, dtype, (dict(lengths)[name],))]
    return np.dtype(fields)
