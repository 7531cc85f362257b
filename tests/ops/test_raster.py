import numpy as np
import pytest
import trimesh

from pcgen import ops
from pcgen.data.geometry import cameras

FRONT = np.eye(3)[None]


def ray_cast(vertices, faces, camera, size):
    """The slow way: every face against a ray through every sample, shaded from its own normal."""
    axis = (np.arange(2 * size) + 0.5) / size - 1
    samples = np.stack(np.meshgrid(axis, -axis), -1)
    light = np.array([-0.35, 0.55, 0.76]) / np.linalg.norm([-0.35, 0.55, 0.76])
    halfway = (light + np.eye(3)[2]) / np.linalg.norm(light + np.eye(3)[2])
    nearest, shades = np.full(samples.shape[:2], -np.inf), np.zeros(samples.shape[:2])
    for a, b, c in (vertices @ camera.T)[faces]:
        u, v = np.moveaxis((samples - a[:2]) @ np.linalg.inv([(b - a)[:2], (c - a)[:2]]), -1, 0)
        nearness = a[2] + u * (b - a)[2] + v * (c - a)[2]
        hit = (u >= 0) & (v >= 0) & (u + v <= 1) & (nearness > nearest)
        normal = np.cross(b - a, c - a)
        normal *= np.sign(normal[2]) / np.linalg.norm(normal)
        nearest[hit] = nearness[hit]
        shades[hit] = 0.18 + 0.6 * max(normal @ light, 0) + 0.1 * max(normal @ halfway, 0) ** 16
    return 255 * np.stack([shades, shades > 0], -1).reshape(size, 2, size, 2, 2).mean((1, 3))


@pytest.mark.parametrize("seed", range(3))
def test_views_equal_ray_casting(seed):
    """Crossing triangles of either winding, some of them partly out of the frame."""
    vertices, faces = np.random.default_rng(seed).uniform(-1.2, 1.2, (45, 3)), np.arange(45).reshape(-1, 3)
    views = ops.rasterise(vertices, faces, cameras(), 24)
    expected = np.stack([ray_cast(vertices, faces, camera, 24) for camera in cameras()])
    assert np.abs(views - expected).max() <= 0.51


def test_a_fine_mesh_shows_no_cracks_and_the_right_area():
    sphere = trimesh.creation.icosphere(5, radius=0.8)
    coverage = ops.rasterise(sphere.vertices, sphere.faces, cameras(), 64)[..., 1]
    assert (coverage[:, 16:48, 16:48] == 255).all()
    assert coverage.mean() / 255 == pytest.approx(np.pi * 0.8**2 / 4, rel=0.01)


def test_up_is_up_and_right_is_right():
    corner = np.array([[0.1, 0.1, 0], [0.9, 0.1, 0], [0.9, 0.9, 0]])
    rows, columns = ops.rasterise(corner, np.array([[0, 1, 2]]), FRONT, 16)[0, ..., 1].nonzero()
    assert rows.max() < 8 <= columns.min()


def test_flat_and_far_triangles_draw_nothing_and_bad_ones_are_refused():
    vertices = np.array([[0, 0, 0], [1, 1, 0], [1e30, 1e30, 0], [1e30, 2e30, 0], [2e30, 1e30, 0]])
    assert not ops.rasterise(vertices, np.array([[0, 0, 1], [2, 3, 4]]), FRONT, 8).any()
    with pytest.raises(ValueError, match="index"):
        ops.rasterise(vertices, np.array([[0, 1, 5]]), FRONT, 8)
    with pytest.raises(ValueError, match="finite"):
        ops.rasterise(vertices * np.nan, np.array([[0, 1, 2]]), FRONT, 8)
