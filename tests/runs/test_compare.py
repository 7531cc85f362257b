"""Comparisons of saved tests whose scores are known by construction, and of real runs."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import stats

from pcgen import ops
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.files import file_digest, new_folder, write_csv
from pcgen.metrics import get_protocol
from pcgen.model import Inputs
from pcgen.report.results import CARD_VERSION
from pcgen.runs.checkpoint import load_checkpoint
from pcgen.runs.compare import compare
from tests.support import CLOUD_MODEL, TINY, options, write


@pytest.fixture
def saved(tmp_path):
    """Writes a run's test, from each category's Chamfer distances. The F-score is their double."""

    def save(
        name,
        scores,
        model="lshap",
        seed=0,
        protocol="atlasnet",
        shapes="same",
        layout="own",
        primitives=8,
        **more,
    ):
        folder = new_folder(tmp_path / name / "test" / protocol)
        weights = write(tmp_path / name / more.pop("checkpoint", "best.ckpt"), name)
        rows = [
            {"name": f"shape{number}", "category": category, "chamfer_l2": value, "fscore": 2 * value}
            for category, values in scores.items()
            for number, value in enumerate(map(float, values))
        ]
        categories = {
            category: {"chamfer_l2": np.mean(values), "fscore": 2 * np.mean(values), "shapes": len(values)}
            for category, values in scores.items()
        }
        config = {
            "seed_everything": seed,
            "model": {"name": model, "primitives": primitives},
            "task": {"name": "single_view"},
            "data": {"categories": [*scores], "background": "white"},
        }
        card = {
            **get_protocol(protocol).describe(),
            **{"categories": categories, "task": {"name": "single_view"}, "truth": "uniform"},
            **{
                "conditions": {},
                "marks": [],
                "notes": [],
                "whole": True,
                "layout": layout,
                "card_version": CARD_VERSION,
            },
            "test_sets": dict.fromkeys(scores, shapes),
            "run": {
                "config": config,
                "shapes": [*scores],
                "init_from": more.pop("init_from", None),
                "weights": file_digest(weights),
                "parameters": 1234,
            },
            "checkpoint": str(weights),
            "data": config["data"] | more,
        }
        write(folder / "scores.json", json.dumps(card))
        write_csv(folder / "shapes.csv", rows)
        write_csv(tmp_path / name / "metrics.csv", [{"seconds": 60}, {"seconds": 90}])
        return folder

    return save


def cells(table, label, metric="chamfer_l2 x1000"):
    (line,) = [line for line in table.lines if (line.metric, line.label) == (metric, label)]
    return line.cells


def test_the_best_is_the_lowest_distance_and_the_highest_fscore(saved):
    first, second = {"chair": [0.001, 0.003], "lamp": [0.008]}, {"chair": [0.004, 0.002], "lamp": [0.003]}
    (table,) = compare(saved("a", first), saved("b", second, model="atlasnet"))
    assert [column.title for column in table.columns] == ["lshap", "atlasnet"]
    assert [cell.is_best for cell in cells(table, "chair")] == [True, False]
    assert [cell.is_best for cell in cells(table, "chair", "fscore")] == [False, True]
    assert [cell.value for cell in cells(table, "mean")] == pytest.approx([4, 3])


def test_a_protocol_that_averages_categories_is_obeyed(saved):
    (table,) = compare(saved("a", {"chair": [0.001, 0.003], "lamp": [0.008]}, protocol="pcn"))
    assert cells(table, "mean")[0].value == pytest.approx(5)


def test_categories_join_and_seeds_merge(saved):
    values = {("chair", 0): 0.001, ("chair", 1): 0.003, ("lamp", 0): 0.005, ("lamp", 1): 0.011}
    runs = [saved(f"{name}{seed}", {name: [value]}, seed=seed) for (name, seed), value in values.items()]
    (table,) = compare(*runs, runs[0], saved("wide", {"chair": [0.002]}, primitives=16))
    assert [column.title for column in table.columns] == ["lshap (primitives 8)", "lshap (primitives 16)"]
    joined, partial = cells(table, "mean")
    assert (joined.value, joined.spread, partial) == (
        pytest.approx(5),
        pytest.approx(np.std([3, 7], ddof=1)),
        None,
    )
    assert [cell.value for cell in cells(table, "seeds", "")] == [2, 1]
    assert [cell.value for cell in cells(table, "training minutes", "")] == [3, 1.5]


def test_one_model_of_all_classes_is_not_merged_with_one_for_each(saved):
    runs = saved("both", {"a": [1], "b": [2]}), saved("a", {"a": [3]}), saved("b", {"b": [4]})
    (table,) = compare(*runs)
    assert [cell.value for cell in cells(table, "mean")] == [1500, 3500]
    assert len({column.title for column in table.columns}) == 2


def test_the_interval_is_paired_and_agrees_with_scipy(saved):
    rng = np.random.default_rng(0)
    first = rng.uniform(0.001, 0.1, 200)
    second = first + rng.normal(0.001, 0.002, 200)
    (table,) = compare(saved("a", {"chair": first}), saved("b", {"chair": second}, model="atlasnet"))
    best, other = cells(table, "less the best, 95% interval")
    expected = stats.bootstrap([1000 * (second - first)], np.mean, method="percentile", rng=rng)
    assert best is None
    assert other.interval == pytest.approx(tuple(expected.confidence_interval), abs=0.04)


@pytest.mark.parametrize(
    "difference", [{"protocol": "dissertation"}, {"shapes": "other"}, {"layout": "modelnet"}]
)
def test_other_protocols_or_shapes_are_never_ranked_together(saved, difference):
    tables = compare(saved("a", {"chair": [1]}), saved("b", {"chair": [2]}, model="atlasnet", **difference))
    assert [len(table.columns) for table in tables] == [1, 1]
    assert not any(cell.is_best for table in tables for line in table.lines for cell in line.cells)


def test_a_scorecard_of_another_version_is_not_misread(saved, pcgen):
    folder = saved("a", {"chair": [1]})
    write(folder / "scores.json", json.dumps({"run": {}, "card_version": CARD_VERSION + 1}))
    assert "this version" in pcgen("compare", folder, fails=True)


def test_names_stay_text_in_every_format(saved, pcgen, tmp_path):
    name = "=a|b_c & <i>100%</i> \\input{x}\x1b[2J"
    runs = (
        saved("a", {name: [0.001], "z": [0.001]}),
        saved("b", {name: [0.002], "z": [0.002]}, model="atlasnet"),
    )
    assert "\x1b" not in pcgen("compare", *runs)
    markdown = pcgen("compare", *runs, "--format", "markdown")
    assert r"=a\|b_c \& \<i\>100%\</i\> \\input{x}" in markdown
    assert "**1.000**" in markdown
    pcgen("compare", *runs, "--output", "table.tex")
    latex = (tmp_path / "table.tex").read_text()
    assert r"b\_c \& \ensuremath{<}i\ensuremath{>}100\%" in latex
    assert r"\textbackslash{}input\{x\}" in latex
    assert r"\textbf{1.000}" in latex
    rows = list(csv.DictReader(io.StringIO(pcgen("compare", *runs, "--format", "csv"))))
    assert (rows[0]["row"], float(rows[0]["value"]), rows[0]["best"]) == (f"'{name}", 1, "True")


def test_only_an_unchanged_earlier_table_is_replaced(saved, pcgen, tmp_path):
    pcgen("compare", saved("a", {"chair": [0.001]}), "--output", "table.tex")
    pcgen("compare", saved("b", {"chair": [0.002]}), "--output", "table.tex")
    assert "2.000" in (tmp_path / "table.tex").read_text()
    write(tmp_path / "table.tex", "edited")
    os.mkfifo("pipe.csv")
    for name in ("table.tex", "a/metrics.csv", "pipe.csv"):
        assert "would be overwritten" in pcgen("compare", "a", "--output", name, fails=True)
    assert (tmp_path / "table.tex").read_text() == "edited"


@pytest.mark.parametrize(
    ("other", "title"),
    [
        ({"seed": 0}, "lshap (b)"),
        ({"seed": 1, "checkpoint": "last.ckpt"}, "lshap (checkpoint last)"),
        ({"seed": 1, "background": "black"}, "lshap (tested with data.background black)"),
        ({"seed": 1, "init_from": {"id": "x"}}, "lshap (init_from another run)"),
    ],
)
def test_what_is_not_another_seed_has_its_own_column(saved, other, title):
    (table,) = compare(saved("a", {"chair": [0.001]}), saved("b", {"chair": [0.003]}, **other))
    assert [cell.value for cell in cells(table, "chair")] == [1, 3]
    assert table.columns[1].title == title


def test_a_later_test_with_other_options_does_not_stand_for_the_run(saved, tmp_path):
    saved("a", {"chair": [0.001]})
    saved("a", {"chair": [0.002]}, background="black")
    saved("a", {"chair": [0.003]}, root="elsewhere")
    path = saved("a", {"chair": [0.004]}) / "scores.json"
    card = json.loads(path.read_text())
    del card["conventions"]["scales"]["fscore"]
    write(path, json.dumps(card))
    (table,) = compare(tmp_path / "a")
    assert cells(table, "chair")[0].value == 1


def test_an_unfinished_run_is_named(saved, tmp_path):
    runs = saved("a", {"chair": [1]}), saved("b", {"chair": [2]}, seed=1)
    for name in "ab":
        write(tmp_path / name / "run.json", json.dumps({"finished": name == "a"}))
    assert compare(*runs)[0].notes == ["lshap: The run b has not finished training."]


def test_a_named_test_must_be_under_the_protocol(saved, pcgen):
    message = pcgen("compare", saved("a", {"chair": [1]}), "--protocol", "pcn", fails=True)
    assert "under atlasnet, not pcn" in message


def test_a_read_only_run_is_refused_before_it_is_tested(pcgen, cloud_run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode, **_: path != cloud_run)  # Root ignores permissions.
    assert "is read-only" in pcgen("test", cloud_run, fails=True)


@pytest.mark.slow
def test_tested_runs_do_not_wait_for_lightning(saved, tmp_path):
    saved("a", {"chair": [1]})
    code = "from pcgen.cli.main import *; sys.exit(main(['compare', 'a']) or 'lightning' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_real_runs_are_tested_once_and_again_when_their_weights_change(pcgen, tmp_path):
    small = {"data": {"surface_points": 256}}
    for name in ("chair", "lamp"):
        pcgen("fit", *options(TINY, CLOUD_MODEL, small), "--data.categories", name, "--run_dir", name)
    pcgen("fit", *options(TINY, CLOUD_MODEL, small), "--data.categories", "chair,lamp", "--run_dir", "both")
    pcgen("test", "both", "--data.batch_size", 1, "--trainer.limit_test_batches", 1)
    printed = pcgen("compare", "chair", "lamp", "both")
    assert pcgen("compare", "chair", "lamp", "both") == printed
    assert len(list(tmp_path.glob("*/test/*"))) == 4
    (table,) = compare("chair", "lamp", "both")
    assert [len(column.parts) for column in table.columns] == [2, 1]
    card = json.loads(pcgen("test", "both", "--json"))
    assert cells(table, "mean")[1].value == pytest.approx(1000 * card["chamfer_l2"])
    assert cells(table, "retrieval")[1].value == pytest.approx(1000 * card["retrieval"]["chamfer_l2"])
    shutil.copy("lamp/best.ckpt", "chair/best.ckpt")
    assert "chair" not in pcgen("compare", "chair", "--format", "csv")


@torch.no_grad()
def test_retrieval_is_the_training_shape_with_the_nearest_code(pcgen, cloud_run):
    checkpoint = load_checkpoint(cloud_run)
    data = ShapeData(DataSettings(**checkpoint.about["config"]["data"]), 2048, False)
    known, asked = (
        torch.tensor(np.stack([item["truth"] for item in data.evaluation_set(split)]))
        for split in ("train", "test")
    )
    codes = [checkpoint.model.encoder(Inputs(points=clouds)) for clouds in (asked, known)]
    expected = ops.chamfer_distance(known[torch.cdist(*codes).argmin(1)], asked).mean()
    card = json.loads(pcgen("test", cloud_run, "--json", "--metrics", "chamfer_l2"))
    assert card["retrieval"]["chamfer_l2"] == pytest.approx(expected.item(), rel=1e-4)
