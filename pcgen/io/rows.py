"""The counted rows of numbers that follow the header of a text OFF, PLY or PCD file."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from pcgen.errors import PcgenError, first_line
from pcgen.io.checks import NO_FACES, check_claim, check_whole


def text_lines(data: bytes) -> Iterator[str]:
    """Only the numbers matter, so a title in another encoding does no harm."""
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace")


def filled_lines(data: bytes) -> Iterator[str]:
    return filter(str.strip, text_lines(data))


def take_points(
    lines: Iterator[str], count: int, columns: Sequence[int], declared: np.dtype | type = np.float64
) -> np.ndarray:
    """`(count, 3)` of the `declared` type, unless that would round away digits of survey coordinates."""
    check_claim(count)
    first = list(islice(lines, min(count, 1)))
    points = _numbers(chain(first, islice(lines, count - 1)), columns) if first else np.empty((0, 3))
    check_whole(len(points), count, "points")
    return points if _is_far_out(points) else points.astype(np.result_type(declared, np.float32), copy=False)


def _is_far_out(points: np.ndarray) -> bool:
    sample = points[:: len(points) // 1000 + 1]
    sample = sample[np.isfinite(sample).all(1)]
    return bool(len(sample)) and np.abs(sample).max() > 100 * np.ptp(sample, axis=0).max()


def take_faces(lines: Iterator[str], count: int, column: int = 0) -> np.ndarray:
    """Triangles from `count` polygons, whose rows give their size in `column`, then the corners."""
    check_claim(count)
    texts = list(islice(lines, count))
    check_whole(len(texts), count, "faces")
    if not count:
        return NO_FACES
    with suppress(PcgenError):  # Most meshes are all triangles, which one pass reads.
        table = _numbers(texts, range(column, column + 4), np.int64)
        if (table[:, 0] == 3).all():
            return np.ascontiguousarray(table[:, 1:])
    rows, sizes = np.array(texts, object), _numbers(texts, [column], np.int64)[:, 0]
    for size in np.unique(sizes):
        check_whole(len(rows[(sizes == size).argmax()].split()) - column - 1, size, "corners in a face")
    return triangles(
        _numbers(rows[sizes == size], range(column + 1, column + 1 + size), np.int64)
        for size in np.unique(sizes[sizes >= 3])
    )


def triangles(polygons: Iterable[np.ndarray]) -> np.ndarray:
    """`(F, 3)`: each polygon of each `(n, corners)` array as a fan."""
    fans = [each[:, [0, k - 1, k]] for each in polygons for k in range(2, each.shape[1])]
    return np.concatenate([NO_FACES, *fans], dtype=np.int64)


def _numbers(lines: Iterable[str], columns: Sequence[int], dtype: type = np.float64) -> np.ndarray:
    try:
        return np.loadtxt(lines, dtype, comments=None, usecols=columns, ndmin=2)
    except ValueError as error:
        raise PcgenError(f"it is damaged or cut short ({first_line(error)}). Copy it again.") from None
