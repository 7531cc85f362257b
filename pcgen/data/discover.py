"""Finds the shapes of a raw data set, in whichever layout they lie."""

import logging
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from pcgen.data import sources
from pcgen.data.layouts import Layout, Shape
from pcgen.data.procedural import procedural_shapes
from pcgen.errors import PcgenError, unknown
from pcgen.registry import LAYOUTS

log = logging.getLogger(__name__)

PROCEDURAL, OWN = "procedural:", "own"
MAX_PROCEDURAL = 100_000


def locate(source: str, option: str = "pass --data.root PATH") -> str:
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
    hints = dict.fromkeys(
        each.obtain for each in _layouts().values() if each.title.lower() in root.name.lower()
    )
    lines = [
        f"There is no data at {source}.",
        *hints,
        f"Put the data set, unpacked or as zips, in the folder {source}, or {option}.",
        "Meanwhile, this needs no download: pcgen fit --config experiments/quickstart.yaml",
    ]
    raise PcgenError("\n".join(lines))


def signature(source: str) -> object:
    """Changes whenever the data at `source` does."""
    return source if source.startswith(PROCEDURAL) else sources.signature(Path(source), _suffixes(_layouts()))


def find_shapes(source: str, scratch: Path, name: str | None = None) -> tuple[list[Shape], str]:
    """The shapes at a located `source`, in order and each with its up axis, and their layout's name."""
    if source.startswith(PROCEDURAL):
        return procedural_shapes(int(source.removeprefix(PROCEDURAL))), "procedural"
    layouts = _layouts()
    if name and name not in layouts:
        raise unknown("layout", name, layouts)
    tried = {name: layouts[name]} if name else layouts
    files = sources.list_files(Path(source), _suffixes(tried), scratch)
    found: dict[str, list[Shape]] = {}
    for key, layout in tried.items():
        if not (key == OWN and found) and (shapes := list(layout.find(files))):
            found[key] = shapes
    if len(found) > 1:
        titles = " and ".join(f"{key} ({layouts[key].title})" for key in found)
        raise PcgenError(
            f"{source} holds {titles}. Point to the folder of one, or choose with --data.layout NAME "
            "(--layout in pcgen prepare)."
        )
    if not found:
        expected = "".join(f"\n  {layout.title}: {layout.pattern}" for layout in tried.values())
        raise PcgenError(f"{source} has {_contents(Path(source), files)}, but no shapes. Expected:{expected}")
    [(name, shapes)] = found.items()
    shapes = [replace(shape, up=shape.up or layouts[name].up) for shape in shapes]
    return sorted(shapes, key=lambda shape: (shape.category, shape.name, shape.split or "")), name


def _contents(root: Path, files: list[sources.File]) -> str:
    names = [file.path for file in files] if root.is_file() else islice(root.rglob("*.*"), 100_000)
    seen = Counter(name.suffix.lower() for name in names if name.suffix)
    return (
        ", ".join(f"{count:,} {suffix}" for suffix, count in seen.most_common(5)) + " files"
        if seen
        else "nothing that pcgen reads"
    )


def _layouts() -> dict[str, Layout]:
    return _load_layouts(*LAYOUTS.names())


@cache  # Each look-up reads every installed package's metadata.
def _load_layouts(*names: str) -> dict[str, Layout]:
    """Own data comes last, since it would take any folder."""
    layouts = {}
    for name in names:
        try:
            layouts[name] = LAYOUTS.load(name)()
        except PcgenError as error:  # One broken plugin must not stop the other layouts.
            log.warning("%s", error)
    return dict(sorted(layouts.items(), key=lambda entry: entry[0] == OWN))


def _suffixes(layouts: dict[str, Layout]) -> set[str]:
    return {suffix for layout in layouts.values() for suffix in layout.suffixes}
