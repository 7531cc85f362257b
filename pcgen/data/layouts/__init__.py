"""How data sets lie on disk. A layout is a small class in the entry-point group `pcgen.layouts`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from PIL import Image

from pcgen.data.sources import File
from pcgen.io import Mesh, parse_mesh


@dataclass(frozen=True)
class Shape:
    """One object of a data set. Its loaders run in worker processes, so they must pickle."""

    name: str
    category: str
    split: str | None  # train, val or test; None where the data set gives no split
    load: Callable[[], Mesh] | None  # A mesh or a cloud; None where a benchmark withholds the truth
    file: File | None = None
    images: Sequence[Callable[[], Image.Image]] = ()  # The data set's own pictures
    partials: Sequence[Callable[[], np.ndarray]] = ()  # (m, 3) scans, in the truth's coordinates
    up: str | None = None  # Where its format, not the layout, decides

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
