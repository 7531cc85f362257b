import json

import numpy as np
import pytest
import torch

import pcgen as api
from pcgen import Inputs
from pcgen_plugins.tdpnet import TDPNet
from tests.support import small_arguments, weights

SMALL = small_arguments("tdpnet") | {"encoder": {"name": "pointnet", "width": 16}}


def started(clouds, labels, **arguments):
    """A model at the start of its second phase."""
    torch.manual_seed(0)
    model = api.create_model("tdpnet", **SMALL | arguments).eval()
    batches = [Inputs(points=x, label=y) for x, y in zip(clouds.split(5), labels.split(5), strict=True)]
    with torch.no_grad():
        model.phases()[1].start(batches)
    return model


@pytest.fixture
def clouds():
    """Four tight groups of three clouds."""
    torch.manual_seed(1)
    return 3 * torch.randn(4, 1, 3).repeat_interleave(3, 0) + 0.01 * torch.rand(12, 20, 3)


def test_prototypes_are_the_centroids_of_each_classs_codes(clouds):
    model = started(clouds, torch.arange(12) // 6, classes=2)
    means = model.point_encoder(Inputs(points=clouds)).view(2, 2, 3, -1).mean(2)  # (class, group, E)
    for prototypes, expected in zip(model.prototypes, means, strict=True):
        torch.testing.assert_close(prototypes[torch.cdist(expected, prototypes).argmin(1)], expected)


def test_classes_with_too_few_shapes_still_get_prototypes(clouds):
    model = started(clouds, torch.tensor([0] * 11 + [1]), classes=3)
    only = model.point_encoder(Inputs(points=clouds[-1:]))
    torch.testing.assert_close(model.prototypes[1], only.expand(2, -1))
    assert model.prototypes[2].abs().sum(1).all()


def test_with_no_picture_each_patch_starts_as_its_prototypes_decoded_cloud(clouds):
    model = started(clouds, torch.arange(12) // 6, classes=2)
    model.encoder.register_forward_hook(lambda _, __, code: torch.zeros_like(code))
    label = torch.tensor([1])
    output = model(Inputs(points=clouds[:1], label=label, num_points=40))
    figures = model.figures(Inputs(points=clouds[:1], label=label, num_points=10))
    for k, cloud in enumerate(figures["Prototypes before tuning"].clouds.values()):
        torch.testing.assert_close(output.points[output.patch == k], cloud.repeat_interleave(2, 0))


def test_only_the_multi_class_form_reads_the_label_and_tunes_that_classs_prototypes(clouds):
    assert api.create_model("tdpnet", **SMALL).required_inputs() == {"points"}
    model = started(clouds, torch.arange(12) // 6, classes=2)
    assert model.required_inputs() == {"points", "label"}
    model(Inputs(points=clouds[:2], label=torch.tensor([1, 1]), num_points=8)).points.sum().backward()
    assert model.prototypes.grad.any(2).tolist() == [[False, False], [True, True]]


def test_a_single_classs_prototypes_get_a_real_gradient(clouds):
    model = started(clouds, torch.zeros(12, dtype=torch.long)).train()
    model(Inputs(points=clouds, num_points=40)).points.square().sum().backward()
    assert model.prototypes.grad.abs().amax(2).min() > 1e-3  # Batch norm would leave only rounding errors.


def fit_tdpnet(pcgen, **arguments):
    model = SMALL | {"name": "tdpnet", "encoder": {"name": "test_resnet", "pretrained": False}} | arguments
    data = {"root": "procedural:8", "categories": ["chair", "lamp"], "image_size": 32, "batch_size": 2}
    pcgen(
        *("fit", "--task.name", "single_view", "--task.train_points", 64, "--run_dir", "run"),
        *("--model", json.dumps(model), "--data", json.dumps(data), "--trainer.max_steps", 8),
    )


@pytest.mark.parametrize(("frozen", "still_steps"), [(0, 0), (0.5, 2), (1, 4)])
def test_one_fit_runs_both_phases_and_holds_the_prototypes_for_their_share(
    pcgen, monkeypatch, frozen, still_steps
):
    unmoved, fold = [], TDPNet.fold

    def watched(model, inputs, points):
        if model.decoder.training:
            unmoved.append(torch.equal(model.prototypes, model.centroids))
        return fold(model, inputs, points)

    monkeypatch.setattr(TDPNet, "fold", watched)
    fit_tdpnet(pcgen, frozen=frozen)
    state = weights("run/last.ckpt")
    unmoved.append(torch.equal(state["model.prototypes"], state["model.centroids"]))
    assert unmoved == [step <= still_steps for step in range(5)]
    assert state["model.centroids"].shape[0] == 2 and state["model.centroids"].any(2).all()


def test_the_first_phase_can_learn_from_other_clouds_that_have_no_pictures(pcgen, tmp_path, monkeypatch):
    (tmp_path / "flat").mkdir()
    for number in range(12):
        np.save(
            tmp_path / "flat" / f"{number}.npy", np.random.default_rng(number).random((2048, 3)) * [1, 0, 1]
        )
    heights, losses = [], TDPNet._autoencoder_losses

    def watched(model, inputs, target, objective):
        heights.append(target[..., 1].abs().max().item())
        return losses(model, inputs, target, objective)

    monkeypatch.setattr(TDPNet, "_autoencoder_losses", watched)
    fit_tdpnet(pcgen, pretrain_data="flat")
    assert heights == [0] * 4
