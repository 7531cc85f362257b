"""SOURCE OUTPUT: points and 12 views of each mesh, by trimesh and Embree on all cores."""

import sys
from pathlib import Path

import joblib
import numpy as np
import trimesh

from benchmarks.embree import cast_views

POINTS, IMAGE_SIZE = 8192, 224


def prepare(path: Path, output: Path) -> None:
    mesh = trimesh.load_mesh(path, process=False)
    points = trimesh.sample.sample_surface(mesh, POINTS, seed=0)[0]
    centre = points.mean(0)
    radius = np.linalg.norm(points - centre, axis=1).max()
    mesh.vertices = (mesh.vertices - centre) / radius
    np.savez(output / path.stem, points=(points - centre) / radius, views=cast_views(mesh, IMAGE_SIZE))


if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    output.mkdir()
    paths = sorted(source.rglob("*.*"))
    workers = joblib.cpu_count() if len(paths) > 8 else 1  # They take a second to start.
    joblib.Parallel(workers)(joblib.delayed(prepare)(path, output) for path in paths)
