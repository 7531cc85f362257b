"""Compares runs by their saved tests, and tests those that have none."""

import logging
from collections import Counter
from pathlib import Path

from pcgen.errors import PcgenError, reading
from pcgen.files import file_digest
from pcgen.report.comparison import Comparison, compare_columns
from pcgen.report.results import SCORES, Result, comparable

log = logging.getLogger(__name__)


def compare(*runs: str | Path, protocol: str | None = None) -> list[Comparison]:
    """A table for each set of runs that share a task, a protocol and test shapes.

    A run is a run folder, a checkpoint, or the folder of one test. Of a run's tests, that one counts whose
    conditions the most runs share, and then the newest.
    """
    candidates = [_tests(Path(run), protocol) for run in runs]
    shared = Counter(key for tests in candidates for key in set(map(_setting, tests)))
    chosen = [max(tests, key=lambda each: (shared[_setting(each)], _age(each))) for tests in candidates]
    tables = [compare_columns(columns) for columns in comparable(chosen)]
    if len(tables) > 1:
        log.warning(
            "These runs differ in task, protocol or test shapes, so they make %d tables.", len(tables)
        )
    return tables


def _setting(result: Result) -> tuple[object, ...]:
    return result.conditions, *sorted(result.test_sets.items())


def _age(result: Result) -> float:
    return (result.folder / SCORES).stat().st_mtime_ns


def _tests(run: Path, protocol: str | None) -> list[Result]:
    """The whole tests of the run's present weights."""
    if (run / SCORES).exists():
        return [_checked(Result.read(run.resolve().parent.parent, run))]
    from pcgen.runs.checkpoint import find_checkpoint

    checkpoint = find_checkpoint(run)
    with reading(checkpoint, "checkpoint"):
        weights, home = file_digest(checkpoint), checkpoint.parent
    saved = (Result.read(home, path.parent) for path in sorted(home.glob(f"test/*/{SCORES}")))
    tests = [
        each
        for each in saved
        if each.card.get("run", {}).get("weights") == weights
        and each.card["whole"]
        and protocol in (None, each.card["protocol"], each.card["protocol"].partition("@")[0])
    ]
    return tests or [_test(checkpoint, protocol)]


def _checked(result: Result) -> Result:
    if "run" not in result.card:
        raise PcgenError(f"{result.folder} was not written by `pcgen test`. Give a run folder.")
    return result


def _test(checkpoint: Path, protocol: str | None) -> Result:
    from pcgen.runs.evaluate import evaluate  # It imports Lightning, which tested runs need not wait for.

    log.info("Testing %s, as it has no test yet.", checkpoint)
    card = evaluate(checkpoint, {"trainer": {"enable_progress_bar": False}}, protocol=protocol)
    assert card is not None
    return Result.read(checkpoint.parent, Path(card["folder"]))
