"""A user's own split, as `train.txt` and `test.txt`, or as a table with a column `split`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from pcgen.data.layouts import Shape, entries, missing
from pcgen.data.layouts.own_files import head
from pcgen.data.layouts.own_names import is_note, split_named
from pcgen.data.sources import File
from pcgen.io.rows import text_lines

Key = tuple[str, str, str | None]  # A shape's name, category and split
_ORDER = ("train", "val", "test")  # Of the splits that list a shape, it joins the last.


def listed_splits(files: list[File], shapes: Collection[Key]) -> tuple[dict[Key, str], list[Shape]]:
    """The split of each listed shape, and the listed shapes that are absent."""
    by_name = defaultdict(list)
    for key in shapes:
        by_name[key[0].lower()].append(key)
    categories = {key[1].lower(): key[1] for key in shapes}
    splits: dict[Key, str] = {}
    absent: list[Shape] = []
    for file in files:
        lacking, found = [], False
        for split, cells in _rows(file):
            paths = [PurePosixPath(cell.lower()) for cell in cells]
            names = (name for path in paths for name in (path.name, path.stem, path.parent.name))
            name = next((name for name in names if name in by_name), "")
            parts = [*(part for path in paths for part in path.parent.parts[::-1]), *map(str, paths)]
            parts = [part for part in parts if part != name] + [*map(str.lower, file.path.parts[-2:0:-1])]
            category = next((categories[part] for part in parts if part in categories), None)
            keys = [key for key in by_name.get(name, ()) if category in (key[1], None)]
            for key in keys:
                splits[key], found = max(split, splits.get(key, split), key=_ORDER.index), True
            if not keys:
                lacking.append(
                    Shape(cells[0], category or file.path.parts[0], split, missing(cells[0]), file)
                )
        if found:  # Or else the list is of something else.
            absent += lacking
    return splits, absent


def _rows(file: File) -> Iterator[tuple[str, list[str]]]:
    """Each row's split, and the cells that may name its shape or class."""
    if file.suffix not in (".txt", ".csv") or not (is_note(file.path) or file.suffix == ".csv"):
        return
    header = _cells(text_lines(head(file)).readline().lower())
    if "split" in header:
        for cells in map(_cells, entries(file)[1:]):
            if len(cells) == len(header) and (split := split_named(cells.pop(header.index("split")))):
                yield split, _names_first(cells)
    elif split := split_named(file.path.stem):
        has_header = bool(re.fullmatch(r"(?:file|model|shape)?[_ ]?(?:name|id|path)?", header[0]))
        for line in entries(file)[has_header:]:
            # A name may hold spaces, or a label may follow it.
            yield split, _names_first([*_cells(line), line.rsplit(maxsplit=1)[0]])


def _cells(line: str) -> list[str]:
    return [cell.strip(' "\n') for cell in re.split(r"[,;\t]", line)]


def _names_first(cells: list[str]) -> list[str]:
    """A file's name says more than a row number or a label, which a shape may be called too."""
    return sorted(cells, key=lambda cell: "." not in cell)
