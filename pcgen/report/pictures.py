"""Contact sheets of input, output and truth."""

from collections import Counter
from collections.abc import Hashable, Sequence
from importlib.metadata import distribution

import numpy as np
from PIL import Image, ImageDraw, ImageFont

TILE, _MARGIN, _SUPERSAMPLE = 176, 20, 2
_GREY, _COLOURS = (120, 120, 120), {"output": (235, 120, 40), "truth": (50, 120, 215)}
_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"  # Pillow's own has no accents.
_DOT = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x * y) < 4]).T  # Pixels' offsets

Tile = np.ndarray | Image.Image  # An (N, 3) cloud, or a picture


def in_turn(categories: Sequence[Hashable], count: int) -> list[int]:
    """The first `count` indices, taking the categories in turn."""
    seen: Counter[Hashable] = Counter()
    turns = []
    for category in categories:
        turns.append(seen[category])
        seen[category] += 1
    return sorted(sorted(range(len(turns)), key=turns.__getitem__)[:count])


def as_picture(planes: np.ndarray) -> Image.Image:
    """From `(1 or 3, H, W)` bytes."""
    return Image.fromarray(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))


def contact_sheet(
    rows: dict[str, list[Tile]], titles: list[str], cameras: np.ndarray, floor: bool = False
) -> Image.Image:
    """One column per shape, under its title. Its `(N, 3)` clouds are drawn through its camera."""
    left = 3 * _MARGIN
    sheet = Image.new("RGB", (left + TILE * len(titles), _MARGIN + TILE * len(rows)), "white")
    pen, font = (
        ImageDraw.Draw(sheet),
        ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), 12),
    )
    for column, title in enumerate(titles):
        pen.text((left + TILE * (column + 0.5), _MARGIN / 2), title[:24], "black", anchor="mm", font=font)
    for row, (name, tiles) in enumerate(rows.items()):
        top = _MARGIN + TILE * row
        pen.text((left / 2, top + TILE / 2), name, "black", anchor="mm", font=font)
        for column, tile in enumerate(tiles):
            if not isinstance(tile, Image.Image):
                tile = _draw(tile, cameras[column], _COLOURS.get(name, _GREY), floor)
            sheet.paste(tile.resize((TILE, TILE), Image.Resampling.LANCZOS), (left + TILE * column, top))
    return sheet


def _draw(points: np.ndarray, camera: np.ndarray, colour: tuple[int, int, int], floor: bool) -> Image.Image:
    """Dots from back to front, darker with distance."""
    side = TILE * _SUPERSAMPLE
    picture = Image.new("RGB", (side, side), "white")
    pen = ImageDraw.Draw(picture)

    def project(points: np.ndarray) -> np.ndarray:
        return points @ camera.T * [side / 2, -side / 2, 1] + [side / 2, side / 2, 0]

    points = points[np.isfinite(points).all(1)].clip(-2, 2)
    if floor and len(points):
        height = points[:, 1].min()
        for step in np.linspace(-0.7, 0.7, 8):
            line = np.array([[step, height, -0.7], [step, height, 0.7]])
            for ends in (line, line[:, ::-1]):
                pen.line(project(ends)[:, :2].ravel().tolist(), "silver", _SUPERSAMPLE)
    dots = project(points)
    dots = dots[dots[:, 2].argsort()]
    shades = ((0.75 + 0.7 * dots[:, 2:]).clip(0.25, 1.3) * colour).clip(max=255).astype(np.uint8)
    x, y = (np.floor(dots[:, axis, None]).astype(int) + _DOT[axis] for axis in (0, 1))  # (N, pixels)
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < side)
    pixels = np.array(picture)
    pixels[y[inside], x[inside]] = shades.repeat(inside.sum(1), axis=0)  # The last to be assigned stays.
    return Image.fromarray(pixels)
