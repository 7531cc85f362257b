"""How data sets lie on disk. A layout is a small class in the entry-point group `pcgen.layouts`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from pcgen.data.sources import File
from pcgen.io import Mesh, parse_mesh


@dataclass(frozen=True)
class Shape:
    name: str
    category: str
    split: str | None  # train, val or test; None where the data set gives no split
    load: Callable[[], Mesh]
    file: File | None = None

    @classmethod
    def in_file(cls, file: File, name: str, category: str, split: str | None) -> "Shape":
        return cls(name, category, split, partial(_load, file), file)


def _load(file: File) -> Mesh:
    return parse_mesh(file.read(), file.path.suffix.lower())


class Layout:
    title: ClassVar[str]
    pattern: ClassVar[str]  # Its paths, as an error message shows them
    obtain: ClassVar[str]  # Where a user gets it
    suffixes: ClassVar[set[str]]
    up: ClassVar[str] = "y"

    def find(self, files: list[File]) -> Iterator[Shape]:
        """The shapes among `files`: none, if they lie in another layout."""
        raise NotImplementedError
