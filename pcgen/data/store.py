"""The store: one HDF5 file of prepared shapes. docs/data.md gives the format."""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcgen.data.geometry import Y_UP
from pcgen.data.records import Skipped, unpack_view
from pcgen.errors import PcgenError, reading

FORMAT_VERSION = 3
VERSION_KEY = "pcgen_store_version"
TEXTS = ("name", "category", "split", "up", "identity")
# The type of each kind of piece, and the shape of one of its elements
PIECES = {
    "points": ("<f4", (3,)),
    "partials": ("<f4", (3,)),
    "views": ("u1", ()),
    "vertices": ("<f4", (3,)),
    "faces": ("<i4", (3,)),
}


def is_store(path: Path) -> bool:
    if not path.is_file() or not h5py.is_hdf5(path):
        return False
    with reading(path, "store"), h5py.File(path) as file:
        return VERSION_KEY in file.attrs


class Store:
    """Reads a store. It can be sent to worker processes, each of which opens the file for itself."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: tuple[int, dict[str, Any]] | None = None
        with reading(path, "store"), h5py.File(path) as file:
            if file.attrs[VERSION_KEY] > FORMAT_VERSION:
                raise PcgenError("a newer pcgen wrote this store. Upgrade pcgen, or prepare the data again.")
            if file.attrs[VERSION_KEY] < FORMAT_VERSION:
                raise PcgenError("an older pcgen wrote this store. Run pcgen prepare on its source again.")
            self.layout, self.fingerprint = str(file.attrs["layout"]), str(file.attrs["fingerprint"])
            self.image_size = int(file.attrs["image_size"])
            self.is_drawn = bool(file.attrs["drawn"])  # Whether view `i` is that of pcgen's camera `i`
            self.names, self.categories, self.splits, self.ups, self.identities = (
                file[key].asstr()[:].tolist() for key in TEXTS
            )
            self.centres, self.radii = file["centre"][:], file["radius"][:]
            self.skipped = [Skipped(*entry) for entry in json.loads(file["skipped"][()])]
            self._firsts = {key: file[key]["firsts"][:] for key in PIECES}
            self._bounds = {key: file[key]["bounds"][:] for key in PIECES}
        self.up: str = Counter(self.ups).most_common(1)[0][0]
        self.point_counts = np.diff(self._bounds["points"][self._firsts["points"]])  # 0: withheld
        self.partial_counts, self.view_counts = (np.diff(self._firsts[key]) for key in ("partials", "views"))
        self.has_mesh = np.diff(self._firsts["faces"]) > 0

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_open": None}

    def identities_in(self, *splits: str) -> set[str]:
        """Of all categories."""
        return {each for each, split in zip(self.identities, self.splits, strict=True) if split in splits}

    def points(self, row: int) -> np.ndarray:
        """`(point_counts[row], 3)`: y up, in the unit ball."""
        return self._read("points", row, 0) if self.point_counts[row] else np.empty((0, 3), np.float32)

    def partial(self, row: int, number: int) -> np.ndarray:
        """An `(m, 3)` scan, in the frame of `points`."""
        return self._read("partials", row, number)

    def view(self, row: int, number: int, framing: str = "whole") -> np.ndarray:
        """`(H, W, 2 or 4)` bytes: the grey or colour over black, then the coverage.

        With `object`, a data set's own picture comes without its background, if that could be told apart.
        """
        packed = self._read("views", row, number).tobytes()
        with reading(self.path, "store"):
            return unpack_view(packed, framing)

    def mesh(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Where `has_mesh`, the vertices and faces that the views show, in the frame of `points`."""
        return self._read("vertices", row, 0), self._read("faces", row, 0)

    def to_source(self, row: int, points: np.ndarray) -> np.ndarray:
        """Points in a shape's stored frame, as float64 in its source's position, units and axes."""
        return (points.astype(np.float64) * self.radii[row] + self.centres[row]) @ Y_UP[self.ups[row]].T

    def _read(self, kind: str, row: int, number: int) -> np.ndarray:
        piece = range(*self._firsts[kind][row : row + 2])[number]
        start, stop = self._bounds[kind][piece : piece + 2].tolist()
        with reading(self.path, "store"):
            if self._open is None or self._open[0] != os.getpid():
                file = h5py.File(self.path, rdcc_nbytes=0)  # With no cache, only the piece itself is read.
                if file.attrs["fingerprint"] != self.fingerprint:
                    raise PcgenError("the store was replaced while in use. Start the command again.")
                self._open = (os.getpid(), {key: file[key]["data"] for key in PIECES})
            return self._open[1][kind][start:stop]
