"""Image files."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pcgen.errors import reading
from pcgen.files import atomic_write

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def read_image(path: str | Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8-bit RGBA."""
    with reading(path, "image"), Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255 instead of scaling.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return image.convert("RGBA")


def write_image(path: Path, image: Image.Image) -> None:
    with atomic_write(path) as temporary:
        image.save(temporary)
