"""The usual figure of a paper: a column for each shape, a row for each run, and one camera."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pcgen.data.geometry import OBLIQUE_VIEW, cameras
from pcgen.report.contents import COLOURS, Section, View, drawable

_TILE, _LABEL, _TITLE = 1.25, 1.0, 0.25  # Inches
_DPI = 200
# Names stay text, and journals refuse the fonts of type 3.
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9}


def save_paper_figure(sections: Sequence[Section], path: Path) -> None:
    """Sections, which must have cases, lie one above the other, each under its title if there are several."""
    margin = _TITLE * (2 if len(sections) > 1 else 1)
    heights = [margin + _TILE * len(section.cases[0].views) for section in sections]
    width, height = _LABEL + _TILE * max(len(section.cases) for section in sections), sum(heights)
    with style.context(["default", _STYLE]):
        figure = Figure((width, height), _DPI)

        def write(x: float, y: float, text: str, weight: str = "normal") -> None:
            figure.text(x / width, 1 - y / height, text, ha="center", va="center", weight=weight)

        for number, section in enumerate(sections):
            top = sum(heights[:number]) + margin
            if len(sections) > 1:
                write(width / 2, top - 1.5 * _TITLE, section.table.title, "bold")
            for row, view in enumerate(section.cases[0].views):
                write(_LABEL / 2, top + _TILE * (row + 0.5), textwrap.fill(view.caption, 13, max_lines=7))
            for column, strip in enumerate(section.cases):
                left = _LABEL + _TILE * column
                write(left + _TILE / 2, top - _TITLE / 2, textwrap.fill(strip.title, 18, max_lines=1))
                for row, view in enumerate(drawable(strip), 1):
                    place = left / width, 1 - (top + _TILE * row) / height, _TILE / width, _TILE / height
                    _draw(figure.add_axes(place, xlim=(-1.1, 1.1), ylim=(-1.1, 1.1)), view)
        figure.savefig(path)


def _draw(axes: Axes, view: View) -> None:
    """Dots from back to front, darker with distance."""
    axes.set_axis_off()
    if view.picture:
        axes.imshow(view.picture.convert("RGB"), extent=(-0.95, 0.95, -0.95, 0.95), interpolation="lanczos")
    elif view.points is not None:
        dots = view.points @ cameras()[OBLIQUE_VIEW].T
        x, y, nearness = dots[dots[:, 2].argsort()].T
        light = (0.9 + 0.55 * nearness).clip(0.35, 1.35)
        colours = np.outer(light / 255, COLOURS[view.role]).clip(0, 1)
        axes.scatter(x, y, 3.5, colours, edgecolors=0.7 * colours, linewidths=0.2, rasterized=True)
    else:
        axes.text(0, 0, textwrap.fill(view.remark, 16), ha="center", va="center", color="grey")
