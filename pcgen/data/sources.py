"""The files of a raw data set, whether it is a folder, an archive or a folder of zips."""

import os
import shutil
import tarfile
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from pcgen import io
from pcgen.errors import PcgenError, reading
from pcgen.io.checks import check_bytes

# A zip's member cannot be read from the middle, so a larger HDF5 file is copied out to read its rows.
_SMALL_TABLE = 2**18


@dataclass(frozen=True, slots=True)
class File:
    """A file that any process can read. It holds strings, as a data set may have a million files."""

    location: str  # From the root's own name down, through archives as if they were folders
    size: int
    on_disk: str
    member: str | None = None

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.location)

    @property
    def suffix(self) -> str:
        return "." + self.location.rpartition(".")[2].lower()

    def open(self) -> IO[bytes]:
        path = Path(self.on_disk)
        return path.open("rb") if self.member is None else _open_zip(path, stamp(path)).open(self.member)

    def read(self) -> bytes:
        check_bytes(self.size)
        with self.open() as stream:
            return stream.read()

    def shape(self) -> io.Mesh:
        shape = io.parse_shape(self.read(), self.path.suffix)
        return shape if len(shape.faces) else io.Mesh(without_padding(shape.vertices))

    def points(self) -> np.ndarray:
        with reading(self.location, "point cloud"):
            return self.shape().vertices

    def image(self) -> Image.Image:
        with reading(self.location, "image"):
            return io.parse_image(self.read())

    def same_as(self, other: "File") -> bool:
        with reading(self.location, "file"), self.open() as ours, other.open() as theirs:
            blocks = range(0, self.size, 2**20)
            return self.size == other.size and all(ours.read(2**20) == theirs.read(2**20) for _ in blocks)


def without_padding(points: np.ndarray) -> np.ndarray:
    """Data sets fill a short cloud up with zeros. A lone point at the origin, amid the others, is real."""
    (zeros,) = np.nonzero((points[:, 0] == 0) & (points[:, 1] == 0) & (points[:, 2] == 0))
    if len(zeros) == len(points):
        raise PcgenError("all of its points are zero, so it has no shape.")
    return np.delete(points, zeros, 0) if len(zeros) > 1 or len(points) - 1 in zeros else points


def signature(root: Path, suffixes: set[str]) -> list[object]:
    """Changes whenever a file of the data set does, and costs no reading."""
    return [(str(path), stamp(path)) for path in walk(root, {*suffixes, ".zip"})]


def list_files(root: Path, suffixes: set[str], scratch: Path) -> list[File]:
    """The files with one of `suffixes`. Zips are read in place; a tar's files are copied to `scratch`."""
    files: list[File] = []
    for path in walk(root, {*suffixes, ".zip"}):
        # The root's own name may be a class or a split, so it is part of each path.
        name = _composed(path.relative_to(root.parent).as_posix())
        with reading(path, "zip or tar archive"):
            if path.suffix.lower() == ".zip":
                files += _list_zip(path, name[: -len(".zip")], suffixes, scratch)
            elif path.suffix.lower() in suffixes:
                files.append(File(name, stamp(path)[0], str(path)))
            else:
                files += _unpack_tar(path, Path(name).stem.removesuffix(".tar"), suffixes, scratch)
    return files


def walk(root: Path, suffixes: set[str]) -> Iterator[Path]:
    """`root` if it is a file, or else the files below it with one of `suffixes`, but for hidden ones."""
    if root.is_file():
        yield root
        return
    for folder, subfolders, names in os.walk(root, onerror=_refuse_folder, followlinks=True):
        here = Path(folder)
        subfolders[:] = sorted(name for name in subfolders if not (_is_junk(name) or _is_loop(here / name)))
        for link in (here / name for name in names if "." not in name):
            if not link.exists():  # It may have been a class or a split.
                raise PcgenError(f"{link} is a link that leads nowhere. Mend or remove it.")
        yield from (here / name for name in sorted(names) if _is_wanted(PurePosixPath(name), suffixes))


def stamp(path: Path) -> tuple[int, int, int]:
    """The change time catches an edit that keeps both the size and the modification time."""
    status = path.stat() if path.exists() else path.lstat()  # A dead link is a shape to skip and count.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=64)
def _open_zip(path: Path, version: object) -> zipfile.ZipFile:
    """Kept open, since reading a large zip's index takes longer than reading a mesh."""
    return zipfile.ZipFile(path)


def _refuse_folder(error: OSError) -> None:
    """`os.walk` would pass over a folder that it cannot list, and a split would shrink unseen."""
    raise PcgenError(f"{error.filename}: {error.strerror}. Make the folder readable, or move it away.")


def _is_loop(folder: Path) -> bool:
    """Whether it links to a folder above it, on the way walked or on the disk."""
    return folder.is_symlink() and any(
        map(folder.samefile, (*folder.parents, *folder.parent.resolve().parents))
    )


def _is_junk(name: str) -> bool:
    return name in ("__MACOSX", "lost+found") or name.startswith(".")


def _is_wanted(path: PurePosixPath, suffixes: set[str]) -> bool:
    return path.suffix.lower() in suffixes and not any(map(_is_junk, path.parts))


def _inside(name: str) -> PurePosixPath:
    return PurePosixPath(_composed(name).replace("\\", "/").lstrip("/"))


def _composed(name: str) -> str:
    """macOS spells accents in two characters. A name must be the same everywhere, as splits follow it."""
    return unicodedata.normalize("NFC", name)


def _member_name(entry: zipfile.ZipInfo) -> str:
    """macOS and Info-ZIP write UTF-8 without saying so, which `zipfile` reads as code page 437."""
    with suppress(UnicodeError):
        return entry.filename.encode("cp437").decode()
    return entry.filename


def _list_zip(path: Path, name: str, suffixes: set[str], scratch: Path) -> Iterator[File]:
    on_disk = str(path)
    for entry in _open_zip(path, stamp(path)).infolist():
        if not entry.is_dir() and _is_wanted(inside := _inside(_member_name(entry)), suffixes):
            file = File(f"{name}/{inside}", entry.file_size, on_disk, entry.filename)
            if inside.suffix.lower() == ".h5" and file.size > _SMALL_TABLE:
                file = _copy(file.open(), file, scratch)
            yield file


def _unpack_tar(path: Path, name: str, suffixes: set[str], scratch: Path) -> Iterator[File]:
    """A compressed tar reads only in order."""
    with tarfile.open(path) as archive:
        for entry in archive:
            is_wanted = (entry.isfile() or entry.islnk()) and _is_wanted(_inside(entry.name), suffixes)
            if is_wanted and (content := archive.extractfile(entry)):
                yield _copy(content, File(f"{name}/{_inside(entry.name)}", entry.size, ""), scratch)
        # tarfile takes a cut between two members for the archive's end.
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise PcgenError("it is cut short. Copy it again.")


def _copy(content: IO[bytes], file: File, scratch: Path) -> File:
    """The copy gets a name of its own, so no member's name becomes a path."""
    with reading(file.location, "file"):
        check_bytes(file.size)
    with content, tempfile.NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(content, copy)
        return replace(file, size=copy.tell(), on_disk=copy.name, member=None)
