"""Furniture-like meshes made from a seed, for learning with no download. They stand on y = 0 and face +z."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from pcgen.data.layouts import Shape
from pcgen.files import hash_number
from pcgen.io import Mesh

Parts = Iterator[Mesh]


def _prism(bottom: np.ndarray, top: np.ndarray) -> Mesh:
    """The closed solid between two rings of corners."""
    n = len(bottom)
    sides = [(i, (i + 1) % n, n + i) for i in range(n)] + [
        ((i + 1) % n, n + (i + 1) % n, n + i) for i in range(n)
    ]
    caps = [(0, i + 1, i) for i in range(1, n - 1)] + [(n, n + i, n + i + 1) for i in range(1, n - 1)]
    return Mesh(np.concatenate([bottom, top]), np.array(sides + caps))


def _box(
    width: float, depth: float, low: float, high: float, x: float = 0, z: float = 0, lean: float = 0
) -> Mesh:
    ring = np.array([[1, 0, 1], [1, 0, -1], [-1, 0, -1], [-1, 0, 1]]) * np.array([width, 0, depth]) / 2
    return _prism(ring + np.array([x, low, z]), ring + np.array([x, high, z - lean]))


def _round(radius: float, top_radius: float, low: float, high: float) -> Mesh:
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring, up = np.stack([np.sin(angles), 0 * angles, np.cos(angles)], 1), np.array([0, 1, 0])
    return _prism(radius * ring + low * up, top_radius * ring + high * up)


def _support(rng: Generator, width: float, depth: float, height: float) -> Parts:
    """Four legs, two side panels or a pedestal."""
    thick, style = rng.uniform(0.04, 0.09), rng.random()
    x, z = (width - thick) / 2, (depth - thick) / 2
    if style < 0.55:
        yield from (_box(thick, thick, 0, height, i * x, j * z) for i in (-1, 1) for j in (-1, 1))
    elif style < 0.8:
        yield from (_box(thick, depth, 0, height, i * x) for i in (-1, 1))
    else:
        yield _round(thick, thick, 0, height)
        yield _round(0.45 * min(width, depth), thick, 0, 0.06)


def _chair(rng: Generator) -> Parts:
    width, depth, seat, back = rng.uniform([0.4, 0.4, 0.25, 0.25], [0.75, 0.65, 0.75, 0.8])
    yield from _support(rng, width, depth, seat)
    yield _box(width, depth, seat, seat + 0.06)
    yield _box(width, 0.05, seat, seat + back, z=0.025 - depth / 2, lean=rng.uniform(0, 0.3) * back)
    if rng.random() < 0.4:
        yield from (_box(0.05, depth, seat, seat + 0.24, side * width / 2) for side in (-1, 1))


def _table(rng: Generator) -> Parts:
    width, depth, height = rng.uniform([0.6, 0.5, 0.35], [2.0, 1.1, 1.0])
    if rng.random() < 0.25:
        yield _round(depth * 0.7, depth * 0.7, height, height + 0.05)
        width = depth
    else:
        yield _box(width + 0.1, depth + 0.1, height, height + 0.05)
    yield from _support(rng, width, depth, height)


def _sofa(rng: Generator) -> Parts:
    width, depth, seat, back, arm = rng.uniform([0.9, 0.6, 0.25, 0.2, 0.1], [2.6, 1.0, 0.45, 0.6, 0.3])
    yield _box(width, depth, 0, seat)
    yield _box(width, 0.2, seat, seat + back, z=0.1 - depth / 2, lean=rng.uniform(0, 0.15))
    if rng.random() < 0.75:
        yield from (_box(arm, depth, 0, seat + 0.2, side * (width + arm) / 2) for side in (-1, 1))
    if width > 1.7 and rng.random() < 0.5:
        yield _box(0.7, 0.8, 0, seat, rng.choice([-1, 1]) * (width - 0.7) / 2, depth / 2 + 0.4)


def _bed(rng: Generator) -> Parts:
    width, height, head, foot = rng.uniform([0.8, 0.25, 0.2, 0.0], [2.0, 0.6, 0.9, 0.4])
    yield _box(width, 2.0, height - 0.22, height)
    yield _box(width, 0.07, 0, height + head, z=-1.03)
    yield _box(width, 0.07, 0, height + foot, z=1.03)


def _shelf(rng: Generator) -> Parts:
    width, depth, height = rng.uniform([0.5, 0.25, 0.7], [1.8, 0.5, 2.1])
    yield from (_box(0.03, depth, 0, height, side * width / 2) for side in (-1, 1))
    yield from (_box(width, depth, y, y + 0.03) for y in np.linspace(0, height, rng.integers(3, 7)))
    if rng.random() < 0.5:
        yield _box(width, 0.02, 0, height, z=-depth / 2)


def _lamp(rng: Generator) -> Parts:
    foot, pole, shade, shade_height, taper = rng.uniform(
        [0.1, 0.2, 0.15, 0.15, 0.3], [0.25, 1.4, 0.4, 0.4, 1.0]
    )
    yield _round(foot, foot, 0, 0.04)
    yield _round(0.025, 0.025, 0, pole)
    yield _round(shade, shade * taper, pole, pole + shade_height)


CLASSES: dict[str, Callable[[Generator], Parts]] = {
    "bed": _bed,
    "chair": _chair,
    "lamp": _lamp,
    "shelf": _shelf,
    "sofa": _sofa,
    "table": _table,
}


def furniture(category: str, number: int) -> Mesh:
    parts = list(CLASSES[category](np.random.default_rng([hash_number(category), number])))
    offsets = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    faces = [part.faces + offset for part, offset in zip(parts, offsets, strict=True)]
    return Mesh(np.concatenate([part.vertices for part in parts]), np.concatenate(faces))


def procedural_shapes(per_class: int) -> list[Shape]:
    """Every fifth is a test shape, from the second on."""
    return [
        Shape(
            f"{category}_{number:04}",
            category,
            "test" if number % 5 == 1 else "train",
            partial(furniture, category, number),
            up="y",
        )
        for category in CLASSES
        for number in range(per_class)
    ]
