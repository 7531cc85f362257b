"""Clouds saved as text, one point to a row."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from pcgen.errors import PcgenError, first_line

TEXT_SUFFIXES = (".csv", ".pts", ".txt", ".xyz")
_COMMENT = re.compile(r"//|#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's #N/A or #REF! is a damaged point.
_NAME_THEM = "Head the coordinates' columns x, y and z."


def parse_text(text: str) -> np.ndarray:
    """`(N, 3)` from under any title, header and count rows. What is ambiguous is refused."""
    lines = [line.strip(" ") for line in text.splitlines() if line.strip(' \t,;"')]
    start = next((index for index, line in enumerate(lines) if _is_data(line)), None)
    if start is None:
        raise PcgenError("it has no rows of three numbers. Save it with x, y and z on each row.")
    preamble, rows = lines[:start], [line for line in lines[start:] if not _COMMENT.match(line)]
    delimiter = _delimiter(rows[0])
    if len(rows) > 1 and re.fullmatch(r"\W?0\W1\W2(\W\d+)*", rows[0]) and "." in rows[1]:
        # pandas numbers the columns of an array.
        preamble.append(rows.pop(0).replace("0", "x", 1).replace("1", "y", 1).replace("2", "z", 1))

    widths = [len(cells) for cells in _cells(rows, delimiter)]
    if min(widths) != max(widths):
        odd = rows[next(index for index, width in enumerate(widths) if width != widths[0])]
        raise PcgenError(f"the rows '{rows[0][:40]}' and '{odd[:40]}' differ in length. Mend or remove one.")
    columns = _named_columns(preamble, delimiter, widths[0])
    try:
        points = np.loadtxt(
            rows, delimiter=delimiter, comments=None, quotechar='"', usecols=columns or (0, 1, 2), ndmin=2
        )
    except ValueError as error:
        cause = first_line(error).rstrip(".")
        raise PcgenError(
            f"{cause}. Each row needs x, y and z as plain numbers, with decimal points."
        ) from None

    if not columns and widths[0] > len(rows) and len(rows) in (3, 6):
        raise PcgenError(
            f"it has {len(rows)} rows of {widths[0]:,} numbers. Save it with one point to a row."
        )
    if not columns and widths[0] > 3 and (np.diff(points[:, 0]) == 1).all():
        raise PcgenError(f"its first column looks like row numbers. {_NAME_THEM}")
    if preamble and preamble[-1].isdigit() and int(preamble[-1]) != len(points):
        raise PcgenError(f"it promises {int(preamble[-1]):,} points but has {len(points):,}. Copy it again.")
    return points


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
                if len(names) != width:
                    raise PcgenError(
                        f"its header has {len(names)} columns, but its rows {width}. Mend the header."
                    )
                return [index for (index,) in found]
    if width > 3 and any(len(names) == width for names in _cells(headers[:1], delimiter)):
        raise PcgenError(f"its header '{preamble[-1][:40]}' names no x, y and z. {_NAME_THEM}")
    return None
