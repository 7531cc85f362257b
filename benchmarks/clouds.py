"""Seeded pairs of clouds of the kinds that make a search easy or hard."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
import trimesh

KINDS = ("shapes", "blob", "flat", "clustered")


def cloud_pairs(
    kind: str, batch: int, points: int, meshes: Path | str | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Two float32 `(batch, points, 3)` tensors: a prediction and its truth.

    `shapes` pairs two different surfaces in the unit ball, which neighbour each other in `meshes` (a folder
    of OFF files) or are generated. `blob` sets an untrained model's small blob against such a surface.
    `flat` lies in one plane, and `clustered` in eight tight clusters of unequal weight.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, got {kind!r}")
    random = np.random.default_rng(0)
    pairs = [_pair(kind, points, meshes, random) for _ in range(batch)]
    a, b = (torch.from_numpy(np.stack(side).astype(np.float32)) for side in zip(*pairs, strict=True))
    return a, b


def _pair(kind: str, points: int, meshes: Path | str | None, random: np.random.Generator) -> list[np.ndarray]:
    if kind == "flat":
        return [random.uniform(-0.7, 0.7, (points, 3)) * (1, 1, 0) for _ in range(2)]
    if kind == "clustered":
        centres = random.uniform(-0.55, 0.55, (8, 3))
        return [
            random.choice(centres, points, p=random.dirichlet(np.full(8, 5.0)))
            + random.normal(0, 0.01, (points, 3))
            for _ in range(2)
        ]
    first, second = (_surface(mesh, points, random) for mesh in _two_meshes(meshes, random))
    return [random.normal(0, 0.03, (points, 3)) if kind == "blob" else first, second]


def _two_meshes(folder: Path | str | None, random: np.random.Generator) -> list[trimesh.Trimesh]:
    if folder is None:
        return [_table(random), _table(random)]
    paths = sorted(Path(folder).rglob("*.off"))
    if len(paths) < 2:
        raise ValueError(f"{folder} must hold at least two OFF files")
    first = random.integers(len(paths) - 1)
    return [_load(path) for path in paths[first : first + 2]]


@cache
def _load(path: Path) -> trimesh.Trimesh:
    return trimesh.load_mesh(path, process=False)


def _table(random: np.random.Generator) -> trimesh.Trimesh:
    """A top on four legs, with a back of any height."""
    width, depth, height, back = random.uniform((0.5, 0.5, 0.4, 0.1), 1.0)
    bounds = [[(0, 0, height), (width, depth, height + 0.06)], [(0, 0, height), (width, 0.06, height + back)]]
    bounds += [
        [(x, y, 0), (x + 0.06, y + 0.06, height)] for x in (0, width - 0.06) for y in (0, depth - 0.06)
    ]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=box) for box in bounds])


def _surface(mesh: trimesh.Trimesh, points: int, random: np.random.Generator) -> np.ndarray:
    cloud = trimesh.sample.sample_surface(mesh, points, seed=int(random.integers(2**31)))[0]
    cloud = cloud - cloud.mean(axis=0)
    return np.asarray(cloud / np.linalg.norm(cloud, axis=1).max())
