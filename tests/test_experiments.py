"""Every shipped config, through the real entry point."""

import json
import math
import re
import shlex
from dataclasses import replace

import pytest
import torch

import pcgen as api
from pcgen.data.categories import SYNSETS
from pcgen.data.prepare import prepare
from pcgen.metrics import PROTOCOLS, get_protocol
from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.registry import ENCODERS
from pcgen.runs.building import create_task
from pcgen.runs.config import resolve
from pcgen.runs.layers import parse_options, read_config
from tests.support import EXPERIMENTS, ROOT, modelnet_tree, options, small_arguments

CONFIGS = sorted(EXPERIMENTS.rglob("*.yaml"))
MODELNET_ONLY = ["airplane", "cup", "desk", "door", "dresser", "monitor", "toilet"]
every_config = pytest.mark.parametrize("path", CONFIGS, ids=lambda path: str(path.relative_to(EXPERIMENTS)))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """All the class names that the benchmarks have, so that a misspelt one is refused."""
    folder = tmp_path_factory.mktemp("benchmarks")
    modelnet_tree(folder / "raw", sorted({*SYNSETS.values(), *MODELNET_ONLY}), train=5, test=1, distinct=True)
    return prepare(folder / "raw", folder / "all.h5", image_size=32, surface_points=512, scans=1).path


def shrunk(config, store):
    """Overrides of size alone: every choice of the config still runs."""
    model = small_arguments(config["model"]["name"])
    for name, spec in config["model"].items():
        if name.endswith("encoder"):
            is_timm = spec["name"] not in ENCODERS.names()
            tiny = {"name": "test_vit", "blocks": 2} if spec.get("blocks") else {"name": "test_resnet"}
            model[name] = tiny | {"pretrained": False} if is_timm else {}
    data = {"root": str(store), "layout": None, "batch_size": 2, "image_size": 32, "num_workers": 0}
    episodes = {"shots": [1, 2], "train_shots": 2, "queries": 1, "adapt_steps": 2}
    task = episodes if config["task"]["name"] == "few_shot" else {}
    if config["task"].get("svm"):
        task = {"svm": "procedural:4"}
    return {"model": model, "data": data, "task": task | {"retrieval": False}}


@every_config
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_config_fits_and_tests(path, device, store, pcgen, monkeypatch):
    config = resolve([read_config(path)])
    protocol = get_protocol(config["task"]["protocol"])
    monkeypatch.setitem(PROTOCOLS, protocol.name, replace(protocol, points=256))
    trainer = {"max_steps": 1, "max_epochs": 1, "check_val_every_n_epoch": 1, "limit_val_batches": 1}
    overrides = options(shrunk(config, store), {"trainer": trainer})[2:]
    pcgen("fit", "--config", path, *overrides, "--run_dir", "run", "--trainer.accelerator", device)
    test = ["test", "run", "--json", "--trainer.limit_test_batches", 1, "--trainer.accelerator"]
    scores = [json.loads(pcgen(*test, each))["chamfer_l2"] for each in {device, "cpu"}]
    assert 0 < min(scores) <= max(scores) < 1.01 * min(scores)


def documented_rows():
    page = (ROOT / "docs/papers.md").read_text()
    rows = re.findall(r"\| `(\w+)` \| (?:`(.*)` )?\|$", page, re.MULTILINE)
    assert len(rows) == page.count("\n|") - 2 * page.count("\n|---")
    return [f"--config experiments/{name}.yaml {extra}" for name, extra in rows if extra]


@pytest.mark.parametrize(
    "command", [*(f"--config {path.relative_to(ROOT)}" for path in CONFIGS), *documented_rows()]
)
def test_a_recipe_builds_at_full_size_and_makes_the_points_that_its_protocol_scores(command):
    config = resolve(parse_options(shlex.split(command)))
    with torch.device("meta"), without_pretrained_weights():
        task = create_task(config, api.create_model(**config["model"]))
        task.attach(classes=2)
    assert (task.model.max_points or math.inf) >= task.protocol.points
