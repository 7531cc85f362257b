"""A scorecard: scores with their protocol, as plain values, JSON or a table."""

import json
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

from pcgen.metrics import Protocol
from pcgen.report.headings import metric_heading

_REFERENCES = {
    "retrieval": "nearest training shape, by the run's encoder",
    "typical": "class's most typical training shape",
    "floor": "floor: a second sample of the truth",
}
_AVERAGES = {"over_shapes": "mean over shapes", "over_categories": "mean over categories"}


def scorecard(protocol: Protocol, scores: dict[str, Any], **context: Any) -> dict[str, Any]:
    """Unscaled scores, led by the protocol's own average. `scores` is from `CloudMetrics.compute`."""
    return {**protocol.describe(), **summary(protocol, scores), **context}


def summary(protocol: Protocol, scores: dict[str, Any]) -> dict[str, Any]:
    return {**scores[protocol.average], **scores, "shapes": len(scores["shapes"])}


def as_json(value: object) -> str:
    """Strict JSON, in which NaN is null."""
    return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2)


def as_table(card: dict[str, Any]) -> str:
    conventions = card["conventions"]
    scales, average = conventions["scales"], conventions["average"]

    def row(label: str, shapes: int, scores: dict[str, float]) -> list[object]:
        cells = (f"{scores[name] * scale:#.4g}" if name in scores else "" for name, scale in scales.items())
        return [label, shapes, *cells]

    rows: list[Any] = [row(_AVERAGES[average], card["shapes"], card[average])]
    if len(card["categories"]) > 1:
        other = next(name for name in _AVERAGES if name != average)
        by_category = [row(name, scores["shapes"], scores) for name, scores in card["categories"].items()]
        rows = [*by_category, SEPARATING_LINE, *rows, row(_AVERAGES[other], card["shapes"], card[other])]
    rows += [row(label, card[who]["shapes"], card[who]) for who, label in _REFERENCES.items() if who in card]
    headers = [
        "",
        "shapes",
        *(metric_heading(name, scale) for name, scale in scales.items()),
    ]
    facts = [
        f"{conventions['points']:,} points" if conventions["points"] else "all points",
        "in the unit ball" if conventions["unit_ball"] else "in the data's own units",
        *([f"{card['truth']} truth"] if "truth" in card else []),
        *([f"F-score at {conventions['threshold']:.3g}"] if "fscore" in scales else []),
    ]
    table = tabulate(rows, headers, disable_numparse=True, colalign=["left"] + ["right"] * (len(headers) - 1))
    # What a task has found besides: each a title over rows of ready text.
    extra = [
        f"\n{title}\n{tabulate(lines, 'keys', disable_numparse=True)}"
        for title, lines in card.get("tables", {}).items()
    ]
    return "\n".join([f"Protocol {card['protocol']}: {', '.join(facts)}", "", table, *extra, *card["notes"]])
