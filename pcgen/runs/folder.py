"""A run's folder. One process writes to it at a time, and each file is replaced whole."""

import json
import shlex
from pathlib import Path
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout

from pcgen.errors import PcgenError, first_line
from pcgen.files import atomic_write, new_folder, write_csv, write_text
from pcgen.report.results import RECORD
from pcgen.runs.progress import Progress

_LOCK, _PARTIAL = ".lock", ".*.partial*"  # `atomic_write` leaves the second behind if it is killed.


class RunFolder:
    """`path` is made only by `create`, so that a run which cannot start leaves nothing behind."""

    def __init__(self, path: Path, is_named: bool = True) -> None:
        self.path, self.is_named = path, is_named
        self.lock: BaseFileLock | None = None

    @property
    def resume_command(self) -> str:
        return f"pcgen fit --resume {shlex.quote(str(self.path))}"

    def require_empty(self) -> None:
        path = self.path
        if not self.is_named or not path.exists():
            return
        if not path.is_dir() or set(path.iterdir()) - {path / _LOCK, *path.glob(_PARTIAL)}:
            resume = f", or continue it: {self.resume_command}" if (path / RECORD).exists() else "."
            raise PcgenError(
                f"{path} is not an empty folder, and a run never overwrites. Choose another --run_dir{resume}"
            )

    def create(self) -> None:
        self.path = self.path if self.is_named else new_folder(self.path)
        self.path.mkdir(parents=True, exist_ok=True)
        self.open()
        self.require_empty()  # Another run may have used it while the data was prepared.

    def open(self) -> None:
        lock = FileLock(self.path / _LOCK, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise PcgenError(f"Another process is training in {self.path}. Stop it first.") from None
        self.lock = lock
        for folder in (self.path, self.path / "pictures"):
            for leftover in folder.glob(_PARTIAL):
                leftover.unlink()

    def close(self) -> None:
        if self.lock:
            self.lock.release()

    def write_checkpoint(self, name: str, contents: dict[str, Any]) -> None:
        try:
            with atomic_write(self.path / name) as temporary, temporary.open("wb") as file:
                torch.save(contents, file)
        except (OSError, RuntimeError) as error:  # torch hides a full disk behind an error of its own.
            cause = error if isinstance(error, OSError) else error.__context__ or error
            resume = f", then: {self.resume_command}" if (self.path / RECORD).exists() else "."
            raise PcgenError(
                f"Cannot write {self.path / name} ({first_line(cause)}). "
                f"Earlier checkpoints are whole. Make room{resume}"
            ) from None

    def write_records(self, about: dict[str, Any], progress: Progress, finished: bool = False) -> None:
        record = {
            "id": about["id"],
            "finished": finished,
            "step": progress.steps,
            "seed": about["config"]["seed_everything"],
            **{key: about[key] for key in ("data_fingerprint", "init_from", "starts")},
        }
        if progress.rows:
            write_csv(self.path / "metrics.csv", progress.rows)
        write_text(self.path / RECORD, json.dumps(record, indent=2) + "\n")
