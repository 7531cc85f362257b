"""Every shipped config, through the real entry point."""

import json
import math

import pytest
import torch

import pcgen as api
from pcgen.data.categories import SYNSETS
from pcgen.data.prepare import prepare
from pcgen.metrics import get_protocol
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.registry import ENCODERS
from pcgen.runs.config import resolve
from pcgen.runs.layers import read_config
from tests.support import EXPERIMENTS, modelnet_tree, options, small_arguments

CONFIGS = sorted(EXPERIMENTS.rglob("*.yaml"))
MODELNET_ONLY = ["airplane", "cup", "desk", "door", "dresser", "monitor", "toilet"]
every_config = pytest.mark.parametrize("path", CONFIGS, ids=lambda path: str(path.relative_to(EXPERIMENTS)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """All the class names that the benchmarks have, so that a misspelt one is refused."""
    folder = tmp_path_factory.mktemp("benchmarks")
    modelnet_tree(folder / "raw", sorted({*SYNSETS.values(), *MODELNET_ONLY}), train=5, test=1, distinct=True)
    return prepare(folder / "raw", folder / "all.h5", image_size=32, surface_points=256, scans=1).path


def shrunk(config, store):
    """Overrides of size alone: every choice of the config still runs."""
    model = small_arguments(config["model"]["name"])
    for name, spec in config["model"].items():
        if name.endswith("encoder"):
            is_timm = spec["name"] not in ENCODERS.names()
            model[name] = {"name": "test_resnet", "pretrained": False} if is_timm else {}
    data = {"root": str(store), "layout": None, "batch_size": 2, "image_size": 32}
    episodes = {"shots": [1, 2], "train_shots": 2, "queries": 1, "adapt_steps": 2}
    task = episodes if config["task"]["name"] == "few_shot" else {}
    return {"model": model, "data": data, "task": task | {"retrieval": False}}


@every_config
def test_a_config_fits_and_tests(path, store, pcgen):
    config = resolve([read_config(path)])
    trainer = {"max_steps": 1, "max_epochs": 1, "check_val_every_n_epoch": 1, "limit_val_batches": 1}
    overrides = options(shrunk(config, store), {"trainer": trainer})[2:]
    pcgen("fit", "--config", path, *overrides, "--run_dir", "run")
    card = json.loads(pcgen("test", "run", "--json", "--trainer.limit_test_batches", 1))
    assert 0 < card["chamfer_l2"] < math.inf


@every_config
def test_a_config_makes_as_many_points_as_its_protocol_scores(path):
    config = resolve([read_config(path)])
    with torch.device("meta"), without_pretrained_weights():
        model = api.create_model(**config["model"])
    assert (model.max_points or math.inf) >= get_protocol(config["task"]["protocol"]).points
