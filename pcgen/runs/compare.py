"""Compares runs by their saved tests, and tests those that have none."""

import logging
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from pcgen.errors import PcgenError
from pcgen.report.comparison import Comparison, compare_columns
from pcgen.report.results import CARD_VERSION, SCORES, Result, comparable, saved_tests
from pcgen.runs.finding import find_checkpoint

log = logging.getLogger(__name__)

Testing = Callable[[], AbstractContextManager[None]]


def compare(
    *runs: str | Path, protocol: str | None = None, testing: Testing = nullcontext
) -> list[Comparison]:
    """A table for each set of runs that share a task, a protocol and test shapes.

    A run is a run folder, a checkpoint, or the folder of one test. Of a run's tests, that one counts whose
    conditions the most runs share, and then the one that `_merit` puts first. A test that has to be run is
    run within `testing()`.
    """
    candidates = [_tests(Path(run), protocol, testing) for run in runs]
    shared = Counter(key for tests in candidates for key in set(map(_setting, tests)))
    chosen = [max(tests, key=lambda each: (shared[_setting(each)], *_merit(each))) for tests in candidates]
    tables = [compare_columns(columns) for columns in comparable(chosen)]
    if len(tables) > 1:
        log.warning(
            "These runs differ in task, protocol or test shapes, so they make %d tables.", len(tables)
        )
    return tables


def _setting(result: Result) -> tuple[object, ...]:
    return result.conditions, *sorted(result.test_sets.items())


def _merit(result: Result) -> tuple[int, int, int]:
    """A later look at one class, background or metric does not push the plain test out."""
    metrics, made = result.card["conventions"]["scales"], (result.folder / SCORES).stat().st_mtime_ns
    return -len(result.changes), len(metrics), made


def _tests(run: Path, protocol: str | None, testing: Testing) -> list[Result]:
    if (run / SCORES).exists():
        return [_named_test(run, protocol)]
    checkpoint = find_checkpoint(run)
    if tests := [each for each in saved_tests(checkpoint) if _is_under(each, protocol)]:
        return tests
    with testing():
        return [_test(checkpoint, protocol)]


def _is_under(result: Result, protocol: str | None) -> bool:
    return protocol in (None, result.card["protocol"], result.card["protocol"].partition("@")[0])


def _named_test(folder: Path, protocol: str | None) -> Result:
    result = Result.read(folder.resolve().parent.parent, folder)
    if result.card.get("card_version") != CARD_VERSION:
        raise PcgenError(f"{folder} was not written by this version of `pcgen test`. Give a run folder.")
    if not _is_under(result, protocol):
        raise PcgenError(
            f"{folder} is a test under {result.card['protocol']}, not {protocol}. Give its run's folder."
        )
    return result


def _test(checkpoint: Path, protocol: str | None) -> Result:
    from pcgen.runs.evaluate import evaluate  # It imports Lightning, which tested runs need not wait for.

    log.info("Testing %s, as it has no test yet.", checkpoint)
    card = evaluate(checkpoint, {"trainer": {"enable_progress_bar": False}}, protocol=protocol)
    assert card is not None
    return Result.read(checkpoint.parent, Path(card["folder"]))
