"""NPY, NPZ and HDF5."""

import io
import zipfile
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from pcgen.errors import PcgenError, some_of
from pcgen.io.checks import Mesh, as_cloud, check_bytes, check_whole

if TYPE_CHECKING:  # Slow to import
    import h5py

_CLOUD_NAMES = (
    "points",
    "xyz",
    "data",
    "vertices",
    "cloud",
    "pointcloud",
    "point_cloud",
    "pc",
    "coord",
    "pos",
)


def parse_npy(data: bytes) -> Mesh:
    stream = io.BytesIO(data)
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    if dtype.hasobject:
        raise PcgenError("it is pickled, and loading it could run code. Save a plain array of numbers.")
    check_whole(len(data), stream.tell() + np.prod(shape, dtype=object) * dtype.itemsize, "bytes")
    return Mesh(as_cloud(np.load(io.BytesIO(data), allow_pickle=False)))


def parse_npz(data: bytes) -> Mesh:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        member = members[_cloud_among(members)]
        check_bytes(member.file_size)
        return parse_npy(archive.read(member))


def parse_hdf5(data: bytes) -> Mesh:
    import h5py

    with h5py.File(io.BytesIO(data)) as file:
        array = hdf5_array(file, _cloud_among(file))
        if array.ndim == 3 and len(array) > 1:
            raise PcgenError(f"it holds {len(array):,} clouds. Save one cloud to a file.")
        check_bytes(array.nbytes)
        return Mesh(as_cloud(array[()]))


def hdf5_array(file: "h5py.File", name: str) -> "h5py.Dataset":
    """HDF5 has three ways to point into other files, and none is followed."""
    import h5py

    link = file.get(name, getlink=True)
    if link is None:
        raise PcgenError(f"it has no array '{name}', only {some_of(list(file))}. Copy it again.")
    array = file[name] if isinstance(link, h5py.HardLink) else None
    if not isinstance(array, h5py.Dataset) or array.external or array.is_virtual:
        raise PcgenError(f"its '{name}' is a group or a link. Save the array itself under that name.")
    return array


def _cloud_among(names: Collection[str]) -> str:
    likely = [name for name in names if name.lower() in _CLOUD_NAMES or len(names) == 1]
    if len(likely) != 1:
        raise PcgenError(f"it holds the arrays {some_of(list(names))}. Name only the cloud 'points'.")
    return likely[0]
