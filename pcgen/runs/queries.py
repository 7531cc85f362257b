"""A user's picture or cloud, made ready for a trained model, with the way back to its own frame."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from pcgen import io
from pcgen.data.framing import Framing, as_model_input
from pcgen.data.geometry import Y_UP, Z_UP_FORMATS, points_of, unit_ball
from pcgen.data.records import CLOUD_POINTS
from pcgen.data.scan_frame import FramedScan, frame_scan
from pcgen.data.sources import without_padding
from pcgen.errors import PcgenError, reading, unknown
from pcgen.io.images import as_rgba

log = logging.getLogger(__name__)

Source = str | Path | Image.Image | np.ndarray | Tensor
About = Mapping[str, Any]  # A checkpoint's plain values
_STANDARD_UP = {".glb": "y", ".las": "z", ".laz": "z"}


@dataclass(frozen=True)
class Query:
    tensor: Tensor  # (3, S, S), or (M, 3)
    frame: FramedScan


def up_axis(about: About, given: str | None, suffix: str = "") -> str:
    """As the training data lay, unless the format's standard says otherwise and no `data.up` overruled it."""
    if given:
        if given not in Y_UP:
            raise unknown("up axis", given, Y_UP)
        return given
    if about["config"]["data"].get("up"):
        return about["up"]
    return _STANDARD_UP.get(suffix.lower()) or about["up"]


def input_up_axis(about: About, given: str | None, suffix: str) -> str:
    up = up_axis(about, given, suffix)
    if not given and up != "z" and suffix.lower() in Z_UP_FORMATS:
        log.warning(
            "%s files are read with %s up, like the training data. If they have z, pass --up z.", suffix, up
        )
    return up


def unit_frame(up: str) -> FramedScan:
    """For a shape that has no place of its own."""
    return FramedScan(np.empty((0, 3), np.float32), np.zeros(3), 1.0, up)


def picture_query(source: Source, mask: Source | None, about: About, up: str | None) -> Query:
    framing, picture = Framing(**about["image"]), _as_picture(source)
    marks = None if mask is None else _as_picture(mask)
    with reading(_name(source), "picture"):
        pixels = torch.from_numpy(framing.photo(picture, marks))
    return Query(as_model_input(pixels[None], framing.grey)[0], unit_frame(up_axis(about, up)))


def cloud_query(source: Source, about: About, up: str | None) -> Query:
    shape = _as_shape(source)
    up = input_up_axis(about, up, Path(_name(source)).suffix)
    with reading(_name(source), "cloud"):
        cloud = points_of(shape, CLOUD_POINTS) if len(shape.faces) else without_padding(shape.vertices)
        cloud = cloud.astype(shape.vertices.dtype, copy=False)
        frame = (
            frame_scan(cloud, {**about, "up": up}) if "scan_frame" in about else _in_ball(cloud, about, up)
        )
    return Query(torch.from_numpy(frame.points), frame)


def _in_ball(cloud: np.ndarray, about: About, up: str) -> FramedScan:
    """As in training, a cloud that is too small is repeated."""
    (centre, radius), count = unit_ball(cloud), about["points"]
    points = (points_of(io.Mesh(cloud), count) - centre) @ Y_UP[up] / radius
    return FramedScan(
        np.resize(points, (count, 3)).astype(np.float32), centre @ Y_UP[up], radius, up, cloud.dtype
    )


def _name(source: Source) -> str:
    return str(source) if isinstance(source, str | Path) else "The input"


def _as_shape(source: Source) -> io.Mesh:
    if isinstance(source, Image.Image) or Path(_name(source)).suffix.lower() in io.IMAGE_SUFFIXES:
        raise PcgenError(f"{_name(source)}: this model reads clouds or meshes, not pictures.")
    if isinstance(source, str | Path):
        return io.read_shape(source)
    with reading(_name(source), "cloud"):
        return io.Mesh(io.finite_rows(io.as_cloud(_as_array(source))))


def _as_picture(source: Source) -> Image.Image:
    if isinstance(source, str | Path):
        if Path(source).suffix.lower() in io.SHAPE_SUFFIXES:
            raise PcgenError(f"{source}: this model reads pictures, such as PNG or JPEG, not clouds.")
        return io.read_image(source)
    with reading(_name(source), "picture"):
        return as_rgba(source if isinstance(source, Image.Image) else _from_array(_as_array(source)))


def _from_array(given: np.ndarray) -> Image.Image:
    pixels = given[0] if given.ndim == 4 and len(given) == 1 else given
    if pixels.ndim == 3 and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim not in (2, 3) or min(pixels.shape[:2]) <= 4 or pixels[0, 0].size not in (1, 2, 3, 4):
        raise PcgenError(f"a picture must be (H, W), (H, W, C) or (C, H, W), but this is {given.shape}.")
    white = 1 if pixels.dtype.kind in "bf" else 255
    if not 0 <= pixels.min() <= pixels.max() <= white + 1e-3:
        raise PcgenError(
            f"a picture of {pixels.dtype} must hold 0 to {white}, not {pixels.min():g} to {pixels.max():g}."
        )
    return Image.fromarray((pixels.squeeze() * np.float32(255 / white)).round().astype(np.uint8))


def _as_array(source: Source) -> np.ndarray:
    if not isinstance(source, Tensor):
        return np.asarray(source)
    return (source.float() if source.dtype == torch.bfloat16 else source).numpy(force=True)
