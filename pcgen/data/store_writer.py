"""Writes a store."""

import io
import json
import zlib
from array import array
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcgen.data.records import Recipe, Record, Skipped
from pcgen.data.store import FORMAT_VERSION, PIECES, TEXTS, VERSION_KEY
from pcgen.files import atomic_write, digest

_CHUNK, _WRITE_BYTES = 2**14, 2**21


def write_store(path: Path, records: Iterable[Record | Skipped], layout: str, recipe: Recipe) -> None:
    """Stream `records` to `path`, which keeps what it held unless all of them arrive."""
    columns: dict[str, list[Any]] = {key: [] for key in (*TEXTS, "centre", "radius")}
    skipped = []
    with atomic_write(path) as temporary, _PatientFile(temporary, "w+") as raw:
        with h5py.File(raw, "w") as file:
            appenders = {key: _Appender(file.create_group(key), *kind) for key, kind in PIECES.items()}
            for record in records:
                raw.check()
                if isinstance(record, Skipped):
                    skipped.append(record)
                    continue
                for key, column in columns.items():
                    column.append(getattr(record, key))
                for key, appender in appenders.items():
                    appender.add(getattr(record, key))
            fingerprint = digest([each.finish() for each in appenders.values()], *map(columns.get, TEXTS))
            file.update(columns, skipped=json.dumps(skipped))
            file.attrs.update({VERSION_KEY: FORMAT_VERSION}, layout=layout, fingerprint=fingerprint)
            file.attrs.update(image_size=recipe.image_size, drawn=recipe.renders)
        raw.check()


class _PatientFile(io.FileIO):
    """Holds an error back until it is asked: once HDF5 has seen a write fail, the process crashes."""

    error: BaseException | None = None

    def write(self, data: Any) -> int:
        left = memoryview(data).cast("B")
        while left and not self.error:
            left = left[self._attempt(super().write, left) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        return self._attempt(super().truncate, size)

    def check(self) -> None:
        if self.error:
            raise self.error

    def _attempt(self, action: Callable[[Any], int], argument: object) -> int:
        try:
            return action(argument)
        except (OSError, KeyboardInterrupt) as error:
            self.error = error.with_traceback(None)
            return 0


class _Appender:
    """Lays pieces of any length end to end, any number of them to a shape."""

    def __init__(self, group: h5py.Group, dtype: str, element: tuple[int, ...]) -> None:
        self.group, self.dtype, self.element = group, np.dtype(dtype), element
        self.data = group.create_dataset(
            "data", (0, *element), dtype, maxshape=(None, *element), chunks=(_CHUNK, *element)
        )
        self.width, self.waiting = self.dtype.itemsize * int(np.prod(element)), bytearray()
        self.bounds, self.firsts, self.checksum = array("q", [0]), array("q", [0]), 0

    def add(self, pieces: list[bytes]) -> None:
        for piece in pieces:
            self.bounds.append(self.bounds[-1] + len(piece) // self.width)
            self.waiting += piece
        self.firsts.append(len(self.bounds) - 1)
        if len(self.waiting) >= _WRITE_BYTES:
            self._write()

    def finish(self) -> int:
        self._write()
        self.group.update(bounds=np.array(self.bounds), firsts=np.array(self.firsts))
        return self.checksum

    def _write(self) -> None:
        start = len(self.data)
        self.data.resize(self.bounds[-1], axis=0)
        self.data[start:] = np.frombuffer(self.waiting, self.dtype).reshape(-1, *self.element)
        self.checksum, self.waiting = zlib.crc32(self.waiting, self.checksum), bytearray()
