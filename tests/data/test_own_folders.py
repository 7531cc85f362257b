"""Folders as people keep them."""

import zipfile

import pytest

from pcgen import PcgenError
from pcgen.data.discover import find_shapes
from pcgen.data.module import ShapeData
from pcgen.data.prepare import prepare
from pcgen.data.settings import DataSettings
from pcgen.io import write_points
from tests.data.test_own_data import cloud, found
from tests.support import write


@pytest.mark.parametrize(
    ("paths", "shapes"),
    [
        ("train_set/a.obj TestData/b.obj test_tube/c.obj", "mine/a train,mine/b test,test_tube/c"),
        ("mug_train/a.obj mug_test/b.obj", "mug/a train,mug/b test"),
        ("train_1/model.obj test_22/model.obj", "mine/1 train,mine/22 test"),
        ("train/train/a.obj test/train/b.obj", "train/a train,train/b test"),
        ("train/train/a.obj test/test/b.obj", "mine/a train,mine/b test"),
        ("test/mug/a.obj train/Mug/b.obj", "mug/a test,mug/b train"),
        ("mug/obj/a.obj mug/stl/a.stl bowl/point-clouds/b.ply", "bowl/b,mug/a"),
        ("a.npy a_normals.npy labels/a.npy about.txt b/coord.npy b/colors.npy", "b/coord,mine/a"),
        ("a.obj a.fbx b.fbx", "mine/a,mine/b"),
    ],
)
def test_folders_and_side_files_make_no_false_classes_or_shapes(tmp_path, paths, shapes):
    assert sorted(found(tmp_path, paths)) == shapes.split(",")


@pytest.mark.parametrize(
    ("shape", "name", "its", "others"),
    [
        ("gt/a.ply", "mine/a", "input/a.ply", ""),
        ("complete/a.ply", "mine/a", "partial_clouds/a.ply", ""),
        ("complete_1.ply", "mine/complete_1", "partial_1.ply", ""),
        ("scans/a.ply", "mine/a", "scans/partial/a.ply", ""),
        ("Caf\u00e9.obj", "mine/Caf\u00e9", "cafe\u0301.png", ""),
        ("a.obj", "mine/a", "rgb/a.png", "masks/a.png a_depth.png"),
        ("masks/a.obj", "masks/a", "masks/a.png", "masks/a_depth.png"),
    ],
)
def test_a_shape_gets_its_pictures_and_scans_but_no_masks(tmp_path, shape, name, its, others):
    assert found(tmp_path, f"{shape} {its} {others}") == {name: its}


def test_a_cloud_is_read_before_a_table_of_its_name_and_an_empty_cloud_is_counted(tmp_path):
    write_points(tmp_path / "mine/a.npy", cloud(0))
    for name, text in {"a.csv": "1,2,3\n4,5,7\n", "b.csv": "", "c.gltf": "{}"}.items():
        write(tmp_path / "mine" / name, text)
    store = prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0)
    assert store.point_counts.tolist() == [300]
    assert [each.reason.partition(":")[0] for each in store.skipped] == ["mine/b.csv", "mine/c.gltf"]


@pytest.mark.parametrize(
    "lists",
    [
        {"train.txt": "bowl/1\n", "test.txt": "/old/mug/1.obj\r\nb.obj 0\r\nbowl/gone.obj\n"},
        {"splits/train_list.csv": "file,class\n1,bowl\n", "splits/test.csv": "1,mug\nb,mug\ngone,bowl\n"},
        {
            "labels.csv": "id,file,class,split\n1,b.obj,mug,Test\n2,1.obj,mug,test\n"
            "3,1.obj,bowl,train\n4,gone.obj,bowl,test"
        },
    ],
)
def test_a_users_lists_are_the_split(tmp_path, lists):
    for name, text in lists.items():
        write(tmp_path / "mine" / name, text)
    shapes = sorted(found(tmp_path, "mug/1.obj mug/b.obj bowl/1.obj"))
    (absent,) = (shape for shape in shapes if "gone" in shape)
    assert absent.startswith("bowl/") and absent.endswith(" test")
    assert {*shapes} - {absent} == {"bowl/1 train", "mug/1 test", "mug/b test"}


def test_split_folders_of_links_count_each_shape_once_and_loops_end(tmp_path):
    found(tmp_path, "all/mug/a.obj all/bowl/b.obj")
    for link, target in {"train/mug": "all/mug", "test/bowl": "all/bowl", "all/mug/back": "all"}.items():
        (tmp_path / "mine" / link).parent.mkdir(exist_ok=True)
        (tmp_path / "mine" / link).symlink_to(tmp_path / "mine" / target)
    assert sorted(found(tmp_path, "")) == ["bowl/b test", "mug/a train"]


def test_a_dead_link_is_a_skipped_shape_or_a_refused_folder(tmp_path):
    write_points(tmp_path / "mine/a.npy", cloud(0))
    (tmp_path / "mine/b.ply").symlink_to("gone")
    (skipped,) = prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0).skipped
    assert skipped.reason.startswith("mine/b.ply: No such file")
    (tmp_path / "mine/test").symlink_to("gone")
    with pytest.raises(PcgenError, match="test is a link that leads nowhere"):
        prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0)


def test_a_store_and_its_sheet_among_the_shapes_are_neither_shape_nor_picture(pcgen, tmp_path):
    write_points(tmp_path / "mine/a.npy", cloud(0))
    write_points(tmp_path / "mine/b.npy", cloud(1))
    for _ in range(2):
        said = pcgen("prepare", "mine", "mine/a.h5", "--image_size", 16)
        assert "2 shapes stored, 0 skipped" in said and "Pictures per shape: 12." in said


def test_a_zip_from_macos_gives_the_names_of_its_folder(tmp_path):
    spelt = "cafe\u0301".encode()
    with zipfile.ZipFile(tmp_path / "mine.zip", "w") as archive:
        archive.writestr("x" * len(spelt) + ".obj", "")
    write(tmp_path / "mine.zip", (tmp_path / "mine.zip").read_bytes().replace(b"x" * len(spelt), spelt))
    assert [shape.name for shape in find_shapes(str(tmp_path / "mine.zip"), tmp_path)[0]] == ["caf\u00e9"]


@pytest.mark.parametrize("wanted", ["03001627", "Chair"])
def test_a_class_folder_named_by_synset_is_chosen_by_either_name(tmp_path, wanted):
    for synset in ("03001627", "04379243"):
        write_points(tmp_path / "mine" / synset / "a.xyz", cloud(0))
    assert prepare(tmp_path / "mine", tmp_path / "store.h5", wanted, 0).categories == ["03001627"]


def test_a_second_data_set_lends_none_of_the_runs_held_out_shapes(tmp_path):
    ours = ["mug/train", "mug/val", "mug/test", "bowl/test", "bowl/test"]
    for number, (folder, split) in enumerate(zip(ours, [*["train"] * 4, "val"], strict=True)):
        write_points(tmp_path / "mine" / folder / f"{number}.npy", cloud(number))
        write_points(tmp_path / "other" / split / f"{number}.npy", cloud(number))
    store = prepare(tmp_path / "mine", tmp_path / "store.h5", image_size=0)
    data = ShapeData(DataSettings(str(store.path), "mug"), 64, images=False)
    other = data.clouds(str(tmp_path / "other"))
    assert [other.store.names[row] for row in other.rows("train") + other.rows("val")] == ["0"]
    with pytest.raises(PcgenError, match="replace absent with its path"):
        data.clouds("absent")
