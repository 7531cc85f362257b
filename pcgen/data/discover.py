"""Finds the shapes of a raw data set, in whichever layout they lie."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pcgen.data import sources
from pcgen.data.layouts import Layout, Shape
from pcgen.data.procedural import procedural_shapes
from pcgen.errors import PcgenError
from pcgen.registry import LAYOUTS

log = logging.getLogger(__name__)

PROCEDURAL = "procedural:"
MAX_PROCEDURAL = 100_000


def locate(source: str) -> str:
    """`source` in a form that means the same from any folder. If it is missing, says how to get it."""
    if source.startswith(PROCEDURAL):
        count = source.removeprefix(PROCEDURAL)
        if not count.isdecimal() or not 0 < int(count) <= MAX_PROCEDURAL:
            raise PcgenError(
                f"{source}: give 1 to {MAX_PROCEDURAL:,} shapes per class, as in procedural:100."
            )
        return source
    root = Path(source).expanduser()
    if root.exists():
        return str(root.resolve())
    hints = [layout.obtain for layout in _layouts() if layout.title.lower() in root.name.lower()]
    lines = [
        f"There is no data at {source}.",
        *hints,
        f"Put the data set, unpacked or as zips, in the folder {source}, or pass --data.root PATH.",
        "Meanwhile, this needs no download: pcgen fit --config experiments/quickstart.yaml",
    ]
    raise PcgenError("\n".join(lines))


def signature(source: str) -> object:
    """Changes whenever the data at `source` does."""
    return source if source.startswith(PROCEDURAL) else sources.signature(Path(source), _suffixes(_layouts()))


def find_shapes(source: str, scratch: Path) -> tuple[list[Shape], str]:
    """The shapes at a located `source`, and their up axis."""
    if source.startswith(PROCEDURAL):
        return procedural_shapes(int(source.removeprefix(PROCEDURAL))), "y"
    layouts = _layouts()
    files = sources.list_files(Path(source), _suffixes(layouts), scratch)
    found = [(layout, shapes) for layout in layouts if (shapes := list(layout.find(files)))]
    if len(found) > 1:
        titles = " and ".join(layout.title for layout, _ in found)
        raise PcgenError(f"{source} holds both {titles}. Point to the folder of one of them.")
    if not found:
        seen = Counter(file.path.suffix.lower() for file in files)
        held = ", ".join(f"{count} {suffix}" for suffix, count in seen.items()) or "no mesh"
        expected = "".join(f"\n  {layout.title}: {layout.pattern}" for layout in layouts)
        raise PcgenError(f"{source} has {held} files, in no layout that pcgen knows. It reads:{expected}")
    layout, shapes = found[0]
    return _without_copies(shapes), layout.up


def _without_copies(shapes: list[Shape]) -> list[Shape]:
    """People keep a zip beside what they unpacked. Two different files for one shape are ambiguous."""
    kept: dict[tuple[str, str, str], Shape] = {}
    for shape in shapes:
        first = kept.setdefault((shape.category, shape.name, shape.split or ""), shape)
        if first is not shape and first.file and shape.file and first.file.read() != shape.file.read():
            raise PcgenError(
                f"{first.file.path} and {shape.file.path} differ, but name the same shape. "
                "Point to a folder that holds only one of them."
            )
    return [kept[key] for key in sorted(kept)]


def _layouts() -> list[Layout]:
    layouts = []
    for name in LAYOUTS.names():
        try:
            layouts.append(LAYOUTS.load(name)())
        except PcgenError as error:  # One broken plugin must not stop the other layouts.
            log.warning("%s", error)
    return layouts


def _suffixes(layouts: Iterable[Layout]) -> set[str]:
    return {suffix for layout in layouts for suffix in layout.suffixes}
