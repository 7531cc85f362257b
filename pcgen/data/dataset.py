"""Items of a store. Every draw follows from a seed, the epoch and the shape, never from the loader."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.utils.data import Dataset

from pcgen import ops
from pcgen.data.framing import Framing
from pcgen.data.geometry import cameras
from pcgen.data.picture_cache import PictureCache
from pcgen.data.recolouring import recoloured
from pcgen.data.stretching import draw_stretch
from pcgen.files import hash_number
from pcgen.ops.picking import pick_points

if TYPE_CHECKING:
    from pcgen.data.module import ShapeData

Item = dict[str, Any]

_PICTURES_SHARE = 0.2  # Of `data.cache_gb`, and on top of it
_CAMERAS = cameras()


def draw_points(pool: np.ndarray, count: int, farthest: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """`count` different points of `pool`, and the rest. A pool that is too small is repeated."""
    pool = pool.take(rng.permutation(len(pool)), axis=0)
    if len(pool) < count:
        return [np.resize(pool, (count, 3)), pool[:0]]
    if not farthest:
        return [pool[:count], pool[count:]]
    picked = ops.farthest_point_sample(torch.from_numpy(pool)[None], count)[0].numpy()
    return [pool[picked], np.delete(pool, picked, axis=0)]


class ShapeSet(Dataset[Item]):
    """One split. It copies what it needs of `data`, which holds the trainer and so cannot go to workers."""

    def __init__(self, data: "ShapeData", split: str) -> None:
        self.store, self.settings, self.rows = data.store, data.settings, data.rows(split)
        self.points, self.images, self.seed = data.points, data.images, data.seed
        self.label_of = {category: label for label, category in enumerate(data.categories)}
        self.labels = [self.label_of[self.store.categories[row]] for row in self.rows]
        self.farthest = self.settings.truth == "farthest"
        self.framing = Framing(self.settings.image_size, self.settings.background, self.settings.framing)
        self.second_sample = False

    def __len__(self) -> int:
        return len(self.rows)

    def row_seed(self, row: int) -> int:
        return hash_number(self.store.names[row])

    def view_count(self, row: int) -> int:
        return int(self.store.view_counts[row]) if self.images else 1

    def fetch(self, row: int, view: int, rng: np.random.Generator) -> Item:
        """Any row of the chosen categories, with no `truth` if that is withheld."""
        store = self.store
        item: Item = {"row": row, "label": self.label_of[store.categories[row]], "view": view}
        item["radius"] = np.float32(store.radii[row])
        if store.point_counts[row]:
            item |= self.clouds(row, rng)
        if self.images:
            item["image"] = self.picture(item, rng)
        return item

    def clouds(self, row: int, rng: np.random.Generator) -> Item:
        truth, rest = draw_points(self.store.points(row), self.points, self.farthest, rng)
        if not self.second_sample:
            return {"truth": truth}
        return {"truth": truth, "second_sample": draw_points(rest, self.points, self.farthest, rng)[0]}

    def picture(self, item: Item, rng: np.random.Generator) -> np.ndarray:
        return self._pictures(item["row"], item["view"])

    @cached_property
    def _pictures(self) -> PictureCache:
        return PictureCache(self.store, self.framing, _PICTURES_SHARE * self.settings.cache_gb * 1e9)


class TrainingSet(ShapeSet):
    """Indexed by `(epoch, index)`. Each epoch has fresh points, and a shape shows all its views in turn."""

    def __init__(self, data: "ShapeData") -> None:
        super().__init__(data, "train")

    def __getitem__(self, key: tuple[int, int]) -> Item:
        epoch, index = key
        row = self.rows[index]
        seed, views = [self.seed, self.row_seed(row)], self.view_count(row)
        cycle, turn = divmod(epoch, views)
        view = np.random.default_rng([*seed, 0, cycle]).permutation(views)[turn] if views > 1 else 0
        return self.example(row, int(view), np.random.default_rng([*seed, 1, epoch]))

    def example(self, row: int, view: int, rng: np.random.Generator) -> Item:
        """`fetch`, augmented, and with what only training may know."""
        item = self.fetch(row, view, rng)
        if self.images and self.store.is_drawn:
            item["camera"] = view
        return item | {"truth": self.augment(item["truth"], rng)}

    def clouds(self, row: int, rng: np.random.Generator) -> Item:
        """With `data.stretch`, also the factors that whatever else shows the shape must follow."""
        pool, stretch = self.store.points(row), self.settings.stretch
        if self.farthest or len(pool) < self.points:
            truth = draw_points(pool, self.points, self.farthest, rng)[0]
        else:
            truth = pick_points(pool, self.points, rng)
        if not stretch:
            return {"truth": truth}
        can_follow = not self.images or self.store.has_mesh[row]
        factors = draw_stretch(pool, stretch, rng) if can_follow else np.ones(3, np.float32)
        return {"truth": truth * factors, "stretch": factors}

    def picture(self, item: Item, rng: np.random.Generator) -> np.ndarray:
        store, settings, row = self.store, self.settings, item["row"]
        if settings.stretch and store.has_mesh[row]:
            vertices, faces = store.mesh(row)
            camera = _CAMERAS[item["view"], None]
            view = ops.Triangles(vertices * item["stretch"], faces).render(camera, store.image_size)[0]
        elif settings.recolours:
            view = store.view(row, item["view"], settings.framing)
        else:
            return super().picture(item, rng)
        if not settings.recolours:
            return self.framing(view)
        return recoloured(view, self.framing, settings.colour_jitter, settings.random_background, rng)

    def learnt_framing(self) -> Framing:
        """With what a model will have seen, judged by up to 100 of the pictures."""
        if not self.images:
            return self.framing
        views = [self.store.view(row, 0, self.settings.framing) for row in self.rows[:: len(self) // 100 + 1]]
        # Lossy files of grey pictures have a trace of colour.
        grey = all(np.ptp(view[..., :-1], axis=2).max() <= 8 for view in views)
        opaque = sum(int(view[..., -1].min()) == 255 for view in views)
        return replace(
            self.framing, grey=grey and not self.settings.colour_jitter, busy=opaque > len(views) / 10
        )

    def augment(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.settings.rotation:
            angle = np.radians(self.settings.rotation * rng.uniform(-1, 1))
            sin, cos = np.sin(angle), np.cos(angle)
            points = points @ np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        if self.settings.jitter:
            points = points + self.settings.jitter * np.clip(rng.normal(0, 0.5, points.shape), -1, 1)
        return points.astype(np.float32, copy=False)


class EvaluationSet(ShapeSet):
    """The same points and view of a shape for every run, whatever its seed or its other categories."""

    def __init__(self, data: "ShapeData", split: str) -> None:
        super().__init__(data, split)
        self.second_sample = split != "train" and data.has_second_sample
        seen: Counter[str] = Counter()
        self.views = []
        for row in self.rows:  # Each category goes round all the views.
            category = self.store.categories[row]
            self.views.append((hash_number(category) + seen[category]) % self.view_count(row))
            seen[category] += 1

    def __getitem__(self, index: int) -> Item:
        row = self.rows[index]
        return self.fetch(row, self.views[index], np.random.default_rng([self.row_seed(row), 2]))
