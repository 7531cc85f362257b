from pathlib import Path

import numpy as np
import pytest
import torch

from pcgen.cli.main import main
from pcgen.data.geometry import cameras
from pcgen.data.module import ShapeData
from pcgen.data.prepare import prepare
from pcgen.data.settings import DataSettings
from pcgen.data.stretching import draw_stretch
from pcgen_plugins.quilt import Quilt

SIDE = 64


def shape_data(root="procedural:6", images=True, **settings):
    settings = DataSettings(str(root), "sofa", image_size=SIDE, framing="whole", **settings)
    return ShapeData(settings, points=4096, images=images)


def outline(covered):
    """Left, right, top and bottom, in pixels."""
    rows, columns = covered.nonzero()
    return np.array([columns.min(), columns.max() + 1, rows.min(), rows.max() + 1])


def test_a_stretched_shape_fills_the_unit_ball_and_keeps_its_longer_side():
    rng = np.random.default_rng(0)
    box = rng.uniform(-1, 1, (400, 3)).astype(np.float32) * np.float32([0.5, 0.3, 0.55])
    factors = np.stack([draw_stretch(box, 0.5, rng) for _ in range(200)])
    stretched = box * factors[:, None]
    np.testing.assert_allclose(np.linalg.norm(stretched, axis=2).max(1), 1, rtol=1e-5)
    assert (np.ptp(stretched[..., 2], axis=1) >= np.ptp(stretched[..., 0], axis=1)).all()
    assert 2 < (factors.max(1) / factors.min(1)).max() <= 1.5**2


@pytest.mark.parametrize("colour_jitter", [0, 0.1])
def test_the_picture_shows_the_stretched_truth_from_the_camera_that_it_names(colour_jitter):
    shapes = shape_data(stretch=1, colour_jitter=colour_jitter).training_set()
    plain, moved = shape_data().training_set(), []
    for epoch in range(12):
        item = shapes[epoch, 0]
        x, y, _ = cameras()[item["camera"]] @ item["truth"].T
        expected = SIDE / 2 * (1 + np.array([x.min(), x.max(), -y.max(), -y.min()]))
        np.testing.assert_allclose(outline(item["image"].min(0) < 250), expected, atol=2)
        moved.append(np.abs(outline(plain[epoch, 0]["image"][0] < 250) - expected).max())
    assert max(moved) > 5
    np.testing.assert_array_equal(shapes[11, 0]["image"], item["image"])


def test_evaluation_is_neither_stretched_nor_told_the_camera():
    stretched, plain = (shape_data(stretch=each).evaluation_set("test")[0] for each in (1, 0))
    np.testing.assert_equal(stretched, plain)
    assert "camera" not in stretched


def test_without_meshes_pictures_keep_their_shapes_and_clouds_alone_are_stretched(tmp_path):
    store = prepare("procedural:6", tmp_path / "store.h5", "sofa", SIDE).path
    asked, plain = (shape_data(store, stretch=each).training_set()[0, 0] for each in (1, 0))
    np.testing.assert_equal([asked["image"], asked["truth"]], [plain["image"], plain["truth"]])
    cloud = shape_data(store, images=False, stretch=1).training_set()[0, 0]["truth"]
    assert np.abs(cloud - plain["truth"]).max() > 0.05


def test_quilts_recipe_shows_the_camera_in_training_alone(pcgen, monkeypatch, capsys):
    told, fold = set(), Quilt.fold

    def watched(model, inputs, points):
        told.add((torch.is_grad_enabled(), inputs.camera is not None))
        return fold(model, inputs, points)

    monkeypatch.setattr(Quilt, "fold", watched)
    pcgen("prepare", "procedural:6", "store.h5", "--image_size", SIDE, "--categories", "sofa")
    recipe = ["--config", "experiments/cpu/best_modelnet.yaml", "--data.root", "store.h5"]
    assert not main(["fit", *recipe, "--trainer.max_steps=2", "--run_dir=run"])
    assert "--meshes" in capsys.readouterr().err
    pcgen("test", "run", "--metrics", "chamfer_l2")
    assert told == {(True, True), (False, False)}
    assert "needs an end" in pcgen("fit", *recipe, "--trainer.max_time=null", "--run_dir=endless", fails=True)
    assert not Path("endless").exists()
