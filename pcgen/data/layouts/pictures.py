"""The pictures that are published apart from a benchmark's shapes, paired with them by name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pcgen.data.layouts import NAME, SPLIT, SYNSET, Shape, index, missing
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


def with_views(shapes: list[Shape], views: dict[str, list[File]]) -> Iterator[Shape]:
    """Where most of a class has pictures, a shape with none lacks them: ours would be of another style."""
    votes: Counter[str] = Counter()
    for shape in shapes:
        votes[shape.category] += bool(shape.file) * (1 if shape.name in views else -1)
    pictured = {shape.category for shape in shapes if shape.name in views and votes[shape.category] >= 0}
    for shape in shapes:
        images = [file.image for file in views.get(shape.name, ())] or [missing("its pictures")]
        yield replace(shape, images=images) if shape.category in pictured else shape
