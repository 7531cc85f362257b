"""What a store holds, in words and in a picture."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin
from tabulate import tabulate

from pcgen.data.framing import Framing
from pcgen.data.geometry import OBLIQUE_VIEW, cameras
from pcgen.data.store import Store
from pcgen.errors import some_of
from pcgen.files import atomic_write
from pcgen.report.pictures import TILE, Tile, as_picture, contact_sheet, in_turn

_SPLITS = ("train", "val", "test")
_SHOWN, _LISTED, _DOTS = 10, 20, 4096
_MARK = "pcgen prepare"


def describe(store: Store) -> str:
    counts = Counter(zip(store.categories, store.splits, strict=True))
    rows = [[name, *(counts[name, split] for split in _SPLITS)] for name in sorted(set(store.categories))]
    lines = [
        f"Layout: {store.layout}, with {' and '.join(sorted(set(store.ups)))} up.",
        "",
        tabulate(rows, ["", *_SPLITS], disable_numparse=[0]),
        "",
        f"{len(store):,} shapes stored, {len(store.skipped):,} skipped.",
    ]
    lines += [f"Skipped a {each.split} shape. {each.reason}" for each in store.skipped[:_LISTED]]
    if len(store.skipped) > _LISTED:
        lines.append("The store's entry `skipped` lists the others.")
    kinds = {"points": store.point_counts, "pictures": store.view_counts, "scans": store.partial_counts}
    for kind, numbers in kinds.items():
        if len(some := numbers[numbers > 0]):
            span = " to ".join(f"{number:,}" for number in sorted({some.min(), some.max()}))
            lacking = [store.names[row] for row in np.flatnonzero(numbers == 0)]
            but = f"; {len(lacking):,} without: {some_of(lacking, 5)}" if lacking else ""
            lines.append(f"{kind.capitalize()} per shape: {span}{but}.")
    if store.has_mesh.any():
        lines.append(f"Meshes kept, for data.stretch: {store.has_mesh.sum():,}.")
    if empty := [split for split in _SPLITS if split not in store.splits]:
        lines.append(f"There are no {' or '.join(empty)} shapes.")
    return "\n".join(lines)


def save_sheet(store: Store) -> Path:
    """Beside the store, under a name that is free or holds an earlier sheet."""
    path = store.path.with_name(f"{store.path.name}.png")
    while path.exists() and not _is_sheet(path):
        path = path.with_suffix(".sheet.png")
    about = PngImagePlugin.PngInfo()
    about.add_text("Software", _MARK)
    with atomic_write(path) as temporary:
        _draw(store).save(temporary, pnginfo=about)
    return path


def _is_sheet(path: Path) -> bool:
    try:
        with Image.open(path) as picture:
            return picture.info.get("Software") == _MARK
    except OSError:
        return False


def _draw(store: Store) -> Image.Image:
    """Shapes stand on a floor, where one with the wrong up axis plainly lies on its back."""
    shown, nothing = in_turn(store.categories, _SHOWN), np.empty((0, 3))
    rows: dict[str, list[Tile]] = {"truth": [store.points(row)[:_DOTS] for row in shown]}
    if store.partial_counts.any():
        rows["scan"] = [
            store.partial(row, 0)[:_DOTS] if store.partial_counts[row] else nothing for row in shown
        ]
    if store.view_counts.any():
        rows["picture"] = [
            as_picture(Framing(TILE)(store.view(row, min(count, 2) - 1, "object"))) if count else nothing
            for row, count in zip(shown, store.view_counts[shown], strict=True)
        ]
    return contact_sheet(
        rows, [store.names[row] for row in shown], cameras()[[OBLIQUE_VIEW] * len(shown)], floor=True
    )
