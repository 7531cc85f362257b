"""Contact sheets of input, output and truth."""

import numpy as np
from PIL import Image, ImageDraw

_TILE, _MARGIN, _SUPERSAMPLE = 176, 20, 2
_COLOURS = {"input": (120, 120, 120), "output": (235, 120, 40), "truth": (50, 120, 215)}

Tile = np.ndarray | Image.Image


def contact_sheet(rows: dict[str, list[Tile]], titles: list[str], cameras: np.ndarray) -> Image.Image:
    """One column per shape, under its title. Its `(N, 3)` clouds are drawn through its camera."""
    left = 3 * _MARGIN
    sheet = Image.new("RGB", (left + _TILE * len(titles), _MARGIN + _TILE * len(rows)), "white")
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(titles):
        pen.text((left + _TILE * (column + 0.5), _MARGIN / 2), title[:24], "black", anchor="mm", font_size=13)
    for row, (name, tiles) in enumerate(rows.items()):
        top = _MARGIN + _TILE * row
        pen.text((left / 2, top + _TILE / 2), name, "black", anchor="mm", font_size=13)
        for column, tile in enumerate(tiles):
            picture = (
                tile if isinstance(tile, Image.Image) else _draw(tile @ cameras[column].T, _COLOURS[name])
            )
            sheet.paste(
                picture.resize((_TILE, _TILE), Image.Resampling.LANCZOS), (left + _TILE * column, top)
            )
    return sheet


def _draw(points: np.ndarray, colour: tuple[int, int, int]) -> Image.Image:
    """Dots from back to front, darker with distance. `points` are in camera axes."""
    side = _TILE * _SUPERSAMPLE
    picture = Image.new("RGB", (side, side), "white")
    pen = ImageDraw.Draw(picture)
    points = points[np.isfinite(points).all(1)].clip(-2, 2)
    for x, y, nearness in points[points[:, 2].argsort()].tolist():
        light = min(max(0.75 + 0.7 * nearness, 0.25), 1.3)
        red, green, blue = (min(int(channel * light), 255) for channel in colour)
        pen.circle(((1 + x) * side / 2, (1 - y) * side / 2), _SUPERSAMPLE, (red, green, blue))
    return picture
