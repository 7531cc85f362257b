"""Shapes with their partial clouds, in the frame that the model works in."""

from functools import cached_property

import numpy as np

from pcgen.data.cutting import Cutter
from pcgen.data.dataset import EvaluationSet, Item, TrainingSet
from pcgen.data.module import ShapeData
from pcgen.data.scan_frame import ScanFrame
from pcgen.data.settings import DataSettings
from pcgen.data.store import Store
from pcgen.ops.picking import pick_points

_VIRTUAL_SCANS, _MEASURED_SHAPES = 8, 256


class PartialData(ShapeData):
    """Set `frame` before asking for any items: it may depend on the data."""

    frame: ScanFrame

    def __init__(
        self, settings: DataSettings, points: int | None, seed: int, cutter: Cutter, mirror: bool
    ) -> None:
        super().__init__(settings, points, False, seed, scans=0 if cutter.crops else _VIRTUAL_SCANS)
        self.cutter, self.mirror = cutter, mirror

    @cached_property
    def withheld(self) -> bool:
        """Whether no test shape has its truth."""
        return not self.store.point_counts[self._members("test")].any()

    def unusable(self, row: int) -> str | None:
        return None if self.store.splits[row] == "test" and self.withheld else super().unusable(row)

    def stored_radius(self, split: str) -> float:
        """Of the ball round the data's own origin that holds a spread of the split's shapes."""
        store, rows, radius = self.store, self.rows(split), 0.0
        for row in rows[:: len(rows) // _MEASURED_SHAPES + 1]:
            cloud = store.points(row) if store.point_counts[row] else store.partial(row, 0)
            radius = max(radius, float(np.linalg.norm(store.to_source(row, cloud), axis=1).max()))
        return radius

    def training_set(self) -> TrainingSet:
        return _TrainingPairs(self)

    def evaluation_set(self, split: str) -> EvaluationSet:
        return super().evaluation_set(split) if split == "train" else _EvaluationPairs(self, split)

    def known_shapes(self) -> EvaluationSet:
        return _EvaluationPairs(self, "train")


def _origin_and_size(store: Store, row: int, frame: ScanFrame) -> tuple[np.ndarray, float]:
    """`points * size + origin` takes a shape from its unit ball to the coordinates that `frame` expects."""
    return (store.centres[row], store.radii[row]) if frame.kind == "stored" else (np.zeros(3), 1.0)


class _TrainingPairs(TrainingSet):
    """`partial` and `truth` are augmented as one cloud, and both lie in the model's frame."""

    def __init__(self, data: PartialData) -> None:
        super().__init__(data)
        self.cutter, self.frame, self.mirror = data.cutter, data.frame, data.mirror

    def example(self, row: int, view: int, rng: np.random.Generator) -> Item:
        item = self.fetch(row, view, rng)
        scan = pick_points(self.cutter(self.store, row, None, rng), self.frame.points, rng)
        both = np.concatenate([item["truth"], scan * item.get("stretch", 1)])
        if self.frame.kind == "stored":
            origin, size = _origin_and_size(self.store, row, self.frame)
            both = both * size + origin
        if self.mirror:
            both[:, ::2] *= rng.choice([-1, 1], 2)
        both = self.augment(both, rng)
        framed = self.frame(both[self.points :], rng)
        truth = (both[: self.points] - framed.centre) / framed.scale
        return item | {"partial": framed.points, "truth": truth.astype(np.float32)}


class _EvaluationPairs(EvaluationSet):
    """Every case of each test shape, or one of each validation shape.

    `truth` stays in its unit ball, and `partial * scale + centre` lies on it.
    """

    def __init__(self, data: PartialData, split: str) -> None:
        super().__init__(data, split)
        self.cutter, self.frame = data.cutter, data.frame
        counts = [self.cutter.cases(self.store, row) for row in self.rows]
        turns = range(max(counts, default=0) if split == "test" else 1)
        picks = [(at, turn) for turn in turns for at, count in enumerate(counts) if turn < count]
        self.cases = [(self.row_seed(self.rows[at]) + turn) % counts[at] for at, turn in picks]
        self.rows, self.labels, self.views = (
            [column[at] for at, _ in picks] for column in (self.rows, self.labels, self.views)
        )

    def __getitem__(self, index: int) -> Item:
        item, row, case = super().__getitem__(index), self.rows[index], self.cases[index]
        rng = np.random.default_rng([self.row_seed(row), 3, case])
        origin, size = _origin_and_size(self.store, row, self.frame)
        scan = self.cutter(self.store, row, case, rng)
        framed = self.frame(scan.astype(np.float64) * size + origin, rng)
        return item | {
            "id": row + len(self.store) * case,
            "partial": framed.points,
            "distinct": min(len(scan), self.frame.points),  # The rest of `partial` repeats these.
            "centre": ((framed.centre - origin) / size).astype(np.float32),
            "scale": np.float32(framed.scale / size),
        }
