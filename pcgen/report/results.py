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
from pcgen.files import file_digest, inert

SCORES, SHAPES, RECORD = "scores.json", "shapes.csv", "run.json"
CARD_VERSION = 1  # Raise it when a scorecard changes, so that runs are tested again.
# What has no bearing on the weights, or is set by `fit` itself.
NO_BEARING = ("wandb", "model.classes", "data.num_workers", "data.cache_gb", "trainer.enable_progress_bar")
# What differs between the seeds or the per-category runs of one recipe, or has no bearing on a score.
_INCIDENTAL = (
    *NO_BEARING,
    *("seed_everything", "task.retrieval", "task.svm", "data.root", "data.categories", "trainer.accelerator"),
)
_NO_BEARING_IN_A_TEST = (*NO_BEARING, "data.layout", "data.batch_size", "data.fingerprint")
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
        others = [card[key] for key in ("protocol", "layout", "truth", "conditions")]
        return json.dumps([card["task"]["name"], rules, *others])

    @property
    def test_sets(self) -> dict[str, str]:
        """A digest of each category's scored shapes."""
        return self.card["test_sets"]

    @cached_property
    def changes(self) -> dict[str, Any]:
        return changed_in_test(self.card)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        run = self.card["run"]
        options = flat(run["config"] | {"task": self.card["task"]})
        for key, value in self.changes.items():
            if key.startswith("data.") and not key.startswith(_INCIDENTAL):
                options[f"tested with {key}"] = value
        if run["init_from"]:
            options["init_from"] = "another run"
        if Path(self.card["checkpoint"]).stem == "last":
            options["checkpoint"] = "last"
        return {key: value for key, value in options.items() if not key.startswith(_INCIDENTAL)}

    @property
    def notes(self) -> list[str]:
        with reading(path := self.run / RECORD, "record of a run"):
            if path.exists() and not json.loads(path.read_bytes())["finished"]:
                return [f"The run {self.run.resolve().name} has not finished training.", *self.card["notes"]]
        return self.card["notes"]

    @cached_property
    def shapes(self) -> dict[str, list[dict[str, str]]]:
        """The rows of shapes.csv, by category."""
        rows = defaultdict(list)
        for row in read_rows(self.folder / SHAPES):
            rows[row["category"]].append(row)
        return {category: rows[str(inert(category))] for category in self.test_sets}

    @cached_property
    def history(self) -> list[dict[str, str]]:
        """The rows of the run's metrics.csv, if that is beside its checkpoint."""
        return read_rows(path) if (path := self.run / "metrics.csv").exists() else []

    @property
    def seconds(self) -> float | None:
        """Of training."""
        return float(self.history[-1]["seconds"]) if self.history else None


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


def saved_tests(checkpoint: Path) -> list[Result]:
    """Those of its present weights, on the whole split."""
    with reading(checkpoint, "checkpoint"):
        weights, run = file_digest(checkpoint), checkpoint.parent
    saved = (Result.read(run, path.parent) for path in sorted(run.glob(f"test/*/{SCORES}")))
    readable = (each for each in saved if each.card.get("card_version") == CARD_VERSION)
    return [each for each in readable if each.card["run"]["weights"] == weights and each.card["whole"]]


def changed_in_test(card: dict[str, Any]) -> dict[str, Any]:
    """The options that a test had in place of its run's own."""
    trained, tested = (
        flat({"task": each["task"], "data": each["data"]}) for each in (card["run"]["config"], card)
    )
    return {
        key: value
        for key, value in tested.items()
        if value != trained.get(key) and not key.startswith(_NO_BEARING_IN_A_TEST)
    }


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
    columns: list[Column] = []
    for seeds in _parts(results):
        for column in columns:
            if column.parts[0][0].recipe == seeds[0].recipe and column.by_category.keys().isdisjoint(
                seeds[0].test_sets
            ):
                column.parts.append(seeds)
                break
        else:
            columns.append(Column([seeds]))
    return columns


def _parts(results: Sequence[Result]) -> list[list[Result]]:
    """A copy of a run counts once. Other weights of one seed, as of an earlier epoch, are no new seed."""
    parts: dict[tuple[str, int], list[Result]] = defaultdict(list)
    versions: dict[tuple[str, int], list[str]] = defaultdict(list)  # The weights of each seed
    for result in results:
        run = result.card["run"]
        key = json.dumps([result.recipe, run["shapes"], run["init_from"], result.test_sets], sort_keys=True)
        if run["weights"] not in (known := versions[key, run["config"]["seed_everything"]]):
            parts[key, len(known)].append(result)
            known.append(run["weights"])
    return list(parts.values())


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
