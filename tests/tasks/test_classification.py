import json

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from pcgen.runs.fit import fit
from pcgen.tasks.classification import PENALTIES, svm_accuracy
from pcgen.tasks.svm import LinearSVM
from tests.support import CLOUD_MODEL, QUICKSTART, TINY, modelnet_tree, run_process, weights

CONSISTENCY = {"network": {"name": "pointnet", "width": 32, "hidden": [16]}, "pretrain_share": 0.9}
SMALL = {"model": {"encoder": {"width": 32}}, "data": {"surface_points": 256}}
QUICK = ["--json", "--metrics", "chamfer_l2"]


def test_the_svm_scores_the_test_shapes_but_never_learns_from_them():
    rng = np.random.default_rng(0)

    def split(count):
        labels = np.arange(count) % 3
        return 50 + np.eye(3)[labels] + rng.normal(0, 0.05, (count, 3)), labels

    train, val, (codes, labels) = split(30), split(9), split(12)
    accuracy, penalty = svm_accuracy(train, val, (codes, labels))
    assert accuracy == 1
    labels[:9] = (labels[:9] + 1) % 3
    assert svm_accuracy(train, val, (codes, labels)) == (0.25, penalty)
    assert svm_accuracy(train, None, (codes, labels))[0] == 0.25


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize(("shapes", "width"), [(300, 8), (20, 50), (400, 300)])
def test_the_svm_finds_scikit_learns_weights(shapes, width, penalty):
    rng = np.random.default_rng(0)
    labels = rng.choice([2, 5, 6, 9], shapes)
    codes = (rng.normal(size=(10, width))[labels] + rng.normal(0, 2, (shapes, width))) / np.arange(
        1, width + 1
    )
    codes /= np.linalg.norm(codes, axis=1, keepdims=True)
    peer, svm = LinearSVC(C=penalty, dual=False, tol=1e-9).fit(codes, labels), LinearSVM(codes, labels)
    expected = np.vstack([peer.coef_.T, peer.intercept_])
    assert np.linalg.norm(svm.weights(penalty) - expected) < 0.02 * np.linalg.norm(expected)
    assert np.mean(svm.classify(codes, penalty) == peer.predict(codes)) > 0.99


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    own = {"task": {"svm": True, "loss": {"consistency": CONSISTENCY}}, "trainer": {"max_epochs": 30}}
    own["data"] = {"root": "procedural:16", "batch_size": 8}
    return fit(QUICKSTART, TINY, CLOUD_MODEL, SMALL, own, run_dir=tmp_path_factory.mktemp("classified"))


def test_a_test_reports_the_svm_and_the_classifier_that_the_loss_trained(pcgen, run):
    card = json.loads(pcgen("test", run, *QUICK))
    assert min(card["svm_accuracy"], card["classifier_accuracy"]) > 0.6  # Of three classes
    assert [rows[0]["test shapes"] for rows in card["tables"].values()] == [str(card["shapes"])] * 2


def test_the_classifier_is_frozen_while_the_model_trains(run):
    state = weights(run / "last.ckpt")
    steps = [
        state[f"{part}.num_batches_tracked"]
        for part in ("objective.consistency.head.1", "model.encoder.mlp.hidden.1")
    ]
    assert steps[0] == 9 * steps[1]


def test_one_category_keeps_its_name_for_the_classifier_and_has_no_svm(pcgen, run):
    card = json.loads(pcgen("test", run, *QUICK, "--data.categories", "table"))
    assert card["classifier_accuracy"] > 0.4
    assert "svm_accuracy" not in card
    assert any("No SVM" in note for note in card["notes"])


def test_on_other_data_the_shapes_that_the_run_has_seen_are_not_counted(pcgen, tmp_path):
    own, other = modelnet_tree(tmp_path / "own"), modelnet_tree(tmp_path / "other", train=3, test=3)
    data = {"data": {"root": str(own), "categories": "all"}}
    run = fit(QUICKSTART, TINY, CLOUD_MODEL, SMALL, data, run_dir=tmp_path / "run")
    card = json.loads(pcgen("test", run, *QUICK, "--task.svm", other))
    ((title, (row,)),) = card["tables"].items()
    assert str(other) in title
    assert row["test shapes"] == "4"
    assert any("Not classified, as the run has seen them (2)" in note for note in card["notes"])
    assert "nowhere" in pcgen("test", run, "--task.svm", "nowhere", fails=True)


@pytest.mark.slow
def test_two_ranks_report_the_accuracies_of_one(pcgen, run):
    alone = json.loads(pcgen("test", run, *QUICK))
    ranks = run_process("test", run, *QUICK, "--trainer.devices", 2, "--trainer.accelerator", "cpu")
    assert json.loads(ranks.stdout)["tables"] == alone["tables"]
