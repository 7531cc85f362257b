"""HDF5 files that hold one cloud to a row."""

import io
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

import h5py
import numpy as np

from pcgen.data.layouts import Shape, entries
from pcgen.data.sources import File, stamp, without_padding
from pcgen.errors import PcgenError, reading
from pcgen.io import Mesh, as_cloud, finite_rows
from pcgen.io.arrays import hdf5_array
from pcgen.io.checks import check_bytes

MAX_TABLE_ROWS = 10_000_000
# A compressed chunk spans many rows, so decoded chunks are kept: this holds a file of ModelNet40 whole.
_CHUNK_CACHE = {"rdcc_nbytes": 52 * 2**20, "rdcc_nslots": 10_007}


def count_rows(file: File, key: str) -> int:
    with reading(file.location, "HDF5 file"), _open(file) as table:
        array = hdf5_array(table, key)
        if array.ndim != 3 or len(array) > MAX_TABLE_ROWS:
            raise PcgenError(f"'{key}' is {array.shape}, not up to {MAX_TABLE_ROWS:,} clouds. Copy it again.")
        check_bytes(array.nbytes // max(len(array), 1))
        return len(array)


def row_classes(file: File, key: str, rows: int, classes: Sequence[str]) -> list[str]:
    with reading(file.location, "HDF5 file"), _open(file) as table:
        array = hdf5_array(table, key)
        if array.size != rows:
            raise PcgenError(f"it has {array.size:,} labels for {rows:,} clouds. Copy it again.")
        labels = array[()].ravel().astype(int)
        if others := labels[(labels < 0) | (labels >= len(classes))].tolist():
            raise PcgenError(f"label {others[0]} is not one of the {len(classes)} classes. Copy it again.")
        return [classes[label] for label in labels]


def row_points(file: File, key: str, row: int) -> np.ndarray:
    with reading(f"row {row} of '{key}'", "cloud"):
        cloud = _kept_open(file, stamp(Path(file.on_disk)), key)[row]
        return without_padding(finite_rows(as_cloud(cloud[:, :3])))


def row_shape(file: File, key: str, row: int) -> Mesh:
    return Mesh(row_points(file, key, row))


def labelled_shapes(file: File, split: str, classes: Sequence[str]) -> Iterator[Shape]:
    """PointNet's arrangement: the arrays `data` and `label`."""
    for row, category in enumerate(row_classes(file, "label", count_rows(file, "data"), classes)):
        yield Shape(
            f"{file.path.stem}_{row:04}", category, split, partial(row_shape, file, "data", row), file
        )


def listed_tables(listing: File, tables: dict[str, File]) -> list[File]:
    """The lists hold folders of their authors' machines, so only the base names count."""
    names = dict.fromkeys(entry.rpartition("/")[2] for entry in entries(listing))
    if absent := [name for name in names if name not in tables]:
        raise PcgenError(f"{listing.path} lists {absent[0]}, which is missing. Copy it, or remove its line.")
    return [tables[name] for name in names]


def _open(file: File) -> h5py.File:
    return h5py.File(file.on_disk if file.member is None else io.BytesIO(file.read()), **_CHUNK_CACHE)


@lru_cache(maxsize=8)
def _kept_open(file: File, version: object, key: str) -> h5py.Dataset:
    return hdf5_array(_open(file), key)
