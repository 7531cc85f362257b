"""A user's own meshes or clouds, with pictures and partial scans that are paired with them by name."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

from pcgen.data.geometry import Z_UP_FORMATS
from pcgen.data.layouts import Layout, Shape
from pcgen.data.layouts.own_files import UNREAD_SUFFIXES, geometry_among, images_among, without_stores
from pcgen.data.layouts.own_lists import Key, listed_splits
from pcgen.data.layouts.own_names import (
    Folders,
    map_words,
    pairing_name,
    says_partial,
    says_scan,
    shortenings,
)
from pcgen.data.sources import File
from pcgen.errors import PcgenError, some_of
from pcgen.io import IMAGE_SUFFIXES, SHAPE_SUFFIXES

log = logging.getLogger(__name__)

# Of one shape in several formats, the first is read: a mesh says more than a cloud, and text may be a note.
_PREFERRED = (
    *(".glb", ".obj", ".off", ".stl", ".ply"),
    *sorted(SHAPE_SUFFIXES, key=lambda suffix: suffix in (".csv", ".txt")),
    *UNREAD_SUFFIXES,
)


class OwnData(Layout):
    title = "Your own shapes"
    pattern = f"[<class>/][train/, val/ or test/]<name> with one of {' '.join(sorted(SHAPE_SUFFIXES))}"
    obtain = "docs/data.md tells how to lay out your own shapes."
    suffixes: ClassVar = {*_PREFERRED, *IMAGE_SUFFIXES, ".mtl"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        files = without_stores(files)
        folders, geometry = Folders(file.path for file in files), geometry_among(files)
        for says in (says_scan, says_partial):  # People call whole shapes scans too.
            scans = [file for file in geometry if says(file.path)]
            truths = _by_key(geometry, scans, folders)
            partials, lone_scans = _pair(scans, truths, folders)
            if partials or not scans:
                break
        if not truths:
            return
        images, lone_images = _pair(images_among(files), truths, folders)
        if lone := [file.location for file in (*lone_scans, *lone_images)]:
            log.warning("Ignored, as no one shape has their name (%d): %s", len(lone), some_of(lone, 5))
        if notes := sorted({file.location for file in {*files} - {*geometry} if file.suffix in _PREFERRED}):
            log.info("Not taken for shapes (%d): %s", len(notes), some_of(notes, 5))
        splits, absent = listed_splits(files, truths)
        for key, file in truths.items():
            name, category, split = key
            yield replace(
                Shape.in_file(file, name, category, split or splits.get(key)),
                # A mask is no picture, unless the shape is a mask too.
                images=[i.image for i in images.get(key, ()) if map_words(i.path) <= map_words(file.path)],
                partials=[each.points for each in partials.get(key, ())],
                up="z" if file.suffix in Z_UP_FORMATS else "y",
            )
        if not any(split for _, _, split in truths):  # Lists say nothing new of split folders.
            yield from absent


def _by_key(geometry: list[File], scans: list[File], folders: Folders) -> dict[Key, File]:
    apart = set(scans)
    paths = {file: file.path for file in geometry if file not in apart}
    stems = Counter(folder for folder, _ in {(path.parts[:-1], path.stem) for path in paths.values()})
    kept: dict[Key, File] = {}
    spellings: dict[str, str] = {}
    for file in sorted(paths, key=lambda file: (_PREFERRED.index(file.suffix), file.location)):
        path = paths[file]
        name, category = folders.name_and_category(path, alone=stems[path.parts[:-1]] == 1)
        first = kept.setdefault(
            (name, spellings.setdefault(category.lower(), category), folders.split(path)), file
        )
        # People keep a zip beside what they unpacked, and one shape in several formats.
        if first is not file and first.suffix == file.suffix and not first.same_as(file):
            raise PcgenError(f"{first.path} and {file.path} differ, but name the same shape. Rename one.")
    return _without_originals(kept)


def _without_originals(shapes: dict[Key, File]) -> dict[Key, File]:
    """Split folders are often copies of, or links to, a folder of all the shapes, which must not train."""
    in_splits: dict[tuple[str, int], list[File]] = defaultdict(list)
    for (name, _, split), file in shapes.items():
        in_splits[name, file.size] += [file] if split else []
    return {
        key: file
        for key, file in shapes.items()
        if key[2] or not any(map(file.same_as, in_splits[key[0], file.size]))
    }


def _pair(
    files: Iterable[File], shapes: Iterable[Key], folders: Folders
) -> tuple[dict[Key, list[File]], list[File]]:
    """Each shape's files, and the files of none."""
    by_name = defaultdict(list)
    for key in shapes:
        by_name[pairing_name(key[0])].append(key)
    categories = {key[1]: pairing_name(key[1]) for keys in by_name.values() for key in keys}
    known = set(categories.values())

    def owner(file: File) -> Key | None:
        path = file.path
        *inner, top = map(pairing_name, folders.names(path))
        category, split = next((name for name in inner if name in known), None), folders.split(path)
        # In `001/000.png` the folder names the shape, even if there is a shape called 000.
        for name in (
            *(name for name in inner[:1] if name != category),
            *shortenings(pairing_name(path.stem)),
            *inner,
        ):
            keys = [key for key in by_name.get(name, ()) if not split or key[2] in (split, None)]
            if category or len(keys) > 1:
                keys = [key for key in keys if categories[key[1]] == (category or top)]
            if keys or name in by_name:
                return keys[0] if len(keys) == 1 else None
        return None

    paired: dict[Key | None, list[File]] = defaultdict(list)
    namesakes: dict[object, File] = {}
    for file in sorted(files, key=lambda file: file.path):
        its = owner(file)
        first = namesakes.setdefault((its, file.path.name, file.size), file)
        if first is file or not first.same_as(file):
            paired[its].append(file)
    return {key: each for key, each in paired.items() if key}, paired[None]
