"""A store's splits as loaders."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from pcgen.data.categories import choose_categories
from pcgen.data.dataset import EvaluationSet, Item, TrainingSet
from pcgen.data.discover import locate
from pcgen.data.loading import EpochSampler, create_loader, share
from pcgen.data.prepare import open_or_prepare
from pcgen.data.records import SURFACE_POINTS
from pcgen.data.settings import DataSettings
from pcgen.data.store import Store
from pcgen.errors import PcgenError, some_of

log = logging.getLogger(__name__)

_PLACES = ("row", "view", "support_row", "support_view")


class ShapeData(LightningDataModule):
    """Opens the data, preparing it first if it is raw. Clouds have `points` points, if the store does.

    `scans` asks for that many virtual scans of each raw shape that has no partial scans of its own.
    """

    def __init__(
        self,
        settings: DataSettings,
        points: int | None,
        images: bool,
        seed: int = 0,
        scans: int = 0,
        *,
        store: Store | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.images, self.seed = settings, images, seed
        self.store = store or _open(settings, points, images, scans)
        self.categories = choose_categories(settings.categories, set(self.store.categories), settings.root)
        counts = self.store.point_counts[np.isin(self.store.categories, self.categories)]
        self.points = _common_count(counts[counts > 0], points or SURFACE_POINTS)
        if points and self.points < points and not store:
            log.warning("Clouds will have %d points, as the data has too few for %d.", self.points, points)
        self.left_out: set[int] = set()
        self.start_worker: Callable[[int], None] | None = None
        self.resume_at = (0, 0)  # The epoch that training starts in, and its batches that are done

    @property
    def has_second_sample(self) -> bool:
        counts = self.store.point_counts[self.rows("val") + self.rows("test")]
        return bool(counts.any() and counts[counts > 0].min() >= 2 * self.points)

    def unusable(self, row: int) -> str | None:
        """Why a shape cannot serve, as words that follow "for"."""
        count = self.store.point_counts[row]
        if not count:
            return "having no true shape"
        if self.images and not self.store.view_counts[row]:
            return "having no picture"
        if count < self.points and self.store.splits[row] != "train":  # Only training may repeat points.
            return f"having fewer than {self.points:,} points"
        return None

    def rows(self, split: str) -> list[int]:
        return [row for row in self._members(split) if row not in self.left_out and not self.unusable(row)]

    def notes(self, split: str) -> list[str]:
        """The shapes that the source has in `split` but that were skipped or cannot serve, and why."""
        names = defaultdict(list)
        for row in self._members(split):
            if reason := self.unusable(row):
                names[reason].append(self.store.names[row])
        start = f"Left out of the {split} split"
        # A class whose shapes were all skipped is not among the store's.
        others = set(self.store.categories) - set(self.categories)
        skipped = [each for each in self.store.skipped if each.split == split and each.category not in others]
        return [
            *(f"{start}: {each.reason}" for each in skipped),
            *(f"{start} for {reason} ({len(each):,}): {some_of(each)}" for reason, each in names.items()),
        ]

    def require(self, split: str) -> None:
        """Refuse an empty split. A test's own scores tell of its gaps."""
        notes = self.notes(split)
        if not self.rows(split):
            remedy = "Add more shapes, or sort them into train, val and test folders."
            problem = f"{self.settings.root} has no {split} shapes in these classes."
            raise PcgenError("\n".join([problem, *notes[-3:], remedy]))
        for note in notes[-10:] if split != "test" else ():
            log.warning("%s", note)

    def leave_out(self, split: str, identities: Collection[str]) -> list[str]:
        """Drop from `split` every shape whose mesh is one of these, and give their names."""
        rows = [row for row in self.rows(split) if self.store.identities[row] in identities]
        self.left_out.update(rows)
        return [self.store.names[row] for row in rows]

    def only(self, categories: Sequence[str]) -> "ShapeData":
        """A plain `ShapeData` of some of the store's classes, which shares `left_out` with this one."""
        part = ShapeData(
            replace(self.settings, categories="all"), None, self.images, self.seed, store=self.store
        )
        part.categories, part.points, part.left_out = list(categories), self.points, self.left_out
        part.start_worker, part.resume_at = self.start_worker, self.resume_at
        return part

    def clouds(self, root: str | None = None) -> "ShapeData":
        """The same training shapes, or another data set's, as plain batches with no pictures."""
        if root:
            locate(root, f"replace {root} with its path, in the option that names it")
            settings = replace(self.settings, root=root, categories="all", up=None, layout=None)
            clouds = ShapeData(settings, self.points, False, self.seed)
            clouds.leave_out("train", self.store.identities_in("val", "test"))
            clouds.leave_out("val", self.store.identities_in("test"))
            clouds.start_worker, clouds.resume_at = self.start_worker, self.resume_at
            return clouds
        clouds = self.only(self.categories)
        in_use = {*self.rows("train"), *self.rows("val")}
        clouds.images, clouds.left_out = False, set(range(len(self.store))) - in_use
        return clouds

    def training_set(self) -> TrainingSet:
        return TrainingSet(self)

    def evaluation_set(self, split: str) -> EvaluationSet:
        return EvaluationSet(self, split)

    def known_shapes(self) -> EvaluationSet:
        """The training split, with one input for each shape."""
        return self.evaluation_set("train")

    def train_dataloader(self) -> DataLoader[Item]:
        return self.training_loader(self.training_set(), self.settings.batch_size)

    def val_dataloader(self) -> DataLoader[Item]:
        return self.evaluation_loader(self.evaluation_set("val"), self.settings.batch_size)

    def test_dataloader(self) -> DataLoader[Item]:
        return self.evaluation_loader(self.evaluation_set("test"), self.settings.batch_size)

    def transfer_batch_to_device(self, batch: Item, device: torch.device, dataloader_idx: int) -> Item:
        """A training batch's places in the store stay on the host: reading them back would wait for a GPU."""
        assert self.trainer is not None
        stay = {key: batch[key] for key in _PLACES if key in batch and self.trainer.training}
        moved = {key: value for key, value in batch.items() if key not in stay}
        return super().transfer_batch_to_device(moved, device, dataloader_idx) | stay

    def training_loader(self, items: Any, batch_size: int | None) -> DataLoader[Item]:
        """`items` is indexed by `(epoch, index)`. With no `batch_size`, each is a whole batch."""
        assert self.trainer is not None
        sampler = EpochSampler(len(items), self.seed, self.trainer.global_rank, self.trainer.world_size)
        sampler.epoch, sampler.skip = self.resume_at[0], self.resume_at[1] * (batch_size or 1)
        # A small last batch would give batch norm poor statistics.
        drop_last = batch_size is not None and len(sampler) > batch_size
        return self._loader(items, batch_size=batch_size, sampler=sampler, drop_last=drop_last)

    def evaluation_loader(self, items: Any, batch_size: int | None) -> DataLoader[Item]:
        assert self.trainer is not None
        mine = share(np.arange(len(items)), self.trainer.global_rank, self.trainer.world_size)
        return self._loader(items, batch_size=batch_size, sampler=mine)

    def _loader(self, items: Any, **options: Any) -> DataLoader[Item]:
        assert self.trainer is not None
        workers = self.settings.num_workers
        return create_loader(items, self.trainer, workers, worker_init_fn=self.start_worker, **options)

    def _members(self, split: str) -> list[int]:
        categories = set(self.categories)
        rows = enumerate(zip(self.store.splits, self.store.categories, strict=True))
        return [row for row, (part, category) in rows if part == split and category in categories]


def _open(settings: DataSettings, points: int | None, images: bool, scans: int) -> Store:
    root, image_size = settings.root, settings.image_size if images else 0
    # Enough for the truth, and for the floor's second sample.
    kept = settings.surface_points or max(SURFACE_POINTS, 2 * (points or 0))
    meshes = images and settings.stretch > 0  # A test asks for them too, so as to find its run's store.
    store = open_or_prepare(
        root, settings.categories, image_size, kept, scans, settings.up, settings.layout, meshes
    )
    if settings.up and set(store.ups) != {settings.up}:
        raise PcgenError(
            f"{root} was prepared with {' and '.join(sorted(set(store.ups)))} up, but data.up is "
            f"{settings.up}. Prepare it again with --up={settings.up}, or pass --data.up null."
        )
    if images and not store.image_size:
        raise PcgenError(f"{root} has no pictures. Prepare it again with --image_size {image_size}.")
    if images and store.image_size != image_size:
        log.warning(
            "The store's %d-pixel views are resized to data.image_size, %d.", store.image_size, image_size
        )
    return store


def _common_count(counts: np.ndarray, wanted: int) -> int:
    """The most points, up to `wanted`, that nine in ten clouds have. Very short ones have no say."""
    if not len(counts):
        return wanted
    counts = np.minimum(counts, wanted)
    return int(np.quantile(counts[counts > np.median(counts) / 2], 0.1, method="higher"))
