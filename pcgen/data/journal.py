"""Finished shapes, on their way to a store. An HDF5 file would not survive a crash while it is written."""

import json
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from pcgen.data.records import Record, Skipped
from pcgen.data.store import PIECES
from pcgen.errors import PcgenError

_MARK = b"pcgen: unfinished store "
_ENTRY = struct.Struct("<QQI")  # The shape's number, and its payload's length and checksum


class Journal:
    """A file, opened as `a+b`, that only grows. It keeps the whole entries of a run with the same `key`."""

    def __init__(self, file: BinaryIO, key: str) -> None:
        self.file = file
        self.offsets: dict[int, int] = {}  # By shape number
        title, end = _MARK + key.encode(), file.seek(0, 2)
        file.seek(0)
        found = file.read(len(title))
        if not _MARK.startswith(found[: len(_MARK)]):
            raise PcgenError(f"{file.name} is not pcgen's, so it is left alone. Choose another store name.")
        if found != title:
            file.truncate(0)
            file.write(title)
            return
        while (offset := file.tell()) + _ENTRY.size <= end:
            number, length, checksum = _ENTRY.unpack(file.read(_ENTRY.size))
            if not 0 < length <= end - offset or zlib.crc32(file.read(length)) != checksum:
                break
            self.offsets[number] = offset
        file.truncate(offset)

    def add(self, number: int, payload: bytes) -> None:
        self.offsets[number] = self.file.seek(0, 2)
        self.file.write(_ENTRY.pack(number, len(payload), zlib.crc32(payload)) + payload)
        self.file.flush()

    def __iter__(self) -> Iterator[Record | Skipped]:
        """In the order of the shapes' numbers."""
        for number in sorted(self.offsets):
            self.file.seek(self.offsets[number] + _ENTRY.size)
            fields = json.loads(self.file.readline())
            if isinstance(fields, list):
                yield Skipped(*fields)
            else:
                yield Record(**fields | {key: list(map(self.file.read, fields[key])) for key in PIECES})


def as_payload(record: Record | Skipped) -> bytes:
    """A line of JSON, then the blobs whose lengths it gives."""
    if isinstance(record, Skipped):
        return f"{json.dumps(record)}\n".encode()
    fields = vars(record)
    line = json.dumps(fields | {key: list(map(len, fields[key])) for key in PIECES})
    return b"".join([f"{line}\n".encode(), *(blob for key in PIECES for blob in fields[key])])
