"""The store: one HDF5 file of prepared shapes. docs/data.md gives the format."""

import json
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from pcgen.data.geometry import VIEWS
from pcgen.errors import PcgenError, reading
from pcgen.files import atomic_write, digest

FORMAT_VERSION = 1
_VERSION_KEY = "pcgen_store_version"


@dataclass(frozen=True)
class Record:
    """One prepared shape: y up, in the unit ball."""

    name: str
    category: str
    split: str
    identity: str  # A digest of the mesh, whatever its name and the settings
    centre: np.ndarray  # (3,); `points * radius + centre` is in the source's units
    radius: float
    points: np.ndarray  # (M, 3) float32
    normals: np.ndarray  # (M, 3) float16
    views: list[bytes]  # From `pack_view`


class Skipped(NamedTuple):
    category: str
    split: str
    reason: str


def pack_view(view: np.ndarray) -> bytes:
    """A view as HDF5's gzip filter stores it, so that workers compress and the one writer only copies."""
    return zlib.compress(view.tobytes(), level=1)


def is_store(path: Path) -> bool:
    if not path.is_file() or not h5py.is_hdf5(path):
        return False
    with reading(path, "store"), h5py.File(path) as file:
        return _VERSION_KEY in file.attrs


def write_store(
    path: Path, records: Iterable[Record | Skipped], up: str, surface_points: int, image_size: int
) -> None:
    """Stream `records` to `path`, which keeps what it held unless all of them arrive."""
    small: dict[str, list[Any]] = {
        key: [] for key in ("name", "category", "split", "identity", "centre", "radius")
    }
    skipped, checksum = [], 0
    with atomic_write(path) as temporary, h5py.File(temporary, "w") as file:

        def growing(
            name: str, shape: tuple[int, ...], dtype: str, chunk: tuple[int, ...], **options: str
        ) -> Any:
            return file.create_dataset(
                name, (0, *shape), dtype, maxshape=(None, *shape), chunks=chunk, **options
            )

        cloud, view = (surface_points, 3), (image_size, image_size, 2)
        points, normals = (
            growing("points", cloud, "f4", (1, *cloud)),
            growing("normals", cloud, "f2", (1, *cloud)),
        )
        views = (
            growing("views", (VIEWS, *view), "u1", (1, 1, *view), compression="gzip") if image_size else None
        )
        for record in records:
            if isinstance(record, Skipped):
                skipped.append(record)
                continue
            row = len(small["name"])
            for key, column in small.items():
                column.append(getattr(record, key))
            large = [record.points.tobytes()], [record.normals.tobytes()], record.views
            for dataset, chunks in zip((points, normals, views), large, strict=True):
                for index, chunk in enumerate(chunks):
                    assert dataset is not None
                    dataset.resize(row + 1, axis=0)
                    dataset.id.write_direct_chunk((row, index, 0, 0, 0)[: dataset.ndim], chunk)
                    checksum = zlib.crc32(chunk, checksum)
        if not small["name"]:
            raise PcgenError(f"No shape could be read. The first: {skipped[0].reason}")
        file.update(small)
        file["skipped"] = json.dumps(skipped)
        fingerprint = digest(checksum, small["name"], small["identity"], small["category"], small["split"])
        file.attrs.update({_VERSION_KEY: FORMAT_VERSION, "up": up, "fingerprint": fingerprint})


class Store:
    """Reads a store. It can be sent to worker processes, each of which opens the file for itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: tuple[int, dict[str, Any]] | None = None
        with reading(path, "store"), h5py.File(path) as file:
            if file.attrs[_VERSION_KEY] > FORMAT_VERSION:
                raise PcgenError("a newer pcgen wrote this store. Upgrade pcgen, or prepare the data again.")
            self.up, self.fingerprint = str(file.attrs["up"]), str(file.attrs["fingerprint"])
            self.names, self.categories, self.splits, self.identities = (
                file[key].asstr()[:].tolist() for key in ("name", "category", "split", "identity")
            )
            self.centres, self.radii = file["centre"][:], file["radius"][:]
            self.skipped = [Skipped(*entry) for entry in json.loads(file["skipped"][()])]
            self.surface_points: int = file["points"].shape[1]
            self.image_size: int = file["views"].shape[2] if "views" in file else 0

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": None}

    def points(self, row: int) -> np.ndarray:
        """`(M, 3)`"""
        return self._read("points", row)

    def view(self, row: int, view: int) -> np.ndarray:
        """`(H, W, 2)` bytes: the shade over black, and the coverage."""
        return self._read("views", (row, view))

    def _read(self, name: str, index: object) -> np.ndarray:
        with reading(self.path, "store"):
            if self._open is None or self._open[0] != os.getpid():
                file = h5py.File(self.path)
                if file.attrs["fingerprint"] != self.fingerprint:
                    raise PcgenError("the store was replaced while in use. Start the command again.")
                self._open = (os.getpid(), dict(file))
            return self._open[1][name][index]
