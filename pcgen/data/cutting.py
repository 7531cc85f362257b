"""A shape's partial clouds: the scans in its store, or ShapeNet-55's crops (Yu et al., ICCV 2021)."""

import itertools
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pcgen.data.dataset import draw_points
from pcgen.data.store import Store
from pcgen.ops.picking import squared_distances

Difficulty = Literal["simple", "moderate", "hard", "all"]
REMOVED = {"simple": (0.25,), "moderate": (0.5,), "hard": (0.75,), "all": (0.25, 0.5, 0.75)}
_CORNERS = np.array(list(itertools.product((1.0, -1.0), repeat=3)))


def crop(points: np.ndarray, viewpoint: np.ndarray, share: float) -> np.ndarray:
    """`points` without the `share` of them that is nearest to `viewpoint`, in their own order."""
    removed, kept = int(share * len(points)), np.ones(len(points), bool)
    kept[np.argpartition(squared_distances(points, viewpoint), removed)[:removed]] = False
    return points.compress(kept, axis=0)


@dataclass(frozen=True)
class Cutter:
    """Gives partial clouds in the frame of `Store.points`.

    Args:
        crops: Crop even the shapes that have scans.
        difficulty: How much crops remove.
        noise: Deviation of Gaussian noise.
        even_points: Thin crops to this many points by farthest-point sampling.
    """

    crops: bool
    difficulty: Difficulty
    noise: float
    even_points: int | None

    def is_cropped(self, store: Store, row: int) -> bool:
        return bool(store.point_counts[row]) and (self.crops or not store.partial_counts[row])

    def cases(self, store: Store, row: int) -> int:
        """How many partial clouds a test has of the shape."""
        if self.is_cropped(store, row):
            return len(_CORNERS) * len(REMOVED[self.difficulty])
        return int(store.partial_counts[row])

    def __call__(self, store: Store, row: int, case: int | None, rng: np.random.Generator) -> np.ndarray:
        """One of the shape's cases, or with None, a random partial cloud for training."""
        if self.is_cropped(store, row):
            scan = self._crop(store.points(row), case, rng)
        else:
            scan = store.partial(row, int(rng.integers(self.cases(store, row))) if case is None else case)
        return scan + rng.normal(0, self.noise, scan.shape) if self.noise else scan

    def _crop(self, points: np.ndarray, case: int | None, rng: np.random.Generator) -> np.ndarray:
        shares = REMOVED[self.difficulty]
        if case is None:
            direction = rng.normal(size=3)
            scan = crop(points, direction / np.linalg.norm(direction), rng.uniform(shares[0], shares[-1]))
        else:
            level, corner = divmod(case, len(_CORNERS))
            scan = crop(points, _CORNERS[corner], shares[level])
        if self.even_points and self.even_points < len(scan):
            return draw_points(scan, self.even_points, True, rng)[0]
        return scan
