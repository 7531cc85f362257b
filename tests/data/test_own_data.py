import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image
from torch.utils.data import default_collate

from pcgen import PcgenError, load
from pcgen.data.discover import find_shapes
from pcgen.data.framing import Framing
from pcgen.data.layouts import Shape
from pcgen.data.module import ShapeData
from pcgen.data.prepare import prepare
from pcgen.data.procedural import furniture
from pcgen.data.records import Recipe, make_record
from pcgen.data.settings import DataSettings
from pcgen.data.store import Store
from pcgen.data.store_writer import write_store
from pcgen.io import write_points
from tests.support import CLOUD_MODEL, FROZEN_ENCODER, TINY, options, write, z_up


def found(tmp_path, paths):
    """`category/name split: pictures and scans` of each shape. Every file holds its own path."""
    for path in paths.split():
        write(tmp_path / "mine" / path, path)
    shapes, layout = find_shapes(str(tmp_path / "mine"), tmp_path)
    assert layout == "own"
    return {
        f"{shape.category}/{shape.name} {shape.split or ''}".strip(): " ".join(
            load.__self__.read().decode() for load in (*shape.images, *shape.partials)
        )
        for shape in shapes
    }


def cloud(seed, count=300):
    return np.random.default_rng(seed).normal(size=(count, 3))


def picture(path, size, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.new("RGBA", size, colour)
    image.paste((0, 200, 0, 100), (0, 0, size[0] // 2, size[1] // 2))
    image.save(path)


@pytest.mark.parametrize(
    ("paths", "shapes"),
    [
        ("a.OBJ b.ply README.txt labels.csv .DS_Store __MACOSX/a.obj", ["mine/a", "mine/b"]),
        ("mug/1.stl bowl/meshes/1.stl", ["bowl/1", "mug/1"]),
        ("mug/Train/1.npy validation/mug/2.npy test/3.npy", ["mine/3 test", "mug/1 train", "mug/2 val"]),
        ("mug/x/model.glb mug/y/y.obj z/meshes/model.obj", ["mine/z", "mug/x", "mug/y"]),
        ("mug/mug.obj mug/tall.obj mug/tall.xyz", ["mug/mug", "mug/tall"]),
        ("scans/a.pcd scan_2.pcd b_partial.pcd", ["mine/a", "mine/scan_2"]),
    ],
)
def test_folders_give_classes_names_and_splits(tmp_path, paths, shapes):
    assert found(tmp_path, paths) == dict.fromkeys(shapes, "")


@pytest.mark.parametrize(
    "expected",
    [
        {"mine/a": "a-2.JPG a.png", "mine/a_1": "a_1_left.png", "mine/a1": "a1.png a1_partial.ply"},
        {"mine/0": "images/0/1.png partial/0/1.pcd", "mine/1": "images/1/0.png scans/1_0.ply"},
        {"bowl/1": "images/bowl/1.png", "mug/1": "mug/photos/1_a.png partial/mug/1.npy", "mug/mug": ""},
        {"mug/1 test": "test/mug/1.png", "mug/1 train": "images/train/mug/1.png", "mug/2 val": "2.png"},
    ],
)
def test_pictures_and_scans_are_paired_by_name(tmp_path, caplog, expected):
    meshes = ["/".join(shape.removeprefix("mine/").split()[::-1]) + ".obj" for shape in expected]
    assert found(tmp_path, " ".join([*meshes, *expected.values(), "images/stray.png"])) == expected
    assert "(1): mine/images/stray.png" in caplog.text


def test_textures_are_no_pictures(tmp_path):
    write(tmp_path / "mine/a.mtl", "newmtl wood\r\nmap_Kd -s 1 1 1 C:\\maps\\A.png\r\n")
    write(tmp_path / "mine/b.ply", "ply\ncomment TextureFile b.jpg\nend_header\n")
    paths = "a.obj a.png a_side.png b.jpg textures/b_bump.png"
    assert found(tmp_path, paths) == {"mine/a": "a_side.png", "mine/b": ""}


def test_a_zip_beside_its_folder_counts_once_but_different_namesakes_are_refused(tmp_path):
    expected = found(tmp_path, "mug/a.obj mug/a.png")
    shutil.make_archive(tmp_path / "mine/mug", "zip", tmp_path / "mine", "mug")
    assert found(tmp_path, "") == expected
    with pytest.raises(PcgenError, match="name the same shape"):
        found(tmp_path, "old/mug/a.obj")


def test_each_format_is_turned_upright_unless_an_axis_is_given(tmp_path):
    vertices, faces = furniture("lamp", 0)
    for name, points in {"a.obj": vertices, "b.stl": z_up(vertices)}.items():
        write(tmp_path / "mine" / name, "")
        trimesh.Trimesh(points, faces).export(tmp_path / "mine" / name)
    for up, longest in {None: [1, 1], "y": [1, 2], "z": [2, 1], "x": [0, 2]}.items():
        store = prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0, up=up)
        assert [np.ptp(store.points(row), axis=0).argmax() for row in range(2)] == longest
    with pytest.raises(PcgenError, match="prepared with x up"):
        ShapeData(DataSettings(str(store.path), up="z"), 64, images=False)


def test_survey_coordinates_and_scans_come_back_as_they_were(tmp_path):
    whole = cloud(0) + np.array([500_000, 4_000_000, 100])
    write_points(tmp_path / "mine/a.npy", whole)
    write_points(tmp_path / "mine/partial/a_0.npy", np.concatenate([whole[:40], np.zeros((9, 3))]))
    write_points(tmp_path / "mine/partial/a_1.npy", whole[40:])
    store = prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0, scans=5, up="z")
    assert (store.point_counts[0], store.partial_counts[0]) == (300, 2)
    np.testing.assert_allclose(store.to_source(0, store.points(0)), whole, rtol=0, atol=1e-5)
    np.testing.assert_array_equal(np.concatenate([store.partial(0, 0), store.partial(0, 1)]), store.points(0))


def test_a_shape_without_truth_takes_its_frame_from_its_scan_and_is_not_scored(tmp_path):
    shape = Shape("a", "all", "test", None, partials=[lambda: 9 * cloud(0)], up="y")
    recipe = Recipe(0, None, 0, True)
    write_store(tmp_path / "store.h5", [make_record(shape, recipe)], "test", recipe)
    store = Store(tmp_path / "store.h5")
    assert (store.points(0).shape, np.linalg.norm(store.partial(0, 0), axis=1).max().round(5)) == ((0, 3), 1)
    np.testing.assert_allclose(store.to_source(0, store.partial(0, 0)), 9 * cloud(0), atol=1e-5)
    data = ShapeData(DataSettings(str(store.path)), 64, images=False)
    assert data.notes("test") == ["Left out of the test split for having no true shape (1): a"]


def sized_clouds(root, sizes):
    for number, size in enumerate(sizes):
        write_points(root / ("train", "test")[number % 2] / f"s{number}.npy", cloud(number, size))
    return ShapeData(DataSettings(str(root)), 256, images=False)


def test_a_few_short_clouds_train_with_repeats_and_are_never_scored(tmp_path):
    data = sized_clouds(tmp_path / "mine", [20, 30, 300, 250, *[600] * 8, 40, 600])
    training, test = data.training_set(), data.evaluation_set("test")
    assert min(data.store.point_counts[training.rows]) < data.points == 256
    assert default_collate([training[0, at] for at in range(len(training))])["truth"].shape[1:] == (256, 3)
    assert [len(np.unique(test[at]["truth"], axis=0)) for at in range(len(test))] == [256] * 5
    assert data.notes("test") == ["Left out of the test split for having fewer than 256 points (2): s1, s3"]


def test_data_that_is_short_throughout_lowers_the_count_and_says_so(tmp_path, caplog):
    assert sized_clouds(tmp_path / "mine", [100, 100, 5, 100]).points == 100
    assert "100 points, as the data has too few for 256" in caplog.text


def test_too_few_shapes_are_refused_with_the_remedy(pcgen, tmp_path):
    write_points(tmp_path / "mine/mug/caf\udce9.npy", cloud(0))  # Its name is Latin-1.
    assert "There are no train or val shapes" in pcgen("prepare", "mine", "store.h5", "--image_size", 0)
    data = {"data": {"root": "store.h5", "categories": "all"}}
    assert "Add more shapes" in pcgen("fit", *options(TINY, CLOUD_MODEL, data), fails=True)


def test_own_pictures_train_test_and_predict(pcgen, tmp_path):
    root = tmp_path / "mine"
    for number in range(9):
        split = "train" if number < 6 else "test"
        write_points(root / split / f"s{number}.npy", cloud(number) * [1, 1, 9])
        for view in range(number % 4):  # s0, s4 and s8 have none.
            picture(root / f"images/s{number}/{view}.png", (30 + 40 * view, 40), (20 * number, 0, 90, 255))
    settings = {"data": {"root": str(root), "categories": "all", "up": "z"}}
    pcgen("fit", *options(TINY, FROZEN_ENCODER, settings), "--run_dir", "run")
    card = json.loads(pcgen("test", "run", "--json", "--metrics", "chamfer_l2"))
    assert "Left out of the test split for having no picture (1): s8" in card["notes"]
    assert load(tmp_path / "run").about["up"] == "z"

    shapes = ShapeData(DataSettings(str(root), image_size=48, up="z"), 2048, images=True).evaluation_set(
        "test"
    )
    for view in range(3):
        served = shapes.fetch(shapes.store.names.index("s7"), view, np.random.default_rng())["image"]
        with Image.open(root / f"images/s7/{view}.png") as original:
            np.testing.assert_array_equal(served, Framing(48, busy=True).photo(original.convert("RGBA")))
        assert served[:, 30, 30].tolist() == [140, 0, 90]
    assert served[:, 0].min() == 255  # The wide picture is padded, not stretched.
    assert not shapes.store.is_drawn  # Or training would take a picture's number for a camera's.
