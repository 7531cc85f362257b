"""A scan's way into a completion model's frame and back: the same in training, testing and prediction."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from pcgen.data.geometry import Y_UP
from pcgen.errors import PcgenError
from pcgen.io.checks import as_cloud, check_finite

log = logging.getLogger(__name__)

# A scan in its own frame fills a ball this small, so that the whole shape still lies within tanh's reach.
SCAN_RADIUS = 0.25
_LARGEST, _SMALLEST, _CENTRED = 1.25, 0.1, 1e-3  # Of a scan in a stored frame, in units of the frame's radius


@dataclass(frozen=True)
class FramedScan:
    """A model's input, and the way back."""

    points: np.ndarray  # (M, 3) float32, y up
    centre: np.ndarray  # (3,); `points * scale + centre` is the scan, y up
    scale: float
    up: str = "y"
    dtype: np.dtype = field(default_factory=lambda: np.dtype(np.float32))

    def restore(self, points: np.ndarray) -> np.ndarray:
        """A cloud of the model's frame, in the scan's own position, units, axes and precision."""
        return ((points.astype(np.float64) * self.scale + self.centre) @ Y_UP[self.up].T).astype(self.dtype)


@dataclass(frozen=True)
class ScanFrame:
    """Where a model expects its input. A checkpoint keeps these values under `scan_frame`.

    Args:
        kind: `scan` takes the frame from the scan alone. The others need the complete shape: `stored` is the
            data set's own coordinates, and `unit_ball` is the complete shape's.
        points: How many points the model reads.
        radius: Of the ball round the origin that the scan fills, or else that holds the complete shapes.
    """

    kind: Literal["scan", "stored", "unit_ball"]
    points: int
    radius: float = SCAN_RADIUS

    def __call__(self, scan: np.ndarray, rng: np.random.Generator) -> FramedScan:
        """Thin or repeat the points of `scan`, which is y up and not padded, and move them into the frame."""
        if len(scan) > self.points:
            scan = scan[rng.choice(len(scan), self.points, replace=False)]
        centre, scale = np.zeros(3), 1.0
        if self.kind == "scan":
            centre, radius = _bounds(scan)
            scale = (radius or 1.0) / self.radius  # A data set may hold a scan of one point.
        points = ((scan - centre) / scale).astype(np.float32)
        if len(points) < self.points:
            points = np.resize(points, (self.points, 3))
        return FramedScan(points, centre, scale)


def frame_scan(scan: np.ndarray, about: Mapping[str, Any]) -> FramedScan:
    """A user's `(N, 3)` scan, with the training data's up axis, for the checkpoint that `about` describes."""
    frame, scan = ScanFrame(**about["scan_frame"]), as_cloud(np.asarray(scan))
    check_finite(scan)
    real = scan[scan.any(1)].astype(np.float64) @ Y_UP[about["up"]]  # Zero padding is not geometry.
    if not len(real) or not np.ptp(real, axis=0).any():
        raise PcgenError("it has no shape: all of its points are the same, or zero padding.")
    if frame.kind != "scan":
        _check_stored_frame(real, frame)
    framed = frame(real, np.random.default_rng(0))
    return replace(framed, up=about["up"], dtype=scan.dtype)


def _bounds(scan: np.ndarray) -> tuple[np.ndarray, float]:
    """The bounding box's centre, which unlike the centroid ignores density, and the radius round it."""
    axes = scan.T.astype(np.float64, order="C")  # NumPy is slow over rows of three.
    centre = (axes.min(1) + axes.max(1)) / 2
    return centre, float(np.sqrt(np.square(axes - centre[:, None]).sum(0).max()))


def _check_stored_frame(scan: np.ndarray, frame: ScanFrame) -> None:
    reach, (_, radius) = np.linalg.norm(scan, axis=1).max(), _bounds(scan)
    expects = (
        "this checkpoint takes scans in its data set's frame, which is centred and scaled by the complete "
        f"shape to lie within {frame.radius:.2g} of the origin"
    )
    remedy = "For scans in any frame, train with --task.frame scan."
    if reach > _LARGEST * frame.radius:
        raise PcgenError(f"{expects}, but this scan reaches {reach:.3g}. {remedy}")
    if radius < _SMALLEST * frame.radius:
        raise PcgenError(f"{expects}, but this scan's radius is only {radius:.3g}. {remedy}")
    if np.linalg.norm(scan.mean(0)) < _CENTRED * frame.radius:
        raise PcgenError(f"{expects}, but this scan has been centred on its own points. {remedy}")
    log.warning("Note that %s. A small departure from it cannot be detected. %s", expects, remedy)
