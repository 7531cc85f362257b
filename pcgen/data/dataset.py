"""Items of a store. Every draw follows from a seed, the epoch and the shape, never from the loader."""

from collections import Counter
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from pcgen import ops
from pcgen.data.framing import frame_view
from pcgen.data.geometry import VIEWS
from pcgen.data.settings import DataSettings
from pcgen.data.store import Store
from pcgen.files import hash_number

Item = dict[str, Any]


def draw_points(pool: np.ndarray, count: int, farthest: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """`count` different points of `pool`, and the rest."""
    pool = pool.take(rng.permutation(len(pool)), axis=0)
    if not farthest:
        return [pool[:count], pool[count:]]
    picked = ops.farthest_point_sample(torch.from_numpy(pool)[None], count)[0].numpy()
    return [pool[picked], np.delete(pool, picked, axis=0)]


class _Split(Dataset[Item]):
    def __init__(
        self, store: Store, rows: list[int], categories: list[str], settings: DataSettings, images: bool
    ):
        self.store, self.rows, self.settings, self.images = store, rows, settings, images
        self.labels = [categories.index(store.categories[row]) for row in rows]
        self.farthest = settings.truth == "farthest"

    def __len__(self) -> int:
        return len(self.rows)

    def _seed(self, index: int) -> int:
        return hash_number(self.store.names[self.rows[index]])

    def _item(self, index: int, view: int, truth: np.ndarray) -> Item:
        row = self.rows[index]
        item = {"row": row, "label": self.labels[index], "view": view, "truth": truth}
        if self.images:
            settings = self.settings
            item["image"] = frame_view(self.store.view(row, view), settings.image_size, settings.background)
        return item


class TrainingSet(_Split):
    """Indexed by `(epoch, index)`. Each epoch has fresh points, and each 12 epochs show every view once."""

    def __init__(self, *split: Any, points: int, seed: int) -> None:
        super().__init__(*split)
        self.points, self.seed = points, seed

    def __getitem__(self, key: tuple[int, int]) -> Item:
        epoch, index = key
        seed = [self.seed, self._seed(index)]
        view = np.random.default_rng([*seed, 0, epoch // VIEWS]).permutation(VIEWS)[epoch % VIEWS]
        rng = np.random.default_rng([*seed, 1, epoch])
        truth, _ = draw_points(self.store.points(self.rows[index]), self.points, self.farthest, rng)
        return self._item(index, int(view), self._augment(truth, rng))

    def _augment(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.settings.rotation:
            angle = np.radians(self.settings.rotation * rng.uniform(-1, 1))
            sin, cos = np.sin(angle), np.cos(angle)
            points = points @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        if self.settings.jitter:
            points = points + self.settings.jitter * np.clip(rng.normal(0, 0.5, points.shape), -1, 1)
        return points.astype(np.float32)


class EvaluationSet(_Split):
    """The same points and view of a shape for every run, whatever its seed or its other categories."""

    def __init__(self, *split: Any, points: int) -> None:
        super().__init__(*split)
        self.points = points
        seen: Counter[str] = Counter()
        self.views = []
        for category in (self.store.categories[row] for row in self.rows):  # Each goes round all the views.
            self.views.append((hash_number(category) + seen[category]) % VIEWS)
            seen[category] += 1

    def __getitem__(self, index: int) -> Item:
        row, rng = self.rows[index], np.random.default_rng([self._seed(index), 2])
        truth, rest = draw_points(self.store.points(row), self.points, self.farthest, rng)
        item = self._item(index, self.views[index], truth)
        item["radius"] = np.float32(self.store.radii[row])
        if len(rest) >= self.points:
            item["second_sample"], _ = draw_points(rest, self.points, self.farthest, rng)
        return item
