"""`fit`, `test`, `predict` and `report` as whole processes, each beside a plain script."""

import json
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import default_collate

from pcgen.data.dataset import EvaluationSet
from pcgen.data.prepare import prepare
from pcgen.report.pictures import as_picture
from pcgen.report.results import read_rows
from pcgen.runs.layers import parse_options
from pcgen.runs.opening import open_run
from pcgen.runs.trainer import create_trainer
from pcgen.runs.trial import open_trial

from .processes import beside, pcgen, script, shapes
from .table import Figure, Row, Setup, Table

# With the cut that pretrained weights get. Random ones take as long, and need no download.
RECIPE = [
    *("--config", "experiments/cpu/lshap_modelnet.yaml", "--trainer.accelerator", "cpu"),
    *("--model.encoder.pretrained", "false", "--model.encoder.frozen", "layer3"),
]
METHOD = (
    "Each is one process from start to exit, with an empty cache folder, on the laptop L-SHAP. The scripts "
    "(`benchmarks/scripts/`) have the textbook network with the same weights, threads and allocator setting, "
    "and their losses, scores and clouds are checked against pcgen's. Those for `fit` and `test` get their "
    "batches ready made, draw nothing, and use pykdtree and POT on all cores. A test scores the model and "
    "its three rivals by Chamfer distance, exact EMD and F-score; its target is 4x. *Again* is a second "
    "test, which finds the typical shape's and the floor's scores in the cache. Small inputs mostly time "
    "the imports, of which pcgen has Lightning's more. `report` has no peer."
)


def store_of(setup: Setup, per_class: int) -> Path:
    path = setup.scratch / f"{per_class}.h5"
    return path if path.exists() else prepare(shapes(setup, per_class), path, image_size=128).path


def whole(items: EvaluationSet) -> dict[str, torch.Tensor]:
    return default_collate([items[index] for index in range(len(items))])


def fit_row(run: Path, store: Path, epochs: int, target: float = -math.inf) -> Row:
    options = [*RECIPE, "--data.root", str(store), "--trainer.max_epochs", str(epochs)]
    with open_run(parse_options(options), run, None, None) as opened:
        config, data = opened.task.about["config"], opened.data
        data.trainer = create_trainer(config["trainer"])
        loader, batches = data.train_dataloader(), []
        for epoch in range(epochs):
            loader.sampler.set_epoch(epoch)
            batches.append(list(loader))
        steps = epochs * len(loader)
        factors = [opened.task.schedule(step / steps) for step in range(steps)]
        ready = {"config": config, "epochs": batches, "factors": factors}
        torch.save(ready | {"val": whole(data.evaluation_set("val"))}, given := run.with_suffix(".pt"))
    ours, theirs = pcgen("fit", *options, "--run_dir", run), script("fit", given, run.with_suffix(".plain"))
    losses = [float(row["train/loss"]) for row in read_rows(run / "metrics.csv")], json.loads(theirs.output)
    # Each side draws its own points on the primitives, so the two drift apart as runs of two seeds do.
    for epoch, slack in {0: 0.05, -1: 0.25}.items():
        np.testing.assert_allclose(losses[0][epoch], losses[1][epoch], rtol=slack)
    size = f"{len(data.rows('train'))} shapes, {epochs} epochs"
    return {"Command": "`fit`", "Input": size, **beside(ours, theirs, target)}


def scoring_row(run: Path, store: Path, target: float | None = None) -> Row:
    data = open_trial(run, {"data": {"root": str(store)}}).data
    data.leave_out("train", {data.store.identities[row] for row in data.rows("test")})
    splits = {split: whole(data.evaluation_set(split)) for split in ("train", "test")}
    torch.save(splits, given := store.with_suffix(".test"))
    options = ["--data.root", store, "--metrics", "chamfer_l2,emd,fscore", "--json"]
    test = partial(pcgen, "test", run, *options, cache=store.with_suffix(".cache"))
    ours, theirs = test(), script("evaluate", run, given)
    card = json.loads(ours.output)
    for who, scores in json.loads(theirs.output).items():
        mine = [(card if who == "model" else card[who])[name] for name in scores]
        np.testing.assert_allclose(mine, list(scores.values()), rtol=2e-3, atol=1e-5, err_msg=who)
    row = {"Command": "`test`", "Input": f"{card['shapes']} shapes"}
    if not target:
        return row | beside(ours, theirs)
    return row | beside(ours, theirs, target) | {"Again": Figure(test().seconds, "s")}


def predict_row(run: Path, store: Path, count: int) -> Row:
    known = open_trial(run, {"data": {"root": str(store)}}).data.evaluation_set("train")
    (pictures := run.parent / f"pictures-{count}").mkdir()
    for index in range(count):
        as_picture(known[index % len(known)]["image"]).save(pictures / f"{index}.png")
    mine, other = pictures.with_suffix(".pcgen"), pictures.with_suffix(".plain")
    ours = pcgen("predict", run, pictures, "--output", f"{mine}/", "--format", "npy", "--up", "y")
    theirs = script("predict", run, pictures, other)
    for index in range(count):
        np.testing.assert_allclose(*(np.load(each / f"{index}.npy") for each in (mine, other)), atol=2e-3)
    return {"Command": "`predict`", "Input": f"{count} picture{'s' * (count > 1)}", **beside(ours, theirs)}


def report_row(page: Path, *runs: Path) -> Row:
    seconds = pcgen("report", *runs, "--output", page).seconds
    size = f"{len(runs)} run{'s' * (len(runs) > 1)}"
    return {"Command": "`report`", "Input": size, "pcgen": Figure(seconds, "s")}


def rows(setup: Setup) -> Iterator[Row]:
    small, large, spare = (setup.scratch / name for name in ("small", "large", "spare"))
    if not setup.toy:  # So that no row is timed while kernels compile
        pcgen("fit", *RECIPE, "--data.root", store_of(setup, 5), "--trainer.max_steps", 1, "--run_dir", spare)
        pcgen("test", spare, "--metrics", "emd")
    yield fit_row(small, store_of(setup, 5), epochs=2)
    if not setup.toy:
        yield fit_row(large, store_of(setup, 25), epochs=30, target=2)
    run = small if setup.toy else large
    yield scoring_row(run, store_of(setup, 5))
    if not setup.toy:
        yield scoring_row(run, store_of(setup, 45), target=4)
    for count in (1,) if setup.toy else (1, 400):
        yield predict_row(run, store_of(setup, 5), count)
    yield report_row(setup.scratch / "one.html", run)
    if not setup.toy:
        yield report_row(setup.scratch / "two.html", run, spare)


def tables(setup: Setup) -> Iterator[Table]:
    yield Table("Whole commands", METHOD, rows(setup))
