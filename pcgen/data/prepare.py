"""The one pipeline from a raw data set to a store."""

import logging
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

import joblib
from filelock import FileLock
from tqdm import tqdm

from pcgen.data import discover
from pcgen.data.categories import choose_categories, wanted_categories
from pcgen.data.geometry import Y_UP
from pcgen.data.journal import Journal, as_payload
from pcgen.data.layouts import Shape
from pcgen.data.records import Recipe, Record, Skipped, make_record
from pcgen.data.splits import complete_splits
from pcgen.data.store import Store, is_store
from pcgen.data.store_writer import write_store
from pcgen.errors import PcgenError, unknown
from pcgen.files import cache_folder, digest

log = logging.getLogger(__name__)

IMAGE_SIZE = 224
MAX_IMAGE_SIZE, MAX_SURFACE_POINTS, MAX_SCANS = 2048, 1_000_000, 100
# Raise it when the same files and settings would give another store, so that cached ones are not reused.
PIPELINE_VERSION = 3
# Less than this is done before worker processes would have started.
_SHAPES_WORTH_WORKERS, _BYTES_WORTH_WORKERS = 64, 2**26


def prepare(
    source: str | Path,
    store: str | Path,
    categories: str | Sequence[str] = "all",
    image_size: int = IMAGE_SIZE,
    surface_points: int | None = None,
    scans: int = 0,
    up: str | None = None,
    layout: str | None = None,
    meshes: bool = False,
) -> Store:
    """Sample and render a data set into a store. After an interruption, the same call goes on.

    Args:
        source: A folder or archive of a benchmark or of your own shapes, or `procedural:N` per class.
        store: The HDF5 file to write.
        categories: Class names or synset ids, or `all`.
        image_size: Side of each view in pixels; 0 stores no pictures.
        surface_points: Points kept per shape. By default 8,192 of a mesh, and up to 16,384 of a cloud.
        scans: Virtual depth scans of each shape that has no partial scans of its own.
        up: The source's up axis, if it is not the usual one of its layout or format.
        layout: The layout's name, if the source could be read as several.
        meshes: Keep the meshes that the views are drawn from, for `data.stretch`.
    """
    source, store = discover.locate(str(source)), Path(store)
    _check(image_size, surface_points, scans, up)
    if store.exists() and not is_store(store):
        raise PcgenError(
            f"{store} exists and is not a pcgen store, so it is left alone. Choose another name."
        )
    key = _key(source, categories, image_size, surface_points, scans, up, layout, meshes)
    with (
        FileLock(cache_folder("locks") / digest(str(store.resolve()))),
        tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as scratch,
    ):
        shapes, layout = discover.find_shapes(source, Path(scratch), layout)
        # Both come before the choice of classes, so that a shape fares the same in any company.
        shapes, renders = complete_splits(shapes), not any(shape.images for shape in shapes)
        chosen = set(choose_categories(categories, {shape.category for shape in shapes}, source))
        shapes = [replace(shape, up=up or shape.up) for shape in shapes if shape.category in chosen]
        _write(store, key, shapes, Recipe(image_size, surface_points, scans, renders, meshes), layout)
    return Store(store)


def open_or_prepare(
    source: str,
    categories: str | Sequence[str],
    image_size: int,
    surface_points: int | None,
    scans: int = 0,
    up: str | None = None,
    layout: str | None = None,
    meshes: bool = False,
) -> Store:
    """`source` itself if it is a store, or else the cached store for just these files and settings."""
    source = discover.locate(source)
    settings = (categories, image_size, surface_points, scans, up, layout, meshes)
    if is_store(Path(source)):
        return Store(Path(source))
    path = cache_folder("stores") / f"{_key(source, *settings)}.h5"
    with FileLock(path.with_suffix(".lock")):  # Runs that start together prepare once.
        if path.exists():
            return Store(path)
        log.info("Preparing %s, once, into %s", source, path)
        store = prepare(source, path, *settings)
    log.info("Read as the layout %s, with %s up.", store.layout, store.up)
    for skipped in store.skipped:
        log.warning("Skipped a %s shape. %s", skipped.split, skipped.reason)
    return store


def _key(source: str, categories: str | Sequence[str], *settings: object) -> str:
    return digest(PIPELINE_VERSION, discover.signature(source), wanted_categories(categories), settings)


def _check(image_size: int, surface_points: int | None, scans: int, up: str | None) -> None:
    for name, value, least, most in [
        ("image_size", image_size, 0, MAX_IMAGE_SIZE),
        ("surface_points", surface_points, 2, MAX_SURFACE_POINTS),
        ("scans", scans, 0, MAX_SCANS),
    ]:
        if value is not None and not least <= value <= most:
            raise PcgenError(f"{name} must be {least} to {most:,}, not {value:,}.")
    if up and up not in Y_UP:
        raise unknown("up axis", up, Y_UP)


def _write(store: Path, key: str, shapes: list[Shape], recipe: Recipe, layout: str) -> None:
    store.parent.mkdir(parents=True, exist_ok=True)
    unfinished = store.with_name(f"{store.name}.unfinished")
    try:
        with unfinished.open("a+b") as file:
            journal = Journal(file, key)
            _fill(journal, shapes, recipe)
            first = next(iter(journal))
            if readable := any(isinstance(each, Record) for each in journal):
                write_store(store, journal, layout, recipe)
    except BrokenProcessPool:
        raise PcgenError(
            "A worker was killed, most likely for lack of memory. Run the command again with "
            "LOKY_MAX_CPU_COUNT=1 set, and it goes on where it stopped."
        ) from None
    except OSError as error:
        raise PcgenError(
            f"{store} could not be written, and is as it was: {error.strerror or error}. "
            "Once that is mended, the same command goes on where it stopped."
        ) from error
    unfinished.unlink()
    if not readable and isinstance(first, Skipped):
        raise PcgenError(f"No shape could be read. The first: {first.reason}")


def _fill(journal: Journal, shapes: list[Shape], recipe: Recipe) -> None:
    """Each shape goes to disk as soon as it is done, in any order, so that a slow one holds nothing back."""
    if done := len(journal.offsets):
        log.info("Going on after the %d shapes of an interrupted run.", done)
    left = {number: shape for number, shape in enumerate(shapes) if number not in journal.offsets}
    sizes = [shape.file.size for shape in left.values() if shape.file]
    parallel = len(left) >= _SHAPES_WORTH_WORKERS or sum(sorted(sizes)[:-1]) >= _BYTES_WORTH_WORKERS
    workers = joblib.Parallel(-1 if parallel else 1, return_as="generator_unordered")
    entries = workers(joblib.delayed(_entry)(number, shape, recipe) for number, shape in left.items())
    interval = 0.2 if sys.stderr.isatty() else 15
    with tqdm(
        entries, "Preparing", len(shapes), initial=done, unit="shape", mininterval=interval, maxinterval=60
    ) as progress:
        for entry in progress:
            journal.add(*entry)


def _entry(number: int, shape: Shape, recipe: Recipe) -> tuple[int, bytes]:
    return number, as_payload(make_record(shape, recipe))
