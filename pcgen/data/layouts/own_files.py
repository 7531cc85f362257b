"""Which of the files in a user's folder are shapes or pictures, and which only lie among them."""

import re
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from pcgen.data.layouts.own_names import attribute_of, is_note, pairing_name
from pcgen.data.sources import File
from pcgen.data.store import is_store
from pcgen.errors import PcgenError, reading
from pcgen.io import IMAGE_SUFFIXES, SHAPE_SUFFIXES
from pcgen.io.text import has_points

# Shapes that cannot be read must still be counted, or a split would shrink unseen.
UNREAD_SUFFIXES = (".3ds", ".3mf", ".dae", ".e57", ".fbx", ".gltf", ".ptx", ".step", ".stp", ".usdz", ".vtk")
_TEXTURE = re.compile(rb"(?im)^\s*(?:map_\w+|bump|disp|norm|refl|comment TextureFile)\s+(.*\S)")
_HEADER_BYTES = 2**18


def without_stores(files: list[File]) -> list[File]:
    """People prepare a store, and so its contact sheet, into the folder of its shapes."""
    stores = []
    for file in files:
        with suppress(PcgenError):  # Preparation reports a broken file.
            if file.suffix in (".h5", ".hdf5") and is_store(Path(file.on_disk)):
                stores.append(file.location)
    return [file for file in files if not file.location.startswith(tuple(stores))]


def geometry_among(files: list[File]) -> list[File]:
    found = [file for file in files if file.suffix in SHAPE_SUFFIXES and not is_note(file.path)]
    attributes = {file: attribute_of(file.path) for file in found}
    paths = [file.path for file in found if not attributes[file]]
    names = {pairing_name(name) for path in paths for name in (path.stem, path.parent.name)}
    found = [file for file in found if attributes[file] not in names]
    for suffix in (".txt", ".csv"):
        # Not file by file, which would pass over an empty cloud among good ones.
        if not any(has_points(head(file)) for file in found if file.suffix == suffix):
            found = [file for file in found if file.suffix != suffix] or found
    return found + [
        file for file in files if file.suffix in UNREAD_SUFFIXES and pairing_name(file.path.stem) not in names
    ]


def images_among(files: list[File]) -> list[File]:
    """A mesh's texture often has its name, but is no picture of it."""
    images = [file for file in files if file.suffix in IMAGE_SUFFIXES]
    folders = {file.path.parent for file in images}
    textures = set()
    for file in files:
        if file.suffix == ".mtl" or (file.suffix == ".ply" and file.path.parent in folders):
            for line in _TEXTURE.findall(head(file).partition(b"end_header")[0]):
                name = line.decode(errors="replace").lower()
                # Options may come first, and a name may hold spaces.
                textures |= {(file.path.parent, PureWindowsPath(n).name) for n in (name, name.split()[-1])}
    return [
        file
        for file in images
        if not any((folder, file.path.name.lower()) in textures for folder in file.path.parents)
    ]


def head(file: File) -> bytes:
    with suppress(PcgenError), reading(file.location, "file"), file.open() as stream:
        return stream.read(_HEADER_BYTES)
    return b""  # Preparation reports a broken shape.
