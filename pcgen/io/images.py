"""Image files."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pcgen.errors import PcgenError, reading
from pcgen.files import atomic_write
from pcgen.io.checks import check_bytes

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# Pillow goes by content, and would hand PostScript to another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP")


def read_image(path: str | Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in 8-bit RGBA."""
    with reading(path, "image"):
        check_bytes(Path(path).stat().st_size)
        return parse_image(Path(path).read_bytes())


def parse_image(data: bytes) -> Image.Image:
    try:
        return as_rgba(Image.open(io.BytesIO(data), formats=_FORMATS))
    except Image.UnidentifiedImageError:
        raise PcgenError(f"not a readable image. Save it as one of {', '.join(_FORMATS)}.") from None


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
