import os
import resource
import shutil

import h5py
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.ndimage import binary_dilation
from scipy.spatial.distance import pdist

from pcgen import PcgenError
from pcgen.data import records
from pcgen.data.geometry import Y_UP, cameras, sample_surface, scan_cameras
from pcgen.data.layouts import Shape
from pcgen.data.prepare import open_or_prepare, prepare
from pcgen.data.procedural import furniture
from pcgen.data.splits import complete_splits
from pcgen.data.store import Store
from pcgen.io import Mesh, write_points
from tests.support import modelnet_tree, run_process, shapenet_tree, write, z_up


def small(source, store, **settings):
    return prepare(source, store, **{"image_size": 32, "surface_points": 256, **settings})


def test_surfaces_are_sampled_by_area():
    box = trimesh.creation.box([1, 2, 4])
    while len(box.faces) < 20_000:  # More than one block
        box = box.subdivide()
    points = sample_surface(Mesh(box.vertices, box.faces), 56_000, np.random.default_rng(0))
    sides = np.isclose(np.abs(points), [0.5, 1, 2], rtol=0)
    assert sides.any(1).all()
    np.testing.assert_allclose(sides.mean(0), np.array([16, 8, 4]) / 28, atol=0.01)
    np.testing.assert_allclose(sides[:2000].mean(0), np.array([16, 8, 4]) / 28, atol=0.04)
    largest = points[sides[:, 0]]
    cells = np.histogram2d(largest[:, 1], largest[:, 2], 4, [[-1, 1], [-2, 2]])[0]
    np.testing.assert_allclose(cells, 2000, rtol=0.1)
    triangle = sample_surface(Mesh(np.eye(3), np.array([[0, 1, 2]])), 20_000, np.random.default_rng(0))
    assert triangle.min() >= 0
    np.testing.assert_allclose((triangle > 0.5).mean(0), 0.25, atol=0.015)


def test_cameras_are_rotations_30_degrees_apart_and_above():
    np.testing.assert_allclose(np.linalg.det([*cameras(), *scan_cameras(1, 2), *Y_UP.values()]), 1)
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
    restored = store.to_source(row, points)
    np.testing.assert_allclose([restored.min(0), restored.max(0)], [source.min(0), source.max(0)], atol=0.5)
    for view, camera in enumerate(cameras()):
        x, y, _ = (points @ camera.T).T
        # A point on the outline may lie in a pixel whose four samples all miss.
        covered = binary_dilation(store.view(row, view)[..., 1], np.ones((3, 3)))
        assert covered[(32 - 32 * y).astype(int), (32 + 32 * x).astype(int)].all()
        assert covered.mean() < 0.6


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


def splits(names):
    shapes = [Shape(name, name[-1], None, None) for name in names]
    return {shape.name: shape.split for shape in complete_splits(shapes)}


def test_made_up_splits_have_their_shares():
    made = list(splits([f"s{number}" for number in range(4000)]).values())
    assert [made.count(split) / 4000 for split in ("test", "val")] == pytest.approx([0.2, 0.04], abs=0.015)


@pytest.mark.parametrize("classes", [1, 3, 10])
def test_adding_shapes_one_by_one_never_moves_an_old_one_to_test(classes):
    for trial in range(100):
        names, learnt = [f"{trial}-{number}-{number % classes}" for number in range(14)], set()
        for count in range(1, len(names)):
            now = splits(names[:count])
            others = [name for name, split in now.items() if split != "test"]
            assert learnt <= set(others) < set(now)
            assert len(others) < 2 or {now[name] for name in others} == {"train", "val"}
            learnt = set(others)


def test_scans_lie_on_the_surface_and_see_it_from_different_sides(tmp_path):
    root = tmp_path / "round"
    ball = trimesh.creation.icosphere(3, radius=5).apply_translation([9, 0, 0])
    write(root / "mesh.stl", ball.export(file_type="stl"))
    write_points(root / "cloud.npy", trimesh.sample.sample_surface(ball, 1024, seed=0)[0])
    store = small(root, tmp_path / "store.h5", scans=4, surface_points=1024)
    for row in range(2):
        scans = [store.to_source(row, store.partial(row, number)) - [9, 0, 0] for number in range(4)]
        np.testing.assert_allclose(np.linalg.norm(scans, axis=2), 5, atol=0.25)
        middles = np.mean(scans, 1)  # Of a half ball, as parallel rays see it: two thirds of the way out
        np.testing.assert_allclose(np.linalg.norm(middles, axis=1), 5 * 2 / 3, atol=0.25)
        assert pdist(middles).min() > 0.5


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
    write(root / "chair/train/chair_0098.off", "OFF\n3 1 0\n0 0 0\n1 1 1\n2 2 2\n3 0 1 2\n")
    write(root / "chair/test/chair_0099.off", "noise")
    summary = pcgen("prepare", root, "store.h5", "--image_size", 16)
    assert "Layout: modelnet, with z up" in summary
    assert "12 shapes stored, 2 skipped" in summary
    assert "test shape. ModelNet10/chair/test/chair_0099.off: " in summary
    assert "train shape. ModelNet10/chair/train/chair_0098.off: it has no surface" in summary


def test_the_contact_sheet_shows_the_up_axis_and_replaces_only_its_like(pcgen, tmp_path):
    def height_over_width(*options):
        pcgen("prepare", "poles", "store.h5", "--image_size", 0, *options)
        red, _, blue = np.asarray(Image.open("store.h5.sheet.png"), int).T
        return np.divide(*np.ptp(np.nonzero(blue > red + 30), axis=1)[::-1])

    write(tmp_path / "poles/pole.stl", trimesh.creation.box([1, 1, 10]).export(file_type="stl"))
    mine = write(tmp_path / "store.h5.png", "mine")
    assert height_over_width() > 4 > 1.5 > height_over_width("--up", "y")
    assert (mine.read_text(), len(list(tmp_path.glob("*.png")))) == ("mine", 2)


def test_refusals_name_the_cause_and_lose_nothing(pcgen, tmp_path):
    root, notes = modelnet_tree(tmp_path / "data/ModelNet10"), write(tmp_path / "notes.h5", "mine")
    old = small(root, tmp_path / "store.h5")

    def refusal(source, *options):
        return pcgen("prepare", source, "store.h5", *options, fails=True)

    assert "left alone" in pcgen("prepare", root, notes, fails=True)
    assert "has no airplane, car. It has: chair, table" in refusal(root, "--categories", "Chair,car,02691156")
    assert "image_size must be" in refusal(root, "--image_size", 100_000)
    assert "No shape could be read" in refusal(write(tmp_path / "bad/a/train/a.off", "").parents[2])
    assert not (tmp_path / "store.h5.unfinished").exists()
    assert "1 .blend files, but no shapes" in refusal(write(tmp_path / "loose/a.blend", "").parent)
    assert "Did you mean 'modelnet'" in refusal(root, "--layout", "modelnett")
    assert "not a readable zip or tar" in refusal(write(tmp_path / "cut.zip", "PK"))
    write(tmp_path / "data/ModelNet40/chair/train/chair_0000.off", "another")
    assert "name the same shape" in refusal(root.parent)
    shutil.rmtree(tmp_path / "data/ModelNet40")
    shapenet_tree(tmp_path / "data/ShapeNet")
    assert "modelnet (ModelNet) and shapenetcore" in refusal(root.parent)
    namesake = write(tmp_path / "store.h5.unfinished", "mine")
    assert ("left alone" in refusal(root), namesake.read_text()) == (True, "mine")
    assert (notes.read_text(), Store(old.path).fingerprint) == ("mine", old.fingerprint)
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("change", "words"), [(1, "Upgrade pcgen"), (-1, "Run pcgen prepare")])
def test_a_store_of_another_format_gives_the_remedy(tmp_path, change, words):
    path = small("procedural:1", tmp_path / "store.h5").path
    with h5py.File(path, "r+") as file:
        file.attrs["pcgen_store_version"] += change
    with pytest.raises(PcgenError, match=words):
        Store(path)
    assert len(small("procedural:1", path)) == 6


@pytest.mark.parametrize(
    ("damage", "settings", "redone"),
    [
        (lambda data: data, {}, 0),
        (lambda data: data[:-100], {}, 1),
        (lambda data: data[:-100] + bytes(300), {}, 1),
        (lambda data: data, {"image_size": 20}, 7),
    ],
)
def test_an_interrupted_run_goes_on_where_it_stopped(tmp_path, monkeypatch, damage, settings, redone):
    expected = small("procedural:2", tmp_path / "whole.h5", **settings)
    calls, unit_ball = [], records.unit_ball

    def interrupted_once(points):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return unit_ball(points)

    monkeypatch.setattr(records, "unit_ball", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        small("procedural:2", tmp_path / "store.h5")
    unfinished = tmp_path / "store.h5.unfinished"
    unfinished.write_bytes(damage(unfinished.read_bytes()))
    assert small("procedural:2", tmp_path / "store.h5", **settings).fingerprint == expected.fingerprint
    assert (len(calls), unfinished.exists()) == (8 + 5 + redone, False)


@pytest.mark.parametrize(
    "room", [50_000, 6 * 8192 * 12 + 3000], ids=["while sampling", "while writing the store"]
)
def test_a_full_disk_leaves_the_old_store_whole(tmp_path, room):
    old = small("procedural:1", tmp_path / "store.h5")
    command = ("prepare", "procedural:1", old.path, "--image_size", 0)
    full = run_process(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert "store.h5 could not be written, and is as it was" in full.stderr
    assert Store(old.path).fingerprint == old.fingerprint
    assert not list(tmp_path.glob(".*"))
    assert list(prepare("procedural:1", old.path, image_size=0).point_counts) == [8192] * 6
