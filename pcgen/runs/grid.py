"""Trains and tests a grid's runs in turn. What is left to do is read from their folders alone."""

import json
import logging
import math
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pcgen.errors import PcgenError, reading, some_of
from pcgen.report.results import NO_BEARING, RECORD, flat, saved_tests
from pcgen.runs.config import locate_data, resolve
from pcgen.runs.finding import BEST, LAST
from pcgen.runs.grid_plan import Cell
from pcgen.runs.layers import Config, parse_options
from pcgen.runs.ranks import as_launched
from pcgen.runs.signals import STOPS

log = logging.getLogger(__name__)


def run_grid(cells: Sequence[Cell], output: Path) -> list[str]:
    """The names of the runs that failed. Ctrl-C and SIGTERM save the current one and raise `SystemExit`."""
    if math.prod(as_launched({"devices": 1, "num_nodes": 1}).values()) > 1:
        raise PcgenError("Start a grid once, without srun or torchrun, and give it --trainer.devices N.")
    configs = [checked(cell) for cell in cells]  # A typing error shows now, and not after days.
    failed = []
    for number, (cell, config) in enumerate(zip(cells, configs, strict=True), 1):
        log.info("Run %d of %d: %s", number, len(cells), cell.name)
        try:
            _complete(cell, config, output / cell.name)
        except PcgenError as error:
            log.error("%s", error)
            failed.append(cell.name)
    return failed


def checked(cell: Cell) -> Config:
    """Its whole config."""
    try:
        config = resolve(parse_options(cell.options))
        locate_data(config)
    except PcgenError as error:
        raise PcgenError(f"{cell.name}: {error}") from None
    return config


def train(cell: Cell, config: Config, folder: Path) -> None:
    """Start the run, or resume it, unless it has finished."""
    if not _is_trained(folder, config):
        run_pcgen("fit", *cell.options, f"--{'resume' if (folder / LAST).exists() else 'run_dir'}={folder}")


def _complete(cell: Cell, config: Config, folder: Path) -> None:
    train(cell, config, folder)
    if any(not test.changes for test in saved_tests(folder / BEST)):
        log.info("It is done already.")
    else:
        devices = (f"--trainer.{name}={config['trainer'][name]}" for name in ("accelerator", "devices"))
        run_pcgen("test", str(folder), *devices)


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
        if old.get(name) != new.get(name) and not name.startswith(NO_BEARING)
    ]
    if changes:
        raise PcgenError(
            f"{folder} was made with another config ({some_of(changes)}), and is left alone. "
            "Move it away, or choose another --output."
        )
    return finished


def run_pcgen(command: str, *options: str) -> None:
    """In a process of its own, which DDP can start again for each device, and whose crash ends one run."""
    stops = []

    def pass_on(number: int, _: object) -> None:
        stops.append(number)
        process.send_signal(number)

    with subprocess.Popen([sys.executable, "-P", "-m", "pcgen", command, *options], stdout=2) as process:
        handlers = {number: signal.signal(number, pass_on) for number in STOPS}
        status = process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if stops:
        log.warning("The grid has stopped. The same command continues it.")
        raise SystemExit(128 + stops[0])
    if status:
        raise PcgenError(f"pcgen {command} failed with status {status}.")
