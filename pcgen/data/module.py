"""A store's splits as loaders."""

import logging
from collections.abc import Collection, Iterator
from dataclasses import replace

import joblib
import numpy as np
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Sampler

from pcgen.data.categories import choose_categories
from pcgen.data.dataset import EvaluationSet, Item, TrainingSet
from pcgen.data.prepare import SURFACE_POINTS, open_or_prepare
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError

log = logging.getLogger(__name__)


class EpochSampler(Sampler[tuple[int, int]]):
    """This rank's `(epoch, index)` keys. The key carries the epoch into long-lived worker processes."""

    def __init__(self, size: int, seed: int, rank: int, ranks: int) -> None:
        self.size, self.seed, self.rank, self.ranks, self.epoch = size, seed, rank, ranks, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-self.size // self.ranks)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.size)
        return ((self.epoch, index) for index in _share(order, self.rank, self.ranks))


def _share(order: np.ndarray, rank: int, ranks: int) -> list[int]:
    """Every rank gets as many, by wrapping round. Metrics count a shape that comes twice once."""
    return np.resize(order, -(-len(order) // ranks) * ranks)[rank::ranks].tolist()


class ShapeData(LightningDataModule):
    """Opens the data, preparing it first if it is raw. Clouds have `points` points, if the store does."""

    def __init__(self, settings: DataSettings, points: int | None, images: bool, seed: int = 0) -> None:
        super().__init__()
        self.settings, self.images, self.seed = settings, images, seed
        image_size = settings.image_size if images else 0
        # Enough for the truth, and for the floor's second sample.
        kept = settings.surface_points or max(SURFACE_POINTS, 2 * (points or 0))
        self.store = store = open_or_prepare(settings.root, settings.categories, image_size, kept)
        self.categories = choose_categories(settings.categories, set(store.categories), settings.root)
        self.left_out: set[int] = set()
        self.points = min(points or store.surface_points, store.surface_points)
        if images and not store.image_size:
            raise PcgenError(
                f"{settings.root} has no pictures. Prepare it again with --image_size {image_size}."
            )
        if images and store.image_size != image_size:
            log.warning(
                "The store's %d-pixel views are resized to data.image_size, %d.", store.image_size, image_size
            )

    @property
    def has_second_sample(self) -> bool:
        return self.store.surface_points >= 2 * self.points

    def rows(self, split: str) -> list[int]:
        members = zip(self.store.splits, self.store.categories, strict=True)
        return [
            row
            for row, (part, category) in enumerate(members)
            if part == split and category in self.categories and row not in self.left_out
        ]

    def leave_out(self, split: str, identities: Collection[str]) -> list[str]:
        """Drop from `split` every shape whose mesh is one of these, and give their names."""
        rows = [row for row in self.rows(split) if self.store.identities[row] in identities]
        self.left_out.update(rows)
        return [self.store.names[row] for row in rows]

    def clouds(self, root: str | None = None) -> "ShapeData":
        """The same training shapes, or all of another data set's, as plain batches with no pictures."""
        if root:
            return ShapeData(
                replace(self.settings, root=root, categories="all"), self.points, False, self.seed
            )
        clouds = ShapeData.__new__(ShapeData)
        clouds.__dict__.update(self.__dict__, images=False)
        return clouds

    def require(self, split: str) -> None:
        if not self.rows(split):
            raise PcgenError(f"{self.settings.root} has no {split} shapes in these classes. Add more shapes.")

    def evaluation_set(self, split: str) -> EvaluationSet:
        return EvaluationSet(*self._split(split), points=self.points)

    def train_dataloader(self) -> DataLoader[Item]:
        assert self.trainer is not None
        shapes = TrainingSet(*self._split("train"), points=self.points, seed=self.seed)
        sampler = EpochSampler(len(shapes), self.seed, self.trainer.global_rank, self.trainer.world_size)
        # A small last batch would give batch norm poor statistics.
        return self._loader(shapes, sampler, drop_last=len(sampler) > self.settings.batch_size)

    def val_dataloader(self) -> DataLoader[Item]:
        return self._evaluation_loader("val")

    def test_dataloader(self) -> DataLoader[Item]:
        return self._evaluation_loader("test")

    def _split(self, split: str) -> tuple[object, ...]:
        return self.store, self.rows(split), self.categories, self.settings, self.images

    def _evaluation_loader(self, split: str) -> DataLoader[Item]:
        assert self.trainer is not None
        shapes = self.evaluation_set(split)
        return self._loader(
            shapes, _share(np.arange(len(shapes)), self.trainer.global_rank, self.trainer.world_size)
        )

    def _loader(
        self, shapes: TrainingSet | EvaluationSet, sampler: EpochSampler | list[int], drop_last: bool = False
    ) -> DataLoader[Item]:
        assert self.trainer is not None
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        workers = self.settings.num_workers
        if workers is None:
            workers = min(8, joblib.cpu_count() // self.trainer.num_devices - 1) if on_gpu else 0
        return DataLoader(
            shapes,
            self.settings.batch_size,
            sampler=sampler,
            drop_last=drop_last,
            num_workers=max(workers, 0),
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
        )
