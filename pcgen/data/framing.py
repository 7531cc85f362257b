"""How a picture is put before a model, the same way in training and prediction."""

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

if TYPE_CHECKING:  # The workers of `prepare` need not load torch.
    from torch import Tensor

_GREY = {"black": 0, "white": 255}


def frame_view(view: np.ndarray, size: int, background: str) -> np.ndarray:
    """A store's `(H, W, 2 or 4)` view as `(1 or 3, size, size)` bytes."""
    planes = view.transpose(2, 0, 1)
    flat = planes[:-1] + (255 - planes[-1]) if background == "white" else planes[:-1].copy()
    if flat.shape[1:] == (size, size):
        return flat
    return np.stack([_squared(Image.fromarray(plane), size, background) for plane in flat])


def frame_image(image: Image.Image, size: int, background: str) -> np.ndarray:
    """Any picture as `(3, size, size)` bytes, with the background behind it and padding it to a square."""
    return frame_view(as_view(image, size), size, background)


def as_view(picture: Image.Image, size: int) -> np.ndarray:
    """`(H, W, 4)` bytes that fit in `size`: the colour over black, then the coverage."""
    picture = picture.convert("RGBA").convert("RGBa")
    return np.asarray(_fitted(picture, size) if max(picture.size) > size else picture)


def _fitted(picture: Image.Image, size: int) -> Image.Image:
    width, height = (max(round(side * size / max(picture.size)), 1) for side in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def _squared(plane: Image.Image, size: int, background: str) -> np.ndarray:
    square, plane = Image.new("L", (size, size), _GREY[background]), _fitted(plane, size)
    square.paste(plane, ((size - plane.width) // 2, (size - plane.height) // 2))
    return np.asarray(square)


def as_model_input(images: "Tensor") -> "Tensor":
    """`(B, 1 or 3, H, W)` bytes as `(B, 3, H, W)` in [0, 1]."""
    return (images / 255).expand(-1, 3, -1, -1).contiguous()
