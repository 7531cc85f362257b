"""What a report shows, however it is drawn."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from PIL import Image

from pcgen.report.comparison import Comparison

_MOST_POINTS = 2048  # Of a drawn cloud
REACH = 1.5  # How far from its strip's centre a point is drawn, where the shape reaches 1
COLOURS = {"input": (135, 140, 148), "output": (240, 135, 60), "truth": (70, 135, 220)}


@dataclass(frozen=True)
class View:
    """A cloud, a picture, or neither, where a run has nothing to show."""

    caption: str
    remark: str = ""
    role: Literal["input", "output", "truth"] = "output"
    picture: Image.Image | None = None
    points: np.ndarray | None = None  # (N, 3), y up
    error: np.ndarray | None = None  # (N,), the distance to the truth, whose radius is 1
    patch: np.ndarray | None = None  # (N,)


@dataclass(frozen=True)
class Strip:
    """Views that share a frame and a camera."""

    title: str
    subtitle: str
    views: list[View]


@dataclass
class Section:
    """All that is shown of one comparison."""

    table: Comparison
    ranking: str  # The metric that its cases were chosen by
    cases: list[Strip] = field(default_factory=list)
    figures: list[Strip] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # By run, the picture that a test saved, if its outputs cannot be made again
    sheets: list[tuple[str, Image.Image]] = field(default_factory=list)


def drawable(strip: Strip) -> list[View]:
    """Its views, thinned, in the frame in which the truth, or else all of its clouds, fill the unit ball."""
    clouds = [(view.role, view.points) for view in strip.views if view.points is not None]
    framing = [points for role, points in clouds if role == "truth"] or [points for _, points in clouds]
    points = np.concatenate([np.empty((0, 3)), *framing])
    points = points[np.isfinite(points).all(1)]
    centre = (points.min(0) + points.max(0)) / 2 if len(points) else np.zeros(3)
    radius = np.linalg.norm(points - centre, axis=1).max(initial=0) or 1
    return [_framed(view, centre, radius) for view in strip.views]


def _framed(view: View, centre: np.ndarray, radius: float) -> View:
    if view.points is None:
        return view
    points = (view.points - centre) / radius
    inside = np.flatnonzero((np.abs(points) <= REACH).all(1))  # NaN is not.
    kept = np.random.default_rng(0).permutation(inside)[:_MOST_POINTS]
    lost = f"{len(points) - len(inside):,} points out of view" if len(inside) < len(points) else ""
    error, patch = (None if each is None else each[kept] for each in (view.error, view.patch))
    remark = ", ".join(filter(None, [view.remark, lost]))
    return replace(view, remark=remark, points=points[kept], error=error, patch=patch)
