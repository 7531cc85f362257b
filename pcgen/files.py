"""Where pcgen writes, and how."""

import csv
import hashlib
import io
import itertools
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """A folder for things that pcgen can make again, under `$PCGEN_CACHE` or the user's cache."""
    folder = Path(os.environ.get("PCGEN_CACHE") or platformdirs.user_cache_path("pcgen")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def evict_oldest(spared: Path, keep_bytes: float) -> None:
    """Delete the least recently used of the files beside `spared`, until the rest fit in `keep_bytes`."""
    others = [(path.stat(), path) for path in spared.parent.iterdir() if path != spared]
    for status, path in sorted(others, key=lambda other: -other[0].st_mtime):
        keep_bytes -= status.st_size
        if keep_bytes < 0:
            path.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula is quoted."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    """Rows under the union of their keys."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    table: list[Sequence[object]] = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(inert, line) for line in table)
    return text.getvalue()


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    write_text(path, csv_text(rows))


def new_folder(wanted: Path) -> Path:
    """Make `wanted`, or `wanted-2` and so on if it is taken, so that earlier results are never replaced."""
    for attempt in itertools.count(1):
        folder = wanted if attempt == 1 else wanted.with_name(f"{wanted.name}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def digest(*parts: object) -> str:
    """A short key for bytes and plain values that is the same in every process."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else repr(part).encode())
    return hasher.hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def hash_number(*parts: object) -> int:
    """`digest` as a 64-bit number, for seeds and draws that must follow from names."""
    return int(digest(*parts), 16)
