"""`prepare` beside trimesh sampling with Embree ray casting, and how it scales.

python -m benchmarks.prepare [--meshes FOLDER] [speed] [scaling] [scan]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import trimesh
from tabulate import tabulate
from trimesh.ray.ray_pyembree import RayMeshIntersector

from benchmarks.timing import median_seconds
from pcgen.data.geometry import cameras
from pcgen.data.prepare import IMAGE_SIZE, prepare
from pcgen.data.procedural import CLASSES, furniture
from pcgen.data.records import SURFACE_POINTS
from pcgen.io import write_points

_PEAK = """
import sys
from pathlib import Path
from pcgen.data.prepare import prepare
prepare(sys.argv[1], sys.argv[2])
me = Path("/proc/self")
workers = [Path("/proc", pid) for task in me.glob("task/*/children") for pid in task.read_text().split()]
peaks = [int((each / "status").read_text().split("VmHWM:")[1].split()[0]) >> 10 for each in [me, *workers]]
print(peaks[0], max(peaks[1:], default=0))
"""


def peer(path: Path, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and 12 shaded views. It casts one ray a pixel to our four samples, and writes nothing."""
    mesh = trimesh.load_mesh(path, process=False)
    points = trimesh.sample.sample_surface(mesh, SURFACE_POINTS, seed=0)[0]
    centre = points.mean(0)
    radius = np.linalg.norm(points - centre, axis=1).max()
    axis = (np.arange(size) + 0.5) * 2 / size - 1
    grid = np.stack([*np.meshgrid(axis, -axis), np.full((size, size), 2)], -1).reshape(-1, 3) * radius
    caster, views = RayMeshIntersector(mesh), []
    for camera in cameras():
        faces = caster.intersects_first(grid @ camera + centre, np.broadcast_to(-camera[2], grid.shape))
        view = np.zeros(size * size, np.uint8)
        view[faces >= 0] = 50 + 200 * np.abs(mesh.face_normals[faces[faces >= 0]] @ camera[2])
        views.append(view.reshape(size, size))
    return (points - centre) / radius, np.stack(views)


def peer_on_all_cores(paths: list[Path], size: int) -> None:
    joblib.Parallel(min(len(paths), joblib.cpu_count()))(joblib.delayed(peer)(path, size) for path in paths)


def write_small_meshes(folder: Path, count: int) -> Path:
    """Some 2,000 faces each, like the smaller half of ModelNet."""
    folder.mkdir()
    for number in range(count):
        mesh = trimesh.Trimesh(*furniture(list(CLASSES)[number % len(CLASSES)], number), process=False)
        mesh.subdivide().subdivide().export(folder / f"{number}.off")
    return folder


def write_large_mesh(folder: Path, suffix: str) -> Path:
    folder.mkdir()
    trimesh.creation.torus(1, 0.4, major_sections=1000, minor_sections=500).export(folder / f"torus{suffix}")
    return folder


def speed(scratch: Path, meshes: Path | None) -> None:
    sets = {"small meshes": meshes or write_small_meshes(scratch / "small", 120)}
    sets |= {
        f"1,000,000 faces, {kind}": write_large_mesh(scratch / kind, f".{kind}") for kind in ("off", "ply")
    }
    rows = []
    for title, folder in sets.items():
        paths = sorted([*folder.rglob("*.off"), *folder.rglob("*.ply")])
        for size in (128, IMAGE_SIZE):
            rivals = {
                "pcgen": partial(prepare, folder, scratch / "store.h5", image_size=size, up="y"),
                "peer": partial(peer_on_all_cores, paths, size),
            }
            ours, theirs = (1e3 * each / len(paths) for each in median_seconds(rivals, rounds=3).values())
            rows.append([title, size, ours, theirs, theirs / ours])
    print(tabulate(rows, ["ms per shape", "pixels", "pcgen", "trimesh + Embree", "ratio"], floatfmt=".1f"))


def _in_new_process(source: object, store: Path) -> list[float]:
    """Seconds, and the peak megabytes of the main process and of the largest worker. It needs Linux."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-c", _PEAK, str(source), str(store)], text=True)
    return [time.perf_counter() - start, *map(int, output.split())]


def scaling(scratch: Path) -> None:
    prepare("procedural:1", scratch / "store.h5")  # Compiles the kernels.
    rows = [
        [count * len(CLASSES), *_in_new_process(f"procedural:{count}", scratch / "store.h5")]
        for count in (200, 2000)
    ]
    print(tabulate(rows, ["shapes", "seconds", "main MB", "worker MB"], floatfmt=".1f"))


def scan(scratch: Path) -> None:
    points = trimesh.sample.sample_surface(trimesh.creation.torus(1, 0.4), 10_000_000, seed=0)[0]
    rows = []
    for kind in ("ply", "pcd", "npy", "xyz"):
        write_points(scratch / f"scan_{kind}" / f"torus.{kind}", points.astype(np.float32))
        rows.append([kind, *_in_new_process(scratch / f"scan_{kind}", scratch / "store.h5")[:2]])
    print(tabulate(rows, ["10,000,000 points", "seconds", "MB"], floatfmt=".1f"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="*", help="Any of speed, scaling and scan (default: all).")
    parser.add_argument("--meshes", type=Path, help="A folder of real OFF files, in place of generated ones.")
    options = parser.parse_args()
    trials = {"speed": partial(speed, meshes=options.meshes), "scaling": scaling, "scan": scan}
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.trials or trials:
            trials[name](Path(scratch))


if __name__ == "__main__":
    main()
