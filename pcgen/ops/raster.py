"""A z-buffer that draws shaded orthographic views, and depth scans, of a mesh."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import joblib
import numpy as np

from pcgen.ops.jit import kernel

# Each pixel averages 2 x 2 samples, so that thin legs and slats do not flicker between views.
_SAMPLES = 2
_MANY_FACES = 100_000  # A mesh with more is drawn on all cores, so that none waits for it.
# Blinn-Phong in camera axes. The light is off centre so that faces which meet get different shades, and
# shades stay clear of both black and white so that the outline shows on either background.
_LIGHT = np.array([-0.35, 0.55, 0.76]) / np.linalg.norm([-0.35, 0.55, 0.76])
_HALFWAY = (_LIGHT + np.eye(3)[2]) / np.linalg.norm(_LIGHT + np.eye(3)[2])
_AMBIENT, _DIFFUSE, _SPECULAR, _SHININESS = 0.18, 0.6, 0.1, 16


class Triangles:
    """A mesh to look at. Faces are lit on both sides, because CAD models wind them either way.

    A camera `(3, 3)` has the rows right, up and towards the viewer, and sees [-1, 1]².
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        if (
            not np.isfinite(vertices).all()
            or faces.min(initial=0) < 0
            or faces.max(initial=0) >= len(vertices)
        ):
            raise ValueError("vertices must be finite, and faces must index them")
        self.vertices = np.ascontiguousarray(vertices, np.float64)
        self.faces = np.ascontiguousarray(faces, np.int64)

    def render(self, cameras: np.ndarray, size: int) -> np.ndarray:
        """`(views, size, size, 2)` bytes: each pixel's shade over black, and how much of it is covered."""
        views = np.empty((len(cameras), 2, size, size), np.uint8)

        def draw(camera: np.ndarray, view: np.ndarray) -> None:
            _resolve(self._trace(camera, size * _SAMPLES)[1], view)

        jobs = (draw, np.ascontiguousarray(cameras, np.float64), views)
        with (
            ThreadPoolExecutor(joblib.cpu_count()) if len(self.faces) > _MANY_FACES else nullcontext() as pool
        ):
            list(pool.map(*jobs) if pool else map(*jobs))
        return views.transpose(0, 2, 3, 1)

    def scan(self, camera: np.ndarray, side: int) -> np.ndarray:
        """`(m, 3)`: where each of `side` x `side` parallel rays first meets the surface, if it does."""
        nearness, shades = self._trace(np.ascontiguousarray(camera, np.float64), side)
        rows, columns = shades.nonzero()
        half = side / 2
        return np.stack([columns + 0.5 - half, half - 0.5 - rows, nearness[rows, columns]], 1) / half @ camera

    def _trace(self, camera: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's nearness, in sample widths, and its shade, which is 0 where there is nothing."""
        return _draw(self.vertices, self.faces, camera, side)


@kernel()
def _draw(
    vertices: np.ndarray, faces: np.ndarray, camera: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    half = side / 2
    screen = np.empty_like(vertices)  # column, row and nearness, with sample centres at whole numbers
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        screen[i, 0] = half - 0.5 + half * (camera[0, 0] * x + camera[0, 1] * y + camera[0, 2] * z)
        screen[i, 1] = half - 0.5 - half * (camera[1, 0] * x + camera[1, 1] * y + camera[1, 2] * z)
        screen[i, 2] = half * (camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z)

    nearness = np.full((side, side), -np.inf, np.float32)
    shades = np.zeros((side, side), np.float32)
    for face in range(len(faces)):
        _fill(screen, faces[face, 0], faces[face, 1], faces[face, 2], nearness, shades)
    return nearness, shades


@kernel()
def _resolve(shades: np.ndarray, planes: np.ndarray) -> None:
    scale, half = np.float32(255 / _SAMPLES**2), np.float32(0.5)
    for row in range(planes.shape[1]):
        for column in range(planes.shape[2]):
            shade = covered = np.float32(0)
            for down in range(_SAMPLES):
                for across in range(_SAMPLES):
                    sample = shades[row * _SAMPLES + down, column * _SAMPLES + across]
                    shade += sample
                    covered += np.float32(sample > 0)
            planes[0, row, column] = np.int32(scale * shade + half)
            planes[1, row, column] = np.int32(scale * covered + half)


@kernel(inline="always")
def _fill(screen: np.ndarray, a: int, b: int, c: int, nearness: np.ndarray, shades: np.ndarray) -> None:
    """Draw one triangle row by row. Each edge is walked from its top, so that neighbours leave no crack."""
    if screen[a, 1] > screen[b, 1]:
        a, b = b, a
    if screen[b, 1] > screen[c, 1]:
        b, c = c, b
    if screen[a, 1] > screen[b, 1]:
        a, b = b, a
    ax, ay, az = screen[a, 0], screen[a, 1], screen[a, 2]
    bx, by, bz = screen[b, 0], screen[b, 1], screen[b, 2]
    cx, cy, cz = screen[c, 0], screen[c, 1], screen[c, 2]
    side = len(shades)
    top, bottom = _first_sample(ay, side), _first_sample(cy, side)
    area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
    if top >= bottom or area == 0:
        return

    per_column = ((bz - az) * (cy - ay) - (cz - az) * (by - ay)) / area
    per_row = ((cz - az) * (bx - ax) - (bz - az) * (cx - ax)) / area
    shade = np.float32(_blinn_phong(-per_column, per_row))
    long_slope, upper_slope, lower_slope = (cx - ax) / (cy - ay), (bx - ax) / (by - ay), (cx - bx) / (cy - by)
    for row in range(top, bottom):
        long = ax + long_slope * (row - ay)
        short = ax + upper_slope * (row - ay) if row < by else bx + lower_slope * (row - by)
        left, right = _first_sample(min(long, short), side), _first_sample(max(long, short), side)
        first, step = np.float32(az + per_row * (row - ay) + per_column * (left - ax)), np.float32(per_column)
        for offset in range(right - left):  # With unsigned indices and no branch, it is vectorised.
            at, near = (np.uint64(row), np.uint64(left + offset)), first + step * np.float32(np.int32(offset))
            before, old = nearness[at], shades[at]
            nearness[at] = near if near > before else before
            shades[at] = shade if near > before else old


@kernel(inline="always")
def _first_sample(position: float, side: int) -> int:
    return math.ceil(min(max(position, 0.0), side))


@kernel(inline="always")
def _blinn_phong(x: float, y: float) -> float:
    """The shade of a face whose normal points along `(x, y, 1)`."""
    length = math.sqrt(x * x + y * y + 1)
    diffuse = max(x * _LIGHT[0] + y * _LIGHT[1] + _LIGHT[2], 0.0) / length
    specular = max(x * _HALFWAY[0] + y * _HALFWAY[1] + _HALFWAY[2], 0.0) / length
    return _AMBIENT + _DIFFUSE * diffuse + _SPECULAR * specular**_SHININESS
