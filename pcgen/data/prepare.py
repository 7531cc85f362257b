"""The one pipeline from meshes to a store: sample, normalise, render, write."""

import logging
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import joblib
import numpy as np
from filelock import FileLock
from tqdm import tqdm

from pcgen import ops
from pcgen.data import discover
from pcgen.data.categories import choose_categories, wanted_categories
from pcgen.data.geometry import Y_UP, cameras, sample_surface, unit_ball
from pcgen.data.layouts import Shape
from pcgen.data.splits import complete_splits
from pcgen.data.store import Record, Skipped, Store, is_store, pack_view, write_store
from pcgen.errors import PcgenError, reading
from pcgen.files import cache_folder, digest, hash_number
from pcgen.io import Mesh

log = logging.getLogger(__name__)

IMAGE_SIZE, SURFACE_POINTS = 224, 8192
MAX_IMAGE_SIZE, MAX_SURFACE_POINTS = 2048, 1_000_000
# Raise it when the same files and settings would give another store, so that cached ones are not reused.
PIPELINE_VERSION = 1
# Fewer shapes than this are done before worker processes would have started.
_WORTH_WORKERS = 64


def prepare(
    source: str | Path,
    store: str | Path,
    categories: str | Sequence[str] = "all",
    image_size: int = IMAGE_SIZE,
    surface_points: int = SURFACE_POINTS,
) -> Store:
    """Sample and render a data set of meshes into a store.

    Args:
        source: A folder or archive of ModelNet or ShapeNetCore, or `procedural:N` for N shapes per class.
        store: The HDF5 file to write.
        categories: Class names or synset ids, or `all`.
        image_size: Side of each view in pixels; 0 renders none.
        surface_points: Points kept per shape, from which training and testing draw.
    """
    source, store = discover.locate(str(source)), Path(store)
    if not (0 <= image_size <= MAX_IMAGE_SIZE and 2 <= surface_points <= MAX_SURFACE_POINTS):
        raise PcgenError(
            f"image_size must be 0 to {MAX_IMAGE_SIZE:,} and surface_points 2 to {MAX_SURFACE_POINTS:,}; "
            f"got {image_size:,} and {surface_points:,}."
        )
    if store.exists() and not is_store(store):
        raise PcgenError(
            f"{store} exists and is not a pcgen store, so it is left alone. Choose another name."
        )
    with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as scratch:
        shapes, up = discover.find_shapes(source, Path(scratch))
        chosen = choose_categories(categories, {shape.category for shape in shapes}, source)
        shapes = complete_splits([shape for shape in shapes if shape.category in chosen])
        workers = joblib.Parallel(-1 if len(shapes) >= _WORTH_WORKERS else 1, return_as="generator")
        records = workers(joblib.delayed(_record)(shape, up, image_size, surface_points) for shape in shapes)
        interval = 0.2 if sys.stderr.isatty() else 15
        with tqdm(
            records, "Preparing", len(shapes), unit="shape", mininterval=interval, maxinterval=60
        ) as progress:
            write_store(store, progress, up, surface_points, image_size)
    prepared = Store(store)
    for skipped in prepared.skipped:
        log.warning("Skipped a %s shape. %s", skipped.split, skipped.reason)
    return prepared


def open_or_prepare(
    source: str, categories: str | Sequence[str], image_size: int, surface_points: int
) -> Store:
    """`source` itself if it is a store, or else the cached store for just these files and settings."""
    source = discover.locate(source)
    if is_store(Path(source)):
        return Store(Path(source))
    settings = (wanted_categories(categories), image_size, surface_points)
    path = cache_folder("stores") / f"{digest(PIPELINE_VERSION, discover.signature(source), settings)}.h5"
    with FileLock(path.with_suffix(".lock")):  # Runs that start together prepare once.
        if path.exists():
            return Store(path)
        log.info("Preparing %s, once, into %s", source, path)
        return prepare(source, path, categories, image_size, surface_points)


def _record(shape: Shape, up: str, image_size: int, surface_points: int) -> Record | Skipped:
    assert shape.split is not None
    try:
        with reading(shape.file.path if shape.file else shape.name, "mesh"):
            source = shape.load()
            mesh = Mesh(source.vertices @ Y_UP[up], source.faces)
            rng = np.random.default_rng(hash_number(shape.name))
            points, normals = sample_surface(mesh, surface_points, rng)
            centre, radius = unit_ball(points)
            vertices = (mesh.vertices - centre) / radius
            views = list(ops.rasterise(vertices, mesh.faces, cameras(), image_size)) if image_size else []
    except PcgenError as error:
        return Skipped(shape.category, shape.split, str(error))
    identity = digest(source.vertices.tobytes(), source.faces.tobytes())
    points, normals = ((points - centre) / radius).astype(np.float32), normals.astype(np.float16)
    packed = [pack_view(view) for view in views]
    return Record(shape.name, shape.category, shape.split, identity, centre, radius, points, normals, packed)
