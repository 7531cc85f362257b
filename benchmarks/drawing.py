"""Views and depth scans of meshes beside Embree, and views of clouds."""

from collections.abc import Iterator

import numpy as np
import trimesh
from scipy.spatial import KDTree
from trimesh.ray.ray_pyembree import RayMeshIntersector

from pcgen.data.geometry import cameras
from pcgen.ops import Splats, Triangles

from .contest import Contest
from .embree import cast_views, rays
from .table import Row, Setup, Table, milliseconds
from .timing import median_seconds


def same_outlines(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Shading is a matter of taste, so only what is covered is compared."""
    mine, other = ours[..., 1] > 127, theirs > 0
    assert (mine & other).sum() > 0.9 * (mine | other).sum()


def views(mesh: trimesh.Trimesh, size: int) -> Contest:
    return Contest(
        lambda: Triangles(mesh.vertices, mesh.faces).render(cameras(), size),
        {"Embree": lambda: cast_views(mesh, size)},
        same_outlines,
    )


def scan(mesh: trimesh.Trimesh, size: int) -> Contest:
    def cast() -> np.ndarray:
        return RayMeshIntersector(mesh).intersects_location(*rays(camera, size), multiple_hits=False)[0]

    def check(ours: np.ndarray, theirs: np.ndarray) -> None:
        assert (KDTree(ours).query(theirs)[0] < 1e-3).sum() > 0.99 * max(len(ours), len(theirs))

    camera = cameras()[1]
    return Contest(lambda: Triangles(mesh.vertices, mesh.faces).scan(camera, size), {"Embree": cast}, check)


def rows(toy: bool) -> Iterator[Row]:
    size = 64 if toy else 224
    meshes = [trimesh.creation.torus(0.7, 0.3, rings, rings // 2) for rings in ((32,) if toy else (48, 500))]
    for method, create in {"render": views, "scan": scan}.items():
        for mesh in meshes:
            row = create(mesh, size).row(toy)
            yield {"Name": f"`Triangles`.{method}", "Size": f"{len(mesh.faces):,} faces", **row}
    for count in (1024, 4096):
        points = trimesh.sample.sample_surface(meshes[0], count, seed=0)[0]

        def draw(points: np.ndarray = points) -> np.ndarray:
            return Splats(points).render(cameras(), size)

        same_outlines(draw(), cast_views(meshes[0], size))
        seconds = median_seconds({"pcgen": draw}, rounds=1 if toy else 5)["pcgen"]
        yield {"Name": "`Splats`.render", "Size": f"{count:,} points", "pcgen": milliseconds(seconds)}


def tables(setup: Setup) -> Iterator[Table]:
    yield Table(
        "Drawing",
        "12 views, or one depth scan, of a torus at 224 pixels, with each side's set-up. Embree runs "
        "through trimesh, which casts on one thread, and for a view casts one ray a pixel to pcgen's four "
        "samples; pcgen uses more threads only for the larger mesh's views. The target is 2x. No library "
        "draws a cloud as `Splats` does, so it has no peer; its outlines are checked against the mesh's.",
        rows(setup.toy),
    )
