"""The pictures that are published apart from a benchmark's shapes, paired with them by name."""

from collections import Counter, defaultdict
from dataclasses import replace

from pcgen.data.layouts import NAME, SPLIT, SYNSET, Shape, index
from pcgen.data.sources import File

PICTURES = (".png", ".jpg", ".jpeg")
MODELNET_ID = r"([a-z_]+_\d{4})"


def modelnet_views(files: list[File]) -> dict[str, list[File]]:
    """MVCNN's, whose names begin with the shape's, and the dissertation's, in a folder for each shape."""
    return by_name(index(files, rf"{SPLIT}/{MODELNET_ID}([._-][^/]+|(?:\.off)?/[^/]+)", *PICTURES))


def r2n2_views(files: list[File]) -> dict[str, list[File]]:
    return by_name(index(files, rf"{SYNSET}/{NAME}/rendering/(\d\d)", ".png"))


def by_name(views: dict[tuple[str, ...], File]) -> dict[str, list[File]]:
    """From keys of a folder, a shape and a view. A shape that lies in two folders gets each view once."""
    groups: dict[str, dict[str, File]] = defaultdict(dict)
    for (_, name, view), file in views.items():
        groups[name][view] = file
    return {name: list(its.values()) for name, its in groups.items()}


def with_views(shapes: list[Shape], views: dict[str, list[File]]) -> list[Shape]:
    """Pictures replace pcgen's renderings, so stray ones, of less than half of any class, are ignored."""
    sizes = Counter(shape.category for shape in shapes if shape.file)
    pictured = Counter(shape.category for shape in shapes if shape.name in views)
    if not any(2 * count >= sizes[category] for category, count in pictured.items()):
        return shapes
    return [replace(shape, images=[file.image for file in views.get(shape.name, ())]) for shape in shapes]
