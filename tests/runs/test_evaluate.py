import json
import shutil

import numpy as np
import pytest
import torch

import pcgen as api
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.metrics import PROTOCOLS
from tests.photos import pasted
from tests.support import CLOUD_MODEL, TINY, modelnet_tree, options, read_csv, shapenet_tree, write


@pytest.fixture
def run(image_run, tmp_path):
    (tmp_path / "run").mkdir()
    shutil.copy(image_run / "best.ckpt", tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def card(pcgen):
    return lambda *arguments: json.loads(pcgen("test", *arguments, "--json", "--trainer.accelerator", "cpu"))


def test_scores_are_those_of_predict_against_the_truth(run, card):
    scores, predictor = card(run), api.load(run, "cpu")
    shapes = ShapeData(DataSettings(**TINY["data"]), 2048, images=True).evaluation_set("test")
    rows = read_csv(run / "test/dissertation/shapes.csv")
    floors = []
    for row, item in zip(rows, map(shapes.__getitem__, range(len(shapes))), strict=True):
        truth, others = (
            torch.from_numpy(item["truth"]),
            (predictor.predict(pasted(shapes.store.view(item["row"], item["view"]))), item["second_sample"]),
        )
        squared = [torch.cdist(truth.double(), torch.from_numpy(other).double()).square() for other in others]
        own, floor = (each.amin(0).mean().item() + each.amin(1).mean().item() for each in squared)
        assert (row["name"], row["protocol"]) == (shapes.store.names[item["row"]], "dissertation")
        assert float(row["chamfer_l2"]) == pytest.approx(own, rel=1e-4)
        floors.append(floor)
    assert scores["chamfer_l2"] == pytest.approx(np.mean([float(row["chamfer_l2"]) for row in rows]))
    assert scores["floor"]["chamfer_l2"] == pytest.approx(np.mean(floors), rel=1e-4)


def test_scores_repeat_whatever_the_batch_size_and_earlier_ones_are_kept(run, card):
    first, again, single = card(run), card(run), card(run, "--data.batch_size", 1)
    assert again["over_shapes"] == first["over_shapes"]
    assert single["over_shapes"] == pytest.approx(first["over_shapes"], rel=1e-5)
    card(run, "--protocol", "atlasnet")
    stored = {path.parent.name: json.loads(path.read_text()) for path in run.glob("test/*/scores.json")}
    assert set(stored) == {"dissertation", "dissertation-2", "dissertation-3", "atlasnet"}
    assert stored["dissertation"] == first


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_scores_under_its_own_name(cloud_run, card, protocol):
    rules = PROTOCOLS[protocol]
    scores = card(cloud_run, "--protocol", protocol, "--data.categories", "lamp")
    assert scores["protocol"] == protocol
    assert all(scores[name] == scores[rules.average][name] >= 0 for name in rules.scales)
    assert ("floor" in scores) == (rules.points is not None)


def test_a_store_with_too_few_points_is_scored_under_another_name_with_no_floor(cloud_run, pcgen, card):
    pcgen("prepare", "procedural:8", "store.h5", "--image_size", 0, "--surface_points", 1000)
    scores = card(cloud_run, "--data.root", "store.h5")
    assert (scores["protocol"], scores["conventions"]["points"]) == ("dissertation@1000", 1000)
    assert "floor" not in scores


def test_own_units_scale_with_the_data_and_a_separate_input_is_used(pcgen, card, tmp_path):
    data = {
        "data": {"root": str(modelnet_tree(tmp_path / "ModelNet10", ["chair"], test=1)), "categories": "all"}
    }
    pcgen("fit", *options(TINY, CLOUD_MODEL, data), "--run_dir", "run")
    ball, own, separate = (
        card("run", "--protocol", name, "--metrics", "chamfer_l2")["chamfer_l2"]
        for name in ("dissertation", "mvp", "pointflow")
    )
    shapes = ShapeData(DataSettings(**data["data"]), 2048, images=False)
    assert own == pytest.approx(ball * shapes.store.radii[shapes.rows("test")[0]] ** 2, rel=1e-4)
    assert separate != own
    assert "surface_points of 4096" in pcgen(
        "test", "run", "--protocol=pointflow", "--data.surface_points=3000", fails=True
    )


def test_the_table_shows_protocol_scale_floor_and_set_metrics(run, pcgen, card):
    table = pcgen("test", run, "--metrics", "jsd,nna_chamfer")
    assert f"{1000 * card(run)['chamfer_l2']:#.4g}" in table
    assert all(
        words in table for words in ("Protocol dissertation", "x1000", "floor", "typical", "jsd", "lamp")
    )


def test_a_test_split_never_shrinks_unsaid(run, pcgen, card, tmp_path):
    root = modelnet_tree(tmp_path / "ModelNet10")
    write(root / "chair/test/noise.off", "noise")
    data = ["--data.root", root, "--data.categories", "all"]
    assert "noise.off" in pcgen("test", run, *data)
    assert card(run, "--data.background", "black")["notes"] == [
        "data.background is black, but was white in training."
    ]
    assert (
        "Only 1 of the 4"
        in card(run, *data, "--data.batch_size", 1, "--trainer.limit_test_batches", 1)["notes"][1]
    )


def test_shapes_that_the_run_trained_on_are_never_scored(pcgen, card, tmp_path):
    root = shapenet_tree(tmp_path / "ShapeNet")
    pcgen("fit", *options(TINY), "--data.root", root, "--data.categories", "chair", "--run_dir", "run")
    honest = card("run")
    write(
        root / "all.csv",
        "synsetId,modelId,split\n" + "".join(f"03001627,01627f{number},test\n" for number in range(5)),
    )
    relabelled = card("run")
    assert relabelled["shapes"] == honest["shapes"] < 5
    assert "the run has seen them" in relabelled["notes"][0]
    for row in read_csv(tmp_path / "run/test/dissertation/shapes.csv"):
        shutil.rmtree(root / "03001627" / row["name"])
    assert "every test shape" in pcgen("test", "--data.root", root, "run", fails=True)


def test_a_test_cannot_change_the_model(run, pcgen):
    assert "not --model" in pcgen("test", run, "--model.primitives", 3, fails=True)
