"""Saved tests, sorted into those that may be ranked together and those that are one model's."""

import csv
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pcgen.errors import reading
from pcgen.files import inert

SCORES, SHAPES = "scores.json", "shapes.csv"
# What differs between the seeds or the per-category runs of one recipe, or has no bearing on a score.
_INCIDENTAL = (
    *(
        "seed_everything",
        "wandb",
        "model.classes",
        "task.retrieval",
        "task.svm",
        "data.root",
        "data.categories",
    ),
    *("data.num_workers", "data.cache_gb", "trainer.enable_progress_bar", "trainer.accelerator"),
)
_LONGEST_TITLE = 48


@dataclass(frozen=True, eq=False)
class Result:
    """One test of one run."""

    run: Path
    folder: Path
    card: dict[str, Any]

    @classmethod
    def read(cls, run: Path, folder: Path) -> "Result":
        with reading(folder / SCORES, "scorecard"):
            return cls(run, folder, json.loads((folder / SCORES).read_bytes()))

    @property
    def conditions(self) -> str:
        """Scores under other conditions are never ranked with these."""
        card = self.card
        rules = {key: value for key, value in card["conventions"].items() if key != "scales"}
        return json.dumps([card["task"]["name"], card["protocol"], rules, card["truth"], card["conditions"]])

    @property
    def test_sets(self) -> dict[str, str]:
        """A digest of each category's scored shapes."""
        return self.card["test_sets"]

    @cached_property
    def recipe(self) -> dict[str, Any]:
        options = flat(self.card["run"]["config"] | {"task": self.card["task"]})
        return {key: value for key, value in options.items() if not key.startswith(_INCIDENTAL)}

    @cached_property
    def shapes(self) -> dict[str, list[dict[str, str]]]:
        """The rows of shapes.csv, by category."""
        rows = defaultdict(list)
        for row in read_rows(self.folder / SHAPES):
            rows[row["category"]].append(row)
        return {category: rows[str(inert(category))] for category in self.test_sets}

    @property
    def seconds(self) -> float | None:
        """Of training, if the run's metrics are beside its checkpoint."""
        rows = read_rows(path) if (path := self.run / "metrics.csv").exists() else []
        return float(rows[-1]["seconds"]) if rows else None


@dataclass
class Column:
    """One recipe. Each of its `parts` is the seeds that were trained on one set of shapes."""

    parts: list[list[Result]]
    title: str = ""

    @property
    def results(self) -> list[Result]:
        return [result for seeds in self.parts for result in seeds]

    @property
    def by_category(self) -> dict[str, list[Result]]:
        return {category: seeds for seeds in self.parts for category in seeds[0].test_sets}


def read_rows(path: Path) -> list[dict[str, str]]:
    with reading(path, "CSV file"), path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def comparable(results: Iterable[Result]) -> list[list[Column]]:
    """The columns of each table. In a table, a category always means the same test shapes."""
    groups: list[list[Result]] = []
    for result in results:
        group = next((group for group in groups if all(_agree(result, each) for each in group)), None)
        if group is None:
            groups.append([result])
        else:
            group.append(result)
    return [_titled(_columns(group)) for group in groups]


def _agree(first: Result, second: Result) -> bool:
    shared = first.test_sets.keys() & second.test_sets.keys()
    same_shapes = all(first.test_sets[category] == second.test_sets[category] for category in shared)
    return same_shapes and first.conditions == second.conditions


def _columns(results: Sequence[Result]) -> list[Column]:
    parts: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        run = result.card["run"]
        key = json.dumps([result.recipe, run["shapes"], run["init_from"], result.test_sets], sort_keys=True)
        parts[key].setdefault(run["weights"], result)  # A copy of a run is not another seed.
    columns: list[Column] = []
    for seeds in (list(part.values()) for part in parts.values()):
        for column in columns:
            if column.parts[0][0].recipe == seeds[0].recipe and column.by_category.keys().isdisjoint(
                seeds[0].test_sets
            ):
                column.parts.append(seeds)
                break
        else:
            columns.append(Column([seeds]))
    return columns


def _titled(columns: list[Column]) -> list[Column]:
    """The model's name, and what sets a column apart from others of that model, or else its folder's name."""
    firsts = [column.parts[0][0] for column in columns]
    for column, first in zip(columns, firsts, strict=True):
        name = first.recipe["model.name"]
        others = [
            other.recipe for other in firsts if other is not first and other.recipe["model.name"] == name
        ]
        differences = ", ".join(
            f"{key.removeprefix('model.').removesuffix('.name')} {value}"
            for key, value in first.recipe.items()
            if any(other.get(key) != value for other in others)
        )
        if others and (first.recipe in others or not 0 < len(differences) <= _LONGEST_TITLE):
            differences = first.run.resolve().name
        details = ", ".join(filter(None, [differences, *first.card["marks"]]))
        column.title = f"{name} ({details})" if details else name
    uses = Counter(column.title for column in columns)
    for number, column in enumerate(columns, 1):
        column.title += f" [{number}]" * (uses[column.title] > 1)
    return columns


def flat(section: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in section.items():
        options |= flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return options
