"""A report as one HTML file, which holds all that it needs and may load nothing."""

import base64
import hashlib
import io
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image
from plotly.offline import get_plotlyjs

from pcgen.data.geometry import OBLIQUE_VIEW, cameras
from pcgen.report.charts import learning_curves, shot_curves
from pcgen.report.contents import COLOURS, REACH, Section, Strip, View, drawable
from pcgen.report.tables import text_rows

_ASSETS = files("pcgen.report") / "assets"
_LARGEST_PICTURE = 320
_ERROR_QUANTILE = 0.98  # Where the scale of errors ends, so that a few strays do not flatten it


def as_page(sections: Sequence[Section]) -> str:
    scripts = [get_plotlyjs(), *((_ASSETS / name).read_text("utf-8") for name in ("views.js", "charts.js"))]
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return jinja.from_string((_ASSETS / "page.html").read_text("utf-8")).render(
        sections=[_section(section) for section in sections],
        settings={"reach": REACH, "eye": cameras()[OBLIQUE_VIEW, 2].tolist(), "colours": COLOURS},
        style=Markup((_ASSETS / "page.css").read_text("utf-8")),
        scripts={_base64(hashlib.sha256(text.encode()).digest()): Markup(text) for text in scripts},
    )


def _section(section: Section) -> dict[str, Any]:
    table = section.table
    errors = [view.error for strip in section.cases for view in strip.views if view.error is not None]
    top = float(f"{np.quantile(np.concatenate(errors), _ERROR_QUANTILE):.2g}") if errors else 0
    header, *rows = text_rows(table, escape, Markup("<b>{}</b>").format)
    return {
        "title": table.title,
        "header": header[2:],
        "rows": list(zip(table.lines, rows, strict=True)),
        "table_notes": table.notes,
        "curves": learning_curves(table),
        "shots": shot_curves(table),
        "ranking": section.ranking,
        "top_error": top,
        "has_patches": any(view.patch is not None for strip in section.cases for view in strip.views),
        "cases": [_strip(strip, top) for strip in section.cases],
        "figures": [_strip(strip, top) for strip in section.figures],
        "notes": section.notes,
        "sheets": [(name, _address(sheet)) for name, sheet in section.sheets],
    }


def _strip(strip: Strip, top_error: float) -> dict[str, Any]:
    views = [_view(view, top_error) for view in drawable(strip)]
    return {"title": strip.title, "subtitle": strip.subtitle, "views": views}


def _view(view: View, top_error: float) -> dict[str, Any]:
    """A point takes two bytes for each coordinate, one for its error and one for its patch."""
    numbers = {}
    if view.points is not None:
        numbers["points"] = (view.points / REACH * 32767).round().astype("<i2")
    if view.error is not None and top_error:
        numbers["error"] = (np.minimum(view.error / top_error, 1) * 255).round().astype("u1")
    if view.patch is not None:
        numbers["patch"] = view.patch.astype(int).astype("u1")
    if picture := view.picture and view.picture.copy():
        picture.thumbnail((_LARGEST_PICTURE, _LARGEST_PICTURE))
    return {
        "caption": view.caption,
        "remark": view.remark,
        "role": view.role,
        "picture": picture and _address(picture),
        "numbers": {name: _base64(array.tobytes()) for name, array in numbers.items()},
    }


def _address(picture: Image.Image) -> str:
    buffer = io.BytesIO()
    picture.convert("RGB").save(buffer, "PNG")
    return f"data:image/png;base64,{_base64(buffer.getvalue())}"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
