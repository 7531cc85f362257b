"""What a path in a user's folder says of its file."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_PARTIAL, _SCAN = "partials?|incomplete", "scans?"
# Names that say what kind of file something is, and not which shape.
_KINDS = re.compile(
    rf"(?:{_PARTIAL}|{_SCAN}|shapes?|mesh(?:es)?|models?|model_normalized|scene|textured|(?:point_?)?clouds?|points"
    r"|complete|gt|truth|images?|pictures?|photos?|views?|render(?:ing)?s?)",
    re.IGNORECASE,
)
_NOTES = re.compile(
    r"(?:.*[-_ ])?(?:readme|licen[cs]e|notes|labels|classes|categories|metadata|names|files|list|splits?)"
    r"(?:[-_ .].*)?",
    re.IGNORECASE,
)


def split_of(path: PurePosixPath) -> str | None:
    return next((_SPLITS[part] for part in map(str.lower, path.parts[-2::-1]) if part in _SPLITS), None)


def folders_of(path: PurePosixPath) -> list[str]:
    """Those that may name a class or a shape, nearest first. The last is the data set's own."""
    inner = path.parts[-2:0:-1]
    return [
        *(part for part in inner if part.lower() not in _SPLITS and not _KINDS.fullmatch(part)),
        path.parts[0],
    ]


def name_and_category(path: PurePosixPath, alone: bool) -> tuple[str, str]:
    """The name follows from the path and nothing else, because splits follow from the name."""
    name, folders = path.stem, folders_of(path)
    if len(folders) > 1 and (_KINDS.fullmatch(name) or (alone and name == folders[0])):
        return folders[0], folders[1]  # The shape has a folder to itself.
    return name, folders[0]


def shortenings(stem: str) -> Iterator[str]:
    """`mug_3_left`, `mug_3`, `mug`."""
    yield stem
    for mark in reversed(list(re.finditer(r"[-_. ]", stem))):
        yield stem[: mark.start()]


def says_partial(path: PurePosixPath) -> bool:
    return _says(_PARTIAL, path)


def says_scan(path: PurePosixPath) -> bool:
    return _says(f"{_PARTIAL}|{_SCAN}", path)


def _says(words: str, path: PurePosixPath) -> bool:
    """Whether a folder's name or the file's ends in one of `words`, and perhaps a number."""
    ending = re.compile(rf"(?:^|[-_. ])(?:{words})[-_. ]?\d*$", re.IGNORECASE)
    return any(map(ending.search, (*path.parts[1:-1], path.stem)))


def is_note(path: PurePosixPath) -> bool:
    """Text for people or other programs, and not a cloud."""
    return path.suffix.lower() in (".txt", ".csv") and bool(
        _NOTES.fullmatch(path.stem) or path.stem.lower() in _SPLITS
    )
