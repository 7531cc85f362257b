"""A user's own meshes or clouds, with pictures and partial scans that are paired with them by name."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import ClassVar

from pcgen.data.layouts import Layout, Shape
from pcgen.data.layouts.own_names import (
    folders_of,
    is_note,
    name_and_category,
    says_partial,
    says_scan,
    shortenings,
    split_of,
)
from pcgen.data.sources import File
from pcgen.errors import PcgenError, reading, some_of
from pcgen.io import IMAGE_SUFFIXES, SHAPE_SUFFIXES

log = logging.getLogger(__name__)

# The formats of CAD, surveying and robotics. The others come from graphics and learning, where y is up.
_Z_UP = {".las", ".laz", ".off", ".pcd", ".stl"}
# Of one shape in several formats, the first is read: a mesh says more than a cloud.
_PREFERRED = (".glb", ".obj", ".off", ".stl", ".ply")
_TEXTURE = re.compile(rb"(?im)^\s*(?:map_\w+|bump|disp|norm|refl|comment TextureFile)\s+(.*\S)")
_HEADER_BYTES = 2**18

Key = tuple[str, str, str | None]  # A shape's name, category and split


class OwnData(Layout):
    title = "Your own shapes"
    pattern = f"[<class>/][train/, val/ or test/]<name> with one of {' '.join(sorted(SHAPE_SUFFIXES))}"
    obtain = "docs/data.md tells how to lay out your own shapes."
    suffixes: ClassVar = {*SHAPE_SUFFIXES, *IMAGE_SUFFIXES, ".mtl"}

    def find(self, files: list[File]) -> Iterator[Shape]:
        geometry = [file for file in files if _suffix(file) in SHAPE_SUFFIXES and not is_note(file.path)]
        scans = [file for file in geometry if says_scan(file.path)]
        truths = _by_key(geometry, scans)
        partials, lone_scans = _pair(scans, truths)
        if not partials:  # People call whole shapes scans too.
            lone_scans = [file for file in scans if says_partial(file.path)]
            truths = _by_key(geometry, lone_scans) if scans else truths
        if not truths:
            return
        images, lone_images = _pair(_without_textures(files), truths)
        if lone := [str(file.path) for file in (*lone_scans, *lone_images)]:
            log.warning("Ignored, as no one shape has their name (%d): %s", len(lone), some_of(lone, 5))
        for key, file in truths.items():
            yield replace(
                Shape.in_file(file, *key),
                images=[each.image for each in images.get(key, ())],
                partials=[each.points for each in partials.get(key, ())],
                up="z" if _suffix(file) in _Z_UP else "y",
            )


def _suffix(file: File) -> str:
    return "." + file.location.rpartition(".")[2].lower()


def _by_key(geometry: list[File], scans: list[File]) -> dict[Key, File]:
    apart, ranks = set(scans), (*_PREFERRED, *SHAPE_SUFFIXES)
    paths = {file: file.path for file in geometry if file not in apart}
    stems = Counter(folder for folder, _ in {(path.parts[:-1], path.stem) for path in paths.values()})
    kept: dict[Key, File] = {}
    for file in sorted(paths, key=lambda file: ranks.index(_suffix(file))):
        path = paths[file]
        key = (*name_and_category(path, alone=stems[path.parts[:-1]] == 1), split_of(path))
        first = kept.setdefault(key, file)
        # People keep a zip beside what they unpacked, and one shape in several formats.
        if first is not file and _suffix(first) == _suffix(file) and not first.same_as(file):
            raise PcgenError(f"{first.path} and {file.path} differ, but name the same shape. Rename one.")
    return kept


def _pair(files: Iterable[File], shapes: Iterable[Key]) -> tuple[dict[Key, list[File]], list[File]]:
    """Each shape's files, and the files of none."""
    by_name = defaultdict(list)
    for key in shapes:
        by_name[key[0]].append(key)
    categories = {key[1] for keys in by_name.values() for key in keys}

    def owner(file: File) -> Key | None:
        *folders, top = folders_of(file.path)
        category, split = next((name for name in folders if name in categories), None), split_of(file.path)
        # In `001/000.png` the folder names the shape, even if there is a shape called 000.
        for name in (
            *(name for name in folders[:1] if name != category),
            *shortenings(file.path.stem),
            *folders,
        ):
            keys = [key for key in by_name.get(name, ()) if not split or key[2] in (split, None)]
            if category or len(keys) > 1:
                keys = [key for key in keys if key[1] == (category or top)]
            if keys or name in by_name:
                return keys[0] if len(keys) == 1 else None
        return None

    paired: dict[Key | None, list[File]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.path):
        siblings = paired[owner(file)]
        if not any(each.path.name == file.path.name and each.same_as(file) for each in siblings[-100:]):
            siblings.append(file)
    return {key: each for key, each in paired.items() if key}, paired[None]


def _without_textures(files: list[File]) -> list[File]:
    """A mesh's texture often has its name, but is no picture of it."""
    images = [file for file in files if _suffix(file) in IMAGE_SUFFIXES]
    folders = {file.path.parent for file in images}
    textures = set()
    for file in files:
        if _suffix(file) == ".mtl" or (_suffix(file) == ".ply" and file.path.parent in folders):
            with reading(file.path, "material file or PLY"), file.open() as stream:
                lines = _TEXTURE.findall(stream.read(_HEADER_BYTES).partition(b"end_header")[0])
            for line in (each.decode(errors="replace").lower() for each in lines):
                # Options may come first, and a name may hold spaces.
                textures |= {
                    (file.path.parent, PureWindowsPath(name).name) for name in (line, line.split()[-1])
                }
    return [
        file
        for file in images
        if not {"texture", "textures"} & set(map(str.lower, file.path.parts[1:]))
        and not any((folder, file.path.name.lower()) in textures for folder in file.path.parents)
    ]
