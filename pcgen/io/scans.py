"""Scanners' formats: PCD through pypcd4, and LAS and LAZ through laspy."""

import io
import re
from importlib.util import find_spec

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io.checks import Mesh, as_cloud, check_bytes, check_claim, check_whole
from pcgen.io.rows import filled_lines, take_points

_MAX_FIELDS = 10_000  # Descriptors have hundreds of numbers a point.


def parse_pcd(data: bytes) -> Mesh:
    from pypcd4 import Encoding, MetaData, PointCloud

    end = re.search(rb"[\r\n]DATA[ \t]+\w+[ \t]*(\r?\n|\r|$)", data[: 2**16])
    if not end:
        raise PcgenError("it has no PCD header, or is cut short. Export it again.")
    try:
        header = MetaData.parse_header([line.strip() for line in filled_lines(data[: end.end()])])
    except ValueError:
        raise PcgenError("its header is not a whole one of PCD version 0.7. Export it again.") from None
    check_claim(header.points)
    if sum(header.count) > _MAX_FIELDS or not {*"xyz"} <= {*header.fields}:
        raise PcgenError(f"it needs the fields x, y and z, among at most {_MAX_FIELDS:,}. Export it again.")
    record, start = header.build_dtype(), end.end()
    if header.data == Encoding.ASCII:  # pypcd4 takes only single spaces, and accepts too few rows.
        columns = [record.names.index(axis) for axis in "xyz"]
        return Mesh(take_points(filled_lines(data[start:]), header.points, columns, record["x"]))
    size = header.points * record.itemsize
    if header.data != Encoding.BINARY and size:
        packed, unpacked = np.frombuffer(data, "<u4", 2, start).tolist()
        check_bytes(max(size, unpacked))
        size = 8 + packed
    check_whole(len(data), start + size, "bytes")
    return Mesh(as_cloud(PointCloud.from_fileobj(io.BytesIO(data)).pc_data))


def parse_las(data: bytes) -> Mesh:
    if not find_spec("laspy"):
        raise PcgenError("LAS and LAZ need an extra. Install it with: pip install 'laspy[lazrs]'")
    import laspy

    # laspy loops over as many variable-length records as the header claims. Each takes 54 bytes or more.
    check_whole(len(data), 54 * int.from_bytes(data[100:104], "little") * data.startswith(b"LASF"), "bytes")
    with laspy.open(io.BytesIO(data), read_evlrs=False) as reader:
        header = reader.header
        check_claim(header.point_count)
        if not header.are_points_compressed:
            size = header.offset_to_point_data + header.point_count * header.point_format.size
            check_whole(len(data), size, "bytes")
        parts = [np.stack([part.x, part.y, part.z], 1) for part in reader.chunk_iterator(1_000_000)]
    return Mesh(np.concatenate([np.empty((0, 3)), *parts]))
