"""Which items each rank gets, in which order, and the loaders that fetch them."""

from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
import torch
from lightning import Trainer
from torch.utils.data import DataLoader, Dataset, Sampler


class EpochSampler(Sampler[tuple[int, int]]):
    """This rank's `(epoch, index)` keys. The key carries the epoch into long-lived worker processes."""

    def __init__(self, size: int, seed: int, rank: int, ranks: int) -> None:
        self.size, self.seed, self.rank, self.ranks, self.epoch = size, seed, rank, ranks, 0
        self.skip = 0  # Keys to leave out at the start of this epoch

    def set_epoch(self, epoch: int) -> None:
        # Not as a pass starts: a loader with workers may start one, fetch ahead and start again.
        if epoch != self.epoch:
            self.epoch, self.skip = epoch, 0

    def __len__(self) -> int:
        return -(-self.size // self.ranks)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.size)
        return iter([(self.epoch, index) for index in share(order, self.rank, self.ranks)[self.skip :]])


def share(order: np.ndarray, rank: int, ranks: int) -> list[int]:
    """Every rank gets as many, by wrapping round. Metrics count a shape that comes twice once."""
    return np.resize(order, -(-len(order) // ranks) * ranks)[rank::ranks].tolist()


def create_loader(
    items: Dataset[Any], trainer: Trainer, workers: int | None, **options: Any
) -> DataLoader[Any]:
    on_gpu = trainer.strategy.root_device.type == "cuda"
    if workers is None:
        workers = max(min(8, joblib.cpu_count() // trainer.num_devices - 1), 0) if on_gpu else 0
    return DataLoader(
        items,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=on_gpu,
        generator=torch.Generator(),  # The global one must be left as a resumed run restores it.
        **options,
    )
