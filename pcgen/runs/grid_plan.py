"""The runs of a grid: every combination of some options' values, each with a name that tells which."""

import itertools
import math
import re
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pcgen.data.categories import choose_categories
from pcgen.data.discover import find_shapes, locate
from pcgen.data.store import Store, is_store
from pcgen.errors import PcgenError
from pcgen.files import cache_folder, digest
from pcgen.runs.config import merge, resolve
from pcgen.runs.layers import parse_options

MAX_RUNS = 10_000
SEED, CATEGORIES = "seed_everything", "data.categories"
_LONGEST_NAME = 120
Choice = dict[str, str]  # A value for each option that varies


@dataclass(frozen=True)
class Cell:
    name: str
    options: list[str]  # For `pcgen fit`


def plan(options: Sequence[str], axes: Mapping[str, Sequence[str]], per_category: bool) -> list[Cell]:
    _require_few(math.prod(map(len, axes.values())))
    combinations = itertools.product(*map(dict.fromkeys, axes.values()))
    choices = [dict(zip(axes, values, strict=True)) for values in combinations]
    if per_category:
        choices = [each | {CATEGORIES: name} for each in choices for name in _categories(options, each)]
        _require_few(len(choices))
    for choice in choices:  # Always in the name, and last, so that more seeds can be added later.
        seed = choice.pop(SEED, None) or merge(parse_options(_options(options, choice))).get(SEED, 0)
        choice[SEED] = str(seed)
    uses = Counter(_name(choice).lower() for choice in choices)
    cells = []
    for choice in choices:
        name = _name(choice)
        if uses[name.lower()] > 1 or len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}_{digest(choice)[:8]}"
        cells.append(Cell(name, _options(options, choice)))
    return list({cell.name: cell for cell in cells}.values())


def _require_few(runs: int) -> None:
    if runs > MAX_RUNS:
        raise PcgenError(f"This grid has {runs:,} runs, and the limit is {MAX_RUNS:,}. Vary fewer options.")


def _options(shared: Sequence[str], choice: Choice) -> list[str]:
    """A varied config comes first, as the shared options are meant to change it."""
    config = [f"--config={choice['config']}"] if "config" in choice else []
    return [*config, *shared, *(f"--{key}={value}" for key, value in choice.items() if key != "config")]


def _name(choice: Choice) -> str:
    """Such as `primitives-8_lr-0.001_seed-0`."""
    parts = []
    for key, value in choice.items():
        label = "seed" if key == SEED else key.removesuffix(".name").rpartition(".")[2]
        value = Path(value).stem if key == "config" else Path(value).name if key == "data.root" else value
        text = value if key in ("config", "model.name", CATEGORIES) else f"{label}-{value}"
        parts.append(re.sub(r"(?:[^\w.]|\.\.)+", "-", text).strip("-."))
    return "_".join(parts)


def _categories(options: Sequence[str], choice: Choice) -> list[str]:
    data = resolve(parse_options(_options(options, choice)))["data"]
    return choose_categories(data["categories"], _present(locate(data["root"]), data["layout"]), data["root"])


@cache
def _present(root: str, layout: str | None) -> set[str]:
    """The data's classes. Raw data is only listed, not prepared."""
    if is_store(Path(root)):
        return set(Store(Path(root)).categories)
    with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as scratch:
        return {shape.category for shape in find_shapes(root, Path(scratch), layout)[0]}
