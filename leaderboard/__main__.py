"""Trains and tests the chosen rows that have no result yet, and writes the CSV files and the page."""

import argparse
import logging
import sys
from pathlib import Path

import torch
from filelock import FileLock

from pcgen.errors import PcgenError
from pcgen.runs.grid import checked
from pcgen.runs.grid_plan import Cell
from pcgen.runs.layers import parse_options

from .page import write_page
from .plan import ROOT, Job, choose_jobs, read_plan
from .records import create_record, find_record, save_record, settings, settings_of
from .running import complete, set_aside


def parse(arguments: list[str] | None) -> tuple[argparse.Namespace, list[str]]:
    epilog = "--SECTION.OPTION VALUE works as for `pcgen fit`, and applies to every run."
    parser = argparse.ArgumentParser(
        "python -m leaderboard", description=__doc__, epilog=epilog, allow_abbrev=False
    )
    parser.add_argument("--modelnet10", metavar="PATH")
    parser.add_argument("--modelnet40", metavar="PATH")
    parser.add_argument("--rows", nargs="*", default=[], metavar="TABLE[/ROW]", help="By default, all.")
    parser.add_argument(
        "--seeds", nargs="*", default=[], type=int, help="By default, three for a claim's rows."
    )
    parser.add_argument("--minutes", type=float, help="Each run's budget, in place of its table's.")
    parser.add_argument("--rerun", action="store_true", help="Measure again rows that have a result.")
    parser.add_argument("--out", type=Path, default=ROOT, help="Where results/, docs/ and runs/ are.")
    options, shared = parser.parse_known_args(arguments)
    if options.minutes is not None and not 0 < options.minutes < 6000:
        parser.error("--minutes must be above 0 and below 6,000.")
    return options, shared


def due_jobs(jobs: list[Job], options: argparse.Namespace, shared: list[str]) -> list[tuple[Job, Cell]]:
    due, skipped = [], set()
    for job in jobs:
        record = None if options.rerun else find_record(options.out / "results", job)
        if record:
            is_stale = settings_of(record) != settings(job, [*job.options(), *shared])
            print(f"Kept: {job}" + ". Its settings have changed since; RERUN=1 measures it again." * is_stale)
        elif not (lacking := _lacking(job, options)):
            root = getattr(options, job.table.data)
            cell = Cell(job.run_name, [*job.options(), f"--data.root={root}", *shared])
            checked(cell)  # A wrong path or option shows now, and not after hours.
            due.append((job, cell))
        elif options.rows:
            raise PcgenError(f"{job.table.name} needs {lacking}.")
        else:
            skipped.add(lacking)
    for lacking in sorted(skipped):
        print(f"Skipped: the rows that need {lacking}.")
    return due


def _lacking(job: Job, options: argparse.Namespace) -> str | None:
    if not getattr(options, job.table.data):
        return f"{job.table.data.upper()}=PATH"
    return "a CUDA device" if job.table.full_length and not torch.cuda.is_available() else None


def run(options: argparse.Namespace, shared: list[str]) -> None:
    parse_options(shared)  # Refuses stray words.
    tables, runs, results = read_plan(), options.out / "runs/results", options.out / "results"
    page, lock = options.out / "docs/results.md", FileLock(runs / ".lock")
    due = due_jobs(choose_jobs(tables, options.rows, options.seeds, options.minutes), options, shared)
    for job, cell in due:
        if options.rerun and not job.row.run_of:
            set_aside(runs / cell.name)
    failed = []
    for number, (job, cell) in enumerate(due, 1):
        print(f"Run {number} of {len(due)}: {job}", flush=True)
        try:
            record = create_record(job, cell.options, complete(job, cell, runs / cell.name))
        except PcgenError as error:
            print(error, file=sys.stderr)
            failed.append(str(job))
            continue
        with lock:
            save_record(results, job, record)
            write_page(page, tables, results)
    with lock:
        write_page(page, tables, results)
    print(page)
    if failed:
        raise PcgenError(f"Failed: {'; '.join(failed)}. The same command tries again, and RERUN=1 afresh.")


def main(arguments: list[str] | None = None) -> None:
    logging.basicConfig(format="%(message)s")
    try:
        run(*parse(arguments))
    except PcgenError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
