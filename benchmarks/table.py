"""What a benchmark hands to the runner. A part is a module with `tables(setup) -> Iterator[Table]`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Setup:
    scratch: Path  # An empty folder, removed afterwards.
    device: str = "cpu"
    meshes: Path | None = None  # A folder of real OFF files. Without one, shapes are generated.
    toy: bool = False  # The smallest sizes that reach every line and check, for tests.


@dataclass(frozen=True)
class Figure:
    """A measured number, and its target if it has one."""

    value: float
    unit: str = "x"
    at_least: float = -math.inf
    at_most: float = math.inf

    @property
    def missed(self) -> bool:
        return not self.at_least <= self.value <= self.at_most

    def __str__(self) -> str:
        unit = self.unit if self.unit in ("x", "%") else f" {self.unit}"
        text = (f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}") + unit
        target = self.at_least if self.value < self.at_least else self.at_most
        return f"**{text}, misses {target:,g}{unit}**" if self.missed else text


def milliseconds(seconds: float, at_most: float = math.inf) -> Figure:
    return Figure(1000 * seconds, "ms", at_most=at_most)


Row = Mapping[str, str | Figure]  # By column heading. A row may leave columns out.


@dataclass(frozen=True)
class Table:
    title: str
    method: str  # A sentence or two: what is timed, against what, and the target.
    rows: Iterable[Row]  # A generator, so that each row is printed as soon as it is measured.
