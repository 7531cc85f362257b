"""Clouds saved as text, one point to a row."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from pcgen.errors import PcgenError
from pcgen.io.checks import Mesh
from pcgen.io.rows import text_lines

_MOST_TITLE_ROWS = 1000
_COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's #N/A or #REF! is a damaged point.
_NAME_THEM = "Head the coordinates' columns x, y and z."


def parse_text(data: bytes) -> Mesh:
    """The points under any title, header and count rows. What is ambiguous is refused."""
    lines = (line.strip(" \n") for line in text_lines(data) if line.strip(' \t\n,;"'))
    head = list(islice(lines, _MOST_TITLE_ROWS))
    start = next((index for index, line in enumerate(head) if _is_data(line)), None)
    if start is None:
        raise PcgenError("it has no rows of three numbers. Save it as text, with x, y and z on each row.")
    preamble, rows = head[:start], head[start:]
    delimiter = _delimiter(rows[0])
    if len(rows) > 1 and re.fullmatch(r"\W?0\W1\W2(\W\d+)*", rows[0]) and "." in rows[1]:
        # pandas numbers the columns of an array.
        preamble.append(rows.pop(0).replace("0", "x", 1).replace("1", "y", 1).replace("2", "z", 1))

    width = len(next(_cells(rows, delimiter)))
    columns = _named_columns(preamble, delimiter, width)
    points = _coordinates(chain(rows, lines), delimiter, max(width, 3), columns or [0, 1, 2])
    if not columns and width > len(points) and len(points) in (3, 6):
        raise PcgenError(f"it has {len(points)} rows of {width:,} numbers. Save it with one point to a row.")
    if not columns and width > 3 and _begins_with_ids(points):
        raise PcgenError(f"its first column looks like row numbers or labels. {_NAME_THEM}")
    if preamble and (count := preamble[-1].strip("\t,;")).isdecimal() and int(count) != len(points):
        raise PcgenError(f"it promises {int(count):,} points but has {len(points):,}. Copy it again.")
    return Mesh(points)


def has_points(data: bytes) -> bool:
    return any(map(_is_data, islice(text_lines(data), _MOST_TITLE_ROWS)))


def _begins_with_ids(points: np.ndarray) -> bool:
    """Whole numbers that rise, or that stand beside two columns of fractions."""
    if (points[:1000, 0] % 1).any():
        return False
    return bool((np.diff(points[:, 0]) > 0).all() or (points[:, 1:] % 1).any(0).all())


def _coordinates(lines: Iterator[str], delimiter: str | None, width: int, columns: list[int]) -> np.ndarray:
    """NumPy holds every row to the same width, and parses only the three columns as numbers."""
    record = np.dtype([(str(index), "f8" if index in columns else "U1") for index in range(width)])
    row = ""
    rows = (row := line for line in lines if line[0] not in "#/" or not _COMMENT.match(line))
    try:
        records = np.loadtxt(rows, record, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
    except ValueError:
        if (found := len(next(_cells([row], delimiter)))) != width:
            raise PcgenError(
                f"its rows differ in length: '{row[:60]}' has {found} cells, not {width}. Mend or remove it."
            ) from None
        raise PcgenError(
            f"the row '{row[:60]}' needs x, y and z as plain numbers, with decimal points. Mend or remove it."
        ) from None
    return np.stack([records[str(index)] for index in columns], 1)


def _is_data(line: str) -> bool:
    """Loosely, so that a damaged first point is an error, and does not pass for a title."""
    cells = re.findall(r"[^\s,;]+", line)
    numbers = sum(bool(re.match(r"\W*(\d|nan\b|inf\b)", cell, re.IGNORECASE)) for cell in cells)
    return not _COMMENT.match(line) and numbers >= max(2, len(cells) / 2)


def _delimiter(row: str) -> str | None:
    """None is any white space."""
    if ";" in row:
        return ";"
    # Commas inside space-separated numbers are decimal commas, and splitting there would misread them.
    if "," in row and not re.search(r"\d\s+[-+.\d]", row):
        return ","
    return "\t" if "\t" in row and "\t\t" not in row and not re.search(r"\d +[-+.\d]", row) else None


def _cells(rows: list[str], delimiter: str | None) -> Iterator[list[str]]:
    return csv.reader(rows, delimiter=delimiter) if delimiter else map(str.split, rows)


def _named_columns(preamble: list[str], delimiter: str | None, width: int) -> list[int] | None:
    """Where a header puts x, y and z, if there is one."""
    headers = [re.sub(r" *(\(.*?\)|\[.*?])", "", line.lower().lstrip("#/ ")) for line in reversed(preamble)]
    for header in _cells(headers, delimiter):
        names = [name.strip(' "') for name in header]
        for pattern in ("{}", r"(?!norm)\w\w+[\W_]{}"):  # As in `x`, or else `pos_x`.
            found = [
                [i for i, name in enumerate(names) if re.fullmatch(pattern.format(a), name)] for a in "xyz"
            ]
            if all(len(matches) == 1 for matches in found):
                # CloudCompare's further columns may have spaces in their names.
                if len(names) < width or (len(names) > width and max(found) != [2]):
                    raise PcgenError(
                        f"its header has {len(names)} columns, but its rows {width}. Mend the header."
                    )
                return [index for (index,) in found]
    if width > 3 and any(len(names) == width and any(names[1:]) for names in _cells(headers[:1], delimiter)):
        raise PcgenError(f"its header '{preamble[-1][:40]}' names no x, y and z. {_NAME_THEM}")
    return None
