import numpy as np
import pytest
import trimesh
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree

from pcgen import ops
from pcgen.data.geometry import cameras
from pcgen.data.procedural import furniture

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
    views = ops.Triangles(vertices, faces).render(cameras(), 24)
    expected = np.stack([ray_cast(vertices, faces, camera, 24) for camera in cameras()])
    assert np.abs(views - expected).max() <= 0.51


def test_a_fine_mesh_shows_no_cracks_and_the_right_area():
    sphere = trimesh.creation.icosphere(5, radius=0.8)
    coverage = ops.Triangles(sphere.vertices, sphere.faces).render(cameras(), 64)[..., 1]
    assert (coverage[:, 16:48, 16:48] == 255).all()
    assert coverage.mean() / 255 == pytest.approx(np.pi * 0.8**2 / 4, rel=0.01)


def test_up_is_up_and_right_is_right():
    corner = np.array([[0.1, 0.1, 0], [0.9, 0.1, 0], [0.9, 0.9, 0]])
    rows, columns = ops.Triangles(corner, np.array([[0, 1, 2]])).render(FRONT, 16)[0, ..., 1].nonzero()
    assert rows.max() < 8 <= columns.min()


def test_flat_and_far_triangles_draw_nothing_and_bad_ones_are_refused():
    vertices = np.array([[0, 0, 0], [1, 1, 0], [1e30, 1e30, 0], [1e30, 2e30, 0], [2e30, 1e30, 0]])
    assert not ops.Triangles(vertices, np.array([[0, 0, 1], [2, 3, 4]])).render(FRONT, 8).any()
    with pytest.raises(ValueError, match="index"):
        ops.Triangles(vertices, np.array([[0, 1, 5]])).render(FRONT, 8)
    with pytest.raises(ValueError, match="finite"):
        ops.Triangles(vertices * np.nan, np.array([[0, 1, 2]])).render(FRONT, 8)


def test_a_scan_of_a_sphere_is_its_near_half():
    sphere, camera = trimesh.creation.icosphere(4, radius=0.8), cameras()[2]
    scan = ops.Triangles(sphere.vertices, sphere.faces).scan(camera, 64)
    np.testing.assert_allclose(np.linalg.norm(scan, axis=1), 0.8, atol=2e-3)
    assert (scan @ camera[2]).min() > 0
    assert len(scan) == pytest.approx(np.pi * (0.8 * 32) ** 2, rel=0.02)


@pytest.mark.parametrize("mesh", [trimesh.creation.icosphere(4, 0.8), trimesh.creation.box([1.4, 0.6, 1])])
def test_splats_of_1024_points_look_and_scan_like_the_solid(mesh):
    splats = ops.Splats(trimesh.sample.sample_surface(mesh, 1024, seed=0)[0])
    solid = ops.Triangles(mesh.vertices, mesh.faces)
    drawn, expected = (each.render(cameras(), 64).astype(float) for each in (splats, solid))
    inside = binary_erosion(expected[..., 1] == 255, np.ones((1, 7, 7)))
    assert (drawn[inside, 1] == 255).all()
    assert not drawn[expected[..., 1] == 0].any()
    assert np.abs(drawn - expected)[inside, 0].mean() < 6
    surface = KDTree(solid.scan(cameras()[1], 256))
    assert np.quantile(surface.query(splats.scan(cameras()[1], 64))[0], 0.9) < 0.03


def test_splats_keep_a_hole_open_and_take_flat_or_tiny_clouds():
    ring = trimesh.sample.sample_surface(trimesh.creation.torus(0.7, 0.15), 1024, seed=0)[0]
    for cloud in (ring, ring * [1, 1, 0], np.tile(ring, (2, 1))):
        coverage = ops.Splats(cloud).render(FRONT, 32)[0, ..., 1]
        assert (coverage[12:20, 12:20].max(), coverage[16, 4]) == (0, 255)
    assert ops.Splats(np.eye(3)).render(FRONT, 8).any()
    assert not ops.Splats(np.eye(3)[:2]).render(FRONT, 8).any()


def test_a_mesh_that_is_drawn_on_all_cores_gives_the_same_views(monkeypatch):
    surface = ops.Triangles(*furniture("chair", 0))
    expected = surface.render(cameras(), 32)
    monkeypatch.setattr("pcgen.ops.raster._MANY_FACES", 0)
    np.testing.assert_array_equal(surface.render(cameras(), 32), expected)
    assert expected.any()
