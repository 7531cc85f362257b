"""Gathers what runs did, and writes it as a page or as a paper's figure."""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from PIL import Image

from pcgen.errors import PcgenError, reading
from pcgen.files import atomic_write, write_text
from pcgen.report.cases import Case, Ranking, saved_scores, shown_results
from pcgen.report.comparison import Comparison
from pcgen.report.contents import Section, Strip, View
from pcgen.report.results import Column, Result
from pcgen.runs.compare import compare
from pcgen.runs.ledger import one_result
from pcgen.runs.memory import keep_freed_memory
from pcgen.runs.replay import Replay, Shown, Unavailable
from pcgen.runs.workings import workings

log = logging.getLogger(__name__)

SUFFIXES = (".html", ".png", ".pdf")
_FOLDERS = re.compile(r"(?<![^\s('\"])(?:[A-Za-z]:)?[/\\][^:\n]*[/\\]")  # Of an absolute path within a text


def report(*runs: str | Path, output: str | Path, protocol: str | None = None) -> Path:
    """Write a page, or a figure if `output` is a PNG or PDF. `runs` and `protocol` are as for `compare`."""
    output = Path(output)
    if output.suffix.lower() not in SUFFIXES or output.is_dir():
        raise PcgenError(f"{output}: give --output a file whose name ends in one of {' '.join(SUFFIXES)}.")
    keep_freed_memory()
    with one_result(output):
        _write(compare(*runs, protocol=protocol), output)
    return output


def _write(tables: list[Comparison], output: Path) -> None:
    is_page = output.suffix.lower() == ".html"
    sections = [gather(table, is_page) for table in tables]
    for note in (note for section in sections for note in section.notes):
        log.warning("%s", note)
    if is_page:
        from pcgen.report.page import as_page

        write_text(output, as_page(sections))
    elif drawn := [section for section in sections if section.cases]:
        from pcgen.report.paper_figure import save_paper_figure

        with atomic_write(output) as temporary:
            save_paper_figure(drawn, temporary)
    else:
        raise PcgenError("No run's shapes can be drawn. Test the runs again, or write a page with FILE.html.")


def gather(table: Comparison, is_page: bool) -> Section:
    """A page has the best, median and worst cases, and the models' figures. A figure has typical cases."""
    table.notes = [_FOLDERS.sub("", note) for note in table.notes]
    for column in table.columns:
        column.title = _FOLDERS.sub("", column.title)
    gathering = _Gathering(table, is_page)
    for column in table.columns:
        gathering.add(column)
    return gathering.finish()


class _Gathering:
    """Holds one model at a time."""

    def __init__(self, table: Comparison, is_page: bool) -> None:
        self.is_page, self.ranking = is_page, Ranking(table)
        self.section = Section(table, self.ranking.heading)
        self.titles = self.ranking.extremes() if is_page else self.ranking.typical()
        self.outputs: dict[Case, list[View]] = defaultdict(list)
        self.firsts: dict[Case, Shown] = {}  # Whose input and truth are shown

    def add(self, column: Column) -> None:
        outputs = dict.fromkeys(self.titles, View("", "not tested on this shape"))
        needs_figures = self.is_page
        for result in shown_results(column):
            scores = saved_scores(result)
            if not (cases := [case for case in self.titles if case in scores]) and len(column.parts) > 1:
                continue
            try:
                replay = Replay(result)
            except Unavailable as reason:
                self._do_without(result, reason)
                outputs |= {case: View("", f"{self.ranking.text(scores[case])}, no cloud") for case in cases}
                continue
            shown = {case: replay.show(case) for case in cases}
            self.firsts = shown | self.firsts
            for case, each in shown.items():
                outputs[case] = replace(each.output, remark=self.ranking.text(scores[case]))
            if not all(each.is_as_scored for each in shown.values()):
                self.section.notes.append(
                    f"{_name(result)}: its outputs no longer have the scores that were saved. "
                    "Its code or the precision has changed since. Test it again."
                )
            if needs_figures:
                self._add_figures(column, replay, [*self.ranking.typical(), *scores])
                needs_figures = False
        for case, view in outputs.items():
            self.outputs[case].append(replace(view, caption=column.title))

    def finish(self) -> Section:
        for case, title in self.titles.items():
            if first := self.firsts.get(case):
                views = [first.input, *self.outputs[case], *filter(None, [first.truth])]
                place = f"{self.ranking.cases.index(case) + 1:,} of {len(self.ranking.cases):,}"
                self.section.cases.append(Strip(title, f"{case.category}, {first.name}: {place}", views))
        return self.section

    def _add_figures(self, column: Column, replay: Replay, preferred: list[Case]) -> None:
        cases = [case for case in preferred if case in replay.scores]
        for title, views in workings(replay, cases).items():
            self.section.figures.append(Strip(title, f"{column.title}, on {cases[0].name}", views))

    def _do_without(self, result: Result, reason: Unavailable) -> None:
        self.section.notes.append(f"{_name(result)}: no clouds are shown, as {reason}.")
        if (path := result.folder / "examples.png").exists():
            with reading(path, "picture"), Image.open(path) as sheet:
                self.section.sheets.append((_name(result), sheet.copy()))


def _name(result: Result) -> str:
    return result.run.resolve().name
