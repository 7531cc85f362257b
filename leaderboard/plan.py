"""What plan.yaml holds, and the runs that follow from it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from pcgen.errors import unknown

ROOT = Path(__file__).parent.parent
CLAIM_SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Row:
    title: str
    config: str | None = None  # In place of the table's
    options: dict[str, Any] = field(default_factory=dict)
    share: float = 1.0  # Of the table's budget
    run_of: str | None = None  # The row whose weights this one tests, with the options `test`
    test: dict[str, Any] = field(default_factory=dict)
    note: str = ""  # What holds the model back, shown if it does not beat the typical shape


@dataclass(frozen=True)
class Claim:
    """That `factor` times one Chamfer distance is below another. Each is `ROW`, or `ROW:COLUMN`."""

    text: str
    lower: str
    higher: str
    factor: float = 1.0

    @property
    def rows(self) -> list[str]:
        return [side.partition(":")[0] for side in (self.lower, self.higher)]


@dataclass(frozen=True)
class Goal:
    text: str
    row: str
    metric: str
    at_least: float = -math.inf  # At the table's scale
    at_most: float = math.inf


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    about: str
    data: str
    config: str  # In experiments/cpu/, or for a table at full length in experiments/
    metrics: dict[str, float]  # And the scale that each is shown at
    rows: dict[str, Row]
    claims: list[Claim]
    goals: list[Goal]
    published: Sequence[dict[str, Any]] = ()
    remarks: Sequence[str] = ()  # What a reader should make of the committed results
    minutes: float = 10
    options: dict[str, Any] = field(default_factory=dict)  # For every row
    full_length: bool = False  # On a GPU, for the config's own epochs, unless `minutes` pass first

    @property
    def device(self) -> str:
        return "cuda" if self.full_length else "cpu"

    def seeds(self, row: str) -> Sequence[int]:
        return CLAIM_SEEDS if any(row in claim.rows for claim in self.claims) else CLAIM_SEEDS[:1]


@dataclass(frozen=True)
class Job:
    """One seed of one row."""

    table: Table
    name: str
    seed: int
    minutes: float

    def __str__(self) -> str:
        return f"{self.table.name}/{self.name}, seed {self.seed}, {self.minutes:g} min"

    @property
    def row(self) -> Row:
        return self.table.rows[self.name]

    @property
    def run_name(self) -> str:
        return f"{self.table.name}/{self.row.run_of or self.name}_{self.minutes:g}min_seed-{self.seed}"

    def options(self) -> list[str]:
        """For `pcgen fit`, less the data's path. With no limit of steps, the clock drives the schedule."""
        row = self.table.rows[self.row.run_of or self.name]
        minutes, seconds = divmod(max(round(60 * self.minutes * row.share), 1), 60)
        budget = f"00:{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
        limits = {} if self.table.full_length else {"max_epochs": -1, "max_steps": -1}
        trainer = {**limits, "max_time": budget, "accelerator": self.table.device}
        own: dict[str, Any] = {"trainer": trainer, "seed_everything": self.seed}
        if row is not next(iter(self.table.rows.values())):  # Only the first row's is shown, and it is slow.
            own["task.retrieval"] = False
        layers = (row.options, self.table.options, own)
        folder = ROOT / ("experiments" if self.table.full_length else "experiments/cpu")
        config = f"--config={folder / (row.config or self.table.config)}.yaml"
        return [config, *(option for layer in layers for option in as_options(layer))]


def as_options(layer: Mapping[str, Any]) -> list[str]:
    return [
        f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in layer.items()
    ]


def read_plan() -> dict[str, Table]:
    tables = {}
    for name, table in yaml.safe_load(Path(__file__).with_name("plan.yaml").read_bytes())["tables"].items():
        parts = {
            "rows": {key: Row(**row) for key, row in table["rows"].items()},
            "claims": [Claim(**claim) for claim in table.get("claims", ())],
            "goals": [Goal(**goal) for goal in table.get("goals", ())],
        }
        tables[name] = Table(name, **table | parts)
    return tables


def choose_jobs(
    tables: Mapping[str, Table], patterns: Sequence[str], seeds: Sequence[int], minutes: float | None
) -> list[Job]:
    """A pattern is `TABLE` or `TABLE/ROW`, and may hold `*`. Every first seed comes before any second."""
    rows = {f"{table.name}/{name}": (table, name) for table in tables.values() for name in table.rows}
    chosen: dict[str, tuple[Table, str]] = {}
    for pattern in patterns or ["*"]:
        whole = pattern if "/" in pattern else f"{pattern}/*"
        if not (matches := {path: row for path, row in rows.items() if fnmatchcase(path, whole)}):
            raise unknown("row", pattern, [*tables, *rows])
        chosen |= matches
    jobs = [
        Job(table, name, seed, minutes or table.minutes)
        for table, name in chosen.values()
        for seed in dict.fromkeys(seeds or table.seeds(name))
    ]
    return sorted(jobs, key=lambda job: job.seed)
