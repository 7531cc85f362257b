import json

import numpy as np
import pytest
import torch

import pcgen as api
from pcgen import ops
from pcgen.model import Output
from pcgen.nn.surfaces import FoldingModel
from tests.runs.tiny import EPISODES, IMAGE_ENCODER, POINT_ENCODER, tiny_run
from tests.support import ROOT, write

onnxruntime = pytest.importorskip("onnxruntime")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow, id=values[0])


@pytest.mark.parametrize(
    ("name", "task", "encoder"),
    [
        slow("lshap", "single_view", IMAGE_ENCODER),
        slow("atlasnet", "self_reconstruction", "pointnet"),
        slow("foldingnet", "self_reconstruction", "foldingnet"),
        slow("attnfold", "self_reconstruction", POINT_ENCODER),
        pytest.param(
            "pcn", {"name": "completion", "protocol": "completion", "input_points": 64}, "pcn", id="pcn"
        ),
        slow("psgn", "single_view", IMAGE_ENCODER),
        slow("cgce", EPISODES, IMAGE_ENCODER),
        slow("fspg", EPISODES, IMAGE_ENCODER),
        slow("quilt", "single_view", "small_cnn"),
    ],
)
def test_onnxruntime_agrees_with_torch_at_any_batch_size(pcgen, tmp_path, name, task, encoder):
    run = tiny_run(tmp_path, name, task, encoder)
    pcgen("export", run, "--output", "model.onnx", "--points", 200)
    session, predictor = onnxruntime.InferenceSession("model.onnx"), api.load(run, "cpu")
    first = session.get_inputs()[0]
    assert first.shape[0] == "batch"
    for size in (1, 5):
        given = {first.name: torch.rand(size, *first.shape[1:]), "label": torch.arange(size) % 2}
        given["support"] = torch.rand(size, 256, 3)
        support = api.Inputs(points=given["support"])
        inputs = api.Inputs(given.get("image"), given.get("cloud"), given["label"], support, num_points=200)
        (points,) = session.run(None, {each.name: given[each.name].numpy() for each in session.get_inputs()})
        np.testing.assert_allclose(points, predictor.model(inputs).points.detach(), rtol=0, atol=1e-4)
    about = json.loads(session.get_modelmeta().custom_metadata_map["pcgen"])
    assert (about["model"], about["points"], about["up"]) == (name, 200, "y")
    if first.name == "image":
        assert about["image"].items() >= {"size": 32, "framing": "object", "grey": True}.items()
    assert ("scan_frame" in about) == ("bounding box" in about["inputs"][first.name]) == (name == "pcn")
    assert str(ROOT).encode() not in (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda cloud: cloud.reshape(len(cloud), -1, 3), "fixes the size of the batch"),
        (lambda cloud: cloud if cloud.sum() > 0 else -cloud, "depend on its input"),
        (
            lambda cloud: ops.group_points(cloud, ops.farthest_point_sample(cloud, 9)),
            "ops.farthest_point_sample",
        ),
        (lambda cloud: cloud + 0.01 * torch.compiler.is_exporting(), "up to 0.01 away from torch's"),
    ],
    ids=["fixed batch", "branch", "kernel", "disagreement"],
)
def test_a_model_that_cannot_be_exported_says_why(pcgen, cloud_run, tmp_path, monkeypatch, answer, reason):
    monkeypatch.setattr(FoldingModel, "forward", lambda self, inputs: Output(answer(inputs.points)))
    message = pcgen("export", cloud_run, "--output", "model.onnx", fails=True)
    assert reason in message and message.count("\n") == 1
    assert not (tmp_path / "model.onnx").exists()


@pytest.mark.slow
def test_a_draw_among_the_examples_is_named_as_the_obstacle(pcgen, tmp_path):
    run = tiny_run(tmp_path, "wallace", EPISODES, IMAGE_ENCODER)
    assert "draws points from all its examples" in pcgen("export", run, "--output", "model.onnx", fails=True)


def test_a_users_file_is_not_replaced(pcgen, cloud_run, tmp_path):
    mine = write(tmp_path / "mine.onnx", "mine")
    assert "would be overwritten" in pcgen("export", cloud_run, "--output", mine, fails=True)
    assert "must end in .onnx" in pcgen("export", cloud_run, "--output", "model.pt", fails=True)
    assert mine.read_text() == "mine"
