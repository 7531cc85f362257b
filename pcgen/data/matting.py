"""Takes a plain background out of a picture. Pixels are `(3, H, W)` here, from 0 to 255."""

import numpy as np
from PIL import Image

from pcgen.errors import PcgenError

_PLAIN_SHARE, _MOST_NOISE = 0.8, 6.0  # Of a plain border: how much of it fits, and its median error
# How much of each ring of pixels must grow in contrast inwards, to be part of a soft outline. Shading
# alone can make much of the second do so.
_GROWING_SHARES = (0, 0.8, 0.4, 0.4, 0.4)
_MOST_RINGING = 0.15  # Of JPEG beside an edge, as a share of the edge's contrast
# Brightness, then two colour differences at half weight, since JPEG keeps those far less exactly.
_CONTRASTS = np.array([[0.299, 0.587, 0.114], [-0.084, -0.166, 0.25], [0.25, -0.209, -0.041]], np.float32)


def matte(picture: Image.Image) -> Image.Image:
    """An RGB picture's object, in Pillow's mode `RGBa`."""
    from scipy import ndimage  # Slow to import

    pixels = np.stack([np.asarray(plane) for plane in picture.split()], dtype=np.float32)
    background, tolerance = _plain_background(pixels)
    contrast, cut = _contrast(pixels - background), np.zeros((4, *pixels.shape[1:]), np.uint8)
    for box in ndimage.find_objects((contrast > tolerance).view(np.uint8)):  # One box, or none
        box = tuple(slice(max(span.start - 4, 0), span.stop + 4) for span in box)
        coverage = _coverage(contrast[box], _object_pixels(contrast[box], tolerance))
        colour = (pixels[:, *box] - (1 - coverage) * background[:, *box]).clip(0, 255 * coverage)
        cut[:3, *box], cut[3, *box] = as_bytes(colour), as_bytes(255 * coverage)
    return Image.merge("RGBa", [Image.fromarray(plane) for plane in cut])


def border_of(shape: tuple[int, ...]) -> np.ndarray:
    border = np.ones(shape, np.bool_)
    border[1:-1, 1:-1] = False
    return border


def as_bytes(values: np.ndarray) -> np.ndarray:
    return values.round().astype(np.uint8)


def _plain_background(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """A quadratic that fits the border, as under uneven light, and the contrast that noise does not reach."""
    rows, columns = border_of(pixels.shape[1:]).nonzero()
    down, across = (
        np.vander(np.linspace(-1, 1, side, dtype=np.float32), 3, True) for side in pixels.shape[1:]
    )
    is_used = np.add.outer(range(3), range(3)) <= 2  # Of the products of powers of y and x
    terms, colours = (down[rows, :, None] * across[columns, None])[:, is_used], pixels[:, rows, columns]
    errors, weights = (
        _contrast(colours - np.median(colours, 1, keepdims=True)),
        np.zeros((3, 3, 3), np.float32),
    )
    for _ in range(5):  # The object may touch the border, so the worst quarter has no say.
        kept = errors <= np.quantile(errors, 0.75)
        weights[:, is_used] = np.linalg.lstsq(terms[kept], colours.T[kept])[0].T
        errors = _contrast(colours - weights[:, is_used] @ terms.T)
    noise = float(np.median(errors))
    tolerance = 3 + 5 * noise
    if noise > _MOST_NOISE or np.mean(errors <= 2 * tolerance) < _PLAIN_SHARE:
        raise PcgenError(
            "its background is not plain all round, so the object cannot be found. "
            "Give a mask with --mask, or make the background transparent."
        )
    return down @ weights @ across.T, tolerance


def _object_pixels(contrast: np.ndarray, tolerance: float) -> np.ndarray:
    """Where a picture rings round its strong edges, a faint difference counts only if it fills an area."""
    from scipy import ndimage

    edge, found = ndimage.maximum_filter(contrast, 17).clip(tolerance), contrast > tolerance
    strong = contrast > tolerance + _MOST_RINGING * edge
    beside = ndimage.maximum_filter(strong, 7) & ~ndimage.maximum_filter(strong, 3)
    if beside.any() and np.mean(contrast[beside] > 1) > 0.2:
        found = strong | ndimage.grey_opening(found & ~strong, 5)
    pieces, count = ndimage.label(ndimage.maximum_filter(found, 5))
    areas = np.bincount(pieces[found], minlength=count + 1)
    return found & (areas >= 0.02 * areas.max())[pieces]  # Without specks


def _coverage(contrast: np.ndarray, found: np.ndarray) -> np.ndarray:
    """A pixel on the outline is a blend, with a share of the contrast that the object has beside it."""
    inside, beside = found, contrast
    for needed in _GROWING_SHARES:
        deeper = ~_largest_near(~inside)
        ring, wider = inside & ~deeper, _largest_near(beside)
        growing = np.count_nonzero(ring & (contrast < 0.9 * wider))
        if growing < needed * np.count_nonzero(ring):
            break
        inside, beside = deeper, wider
    return np.where(inside, 1, found * contrast / beside.clip(1))


def _largest_near(values: np.ndarray) -> np.ndarray:
    """Of each pixel and its four neighbours."""
    largest = values.copy()
    for ours, theirs in ((largest, values), (largest.T, values.T)):
        np.maximum(ours[1:], theirs[:-1], out=ours[1:])
        np.maximum(ours[:-1], theirs[1:], out=ours[:-1])
    return largest


def _contrast(differences: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(np.tensordot(_CONTRASTS, differences, 1)).sum(0))
