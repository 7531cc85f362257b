"""Learning curves and scores against shots, as plotly's traces and axes."""

import html
import math
from collections.abc import Callable
from functools import partial
from itertools import cycle, groupby
from typing import Any

from pcgen.report.comparison import Comparison
from pcgen.report.results import Result

Chart = dict[str, Any]
Trace = dict[str, Any]

# Paul Tol's vibrant scheme, which colour-blind readers can tell apart, and three of his muted one
_COLOURS = ("#0077bb", "#ee7733", "#009988", "#cc3311", "#33bbee", "#ee3377", "#332288", "#999933", "#882255")
_CURVES = {"val/chamfer_l2": "Validation: chamfer_l2", "train/loss": "Training: each run's own loss"}
_MOST_MARKS = 300  # Of one curve


def learning_curves(table: Comparison) -> list[Chart]:
    charts = []
    for key, title in _CURVES.items():
        traces = _traces(table, partial(_phases, key))
        is_positive = all(value > 0 for trace in traces for value in trace["y"])
        y = {"type": "log" if is_positive else "linear"}
        charts.append({"title": title, "traces": traces, "x": {"title": {"text": "step"}}, "y": y})
    return [chart for chart in charts if chart["traces"]]


def shot_curves(table: Comparison) -> list[Chart]:
    """A chart for each group of classes and metric."""
    cards = [result.card for column in table.columns for result in column.results]
    scales = {
        (group, metric): card["conventions"]["scales"][metric]
        for card in cards
        for group, by_shots in card.get("few_shot", {}).items()
        for metric in next(iter(by_shots.values()))
    }
    charts = []
    for (group, metric), scale in scales.items():
        traces = _traces(table, partial(_shots, group, metric, scale))
        shots = sorted({count for trace in traces for count in trace["x"]})
        x = {"title": {"text": "shots"}, "type": "category", "categoryorder": "array", "categoryarray": shots}
        title = f"{group.capitalize()} classes: {metric} x{scale:g}"
        charts.append({"title": title, "traces": traces, "x": x, "y": {}})
    return charts


def _traces(table: Comparison, lines: Callable[[Result], list[Trace]]) -> list[Trace]:
    """A column's runs share its colour and its one entry in the legend."""
    traces = []
    for number, (column, colour) in enumerate(zip(table.columns, cycle(_COLOURS))):
        own = [line for result in column.results for line in lines(result) if line["x"]]
        shared = {
            "name": _text(column.title),
            "legendgroup": str(number),
            "marker": {"color": colour, "size": 5},
        }
        traces += [{**line, **shared, "showlegend": line is own[-1], "hoverinfo": "x+y+text"} for line in own]
    return traces


def _phases(key: str, result: Result) -> list[Trace]:
    """Each phase has a loss of its own, and so a line of its own. All but the last are dotted."""
    rows = result.history
    lines = []
    for phase, members in groupby(rows, lambda row: row["phase"]):
        marks = [(int(row["step"]), float(row[key])) for row in members if row.get(key)]
        marks = [mark for mark in marks if math.isfinite(mark[1])]
        marks = marks[:: -(len(marks) // _MOST_MARKS + 1)][::-1]  # The last is kept.
        lines.append(
            {
                "x": [step for step, _ in marks],
                "y": [float(f"{value:.5g}") for _, value in marks],
                "mode": "lines+markers" if len(marks) < 20 else "lines",
                "line": {"dash": "solid" if phase == rows[-1]["phase"] else "dot", "width": 1.5},
                "hovertext": _text(f"{result.run.resolve().name}, {phase}"),
            }
        )
    return lines


def _shots(group: str, metric: str, scale: float, result: Result) -> list[Trace]:
    by_shots = result.card["few_shot"].get(group, {})
    means = {
        int(shots): each[metric]["over_categories"] for shots, each in by_shots.items() if metric in each
    }
    means = {shots: each for shots, each in means.items() if each["mean"] is not None}
    line = {
        "x": list(means),
        "y": [scale * each["mean"] for each in means.values()],
        "error_y": {"array": [scale * (each["interval"] or 0) for each in means.values()], "thickness": 1},
        "mode": "lines+markers",
        "hovertext": _text(result.run.resolve().name),
    }
    return [line]


def _text(name: str) -> str:
    """plotly reads some HTML in its labels, and of the entities only a few."""
    return html.escape(name, quote=False)
