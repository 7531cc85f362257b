"""The counted rows of numbers that make up a text OBJ, OFF, PLY or PCD file."""

import codecs
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from pcgen.errors import PcgenError, first_line
from pcgen.io.checks import check_claim, check_whole


def text_lines(data: bytes) -> io.TextIOWrapper:
    """Only the numbers matter, so a title in another encoding does no harm."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # As Excel and PowerShell write
    return io.TextIOWrapper(io.BytesIO(data), "utf-16" if is_wide else "utf-8-sig", errors="replace")


def filled_lines(data: bytes) -> Iterator[str]:
    return filter(str.strip, text_lines(data))


def take_points(
    lines: Iterator[str], count: int, columns: Sequence[int], declared: np.dtype | type = np.float64
) -> np.ndarray:
    """`(count, 3)` of the `declared` type, unless that would round away digits of survey coordinates."""
    check_claim(count)
    first = list(islice(lines, min(count, 1)))
    points = numbers(chain(first, islice(lines, count - 1)), columns) if first else np.empty((0, 3))
    check_whole(len(points), count, "points")
    return points if _is_far_out(points) else points.astype(np.result_type(declared, np.float32), copy=False)


def _is_far_out(points: np.ndarray) -> bool:
    sample = points[:: len(points) // 1000 + 1]
    sample = sample[np.isfinite(sample).all(1)]
    return bool(len(sample)) and np.abs(sample).max() > 100 * np.ptp(sample, axis=0).max()


def take_polygons(lines: Iterator[str], count: int, column: int = 0) -> list[np.ndarray]:
    """An `(n, corners)` array for each size. Rows give their size in `column`, then the corners."""
    check_claim(count)
    texts = list(islice(lines, count))
    check_whole(len(texts), count, "faces")
    if not count:
        return []
    with suppress(PcgenError):  # Most meshes are all triangles, which one pass reads.
        table = numbers(texts, range(column, column + 4), np.int64)
        if (table[:, 0] == 3).all():
            return [table[:, 1:]]
    rows, sizes = np.array(texts, object), numbers(texts, [column], np.int64)[:, 0]
    for size in np.unique(sizes):
        check_whole(len(rows[(sizes == size).argmax()].split()) - column - 1, size, "corners in a face")
    return [
        numbers(rows[sizes == size], range(column + 1, column + 1 + size), np.int64)
        for size in np.unique(sizes[sizes >= 3])
    ]


def numbers(lines: Iterable[str], columns: Sequence[int], dtype: type = np.float64) -> np.ndarray:
    try:
        return np.loadtxt(lines, dtype, comments=None, usecols=columns, ndmin=2)
    except ValueError as error:
        raise PcgenError(f"it is damaged or cut short ({first_line(error)}). Copy it again.") from None
