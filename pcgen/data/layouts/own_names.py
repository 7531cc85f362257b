"""What a path in a user's folder says of its file."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pcgen.io import IMAGE_SUFFIXES, SHAPE_SUFFIXES

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_PARTIAL, _SCAN, _WHOLE = "partials?|incomplete", "scans?|inputs?", "complete|gt|ground|truth"
# Words that say what kind of file something is, and not which shape.
_KINDS = (
    rf"{_PARTIAL}|{_SCAN}|{_WHOLE}|shapes?|mesh(?:es)?|models?|normalized|scene|textured|(?:point)?clouds?"
    r"|points?|images?|pictures?|photos?|views?|render(?:ing)?s?"
)
_FORMATS = "|".join(f"{suffix[1:]}s?" for suffix in (*SHAPE_SUFFIXES, *IMAGE_SUFFIXES))
_FOLDER_KINDS = f"{_KINDS}|{_FORMATS}|3d|data|(?:data)?set|split|files|raw|full|targets?|imgs?|rgb"
_NOTES = re.compile(
    r"(?:.*[-_ ])?(?:readme|licen[cs]e|notes|labels|classes|categories|metadata|names|files|list|splits?"
    r"|annotations|manifest)(?:[-_ .].*)?",
    re.IGNORECASE,
)
# What else is known of a shape's points or pixels
_ATTRIBUTES = "labels|normals|colou?rs|annotations"
_MAPS = "masks?|depths?|normals?|seg(?:mentation)?s?|labels?|textures?|diffuse|albedo|basecolor|roughness"

Parts = tuple[str, ...]


class Folders:
    """The splits that a data set's folders stand for, and their names without what only says so."""

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        folders = {path.parts[:-1] for path in paths}
        siblings: dict[str, set[str | None]] = defaultdict(set)
        for name in {name for parts in folders for name in parts[1:]}:
            split, rest = _take_split(name)
            siblings[_series(rest)] |= {split} - {None}
        # `chair_test` is a split if there is a `chair_train`, but `test_tube` is a class.
        self._in_splits = {rest for rest, splits in siblings.items() if len(splits) > 1}
        trains = [
            Counter(_SPLITS[each] for each in map(str.lower, f[1:]) if each in _SPLITS) for f in folders
        ]
        self._has_trains = any(each["train"] > 1 for each in trains) and any(
            each["train"] and len(each) > 1 for each in trains
        )
        self._places = {parts: self._place(parts) for parts in folders}

    def split(self, path: PurePosixPath) -> str | None:
        return self._places[path.parts[:-1]][0]

    def names(self, path: PurePosixPath) -> list[str]:
        """Those that may name a class or a shape, nearest first. The last is the data set's own."""
        return self._places[path.parts[:-1]][1]

    def name_and_category(self, path: PurePosixPath, alone: bool) -> tuple[str, str]:
        """The name follows from the path and nothing else, because splits follow from the name."""
        name, names = path.stem, self.names(path)
        if len(names) > 1 and (_is_only(_KINDS, name) or (alone and name == names[0])):
            return names[0], names[1]  # The shape has a folder to itself.
        return name, names[0]

    def _place(self, parts: Parts) -> tuple[str | None, list[str]]:
        splits, names = [], []
        for name in parts[:0:-1]:
            split, rest = _take_split(name)
            if split and (_is_only(_FOLDER_KINDS, rest) or _series(rest) in self._in_splits):
                splits.append(split)
                name = rest
            if not _is_only(_FOLDER_KINDS, name):
                names.append(name)
        if self._has_trains and len(splits) > 1 and "train" in splits:  # The vehicle
            splits.remove("train")
            names.append("train")
        top = parts[0] if parts else "shapes"
        return next(iter(splits), _SPLITS.get(top.lower())), [*names, top]


def _words(name: str) -> list[str]:
    return re.findall(r"[^-_. ]+", name)


def _series(name: str) -> str:
    return re.sub(r"\d", "", name.lower())


def _is_only(kinds: str, name: str) -> bool:
    return all(re.fullmatch(kinds, word) for word in _words(name.lower()))


def _take_split(name: str) -> tuple[str | None, str]:
    """`chair_test` gives `test` and `chair`."""
    if found := re.search(rf"(?i)(?:^|[-_. ])({'|'.join(_SPLITS)})(?:data|set)?(?![a-z])", name):
        return _SPLITS[found[1].lower()], (name[: found.start()] + name[found.end() :]).strip("-_. ")
    return None, name


def split_named(name: str) -> str | None:
    """The split that a list's name, or a cell of a table, stands for."""
    split, rest = _take_split(name)
    return split if _is_only("list|names|ids|files|split|set", rest) else None


def pairing_name(name: str) -> str:
    """The same for `Mug_1`, `mug_1_gt` and `partial_mug_1`."""
    words = [word for word in _words(name.lower()) if not re.fullmatch(f"{_PARTIAL}|{_WHOLE}", word)]
    return "_".join(words) or name.lower()


def shortenings(name: str) -> Iterator[str]:
    """`mug_3_left`, `mug_3`, `mug`."""
    while name:
        yield name
        name = name.rpartition("_")[0]


def says_partial(path: PurePosixPath) -> bool:
    return bool(_said(rf"(?:{_PARTIAL})\d*", path))


def says_scan(path: PurePosixPath) -> bool:
    """Or else a folder's name or the file's ends in `scan`, and perhaps a number."""
    ending = re.compile(rf"(?:^|[-_. ])(?:{_SCAN})[-_. ]?\d*$", re.IGNORECASE)
    return says_partial(path) or any(map(ending.search, (*path.parts[1:-1], path.stem)))


def map_words(path: PurePosixPath) -> set[str]:
    """Those by which an image may be a mask, a depth map or a texture, and no picture."""
    return _said(_MAPS, path)


def attribute_of(path: PurePosixPath) -> str | None:
    """The shape of which `labels/a.txt` or `a_normals.npy` would hold something other than the points."""
    if path.suffix.lower() not in (".npy", ".txt", ".csv") or not _said(_ATTRIBUTES, path):
        return None
    words = [word for word in _words(path.stem) if not _is_only(_ATTRIBUTES, word)]
    return pairing_name("_".join(words) or path.parent.name)


def _said(words: str, path: PurePosixPath) -> set[str]:
    below = " ".join((*path.parts[1:-1], path.stem)).lower()
    return set(re.findall(rf"(?<![^-_. ])(?:{words})(?![^-_. ])", below))


def is_note(path: PurePosixPath) -> bool:
    """Text for people or other programs, and not a cloud."""
    return path.suffix.lower() in (".txt", ".csv") and bool(
        _NOTES.fullmatch(path.stem) or split_named(path.stem)
    )
