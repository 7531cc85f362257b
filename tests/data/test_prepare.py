import os
import shutil

import h5py
import numpy as np
import pytest
import trimesh

from pcgen import PcgenError
from pcgen.data.geometry import Y_UP, cameras, sample_surface
from pcgen.data.layouts import Shape
from pcgen.data.prepare import open_or_prepare, prepare
from pcgen.data.procedural import furniture
from pcgen.data.splits import complete_splits
from pcgen.data.store import Store
from pcgen.io import Mesh
from tests.support import modelnet_tree, shapenet_tree, write, z_up


def small(source, store, **settings):
    return prepare(source, store, **{"image_size": 32, "surface_points": 256, **settings})


def test_surfaces_are_sampled_by_area_with_their_normals():
    box = trimesh.creation.box([1, 2, 4])
    points, normals = sample_surface(Mesh(box.vertices, box.faces), 56_000, np.random.default_rng(0))
    np.testing.assert_allclose(
        (points * normals).sum(1), np.abs(normals) @ [0.5, 1, 2]
    )  # Each lies on its face.
    np.testing.assert_allclose(np.abs(normals).mean(0), np.array([16, 8, 4]) / 28, atol=0.01)
    np.testing.assert_allclose(np.abs(normals[:2000]).mean(0), np.array([16, 8, 4]) / 28, atol=0.04)
    largest = points[np.abs(normals[:, 0]) > 0.5]
    cells = np.histogram2d(largest[:, 1], largest[:, 2], 4, [[-1, 1], [-2, 2]])[0]
    np.testing.assert_allclose(cells, 2000, rtol=0.1)


def test_cameras_are_rotations_30_degrees_apart_and_above():
    np.testing.assert_allclose(np.linalg.det(cameras()), 1)
    towards = cameras()[:, 2]
    np.testing.assert_allclose(towards[:, 1], 0.5)
    np.testing.assert_allclose(np.diff(np.unwrap(np.arctan2(towards[:, 0], towards[:, 2]))), np.pi / 6)


def test_a_stored_shape_is_upright_in_the_unit_ball_and_lies_in_its_views(tmp_path):
    store = small(
        modelnet_tree(tmp_path / "ModelNet10"), tmp_path / "store.h5", image_size=64, surface_points=4096
    )
    row = store.names.index("table_0001")
    points, source = store.points(row), 40 * z_up(furniture("table", 1).vertices) + 7
    np.testing.assert_allclose(points.mean(0), 0, atol=1e-5)
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1)
    assert np.median(points[:, 1]) > 0  # Most of a table is its top.
    restored = (points * store.radii[row] + store.centres[row]) @ Y_UP[store.up].T
    np.testing.assert_allclose([restored.min(0), restored.max(0)], [source.min(0), source.max(0)], atol=0.5)
    for view, camera in enumerate(cameras()):
        x, y, _ = (points @ camera.T).T
        assert (
            store.view(row, view)[(32 - 32 * y).astype(int), (32 + 32 * x).astype(int), 1] > 0
        ).mean() > 0.97
    with h5py.File(store.path) as file:
        np.testing.assert_allclose(np.linalg.norm(file["normals"][row], axis=1), 1, atol=2e-3)


@pytest.mark.parametrize("tree", [modelnet_tree, shapenet_tree, lambda root: shapenet_tree(root, version=1)])
def test_every_packaging_gives_the_same_store(tmp_path, tree):
    root = tree(tmp_path / "raw" / "Data")
    expected = small(root, tmp_path / "store.h5")
    assert set(expected.splits) == {"train", "val", "test"}
    mesh = next(root.rglob("*.o[fb][fj]"))
    write(mesh.with_name(f"._{mesh.name}"), "a resource fork")
    write(root / "__MACOSX" / mesh.relative_to(root), "a resource fork")
    sources = [shutil.make_archive(tmp_path / "all", kind, root.parent, "Data") for kind in ("zip", "xztar")]
    for folder in (path for path in root.iterdir() if path.is_dir() and path.name != "__MACOSX"):
        shutil.make_archive(tmp_path / "zips" / folder.name, "zip", root, folder.name)
        shutil.make_archive(tmp_path / "bare_zips" / folder.name, "zip", folder)
    shutil.copy(sources[0], root.parent)  # The zip beside what was unpacked from it
    for source in (*sources, tmp_path / "zips", tmp_path / "bare_zips", root.parent):
        assert small(source, tmp_path / "again.h5").fingerprint == expected.fingerprint, source


def test_worker_processes_make_the_same_shapes(tmp_path):
    many, few = (
        small("procedural:11", tmp_path / "a.h5"),
        small("procedural:11", tmp_path / "b.h5", categories="sofa"),
    )
    for row, name in enumerate(few.names):
        np.testing.assert_array_equal(few.points(row), many.points(many.names.index(name)))
        np.testing.assert_array_equal(few.view(row, 5), many.view(many.names.index(name), 5))


def test_the_official_shapenet_split_is_kept(tmp_path):
    root = shapenet_tree(tmp_path / "ShapeNet")
    listed = {"01627f0": "test", "01627f1": "val", "01627f2": "train", "missing": "test"}
    rows = "".join(f"1,03001627,03001627,{model},{split}\r\n" for model, split in listed.items())
    write(root / "all.csv", f"\ufeffid,synsetId,subSynsetId,modelId,split\r\n{rows}")
    store = small(root, tmp_path / "store.h5", categories=["03001627"])
    assert (set(store.categories), store.splits) == ({"chair"}, ["test", "val", "train", "train", "train"])


def test_made_up_splits_have_their_shares_and_never_take_an_old_training_shape():
    def splits(count, prefix=""):
        shapes = [Shape(f"{prefix}s{number}", "c", None, None) for number in range(count)]
        return {shape.name: shape.split for shape in complete_splits(shapes)}

    shares = [list(splits(4000).values()).count(split) / 4000 for split in ("test", "val")]
    assert shares == pytest.approx([0.2, 0.04], abs=0.015)
    for prefix in range(200):
        assert set(splits(3, prefix).values()) == {"train", "val", "test"}
        before, after = splits(8, prefix), splits(30, prefix)
        assert not [name for name in before if before[name] != "test" and after[name] == "test"]


def test_raw_data_is_prepared_once_and_again_after_any_change(tmp_path, cache):
    root = modelnet_tree(tmp_path / "ModelNet10")

    def opened(categories="all", image_size=16, surface_points=64):
        store = open_or_prepare(str(root), categories, image_size, surface_points)
        return store.fingerprint, store.path.stat().st_mtime_ns

    first = opened()
    assert opened() == first
    others = [opened(categories="Chair"), opened(image_size=17), opened(surface_points=65)]
    mesh = root / "chair/train/chair_0000.off"
    status, text = mesh.stat(), mesh.read_text()
    mesh.write_text(text.replace("7.0\n", "3.0\n"))  # The same size, and below, the same time.
    os.utime(mesh, ns=(status.st_atime_ns, status.st_mtime_ns))
    others.append(opened())
    mesh.unlink()
    assert len({fingerprint for fingerprint, _ in (first, *others, opened())}) == 6


def test_broken_shapes_are_skipped_and_named(pcgen, tmp_path):
    root = modelnet_tree(tmp_path / "ModelNet10")
    write(root / "chair/train/flat.off", "OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n")
    write(root / "chair/test/noise.off", "noise")
    assert "12 shapes stored, 2 skipped" in pcgen("prepare", root, "store.h5", "--image_size", 16)
    noise, flat = sorted(Store(tmp_path / "store.h5").skipped)
    assert (noise.split, "noise.off: not a readable mesh" in noise.reason) == ("test", True)
    assert (flat.split, "flat.off: it has no surface" in flat.reason) == ("train", True)


def test_refusals_name_the_cause_and_lose_nothing(pcgen, tmp_path):
    root, notes = modelnet_tree(tmp_path / "data/ModelNet10"), write(tmp_path / "notes.h5", "mine")
    old = small(root, tmp_path / "store.h5")

    def refusal(source, *options):
        return pcgen("prepare", source, "store.h5", *options, fails=True)

    assert "left alone" in pcgen("prepare", root, notes, fails=True)
    assert "has no airplane, car. It has: chair, table" in refusal(root, "--categories", "Chair,car,02691156")
    assert "image_size must be" in refusal(root, "--image_size", 100_000)
    assert "No shape could be read" in refusal(write(tmp_path / "bad/a/train/a.off", "").parents[2])
    assert "<class>/{train,test}/<name>.off" in refusal(write(tmp_path / "loose/a.off", "").parent)
    assert "not a readable zip or tar" in refusal(write(tmp_path / "cut.zip", "PK"))
    write(tmp_path / "data/ModelNet40/chair/train/chair_0000.off", "another")
    assert "name the same shape" in refusal(root.parent)
    shapenet_tree(tmp_path / "data/ShapeNet")
    assert "both ModelNet and ShapeNet" in refusal(root.parent)
    assert (notes.read_text(), Store(old.path).fingerprint) == ("mine", old.fingerprint)
    assert not list(tmp_path.glob(".*"))


def test_a_store_of_a_newer_format_says_so(tmp_path):
    path = small("procedural:1", tmp_path / "store.h5").path
    with h5py.File(path, "r+") as file:
        file.attrs["pcgen_store_version"] += 1
    with pytest.raises(PcgenError, match="newer pcgen"):
        Store(path)
