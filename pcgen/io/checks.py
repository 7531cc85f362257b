"""What a shape is, and the limits that every format is held to."""

from typing import NamedTuple

import numpy as np

from pcgen.errors import PcgenError

MAX_FILE_BYTES = 2 * 2**30
MAX_ROWS = 100_000_000  # Points, or faces
NO_FACES = np.empty((0, 3), np.int64)


class Mesh(NamedTuple):
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray = NO_FACES  # (F, 3); none for a cloud


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PcgenError(f"it is over the limit of {MAX_FILE_BYTES >> 30} GiB for one file. Thin it first.")


def check_claim(rows: int) -> None:
    """Called on a header's counts, before anything is allocated for them."""
    if not 0 <= rows <= MAX_ROWS:
        raise PcgenError(f"it claims {rows:,} points or faces, and the limit is {MAX_ROWS:,}. Thin it first.")


def check_whole(found: int, promised: int, what: str = "rows") -> None:
    if found < promised:
        raise PcgenError(f"it is cut short, with {found:,} of its {promised:,} {what}. Copy it again.")


def check_finite(points: np.ndarray) -> None:
    if not np.isfinite(points).all():
        bad = np.count_nonzero(~np.isfinite(points).all(1))
        raise PcgenError(f"{bad:,} of its {len(points):,} points are NaN or infinite. Remove them first.")


def finite_rows(points: np.ndarray) -> np.ndarray:
    """Without the NaN rows by which an organised scan marks the rays that hit nothing."""
    if (gaps := np.isnan(points)).any() and (hits := ~gaps.any(1)).any():
        points = points[hits]
    check_finite(points)
    return points


def as_cloud(array: np.ndarray) -> np.ndarray:
    """The xyz of an `(N, 3)` or `(1, N, 3)` array, which may have further columns, or of records."""
    if array.dtype.names:
        names = {name.lower(): name for name in array.dtype.names}
        if not {*"xyz"} <= {*names}:
            raise PcgenError(f"its fields are {', '.join(names)}. Save it with the fields x, y and z.")
        array = np.stack([array[names[axis]].ravel() for axis in "xyz"], 1)
    rows = array[0] if array.ndim == 3 and len(array) == 1 else array
    if not rows.size:
        raise PcgenError("it holds no points. Export it again.")
    # More columns than rows is a (3, N) cloud, whose first three columns would be nonsense.
    if rows.ndim != 2 or not 3 <= rows.shape[1] <= max(len(rows), 3):
        raise PcgenError(f"a cloud must be (N, 3), with one point to a row, but this is {array.shape}.")
    if rows.dtype.kind not in "fiu":
        raise PcgenError(f"a cloud must hold real numbers, but this holds {rows.dtype}.")
    return np.ascontiguousarray(rows[:, :3], np.result_type(rows.dtype, np.float32))
