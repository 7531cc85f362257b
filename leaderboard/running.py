"""Trains and tests one job, so that its time is spent as every other job's is."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from pcgen.errors import PcgenError
from pcgen.files import cache_folder, new_folder
from pcgen.metrics import METRICS
from pcgen.report.results import Result, saved_tests
from pcgen.runs import grid
from pcgen.runs.finding import BEST, LAST
from pcgen.runs.grid_plan import Cell

from .plan import Job, as_options


def complete(job: Job, cell: Cell, folder: Path) -> Result:
    """Its one test. What the folder already holds is not done again."""
    cache, config = _cache_of(folder), grid.checked(cell)
    if not (folder / LAST).exists():
        _warm_up(cell)
        shutil.rmtree(cache, ignore_errors=True)
    try:
        with _caching_in(cache):
            grid.train(cell, config, folder)
            if not _test_of(job, folder):
                metrics = f"--metrics={','.join(_metrics(job))}"
                device = f"--trainer.accelerator={job.table.device}"
                grid.run_pcgen("test", str(folder), metrics, device, *as_options(job.row.test))
    except PcgenError:
        shutil.rmtree(cache)
        raise
    shutil.rmtree(cache)  # It takes gigabytes. Only a run that was stopped keeps it, to resume with.
    if not (result := _test_of(job, folder)):
        raise PcgenError(f"{folder} has no test of the whole split.")
    return result


def set_aside(folder: Path) -> None:
    if folder.exists():
        folder.replace(new_folder(folder.with_name(f"{folder.name}_old")))


def _metrics(job: Job) -> list[str]:
    return [name for name in job.table.metrics if name in METRICS]


def _test_of(job: Job, folder: Path) -> Result | None:
    for test in saved_tests(folder / BEST):
        if test.changes.keys() == job.row.test.keys() and set(_metrics(job)) <= test.card.keys():
            return test
    return None


def _cache_of(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.cache")


def _warm_up(cell: Cell) -> None:
    """A few steps that are thrown away, so that no budget pays for compiling kernels."""
    with tempfile.TemporaryDirectory() as scratch, _caching_in(Path(scratch, "cache")):
        short = ["--trainer.max_steps=2", "--trainer.max_time=00:01:00:00", "--trainer.limit_val_batches=1"]
        grid.run_pcgen("fit", *cell.options, *short, f"--run_dir={Path(scratch, 'run')}")


@contextmanager
def _caching_in(cache: Path) -> Iterator[None]:
    """No run finds its frozen encoder's outputs there. Runs share data, scores and kernels."""
    cache.mkdir(parents=True, exist_ok=True)
    for shared in ("stores", "scores", "keops"):
        (cache / shared).unlink(missing_ok=True)
        (cache / shared).symlink_to(cache_folder(shared).resolve())
    with mock.patch.dict(os.environ, PCGEN_CACHE=str(cache.resolve())):
        yield
