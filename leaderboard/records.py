"""A table's CSV file: a line for each job, with all that the page needs, so that run folders can go."""

import json
import math
from collections.abc import Sequence
from pathlib import Path

from benchmarks.machine import hardware
from pcgen.files import digest, write_csv
from pcgen.report.results import RECORD, Result, flat, read_rows
from pcgen.runs.config import merge
from pcgen.runs.layers import parse_options

from .plan import Job, Table

Record = dict[str, str]
RIVALS = ("retrieval", "typical", "floor")
_SECTIONS = ("task.", "model.", "data.", "optimizer.", "lr_scheduler.", "trainer.")


def read_records(folder: Path, table: Table) -> list[Record]:
    path = folder / f"{table.name}.csv"
    return read_rows(path) if path.exists() else []


def find_record(folder: Path, job: Job) -> Record | None:
    return next((record for record in read_records(folder, job.table) if _is_of(record, job)), None)


def save_record(folder: Path, job: Job, record: Record) -> None:
    records = [*(each for each in read_records(folder, job.table) if not _is_of(each, job)), record]
    records.sort(key=lambda each: (float(each["minutes"]), each["row"], int(each["seed"])))
    write_csv(folder / f"{job.table.name}.csv", records)


def _is_of(record: Record, job: Job) -> bool:
    return (record["row"], int(record["seed"]), float(record["minutes"])) == (job.name, job.seed, job.minutes)


def settings(job: Job, options: Sequence[str]) -> Record:
    """What the config and the options say. Defaults are those of the record's commit."""
    given = flat(merge([*parse_options(options), job.row.test]))
    left_out = ["data.root", *([] if job.table.full_length else ["trainer.max_epochs", "trainer.max_steps"])]
    return {
        key: value if isinstance(value, str) else json.dumps(value).replace('"', "")
        for key, value in given.items()
        if key.startswith(_SECTIONS) and key not in left_out
    }


def settings_of(record: Record) -> Record:
    return {key: value for key, value in record.items() if value and key.startswith(_SECTIONS)}


def create_record(job: Job, options: Sequence[str], result: Result) -> Record:
    """Scores are unscaled. `validation` lists `seconds:chamfer_l2` for each look at the validation split."""
    card, starts = result.card, json.loads((result.run / RECORD).read_bytes())["starts"]
    scores = {name: card[name] for name in job.table.metrics if name in card}
    for shots, each in card.get("few_shot", {}).get("novel", {}).items():
        scores[f"K = {shots}"] = each["chamfer_l2"]["over_categories"]["mean"]
    for who in RIVALS:
        scores |= {
            f"{who}.{name}": card[who][name] for name in job.table.metrics if name in card.get(who, ())
        }
    looks = [(row["seconds"], row["val/chamfer_l2"]) for row in result.history if row.get("val/chamfer_l2")]
    record = {
        "row": job.name,
        "seed": job.seed,
        "minutes": job.minutes,
        **{name: f"{math.nan if score is None else score:.6g}" for name, score in scores.items()},
        "marks": ", ".join(mark for mark in card["marks"] if mark not in job.row.title),
        "seconds": result.seconds,
        "steps": result.history[-1]["step"],
        **({"epochs": result.history[-1]["epoch"]} if job.table.full_length else {}),
        "parameters": card["run"]["parameters"],
        "protocol": card["protocol"],
        "test_cases": card["shapes"],
        "test_set": digest(result.conditions, sorted(result.test_sets.items())),
        "hardware": hardware(job.table.device),
        "torch": starts[-1]["versions"]["torch"],
        "commit": starts[-1]["git"]["pcgen"],
        "date": starts[-1]["time"][:10],
        "starts": len(starts),
        **settings(job, options),
        "validation": " ".join(f"{seconds}:{float(score):.5g}" for seconds, score in looks),
    }
    return {key: str(value) for key, value in record.items()}


def scores_of(records: Sequence[Record], row: str, column: str) -> dict[int, float]:
    """By seed."""
    return {
        int(each["seed"]): float(each[column]) for each in records if each["row"] == row and each.get(column)
    }
