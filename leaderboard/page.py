"""Writes the page from the CSV files alone. It shows what was measured, and names what was not."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.page import markdown_table
from pcgen.files import write_text
from pcgen.report.headings import metric_heading

from .plan import Table
from .records import RIVALS, Record, read_records, settings_of
from .verdicts import judge, mean_text

Seeds = Mapping[str, Sequence[Record]]  # By row


def write_page(page: Path, tables: Mapping[str, Table], folder: Path) -> None:
    blocks, empty = [Path(__file__).with_name("introduction.md").read_text("utf-8").strip()], []
    for table in tables.values():
        if records := [record for record in read_records(folder, table) if record["row"] in table.rows]:
            blocks += _section(table, records)
        else:
            empty.append(table.name)
    if empty:
        blocks += ["## Not measured", f"No row of {_names(empty)}."]
    write_text(page, "\n\n".join(blocks) + "\n")


def _section(table: Table, records: Sequence[Record]) -> Iterator[str]:
    yield f"## {table.title}"
    yield f"`{table.name}`. {table.about}"
    groups = defaultdict(list)  # Only what shares a budget and test shapes is ranked together.
    for record in records:
        groups[float(record["minutes"]), record["test_set"]].append(record)
    for (minutes, _), group in sorted(groups.items()):
        yield _conditions(table, minutes, group)
        yield from _results(table, group)
    measured = {record["row"] for record in records}
    judged = {each.statement for group in groups.values() for each in judge(table, group)}
    if missing := [name for name in table.rows if name not in measured]:
        yield f"Not measured: {_names(missing)}."
    if unjudged := [claim for claim in table.claims if claim.text not in judged]:
        yield f"Claims that lack their three seeds: {len(unjudged)} of {len(table.claims)}."
    if table.remarks:
        yield " ".join(table.remarks)
    for each in table.published:
        figures = [
            f"{table.rows[row].title}: {score}" for row, score in each["figures"].items() if row in measured
        ]
        if figures:
            yield f"*Published* ({each['source']}). {'; '.join(figures)}. Those are with {each['differs']}."


def _conditions(table: Table, minutes: float, records: Sequence[Record]) -> str:
    first, machines = records[0], sorted({record["hardware"] for record in records})
    test = f"Protocol `{first['protocol']}`, {int(first['test_cases']):,} test cases."
    warning = " **The machines differ, so equal time was not equal work.**" if len(machines) > 1 else ""
    budget = f"The recipe's epochs, or {minutes:g} min" if table.full_length else f"Budget: {minutes:g} min"
    return f"**{budget}.** {test} {'; '.join(machines)}.{warning}"


def _results(table: Table, records: Sequence[Record]) -> Iterator[str]:
    rows = {
        name: seeds for name in table.rows if (seeds := [each for each in records if each["row"] == name])
    }
    ranked = dict(sorted(rows.items(), key=lambda row: _chamfer(row[1])))
    # Not every row has every rival. The plan's order picks whose is shown, so that no test score does.
    rivals = {
        who: seeds for who in RIVALS for seeds in reversed(rows.values()) if seeds[0].get(f"{who}.chamfer_l2")
    }
    lines = [_model_line(table, name, seeds) for name, seeds in ranked.items()]
    yield markdown_table([*lines, *(_rival_line(table, who, seeds) for who, seeds in rivals.items())])
    if shots := [line for name, seeds in ranked.items() if len(line := _by_shots(table, name, seeds)) > 2]:
        yield markdown_table(shots)
    if verdicts := list(judge(table, records)):
        yield markdown_table(
            [{key.title(): text for key, text in each._asdict().items()} for each in verdicts]
        )
    yield from _notes(table, ranked, rivals)


def _notes(table: Table, rows: Seeds, rivals: Seeds) -> Iterator[str]:
    if "floor" not in rivals:
        yield "There is no floor, as the data has too few points for a second sample."
    typical = _chamfer(rivals["typical"], "typical.") if "typical" in rivals else math.inf
    if behind := [table.rows[name] for name, seeds in rows.items() if _chamfer(seeds) >= typical]:
        titles = defaultdict(list)
        for row in behind:
            titles[f": {row.note}" if row.note else ""].append(row.title)
        lines = (f"- {'; '.join(alike)}{note}." for note, alike in titles.items())
        yield "No better than the typical shape:\n\n" + "\n".join(lines)
    if mixed := [
        name
        for name, seeds in rows.items()
        if any(settings_of(each) != settings_of(seeds[0]) for each in seeds)
    ]:
        yield f"**Settings changed between the seeds of {_names(mixed)}.**"


def _names(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _chamfer(seeds: Sequence[Record], prefix: str = "") -> float:
    """NaN counts as the worst."""
    return float(np.nan_to_num(np.mean(_column(seeds, f"{prefix}chamfer_l2")), nan=math.inf, posinf=math.inf))


def _column(records: Sequence[Record], name: str) -> list[float]:
    return [float(record[name]) for record in records if record.get(name)]


def _scores(table: Table, seeds: Sequence[Record], prefix: str = "") -> dict[str, str]:
    return {
        f"`{metric_heading(metric, scale)}`": mean_text(_column(seeds, prefix + metric), scale)
        for metric, scale in table.metrics.items()
    }


def _model_line(table: Table, name: str, seeds: Sequence[Record]) -> dict[str, str]:
    marks = f" ({seeds[0]['marks']})" if seeds[0]["marks"] else ""
    return {
        "Model": f"{table.rows[name].title}{marks}",
        **_scores(table, seeds),
        "Seeds": str(len(seeds)),
        "Minutes": f"{np.mean(_column(seeds, 'seconds')) / 60:.1f}",
        "Steps": f"{np.mean(_column(seeds, 'steps')):,.0f}",
        **({"Epochs": seeds[0]["epochs"]} if table.full_length else {}),
        "Row": f"`{name}`",
    }


def _rival_line(table: Table, who: str, seeds: Sequence[Record]) -> dict[str, str]:
    if who == "retrieval":
        title = f"Retrieval, by the encoder of {table.rows[seeds[0]['row']].title}"
    else:  # These do not depend on the run.
        title, seeds = {"typical": "Typical shape", "floor": "Floor"}[who], seeds[:1]
    return {"Model": f"*{title}*", **_scores(table, seeds, f"{who}.")}


def _by_shots(table: Table, name: str, seeds: Sequence[Record]) -> dict[str, str]:
    scale = table.metrics["chamfer_l2"]
    columns = sorted(
        (key for key in seeds[0] if key.startswith("K = ") and seeds[0][key]), key=lambda key: int(key[4:])
    )
    heading = f"`{metric_heading('chamfer_l2', scale)}` by examples"
    return {
        heading: table.rows[name].title,
        **{key: mean_text(_column(seeds, key), scale) for key in columns},
    }
