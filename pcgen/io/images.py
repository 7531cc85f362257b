"""Image files."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pcgen.errors import PcgenError, reading
from pcgen.files import atomic_write


def read_image(path: str | Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8-bit RGBA."""
    with reading(path, "image"), Image.open(path) as stored:
        return as_rgba(stored)


def as_rgba(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255 instead of scaling.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise PcgenError("32-bit pixels have no fixed white. Save the picture with 8 or 16 bits.")
    return image.convert("RGBA")


def write_image(path: Path, image: Image.Image) -> None:
    with atomic_write(path) as temporary:
        image.save(temporary)
