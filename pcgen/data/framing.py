"""How a picture is put before a model, the same way in training and prediction."""

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor

_RESAMPLE = Image.Resampling.BILINEAR
_GREY = {"black": 0, "white": 255}


def frame_view(view: np.ndarray, size: int, background: str) -> np.ndarray:
    """A store's `(H, W, 2)` view as `(1, size, size)` bytes."""
    grey = view[..., 0] + (255 - view[..., 1]) if background == "white" else view[..., 0].copy()
    if len(grey) != size:
        grey = np.array(Image.fromarray(grey).resize((size, size), _RESAMPLE))
    return grey[None]


def frame_image(image: Image.Image, size: int, background: str) -> np.ndarray:
    """Any picture as `(3, size, size)` bytes, with the background behind it and padding it to a square."""
    colour = (_GREY[background],) * 3
    flat = Image.alpha_composite(Image.new("RGBA", image.size, colour), image.convert("RGBA")).convert("RGB")
    return np.array(ImageOps.pad(flat, (size, size), _RESAMPLE, colour)).transpose(2, 0, 1)


def as_model_input(images: Tensor) -> Tensor:
    """`(B, 1 or 3, H, W)` bytes as `(B, 3, H, W)` in [0, 1]."""
    return (images / 255).expand(-1, 3, -1, -1).contiguous()
