"""How a picture is put before a model, the same way in training, testing and prediction.

A view is `(H, W, 2 or 4)` bytes: the grey or colour over black, then the coverage.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image

from pcgen.data.silhouette import FAINT, cut_out, fitted, masked
from pcgen.errors import PcgenError

if TYPE_CHECKING:  # The workers of `prepare` need not load torch.
    from torch import Tensor

OBJECT_SHARE = 0.875  # Of the frame's side, which the longer side of the object's outline spans
LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Framing:
    """What a model's pictures look like. A checkpoint keeps these values under `image`.

    Args:
        size: Side of the square, in pixels.
        background: What lies behind the object.
        framing: `object` centres the object's outline and scales it to a fixed share of the frame, since a
            photo cannot know how the renderer's camera stood. `whole` fits in the whole picture.
        grey: Whether the model has seen no colour. `as_model_input` then takes it away.
        busy: Whether it has seen pictures whose object could not be found, and so can be given them.
    """

    size: int
    background: Literal["white", "black"] = "white"
    framing: Literal["object", "whole"] = "object"
    grey: bool = False
    busy: bool = False

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """`(1 or 3, size, size)` bytes."""
        colour, coverage = view.transpose(2, 0, 1)[:-1], view[..., -1]
        if self.background == "black":
            return self.place(colour, coverage)
        return 255 - self.place(coverage - np.minimum(colour, coverage), coverage)

    def photo(self, picture: Image.Image, mask: Image.Image | None = None) -> np.ndarray:
        """A user's RGBA picture, as it would come out of a store."""
        if self.framing == "object":
            try:
                return self(object_view(picture, self.size, mask))
            except PcgenError:
                if mask or not self.busy:
                    raise
        return self(whole_view(masked(picture, mask) if mask else picture, self.size))

    def place(self, planes: np.ndarray, coverage: np.ndarray) -> np.ndarray:
        """`(C, H, W)` bytes, moved into the frame and padded with zeros."""
        if self.framing == "whole" and coverage.shape == (self.size, self.size):
            return planes.copy()
        (height, width), share = coverage.shape, 1.0
        (left, right), (top, bottom) = (0.0, float(width)), (0.0, float(height))
        if self.framing == "object":
            (left, right), (top, bottom) = _extent(coverage.max(0)), _extent(coverage.max(1))
            share = OBJECT_SHARE
        side = max(right - left, bottom - top, 1) / share
        x, y = (left + right - side) / 2, (top + bottom - side) / 2
        # Pillow resamples only within an image, so a crop pads it first, as far as the filter reaches.
        margin = math.ceil(side / self.size) + 1
        x0, y0, padded = math.floor(x) - margin, math.floor(y) - margin, math.ceil(side) + 2 * margin + 1
        box, square = (x - x0, y - y0, x - x0 + side, y - y0 + side), (self.size, self.size)
        crops = (Image.fromarray(plane).crop((x0, y0, x0 + padded, y0 + padded)) for plane in planes)
        return np.stack([np.asarray(crop.resize(square, Image.Resampling.BILINEAR, box)) for crop in crops])


def whole_view(picture: Image.Image, size: int) -> np.ndarray:
    """An RGBA picture as a view that fits in `size`."""
    return np.asarray(fitted(picture.convert("RGBa") if picture.mode == "RGBA" else picture, size))


def object_view(picture: Image.Image, size: int, mask: Image.Image | None = None) -> np.ndarray:
    """Its object alone. It is cut out before it is shrunk, so a small one keeps its detail."""
    return whole_view(cut_out(picture, mask), size)


def _extent(profile: np.ndarray) -> tuple[float, float]:
    """Where the outline begins and ends along one axis, to a fraction of a pixel."""
    (covered,) = np.nonzero(profile >= FAINT)
    if not len(covered):
        return 0, len(profile)
    first, last = covered[0], covered[-1]
    return first + 1 - profile[first] / 255, last + profile[last] / 255


def as_model_input(images: "Tensor", grey: bool = False) -> "Tensor":
    """`(B, 1 or 3, H, W)` bytes as `(B, 3, H, W)` in [0, 1]."""
    images = images / 255
    if grey and images.shape[1] == 3:
        red, green, blue = images.split(1, 1)
        images = LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
    return images.expand(-1, 3, -1, -1).contiguous()
