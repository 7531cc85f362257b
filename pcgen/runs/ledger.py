"""Which files a command wrote as its `--output`, and are unchanged. Only those may be replaced.

Not every format has room for a mark, so digests are listed in the cache, by folder. If the list is lost,
earlier results pass for the user's own files, which is safe.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pcgen.errors import PcgenError
from pcgen.files import cache_folder, digest, file_digest


class Ledger:
    def __init__(self) -> None:
        self._read: dict[Path, set[str]] = {}

    def holds(self, path: Path) -> bool:
        if path.parent not in self._read:
            self._read[path.parent] = set()
            with suppress(OSError):
                self._read[path.parent] = set(_list_of(path).read_text().split())
        listed = self._read[path.parent]
        # The name spares reading a user's files.
        return digest(path.name) in listed and path.is_file() and file_digest(path) in listed

    def check(self, target: Path) -> None:
        """Refuse to write over anything but an earlier result, or an empty file."""
        if target.exists() and (not target.is_file() or target.stat().st_size) and not self.holds(target):
            raise PcgenError(
                f"{target} would be overwritten, and is not pcgen's own earlier result. "
                "Choose another --output, or delete it."
            )

    def add(self, path: Path) -> None:
        with suppress(OSError), _list_of(path).open("a") as listing:  # The cache may be read-only.
            listing.write(f"{digest(path.name)} {file_digest(path)}\n")


@contextmanager
def one_result(target: Path) -> Iterator[None]:
    """Round the work that ends in writing `target`, so that a refusal comes first."""
    ledger = Ledger()
    ledger.check(target)
    yield
    ledger.add(target)


def _list_of(path: Path) -> Path:
    return cache_folder("results") / digest(str(path.parent.resolve()))
