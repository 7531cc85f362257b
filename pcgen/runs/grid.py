"""Trains and tests a grid's runs in turn. What is left to do is read from their folders alone."""

import json
import logging
import math
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pcgen.data.discover import locate
from pcgen.errors import PcgenError, reading, some_of
from pcgen.files import file_digest
from pcgen.report.results import SCORES, Result, flat
from pcgen.runs.checkpoint import BEST, LAST
from pcgen.runs.config import resolve
from pcgen.runs.folder import RECORD
from pcgen.runs.grid_plan import Cell
from pcgen.runs.layers import Config, parse_options
from pcgen.runs.ranks import as_launched

log = logging.getLogger(__name__)

_STOPS = (signal.SIGINT, signal.SIGTERM)
# What has no bearing on the weights, or is set by `fit` itself.
_INCIDENTAL = ("wandb.", "model.classes", "data.num_workers", "data.cache_gb", "trainer.enable_progress_bar")


def run_grid(cells: Sequence[Cell], output: Path) -> list[str]:
    """The names of the runs that failed. Ctrl-C and SIGTERM save the current one and raise `SystemExit`."""
    if math.prod(as_launched({"devices": 1, "num_nodes": 1}).values()) > 1:
        raise PcgenError("Start a grid once, without srun or torchrun, and give it --trainer.devices N.")
    configs = [_checked(cell) for cell in cells]  # A typing error shows now, and not after days.
    failed = []
    for number, (cell, config) in enumerate(zip(cells, configs, strict=True), 1):
        log.info("Run %d of %d: %s", number, len(cells), cell.name)
        try:
            _complete(cell, config, output / cell.name)
        except PcgenError as error:
            log.error("%s", error)
            failed.append(cell.name)
    return failed


def _checked(cell: Cell) -> Config:
    try:
        config = resolve(parse_options(cell.options))
        config["data"]["root"] = locate(config["data"]["root"])
    except PcgenError as error:
        raise PcgenError(f"{cell.name}: {error}") from None
    return config


def _complete(cell: Cell, config: Config, folder: Path) -> None:
    if not _is_trained(folder, config):
        _pcgen("fit", *cell.options, f"--{'resume' if (folder / LAST).exists() else 'run_dir'}={folder}")
    if _is_tested(folder):
        log.info("It is done already.")
    else:
        devices = (f"--trainer.{name}={config['trainer'][name]}" for name in ("accelerator", "devices"))
        _pcgen("test", str(folder), *devices)


def _is_trained(folder: Path, config: Config) -> bool:
    """Refuses a run that was made with other options."""
    if not (folder / RECORD).exists():
        return False
    with reading(folder / RECORD, "record of a run"):
        record = json.loads((folder / RECORD).read_bytes())
        old, new, finished = flat(record["starts"][-1]["config"]), flat(config), record["finished"]
    changes = [
        f"{name} {old.get(name)} is now {new.get(name)}"
        for name in old | new
        if old.get(name) != new.get(name) and not name.startswith(_INCIDENTAL)
    ]
    if changes:
        raise PcgenError(
            f"{folder} was made with another config ({some_of(changes)}), and is left alone. "
            "Move it away, or choose another --output."
        )
    return finished


def _is_tested(folder: Path) -> bool:
    with reading(folder / BEST, "checkpoint"):
        weights = file_digest(folder / BEST)
    cards = (Result.read(folder, path.parent).card for path in folder.glob(f"test/*/{SCORES}"))
    return any(card["whole"] and card["run"]["weights"] == weights for card in cards)


def _pcgen(command: str, *options: str) -> None:
    """In a process of its own, which DDP can start again for each device, and whose crash ends one run."""
    stops = []

    def pass_on(number: int, _: object) -> None:
        stops.append(number)
        process.send_signal(number)

    with subprocess.Popen([sys.executable, "-P", "-m", "pcgen", command, *options], stdout=2) as process:
        handlers = {number: signal.signal(number, pass_on) for number in _STOPS}
        status = process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if stops:
        log.warning("The grid has stopped. The same command continues it.")
        raise SystemExit(128 + stops[0])
    if status:
        raise PcgenError(f"pcgen {command} failed with status {status}.")
