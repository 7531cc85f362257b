"""Comparisons as text: for a terminal, or as Markdown, LaTeX or CSV. Names stay text in each."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from tabulate import LATEX_ESCAPE_RULES, tabulate

from pcgen.files import csv_text
from pcgen.report.comparison import Cell, Comparison, Line

Style = Callable[[str], str]
SUFFIXES = {".txt": "text", ".md": "markdown", ".tex": "latex", ".csv": "csv"}
# In LaTeX's default font the bar is a dash, and after a line break a bracket or star is an argument.
_LATEX = {**LATEX_ESCAPE_RULES, "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"}


def cell_text(line: Line, cell: Cell | None) -> str:
    if cell is None:
        return ""
    if not line.metric:
        return f"{cell.value:,.0f}" if cell.value.is_integer() else f"{cell.value:,.1f}"
    if cell.interval:
        return f"{cell.value:+#.3g} ({cell.interval[0]:+#.3g} to {cell.interval[1]:+#.3g})"
    return f"{cell.value:#.4g}" + ("" if cell.spread is None else f" ± {cell.spread:.2g}")


def text_rows(table: Comparison, escape: Style, bold: Style) -> list[list[str]]:
    """The header, then each line. A metric is named on its first line only."""
    rows, previous = [["", "", *(escape(column.title) for column in table.columns)]], None
    for line in table.lines:
        texts = [(cell, escape(cell_text(line, cell))) for cell in line.cells]
        cells = [bold(text) if cell and cell.is_best else text for cell, text in texts]
        rows.append([escape(line.metric) if line.metric != previous else "", escape(line.label), *cells])
        previous = line.metric
    return rows


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _laid_out(rows: list[list[str]], layout: str) -> str:
    alignment = ["left", "left"] + ["right"] * (len(rows[0]) - 2)
    return tabulate(rows, "firstrow", layout, disable_numparse=True, colalign=alignment)


def _plain(table: Comparison, bold: Style) -> str:
    body = _laid_out(text_rows(table, _printable, bold), "simple")
    return "\n".join([_printable(table.title), "", body, *map(_printable, table.notes)])


def _markdown(table: Comparison) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _printable(text))

    body = _laid_out(text_rows(table, escape, "**{}**".format), "pipe")
    return "\n\n".join([escape(table.title), body, *map(escape, table.notes)])


def _latex(table: Comparison) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in _printable(text))

    body = _laid_out(text_rows(table, escape, r"\textbf{{{}}}".format), "latex_raw")
    return "\n".join([*(f"% {_printable(line)}" for line in (table.title, *table.notes)), body])


def _csv(tables: Sequence[Comparison]) -> str:
    """A row for each cell, in full precision."""
    rows = []
    for number, table in enumerate(tables, 1):
        for line in table.lines:
            for column, cell in zip(table.columns, line.cells, strict=True):
                if cell:
                    low, high = cell.interval or (None, None)
                    place = {
                        "table": number,
                        "conditions": table.title,
                        "metric": line.metric,
                        "row": line.label,
                    }
                    numbers = {"value": cell.value, "spread": cell.spread, "low": low, "high": high}
                    rows.append({**place, "model": column.title, **numbers, "best": cell.is_best})
    return csv_text(rows)


_STYLES: dict[str, Callable[[Comparison], str]] = {
    "terminal": partial(_plain, bold="\x1b[1m{}\x1b[0m".format),
    "text": partial(_plain, bold="*{}".format),
    "markdown": _markdown,
    "latex": _latex,
}


def as_text(tables: Sequence[Comparison], style: str) -> str:
    return _csv(tables) if style == "csv" else "\n\n".join(map(_STYLES[style], tables)) + "\n"
