"""A table of models by metric and category, with the spread over seeds and intervals over test shapes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from pcgen.report.headings import metric_heading, sign_of_worse
from pcgen.report.results import Column, Result

_RIVALS = {"retrieval": "retrieval", "typical": "typical shape", "floor": "floor"}
_RESAMPLES = 2000


@dataclass
class Cell:
    value: float
    spread: float | None = None  # The standard deviation over seeds
    interval: tuple[float, float] | None = None
    is_best: bool = False


@dataclass
class Line:
    metric: str  # Empty for facts about the runs
    label: str
    cells: list[Cell | None]


@dataclass
class Comparison:
    title: str
    columns: list[Column]
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def compare_columns(columns: list[Column]) -> Comparison:
    results = [result for column in columns for result in column.results]
    card = results[0].card
    conditions = "".join(f", {key} {value}" for key, value in card["conditions"].items())
    title = f"{card['task']['name']} on {card['layout']} data, protocol {card['protocol']}"
    table = Comparison(f"{title}, {card['truth']} truth{conditions}", columns)
    sizes = {name: each["shapes"] for result in results for name, each in result.card["categories"].items()}
    by_shapes = card["conventions"]["average"] == "over_shapes"
    weights = {name: sizes[name] if by_shapes else 1 for name in sorted(sizes)}
    scales = {
        name: scale for each in results[::-1] for name, scale in each.card["conventions"]["scales"].items()
    }
    for metric, scale in scales.items():
        table.lines += _metric_lines(columns, metric, scale, weights)
    for label, fact in {
        "parameters": lambda column: column.parts[0][0].card["run"]["parameters"],
        "training minutes": _minutes,
        "seeds": lambda column: min(map(len, column.parts)),
    }.items():
        table.lines.append(Line("", label, [_cell([fact(column)]) for column in columns]))
    for column in columns:
        notes = dict.fromkeys(note for result in column.results for note in result.notes)
        table.notes += [f"{column.title}: {note}" for note in notes]
    return table


def _metric_lines(columns: list[Column], metric: str, scale: float, weights: dict[str, int]) -> list[Line]:
    heading, sign = metric_heading(metric, scale), sign_of_worse(metric)

    def line(label: str, weights: dict[str, int], who: str | None = None) -> Line:
        cells = [_cell(scale * _by_seed(column, metric, weights, who)) for column in columns]
        if who is None and len(scored := [cell for cell in cells if cell]) > 1:
            best = min(sign * cell.value for cell in scored)
            for cell in scored:
                cell.is_best = sign * cell.value == best
        return Line(heading, label, cells)

    mean = line("mean", weights)
    lines = [line(name, {name: 1}) for name in weights]
    lines += [mean] * (len(weights) > 1)
    lines.append(
        Line(heading, "less the best, 95% interval", _differences(columns, mean, metric, scale, weights))
    )
    lines += [line(label, weights, who) for who, label in _RIVALS.items()]
    return [each for each in lines if any(each.cells)]


def _by_seed(column: Column, metric: str, weights: dict[str, int], who: str | None) -> np.ndarray:
    """The weighted mean over categories, for each seed. It is NaN unless the column has them all."""

    def score(result: Result, category: str) -> float:
        scores = result.card.get(who, {}) if who else result.card
        value = scores.get("categories", {}).get(category, {}).get(metric)
        return math.nan if value is None else value

    table = [
        [score(each, name) for each in column.by_category.get(name, ())] or [math.nan] for name in weights
    ]
    if len(set(map(len, table))) > 1:  # Its categories' seeds do not pair up, so there is no spread.
        table = [[float(np.mean(seeds))] for seeds in table]
    return np.average(table, axis=0, weights=list(weights.values()))


def _cell(by_seed: Sequence[float] | np.ndarray) -> Cell | None:
    if not np.isfinite(by_seed).all():
        return None
    return Cell(float(np.mean(by_seed)), float(np.std(by_seed, ddof=1)) if len(by_seed) > 1 else None)


def _minutes(column: Column) -> float:
    """Of one seed, over all its categories."""
    return sum(float(np.mean([each.seconds or math.nan for each in seeds])) for seeds in column.parts) / 60


def _differences(
    columns: list[Column], mean: Line, metric: str, scale: float, weights: dict[str, int]
) -> list[Cell | None]:
    """Each category's test shapes are drawn again with replacement, the same ones for both columns."""
    pairs = list(zip(columns, mean.cells, strict=True))
    best = next(((column, cell) for column, cell in pairs if cell and cell.is_best), None)

    def difference(column: Column, cell: Cell | None) -> Cell | None:
        if not (best and cell) or column is best[0] or metric not in _first_row(column):
            return None
        rng, means = np.random.default_rng(0), np.zeros(_RESAMPLES)
        for name, weight in weights.items():
            gaps = _by_shape(column, name, metric) - _by_shape(best[0], name, metric)
            means += weight * np.array([rng.choice(gaps, len(gaps)).mean() for _ in range(_RESAMPLES)])
        low, high = np.quantile(scale * means / sum(weights.values()), [0.025, 0.975])
        return Cell(cell.value - best[1].value, interval=(float(low), float(high)))

    return [difference(column, cell) for column, cell in pairs]


def _first_row(column: Column) -> dict[str, str]:
    return next(iter(column.parts[0][0].shapes.values()))[0]


def _by_shape(column: Column, category: str, metric: str) -> np.ndarray:
    """In the order of names, averaged over seeds and over a shape's several inputs."""
    scores = defaultdict(list)
    for result in column.by_category[category]:
        for row in result.shapes[category]:
            scores[row["name"]].append(float(row[metric]))
    return np.array([sum(scores[name]) / len(scores[name]) for name in sorted(scores)])
