import json
import re
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from pcgen import PcgenError, io
from pcgen.data import sources
from pcgen.data.prepare import prepare
from pcgen.registry import LAYOUTS
from pcgen.runs.fit import fit
from tests import trees
from tests.support import CLOUD_MODEL, QUICKSTART, ROOT, TINY, off_text, write, z_up
from tests.trees import TREES


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def prepared(root, tmp_path):
    def run(source=root, image_size=0, **settings):
        return prepare(source, tmp_path / "store.h5", image_size=image_size, surface_points=512, **settings)

    return run


def assert_holds(store, expected):
    assert not store.skipped
    found = list(zip(store.categories, store.names, strict=True))
    assert sorted(found) == sorted((item.category, item.name) for item in expected)
    has_val = any(item.split == "val" for item in expected)
    for item in expected:
        row = found.index((item.category, item.name))
        assert item.split == (store.splits[row] if has_val else store.splits[row].replace("val", "train"))
        partials = [store.partial(row, number) for number in range(store.partial_counts[row])]
        points, *partials = (
            each * store.radii[row] + store.centres[row] for each in (store.points(row), *partials)
        )
        if item.is_mesh:
            for bound in (np.min, np.max):
                np.testing.assert_allclose(bound(points, 0), bound(item.points, 0), atol=1e-5)
        else:
            np.testing.assert_allclose(
                points, np.empty((0, 3)) if item.points is None else item.points, atol=1e-5
            )
        np.testing.assert_allclose(partials, item.partials, atol=1e-5)
        if item.greys and store.image_size:
            assert [store.view(row, view)[8, 8, 0] for view in range(store.view_counts[row])] == item.greys


def test_every_layout_has_a_tree():
    assert {name.split()[0] for name in TREES} == set(LAYOUTS.names()) - {"own"}


@pytest.mark.parametrize("tree", TREES)
def test_each_layout_is_recognised_and_read_upright_with_its_splits_and_pairs(tree, root, prepared):
    expected = TREES[tree](root)
    store = prepared(image_size=16 if expected[0].greys else 0)
    assert store.layout == tree.split()[0]
    assert_holds(store, expected)


@pytest.mark.parametrize("tree", ["modelnet_hdf5", "completion3d", "pointda_scannet", "shapenet55"])
@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_reads_as_its_folder(tree, kind, root, prepared):
    expected = TREES[tree](root)
    assert_holds(prepared(shutil.make_archive(root, kind, root)), expected)


def test_large_tables_in_a_zip_beside_its_unpacked_folder_count_once(root, prepared, monkeypatch):
    monkeypatch.setattr(sources, "_SMALL_TABLE", 0)
    expected = trees.mvp(root / "unpacked")
    shutil.make_archive(root / "MVP", "zip", root / "unpacked")
    assert_holds(prepared(), expected)


@pytest.mark.parametrize(
    ("tree", "lost"),
    [
        ("shapenetcore", "03001627/f010/models/model_normalized.obj"),
        ("shapenet_clouds", "03001627/f009/models/npy_file.npy"),
        ("modelnet_resampled", "airplane/airplane_0004.txt"),
        ("shapenet55", "shapenet_pc/03001627-f009.npy"),
        ("pcn", "test/complete/03001627/f009.pcd"),
        ("pcn", "test/partial/03001627/f009/00.pcd"),
        ("completion3d", "shapenet/test/partial/all/0001.h5"),
        ("kitti", "cars/frame_1_car_0.pcd"),
        ("kitti", "bboxes/frame_1_car_0.txt"),
    ],
)
def test_a_listed_test_shape_that_is_missing_is_counted(tree, lost, root, prepared):
    expected = TREES[tree](root)
    (root / lost).unlink()
    store = prepared()
    (name,) = {item.name for item in expected} - set(store.names)
    (skipped,) = store.skipped
    assert name in lost and name in skipped.reason and skipped.split == "test"


@pytest.mark.parametrize(
    ("tree", "lost", "remedy"),
    [
        ("modelnet_hdf5", "ply_data_test1.h5", "lists ply_data_test1.h5, which is missing"),
        ("modelnet_hdf5", "shape_names.txt", "no shape_names.txt"),
        ("shapenet_unseen21", "ShapeNet-Unseen21/test.txt", "needs both"),
    ],
)
def test_a_benchmark_that_cannot_be_counted_is_refused(tree, lost, remedy, root, prepared):
    TREES[tree](root)
    (root / lost).unlink()
    with pytest.raises(PcgenError, match=remedy):
        prepared()


@pytest.mark.parametrize("names", [("pointda_modelnet", "pointda_scannet"), ("shapenet34", "shapenet55")])
def test_layouts_side_by_side_are_chosen_by_name(names, root, prepared):
    expected = {name: TREES[name](root) for name in names}
    with pytest.raises(PcgenError, match=f"{names[0]}.*{names[1]}.*--data.layout"):
        prepared()
    for name in names:
        assert_holds(prepared(layout=name), expected[name])


def test_one_domain_and_one_class_are_chosen_by_folder_and_by_synset(root, prepared):
    trees.pointda_scannet(root)
    expected = TREES["pointda_shapenet"](root)
    assert_holds(prepared(root / "PointDA_data/shapenet"), expected)
    trees.pc15k(root / "other")
    assert set(prepared(root / "other", categories="03001627").categories) == {"chair"}


@pytest.mark.parametrize(
    "added", ["chair/train/my_chair.off", "chair/test/chair_0099.xyz", "mug/train/mug_0001.off"]
)
def test_a_folder_with_shapes_that_are_not_modelnets_is_own_data_and_loses_none(added, root, prepared):
    count = len(trees.modelnet(root))
    vertices, faces = trees.box(trees.items()[0])
    path = root / "ModelNet40" / added
    write(path, off_text(2 * vertices, faces)) if path.suffix == ".off" else io.write_points(path, vertices)
    store = prepared()
    assert (store.layout, len(store)) == ("own", count + 1)


def test_clouds_named_as_modelnets_are_own_data_without_the_views(root, prepared):
    trees.modelnet_clouds(root)
    assert prepared(root / "clouds").layout == "own"


def test_a_stray_picture_does_not_replace_the_renderings(root, prepared):
    expected = trees.modelnet(root)
    trees.pictures(expected[0], [root / "ModelNet40/bed/train/bed_0000.preview.png"])
    assert set(prepared(image_size=16).view_counts) == {12}


def test_no_member_of_an_archive_is_written_under_its_own_name(root, tmp_path):
    scratch, cloud = tmp_path / "scratch", write(tmp_path / "cloud.xyz", "1 2 3\n")
    names = ["../escaped.xyz", f"{tmp_path}/absolute.xyz", "__MACOSX/a.xyz", "._a.xyz", "a.xyz"]
    with tarfile.open(tmp_path / "a.tar", "w") as tar, zipfile.ZipFile(tmp_path / "a.zip", "w") as zipped:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = cloud.stat().st_size
            with cloud.open("rb") as content:
                tar.addfile(entry, content)
            zipped.writestr(name, cloud.read_bytes())
        link = tarfile.TarInfo("link.xyz")
        link.type, link.linkname = tarfile.SYMTYPE, str(cloud)
        tar.addfile(link)
    scratch.mkdir()
    before = set(tmp_path.iterdir())
    for archive in ("a.tar", "a.zip"):
        files = sources.list_files(tmp_path / archive, {".xyz"}, scratch)
        assert [file.path.name for file in files] == ["absolute.xyz", "a.xyz"]
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_truncated_archive_is_an_error(kind, root, prepared, tmp_path):
    trees.pc15k(root)
    shutil.make_archive(root, kind, root)
    (archive,) = tmp_path.glob("data.*")
    cut = archive.stat().st_size // 2
    if kind == "tar":
        with tarfile.open(archive) as tar:
            cut = tar.getmembers()[-1].offset  # Between two members
    write(archive, archive.read_bytes()[:cut])
    with pytest.raises(PcgenError, match=archive.name):
        prepared(archive)


def test_padding_is_dropped_but_a_point_at_the_origin_is_kept():
    cloud = np.array([[1.0, 0, 0], [0, 0, 0], [0, 2, 0]])
    np.testing.assert_array_equal(sources.without_padding(cloud), cloud)
    np.testing.assert_array_equal(sources.without_padding(cloud[[0, 2, 1]]), cloud[[0, 2]])
    np.testing.assert_array_equal(sources.without_padding(cloud[[1, 0, 1, 2]]), cloud[[0, 2]])


COMPLETION = {"task": {"name": "completion", "input_points": 32}, "model": {"encoder": "pointnet"}}
# What learns from a tree, and the tree to train on where it is only for testing
TRIALS = {
    **dict.fromkeys(TREES, (CLOUD_MODEL, None)),
    **dict.fromkeys(
        ["atlasnet", "modelnet_clouds", "modelnet with MVCNN's views", "shapenet_clouds"], ({}, None)
    ),
    **dict.fromkeys(["completion3d", "mvp", "pcn", "shapenet34", "shapenet55"], (COMPLETION, None)),
    "kitti": (COMPLETION, "pcn"),
    "shapenet_unseen21": (COMPLETION, "shapenet34"),
}


@pytest.mark.slow
@pytest.mark.parametrize("tree", TREES)
def test_each_layout_trains_and_is_tested_on_its_own_test_shapes(tree, root, tmp_path, pcgen):
    task, training = TRIALS[tree]
    expected = TREES[tree](root)
    if training:
        TREES[training](tmp_path / training)
    settings = {
        "task": {"train_points": 64},
        "data": {"root": str(tmp_path / (training or root)), "categories": "all", "batch_size": 2},
        "trainer": {"max_epochs": 1},
    }
    run = fit(QUICKSTART, TINY, task, settings, run_dir=tmp_path / "run")
    scores = json.loads(pcgen("test", run, "--json", *(["--data.root", root] if training else [])))
    tested = [item for item in expected if item.split == "test"]
    inputs = (len(tested[0].partials) or 8) if task is COMPLETION else 1  # Its own scans, or 8 virtual ones
    assert scores["shapes"] == len(tested) * inputs


def test_the_manuals_layout_works_as_a_plugin(root, prepared, install_plugin):
    (source,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/datasets.md").read_text())
    install_plugin("fossil_layout", source, "[pcgen.layouts]\nfossils = fossil_layout:Fossils\n")
    expected = trees.items(("ammonite", "trilobite"), name="{category}-{number}")
    for item in expected:
        io.write_points(root / "fossils" / item.split / f"{item.name}.ply", z_up(item.points))
    assert_holds(prepared(), expected)
