"""Clouds saved as text, one point to a row."""

import re

import numpy as np

from pcgen.errors import PcgenError, first_line

TEXT_SUFFIXES = (".csv", ".pts", ".txt", ".xyz")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


def parse_text(text: str) -> np.ndarray:
    """The columns named x, y and z, or else the first three, under any title, header and count rows."""
    lines = [line for line in text.replace('"', "").splitlines() if line.strip(" \t,;")]
    start = next((index for index, line in enumerate(lines) if _is_point(line)), None)
    if start is None:
        raise PcgenError("it has no rows of three numbers. Save it with x, y and z on each row.")
    preamble, rows = lines[:start], lines[start:]
    try:
        points = np.loadtxt(rows, delimiter=_delimiter(rows[0]), usecols=_xyz_columns(preamble), ndmin=2)
    except ValueError as error:
        raise PcgenError(
            f"{first_line(error).rstrip('.')}. Each row needs x, y and z, with a decimal point, not a comma."
        ) from None
    if preamble and preamble[-1].strip().isdigit() and int(preamble[-1]) != len(points):
        raise PcgenError(f"it promises {int(preamble[-1]):,} points but has {len(points):,}. Copy it again.")
    return points


def _delimiter(line: str) -> str | None:
    if ";" in line:
        return ";"
    # Commas inside space-separated numbers are decimal commas, and splitting there would misread them.
    return "," if "," in line and not re.search(r"\d\s+[-+.\d]", line) else None


def _is_point(line: str) -> bool:
    cells = line.split(_delimiter(line))
    return not line.startswith("#") and sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells) >= 3


def _xyz_columns(preamble: list[str]) -> list[int]:
    for line in reversed(preamble):
        header = re.sub(r"\(.*?\)|\[.*?]", "", line.lower().lstrip("#/"))  # As in `//X` and `x (m)`.
        names = [name.strip() for name in header.split(_delimiter(header))]
        if {"x", "y", "z"} <= set(names):
            return [names.index(axis) for axis in "xyz"]
    if preamble and any(_NUMBER.fullmatch(cell) for cell in preamble[-1].split(",")[1:]):
        raise ValueError(f"the row '{preamble[-1][:40]}' is not a point")
    return [0, 1, 2]
