"""Parts a picture's object from what lies behind it: by a mask, by transparency, or by a plain background.

Results are in Pillow's mode `RGBa`: the colour over black, then the coverage.
"""

import numpy as np
from PIL import Image, ImageChops

from pcgen.data.matting import as_bytes, border_of, matte
from pcgen.errors import PcgenError

FAINT = 32  # Less coverage than this is a shadow or noise, and no part of the outline.
_WORKING_SIDE = 512


def cut_out(picture: Image.Image, mask: Image.Image | None = None) -> Image.Image:
    """An RGBA picture's object, with one empty pixel all round it."""
    if mask:
        cut = masked(picture, mask)
    elif sum(picture.getchannel("A").histogram()[:128]) > 0.01 * picture.width * picture.height:
        cut = picture.convert("RGBa")
    else:  # Opaque, but perhaps for a screenshot's round corners
        cut = _off_plain_background(picture.convert("RGB"))
    left, top, right, bottom = _bounds(cut)
    return cut.crop((left - 1, top - 1, right + 1, bottom + 1))


def masked(picture: Image.Image, mask: Image.Image) -> Image.Image:
    """The part of an RGBA picture that an RGBA mask marks: by its transparency, or else by its brightness."""
    if abs(mask.width * picture.height / (mask.height * picture.width) - 1) > 0.02:
        raise PcgenError(
            f"it is {picture.width} x {picture.height} pixels, but its mask is {mask.width} x {mask.height}."
        )
    alpha = np.asarray(mask.getchannel("A"))
    marks = alpha if alpha.min() < 255 else np.asarray(mask.convert("L"))
    if not marks.any():
        raise PcgenError("its mask is empty. Paint the object white, on black.")
    # Masks come as 0 and 1 too, as lossy JPEG, and as black on white.
    levels = np.clip((np.arange(256) / marks.max() - 0.1) / 0.8, 0, 1)
    if levels[marks.min()] == 0 and levels[marks[border_of(marks.shape)]].mean() > 0.9:
        levels = 1 - levels
    coverage = Image.fromarray(as_bytes(255 * levels)[marks]).resize(picture.size, Image.Resampling.BILINEAR)
    coverage = ImageChops.darker(coverage, picture.getchannel("A"))
    return Image.merge("RGBA", [*_inner_colours(picture, coverage), coverage]).convert("RGBa")


def fitted(picture: Image.Image, side: int) -> Image.Image:
    """Shrunk, if it is larger than `side`."""
    if max(picture.size) <= side:
        return picture
    width, height = (max(round(each * side / max(picture.size)), 1) for each in picture.size)
    return picture.resize((width, height), Image.Resampling.BILINEAR)


def _bounds(cut: Image.Image) -> tuple[int, int, int, int]:
    if box := cut.getchannel(3).point(lambda coverage: coverage >= FAINT).getbbox():
        return box
    raise PcgenError("no object stands out from its background. If there is one, mark it with --mask.")


def _off_plain_background(picture: Image.Image) -> Image.Image:
    """An object that is small in a large picture is found first, and then cut out in more detail."""
    cut = matte(fitted(picture, _WORKING_SIDE))
    scale, (left, top, right, bottom) = max(picture.size) / max(cut.size), _bounds(cut)
    side = max(right - left, bottom - top)
    if scale == 1 or side > _WORKING_SIDE / 2:
        return cut
    box = (np.array([left, top, right, bottom]) + np.array([-1, -1, 1, 1]) * (side / 4 + 2)) * scale
    return matte(fitted(picture.crop(tuple(box.clip(0, picture.size * 2).tolist())), _WORKING_SIDE))


def _inner_colours(picture: Image.Image, coverage: Image.Image) -> list[Image.Image]:
    """Red, green and blue, where the outline takes them from just inside: its own hold some background."""
    from scipy import ndimage  # Slow to import

    inside = ndimage.minimum_filter(np.asarray(coverage) == 255, 3).astype(np.float32)
    share = ndimage.uniform_filter(inside, 5)
    outline, planes = (inside == 0) & (share > 0.01), []
    for plane in map(np.array, picture.split()[:3]):
        plane[outline] = as_bytes(ndimage.uniform_filter(plane * inside, 5)[outline] / share[outline])
        planes.append(Image.fromarray(plane))
    return planes
