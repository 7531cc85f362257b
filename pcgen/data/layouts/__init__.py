"""How data sets lie on disk. A layout is a small class in the entry-point group `pcgen.layouts`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NoReturn

import numpy as np
from PIL import Image

from pcgen.data.sources import File
from pcgen.errors import PcgenError, reading
from pcgen.io import Mesh

# Groups for the patterns of `index`.
NAME, SPLIT, SYNSET = r"([^/]+)", "(train|val|test)", r"(0\d{7})"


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
    up: str | None = None  # Where its format or its geometry, not the layout, decides

    @classmethod
    def in_file(
        cls, file: File | None, name: str, category: str, split: str | None, **fields: Any
    ) -> "Shape":
        """With no `file`, a shape that the data set lists but lacks: it is skipped and counted."""
        return cls(name, category, split, file.shape if file else missing("its file"), file, **fields)


class Layout:
    title: ClassVar[str]
    pattern: ClassVar[str]  # Its paths, as an error message shows them
    obtain: ClassVar[str]  # Where a user gets it
    suffixes: ClassVar[set[str]]
    up: ClassVar[str] = "y"

    def find(self, files: list[File]) -> Iterator[Shape]:
        """The shapes among `files`: none, if they lie in another layout."""
        raise NotImplementedError


def index(files: list[File], pattern: str, *suffixes: str) -> dict[tuple[str, ...], File]:
    """The files whose paths end in `pattern` and then one of `suffixes`, sorted by the pattern's groups.

    Letter case is ignored. People keep a zip beside what they unpacked, so exact copies count once.
    """
    if suffixes:
        longest = max(map(len, suffixes))
        files = [file for file in files if file.location[-longest:].lower().endswith(suffixes)]
    ending = re.compile(rf"/(?:{pattern})(?:{'|'.join(map(re.escape, suffixes))})\Z", re.IGNORECASE)
    found: dict[tuple[str, ...], File] = {}
    for file in files:
        if match := ending.search(f"/{file.location}"):
            key = tuple(each.lower() if _is_split(each) else each for each in match.groups(""))
            if (first := found.setdefault(key, file)) is not file and not first.same_as(file):
                raise PcgenError(
                    f"{first.path} and {file.path} differ, but name the same shape or list. "
                    "Point to a folder that holds only one of them."
                )
    return dict(sorted(found.items()))


def _is_split(text: str) -> bool:
    return text.lower() in ("train", "val", "test")


def entries(file: File) -> list[str]:
    """The lines of a list of names."""
    with reading(file.location, "list of names in UTF-8"):
        lines = file.read().decode("utf-8-sig").replace("\\", "/").splitlines()
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def missing(what: str) -> Callable[[], NoReturn]:
    """A loader for what a benchmark should have and lacks, so that the gap shows in every score."""
    return partial(_fail, what)


def _fail(what: str) -> NoReturn:
    raise PcgenError(f"the data set lacks {what}. Copy it again.")
