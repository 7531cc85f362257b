"""The files of a raw data set, whether it is a folder, an archive or a folder of zips."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pcgen.errors import reading
from pcgen.io.meshes import check_file_size


@dataclass(frozen=True)
class File:
    """A file that any process can read. Its `path` runs through archives as if they were folders."""

    path: PurePosixPath
    size: int
    on_disk: Path
    member: str | None = None

    def read(self) -> bytes:
        check_file_size(self.size)
        if self.member is None:
            return self.on_disk.read_bytes()
        return _open_zip(self.on_disk, _stamp(self.on_disk)).read(self.member)


def signature(root: Path, suffixes: set[str]) -> list[object]:
    """Changes whenever a file of the data set does, and costs no reading."""
    return [(str(path), _stamp(path)) for path in walk(root, {*suffixes, ".zip"})]


def list_files(root: Path, suffixes: set[str], scratch: Path) -> list[File]:
    """The files with one of `suffixes`. Zips are read in place; a tar's files are copied to `scratch`."""
    files = []
    for path in walk(root, {*suffixes, ".zip"}):
        # The root's own name may be a class or a split, so it is part of each path.
        name = PurePosixPath(path.relative_to(root.parent).as_posix())
        with reading(path, "zip or tar archive"):
            if path.suffix.lower() == ".zip":
                files += [
                    File(name.with_suffix("") / entry.filename, entry.file_size, path, entry.filename)
                    for entry in _open_zip(path, _stamp(path)).infolist()
                    if _is_wanted(PurePosixPath(entry.filename), suffixes)
                ]
            elif path == root:
                files += _unpack_tar(path, suffixes, scratch)
            else:
                files.append(File(name, path.stat().st_size, path))
    return files


def _stamp(path: Path) -> tuple[int, int, int]:
    """The change time catches an edit that keeps both the size and the modification time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=64)
def _open_zip(path: Path, stamp: object) -> zipfile.ZipFile:
    """Kept open, since reading a large zip's index takes longer than reading a mesh."""
    return zipfile.ZipFile(path)


def _is_junk(name: str) -> bool:
    return name == "__MACOSX" or name.startswith(".")


def _is_wanted(path: PurePosixPath, suffixes: set[str]) -> bool:
    return path.suffix.lower() in suffixes and not any(map(_is_junk, path.parts))


def walk(root: Path, suffixes: set[str]) -> Iterator[Path]:
    """`root` if it is a file, or else the files below it with one of `suffixes`, but for hidden ones."""
    if root.is_file():
        yield root
        return
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(
            name for name in subfolders if not _is_junk(name) and Path(folder, name).resolve() not in visited
        )
        yield from (Path(folder, name) for name in sorted(names) if _is_wanted(PurePosixPath(name), suffixes))


def _unpack_tar(path: Path, suffixes: set[str], scratch: Path) -> Iterator[File]:
    """A compressed tar reads only in order. The copies are numbered, so no member's name becomes a path."""
    with tarfile.open(path) as archive:
        for number, entry in enumerate(archive):
            name, copy = PurePosixPath(entry.name), scratch / str(number)
            is_file = entry.isfile() or entry.islnk()
            if is_file and _is_wanted(name, suffixes) and (content := archive.extractfile(entry)):
                check_file_size(entry.size)
                with copy.open("wb") as target:
                    shutil.copyfileobj(content, target)
                yield File(name, copy.stat().st_size, copy)
