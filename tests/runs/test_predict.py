import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

import pcgen as api
from pcgen.data.procedural import furniture
from pcgen.io import read_points, write_ply
from tests.support import write, z_up

CLOUD = np.random.default_rng(0).normal(size=(3000, 3)) * [1, 2, 3]


def test_a_picture_gives_the_same_ply_however_it_was_saved(pcgen, image_run, tmp_path):
    grey = np.full((48, 48), 255, np.uint8)
    grey[10:40, 20:30] = 90
    transparent = np.stack([grey * (grey < 255)] * 3 + [np.uint8(255) * (grey < 255)], -1)
    saved = {
        "grey.png": grey,
        "colour.BMP": np.stack([grey] * 3, -1),
        "clear.png": transparent,
        "narrow.png": grey[:, 8:-8],
    }
    for name, pixels in saved.items():
        Image.fromarray(pixels).save(tmp_path / name)
    printed = pcgen("predict", image_run, *saved, "--output", "out").split()
    expected = api.load(image_run).predict(grey)
    assert (len(printed), expected.shape) == (4, (2048, 3))
    for path in printed:
        np.testing.assert_allclose(read_points(path), expected, atol=1e-6)
    assert np.abs(api.load(image_run).predict(255 - grey) - expected).max() > 1e-4


def test_a_cloud_comes_back_in_its_own_position_units_and_precision(pcgen, cloud_run, tmp_path):
    write_ply(tmp_path / "survey.ply", CLOUD / 100 + 5_000_000.123)
    pcgen("predict", cloud_run, "survey.ply", "--output", "out.ply")
    predictor = api.load(cloud_run, "cpu")
    np.testing.assert_allclose(
        (read_points("out.ply") - 5_000_000.123) * 100, predictor.predict(CLOUD), atol=0.01
    )
    assert predictor.predict(CLOUD.astype(np.float32)).dtype == np.float32


def test_the_training_datas_up_axis_is_kept_in_and_out(cloud_run, tmp_path):
    contents = torch.load(cloud_run / "best.ckpt", weights_only=True)
    contents["pcgen"]["up"] = "z"
    torch.save(contents, tmp_path / "z.ckpt")
    expected = z_up(api.load(cloud_run, "cpu").predict(CLOUD))
    np.testing.assert_allclose(api.load(tmp_path / "z.ckpt", "cpu").predict(z_up(CLOUD)), expected, atol=1e-4)


def test_a_mesh_is_read_as_its_surface(cloud_run, tmp_path):
    mesh, predictor = trimesh.Trimesh(*furniture("table", 0)), api.load(cloud_run)
    mesh.export(tmp_path / "table.obj")
    from_surface = predictor.predict(trimesh.sample.sample_surface(mesh, 2048, seed=0)[0])
    from_file, from_corners = predictor.predict(tmp_path / "table.obj"), predictor.predict(mesh.vertices)
    assert np.abs(from_file - from_surface).mean() < np.abs(from_corners - from_surface).mean() / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.ply --output a.ply", "would be overwritten"),
        ("a.ply --output .", "would be overwritten"),
        ("a.ply sub/a.ply --output out", "would both be saved"),
        ("a.ply sub/a.ply --output out.ply", "a folder for any number"),
        ("a.ply --output mine.ply", "is not pcgen's"),
        ("a.ply --output out.obj", "a .ply file"),
        ("photo.png --output out.ply", "photo.png: not a cloud"),
        ("dot.xyz --output out.ply", "dot.xyz: all of its points are the same"),
    ],
)
def test_refusals_write_nothing(pcgen, cloud_run, tmp_path, arguments, message):
    for name in ("a.ply", "sub/a.ply", "photo.png"):
        write_ply(tmp_path / name, CLOUD)
    trimesh.creation.box().export(tmp_path / "mine.ply")
    write(tmp_path / "dot.xyz", "1 1 1\n1 1 1\n")
    assert message in pcgen("predict", cloud_run, *arguments.split(), fails=True)
    np.testing.assert_array_equal(read_points("a.ply"), CLOUD)
    assert not list(tmp_path.glob("out*"))


def test_an_image_model_refuses_other_inputs(pcgen, image_run, tmp_path):
    assert "reads pictures" in pcgen("predict", image_run, "a.ply", "--output", "out.ply", fails=True)
    write(tmp_path / "cut.png", b"\x89PNG")
    assert "cut.png: not a readable image" in pcgen(
        "predict", image_run, "cut.png", "--output", "out", fails=True
    )
