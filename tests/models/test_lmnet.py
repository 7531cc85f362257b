"""LMNet's two stages."""

import torch

from pcgen import Inputs, create_model
from pcgen.runs.fit import fit
from pcgen_plugins.lmnet import LMNet
from tests.support import TINY, small_arguments

SMALL = {**small_arguments("lmnet"), "encoder": {"name": "test_resnet", "pretrained": False}}


def test_the_autoencoder_has_the_authors_size():
    model = create_model("lmnet", encoder=SMALL["encoder"])
    assert sum(each.numel() for part in model.phases()[0].trains for each in part.parameters()) == 1_969_024


def test_latent_matching_is_the_mean_absolute_difference_of_the_codes():
    model, clouds = create_model("lmnet", **SMALL).eval(), torch.rand(2, 32, 3)
    inputs = Inputs(torch.rand(2, 3, 48, 48), num_points=32)
    difference = model(inputs).code - model.point_encoder(Inputs(points=clouds))
    torch.testing.assert_close(model.losses(inputs, clouds, None), {"latent": difference.abs().mean()})


def test_one_fit_trains_the_autoencoder_and_then_only_the_image_side(tmp_path, monkeypatch):
    states = []

    def recording(losses):
        def record(model, *arguments):
            states.append((losses.__name__, {key: each.clone() for key, each in model.state_dict().items()}))
            return losses(model, *arguments)

        return record

    for name in ("_autoencoder_losses", "losses"):
        monkeypatch.setattr(LMNet, name, recording(getattr(LMNet, name)))
    fit({**TINY, "model": {"name": "lmnet", **SMALL}}, {"data": {"surface_points": 256}}, run_dir=tmp_path)

    def moved(stage):
        first, *_, last = (state for name, state in states if name == stage)
        return {key.split(".")[0] for key in first if not torch.equal(first[key], last[key])}

    assert [states[0][0], states[-1][0]] == ["_autoencoder_losses", "losses"]
    assert moved("_autoencoder_losses") == {"point_encoder", "decoder"}
    assert moved("losses") == {"encoder", "to_code"}
