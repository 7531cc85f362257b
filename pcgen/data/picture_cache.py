"""Keeps framed pictures on disk: unpacking and framing them anew would take a tenth of a small step."""

import inspect
import math
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from pcgen.data.framing import Framing
from pcgen.data.store import Store
from pcgen.files import cache_folder, digest, evict_oldest, file_digest

_CHECKSUM_BYTES = 4


class PictureCache:
    """One file, with a place for each of the store's views. It is not used unless all of them would fit.

    A picture is followed by its checksum, so one that is missing or half written is just framed again, and
    any number of processes can share the file.
    """

    def __init__(self, store: Store, framing: Framing, budget_bytes: float) -> None:
        self.store, self.framing = store, framing
        self.firsts = [0, *store.view_counts.cumsum().tolist()]
        self.shape = self._framed(int(store.view_counts.argmax()), 0).shape
        self.place_bytes = math.prod(self.shape) + _CHECKSUM_BYTES
        self.path: Path | None = None
        if (spare_bytes := budget_bytes - self.firsts[-1] * self.place_bytes) >= 0:
            with suppress(OSError):  # The cache may be read-only.
                code = file_digest(Path(inspect.getfile(Framing)))
                path = cache_folder("pictures") / digest(store.fingerprint, framing, code)
                evict_oldest(path, keep_bytes=spare_bytes)
                path.touch()
                self.path = path

    def __call__(self, row: int, view: int) -> np.ndarray:
        """`(1 or 3, size, size)` bytes."""
        if self.path:
            with suppress(OSError), self.path.open("r+b", buffering=0) as file:
                start = file.seek((self.firsts[row] + view) * self.place_bytes)
                picture = np.empty(self.shape, np.uint8)
                file.readinto(picture.data)
                if file.read(_CHECKSUM_BYTES) != _checksum(picture):
                    picture = self._framed(row, view)
                    file.seek(start)
                    file.write(picture.tobytes() + _checksum(picture))
                return picture
        return self._framed(row, view)

    def _framed(self, row: int, view: int) -> np.ndarray:
        return np.ascontiguousarray(self.framing(self.store.view(row, view, self.framing.framing)))


def _checksum(picture: np.ndarray) -> bytes:
    return zlib.crc32(picture.data).to_bytes(_CHECKSUM_BYTES)
