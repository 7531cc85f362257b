"""`prepare` as a whole process, beside trimesh's sampling with Embree's ray casting, and how it scales."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trimesh

from pcgen.data.procedural import CLASSES, furniture
from pcgen.data.store import Store
from pcgen.io import write_points

from .processes import beside, pcgen, run, script, shapes
from .table import Figure, Row, Setup, Table

# It needs Linux.
_PEAKS = """
import sys
from pathlib import Path
from pcgen.data.prepare import prepare
prepare(sys.argv[1], sys.argv[2])
me = Path("/proc/self")
workers = [Path("/proc", pid) for task in me.glob("task/*/children") for pid in task.read_text().split()]
peaks = [int((each / "status").read_text().split("VmHWM:")[1].split()[0]) >> 10 for each in [me, *workers]]
print(peaks[0], max(peaks[1:], default=0))
"""


def small_meshes(setup: Setup, per_class: int) -> Path:
    """Generated ones have some 2,000 faces each, like the smaller half of ModelNet."""
    if setup.meshes:
        return Path(shapes(setup, per_class))
    (folder := setup.scratch / f"meshes-{per_class}").mkdir()
    for category in CLASSES:
        for number in range(per_class):
            mesh = trimesh.Trimesh(*furniture(category, number), process=False)
            mesh.subdivide().subdivide().export(folder / f"{category}_{number}.off")
    return folder


def large_mesh(setup: Setup, suffix: str) -> Path:
    (folder := setup.scratch / suffix).mkdir()
    trimesh.creation.torus(1, 0.4, major_sections=1000, minor_sections=500).export(folder / f"torus.{suffix}")
    return folder


def race(title: str, source: Path, target: float = -np.inf) -> Row:
    path, output = source.with_suffix(".h5"), source.with_suffix(".plain")
    ours, theirs = pcgen("prepare", source, path, "--up", "y"), script("prepare", source, output)
    store = Store(path)
    assert len(store) == len(list(output.iterdir()))
    rows = range(0, len(store), len(store) // 6 + 1)
    mine = np.array([[store.view(row, view)[..., 1] > 127 for view in range(12)] for row in rows])
    other = np.array([np.load(output / f"{Path(store.names[row]).name}.npz")["views"] > 0 for row in rows])
    # Each side takes the frame from its own sample, so outlines differ by a pixel or so.
    assert (mine & other).sum() > 0.8 * (mine | other).sum()
    return {"Input": title, **beside(ours, theirs, target)}


def races(setup: Setup) -> Iterator[Row]:
    if not setup.toy:  # So that no row is timed while kernels compile
        pcgen("prepare", "procedural:1", setup.scratch / "spare.h5")
    yield race("6 meshes", small_meshes(setup, 1))
    if not setup.toy:
        yield race("360 meshes", small_meshes(setup, 60), target=2)
        for suffix in ("off", "ply"):
            yield race(f"One {suffix.upper()} file of 1,000,000 faces", large_mesh(setup, suffix))


def peaks(title: str, source: object, store: Path) -> Row:
    seconds, output = run("-c", _PEAKS, source, store)
    main, worker = (Figure(int(each), "MB") for each in output.split())
    row = {"Input": title, "Time": Figure(seconds, "s"), "Main process": main}
    return row | ({"Largest worker": worker} if worker.value else {})


def scaling(setup: Setup) -> Iterator[Row]:
    store, points = setup.scratch / "scaling.h5", 10_000 if setup.toy else 10_000_000
    for count in () if setup.toy else (50, 400):
        yield peaks(f"{count * len(CLASSES):,} generated shapes", f"procedural:{count}", store)
    scan = trimesh.sample.sample_surface(trimesh.creation.torus(1, 0.4), points, seed=0)[0]
    write_points(setup.scratch / "scan" / "torus.ply", scan.astype(np.float32))
    yield peaks(f"A scan of {points:,} points, binary PLY", setup.scratch / "scan", store)


def tables(setup: Setup) -> Iterator[Table]:
    yield Table(
        "Preparing",
        "`pcgen prepare` from start to exit, for 8,192 points and 12 views of 224 pixels a shape. The script "
        "is trimesh's sampling with Embree's ray casting, on all cores; it casts one ray a pixel to pcgen's "
        "four samples, and compresses nothing. Outlines are checked against each other. Small inputs mostly "
        "time the imports.",
        races(setup),
    )
    yield Table("Preparing at scale", "The time and peak memory of a new process.", scaling(setup))
