"""Splits stay apart, episodes repeat, and scores are what their episodes give."""

import json
from collections import Counter
from pathlib import Path

import pytest
import torch

from pcgen import Inputs, PcgenError, ops
from pcgen.data.store import Store
from pcgen.runs.building import new_task_and_data
from pcgen.runs.checkpoint import load_checkpoint
from pcgen.runs.config import resolve
from pcgen.runs.evaluate import evaluate
from pcgen.runs.fit import fit
from pcgen.runs.layers import read_config
from pcgen.runs.trainer import create_trainer
from tests.support import (
    FROZEN_ENCODER,
    QUICKSTART,
    TINY,
    modelnet_tree,
    options,
    read_csv,
    run_process,
    small_arguments,
    weights,
)

SMALL = {"data": {"root": "procedural:16", "image_size": 32, "surface_points": 128}}
TASK = {
    "task": {
        "name": "few_shot",
        "protocol": "few_shot",
        "novel": "lamp",
        "shots": [1, 3],
        "train_shots": 2,
        "queries": 2,
        "train_episodes": 6,
        "test_episodes": 2,
    }
}
QUIET = {"trainer": {"accelerator": "cpu", "enable_progress_bar": False}}


def layers(model="fspg", *more):
    return [TINY, SMALL, FROZEN_ENCODER, TASK, {"model": {"name": model, **small_arguments(model)}}, *more]


def data_for(model="fspg", *more):
    return new_task_and_data(resolve([read_config(QUICKSTART), *layers(model, *more)]))[1]


def spy_on_reads(patch):
    """The category and split of every shape that is read from a store."""
    read = Counter()
    for name in ("points", "view"):

        def spy(store, row, *more, plain=getattr(Store, name)):  # noqa: B008
            read[store.categories[row], store.splits[row]] += 1
            return plain(store, row, *more)

        patch.setattr(Store, name, spy)
    return read


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        read = spy_on_reads(patch)
        return fit(QUICKSTART, *layers(), run_dir=tmp_path_factory.mktemp("fspg")), read


@pytest.fixture(scope="module")
def card(trained):
    return evaluate(trained[0], QUIET)


def test_pretraining_training_and_validation_read_no_novel_and_no_test_shape(trained):
    run, read = trained
    assert set(read) == {(name, split) for name in ("chair", "table") for split in ("train", "val")}
    assert any(row.get("train/classification") for row in read_csv(run / "metrics.csv"))
    assert load_checkpoint(run).about["categories"] == ["chair", "table"]


def test_another_data_set_for_pretraining_loses_the_novel_classes():
    clouds = data_for().clouds("procedural:4")
    categories = {clouds.store.categories[row] for row in clouds.rows("train")}
    assert categories == set(clouds.store.categories) - {"lamp"} and "lamp" in clouds.store.categories


def test_copies_of_novel_shapes_are_not_learnt_and_copies_of_test_shapes_are_not_examples(tmp_path):
    root = modelnet_tree(tmp_path / "ModelNet", ("chair", "lamp"), train=5, test=2)
    for number in range(3):
        (root / f"chair/train/chair_90{number}0.off").write_bytes(
            (root / f"lamp/train/lamp_000{number}.off").read_bytes()
        )
        (root / f"lamp/train/lamp_90{number}0.off").write_bytes(
            (root / "lamp/test/lamp_0005.off").read_bytes()
        )
    data = data_for("fspg", {"data": {"root": str(root), "categories": "all"}})
    names, novel = data.store.names, data.test_episodes()["novel"]
    assert len(data.rows("train") + data.rows("val")) == 5
    assert novel.examples.rows and not any("_90" in names[row] for row in novel.examples.rows)


def test_training_episodes_are_of_one_class_each_and_follow_from_seed_epoch_and_step():
    data = data_for()
    episodes = data.training_episodes()

    def drawn(episodes, epoch):
        steps = (episodes[epoch, step] for step in range(len(episodes)))
        return [torch.cat([step["row"].view(2, 2), step["support_row"]], 1).tolist() for step in steps]

    first = drawn(episodes, 0)
    for step in first:
        assert sorted(data.store.categories[episode[0]] for episode in step) == ["chair", "table"]
        for episode in step:
            assert len(set(episode)) == 4 and len({data.store.categories[row] for row in episode}) == 1
    assert first == drawn(data_for("wallace").training_episodes(), 0)
    assert first != drawn(episodes, 1)
    assert first != drawn(data_for("fspg", {"seed_everything": 1}).training_episodes(), 0)
    zero_shot = data_for("atlasnet").training_episodes()[0, 1]
    assert torch.equal(zero_shot["truth"], episodes[0, 1]["truth"]) and "support_row" not in zero_shot


def test_a_resumed_epoch_serves_the_steps_that_were_left():
    data = data_for()
    data.trainer = create_trainer(QUIET["trainer"])

    def served(done):
        data.resume_at = (1, done)
        return [batch["support_truth"].norm().item() for batch in data.train_dataloader()]

    assert len(set(served(0))) == 3 and served(1) == served(0)[1:]


def test_test_episodes_ask_for_each_test_shape_once_and_are_the_same_for_every_model():
    data = data_for()
    other = data_for(
        "cgce", {"seed_everything": 5, "task": {"shots": 2}, "data": {"categories": "sofa,table"}}
    )
    novel, store = data.test_episodes()["novel"], data.store
    batches = [novel[index] for index in range(len(novel))]
    assert sorted(row for batch in batches for row in batch["row"].tolist()) == data.rows("test")
    examples = [tuple(batch["support_row"][0].tolist()) for batch in batches]
    assert len(set(examples)) == len(examples) == 2
    assert {(store.categories[row], store.splits[row]) for rows in examples for row in rows} == {
        ("lamp", "train")
    }
    for index, batch in enumerate(batches):
        same = other.test_episodes()["novel"][index]
        assert torch.equal(same["image"], batch["image"]) and torch.equal(same["truth"], batch["truth"])
        assert torch.equal(same["support_truth"], batch["support_truth"][:, :2])


def test_scores_are_those_of_the_plain_model_and_the_typical_shape_is_an_example(trained, card):
    model, data = load_checkpoint(trained[0]).model, data_for()
    for group, episodes in data.test_episodes().items():
        for shots in (1, 3):
            scores = {}
            for batch in (episodes[index] for index in range(len(episodes))):
                support = Inputs(points=batch["support_truth"][0, :shots])
                inputs = Inputs(batch["image"].expand(-1, 3, -1, -1) / 255, support=support, num_points=128)
                distances = ops.chamfer_distance(model(inputs).points, batch["truth"]).tolist()
                scores.setdefault(data.store.categories[batch["row"][0]], []).extend(distances)
            found = card["few_shot"][group][str(shots)]["chamfer_l2"]["categories"]
            expected = {name: sum(each) / len(each) for name, each in scores.items()}
            assert {name: each["mean"] for name, each in found.items()} == pytest.approx(expected, rel=1e-4)
    assert card["headline"] == {"classes": "novel", "shots": 3} and list(card["categories"]) == ["lamp"]
    for metric in ("chamfer_l2", "sinkhorn"):
        assert card[metric] == pytest.approx(
            card["few_shot"]["novel"]["3"][metric]["over_categories"]["mean"]
        )
    assert {row["category"] for row in read_csv(Path(card["folder"], "shapes.csv"))} == {"lamp"}

    one_shot, novel = evaluate(trained[0], QUIET, {"task": {"shots": 1}}), data.test_episodes()["novel"]
    copied = [
        ops.chamfer_distance(batch["support_truth"][0, :1].expand_as(batch["truth"]), batch["truth"])
        for batch in (novel[0], novel[1])
    ]
    assert one_shot["typical"]["chamfer_l2"] == pytest.approx(torch.cat(copied).mean().item())


def test_the_trunk_cache_serves_examples_too_and_changes_only_rounding(trained, tmp_path):
    uncached = fit(QUICKSTART, *layers("fspg", {"data": {"cache_gb": 0}}), run_dir=tmp_path)
    cached, plain = (read_csv(run / "metrics.csv")[-1] for run in (trained[0], uncached))
    assert float(cached["train/support_chamfer"]) == pytest.approx(
        float(plain["train/support_chamfer"]), 0.02
    )


def test_a_single_view_run_is_tested_zero_shot_or_fine_tuned_unless_it_saw_a_novel_class(pcgen):
    pcgen("fit", *options(TINY, SMALL, {"data": {"categories": "chair,table"}}), "--run_dir", "run")
    test = ["test", "run", "--task.name", "few_shot", "--metrics", "chamfer_l2"]
    assert "learnt from shapes of the novel classes (table)" in pcgen(
        *test, "--task.novel", "table", fails=True
    )
    zero_shot = json.loads(pcgen(*test, "--task.novel", "lamp", "--json"))
    assert zero_shot["headline"] == {"classes": "novel", "shots": 0} and "typical" not in zero_shot

    tuning = [*test, "--task.novel", "lamp", "--task.finetune", "true", "--task.adapt_steps", 3, "--json"]
    both, alone = (json.loads(pcgen(*tuning, "--task.shots", shots)) for shots in ("[1, 3]", 1))
    assert both["chamfer_l2"] < zero_shot["chamfer_l2"]
    # Neither the larger support set before it, nor the novel classes before the base ones, left a trace.
    assert both["few_shot"]["novel"]["1"] == alone["few_shot"]["novel"]["1"]
    assert both["few_shot"]["base"] == zero_shot["few_shot"]["base"]


def test_a_run_whose_first_phase_saw_a_novel_class_in_other_data_is_refused(pcgen, tmp_path):
    other = modelnet_tree(tmp_path / "ModelNet", ("chair", "lamp"), distinct=True)
    model = {"name": "tdpnet", **small_arguments("tdpnet"), "pretrain_data": str(other)}
    chairs = {"model": model, "data": {"categories": "chair"}}
    pcgen("fit", *options(TINY, SMALL, chairs), "--run_dir", "run")
    about = load_checkpoint(tmp_path / "run").about
    clouds = new_task_and_data(about["config"])[1].clouds(str(other))
    assert {clouds.store.identities[row] for row in clouds.rows("train")} < set(about["seen_shapes"])
    error = pcgen("test", "run", "--task.name", "few_shot", "--task.novel", "lamp", fails=True)
    assert "learnt from shapes of the novel classes (lamp)" in error


def test_a_step_counts_the_queries_of_all_its_episodes(pcgen):
    def fit_with(queries, **expectation):
        steps = {"task": {"queries": queries}, "data": {"batch_size": 1}, "trainer": {"max_steps": 1}}
        return pcgen("fit", *options(*layers("cgce", steps)), "--run_dir", "run", **expectation)

    assert "task.queries" in fit_with(1, fails=True)
    fit_with(2)


@pytest.mark.parametrize("model", ["wallace", "cgce"])
def test_baselines_train_and_print_a_column_for_each_k(pcgen, model):
    pcgen("fit", *options(*layers(model, {"trainer": {"max_epochs": 1}})), "--run_dir", "run")
    table = pcgen("test", "run", "--task.adapt_steps", 2).partition("Novel classes: chamfer_l2 x100")[2]
    assert table.splitlines()[1].split() == ["class", "episodes", "K", "=", "1", "K", "=", "3"]
    assert "+-" in table and "of the novel classes, with K = 3" in table


def test_with_no_novel_class_all_are_learnt_and_the_scores_say_so(tmp_path):
    run = fit(
        QUICKSTART,
        *layers("wallace", {"task": {"novel": []}, "trainer": {"max_epochs": 1}}),
        run_dir=tmp_path,
    )
    card = evaluate(run, QUIET)
    assert list(card["categories"]) == ["chair", "lamp", "table"] and list(card["few_shot"]) == ["base"]
    assert any("No class is novel" in note for note in card["notes"])


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"shots": [1, 32]}, r"32 train shapes of each class, but lamp has \d+\. Lower task.shots"),
        ({"train_shots": 30}, r"but chair has \d+, table has \d+\. Lower task.train_shots"),
        ({"shots": [0]}, "at least 1"),
        ({"novel": "chair,lamp,table"}, "none is left"),
        ({"novel": [], "finetune": True}, "Name the novel classes"),
        ({"adapt_lr": 0}, "above 0"),
    ],
)
def test_impossible_episodes_are_refused_before_a_run_starts(task, message, tmp_path):
    with pytest.raises(PcgenError, match=message):
        fit(QUICKSTART, *layers("fspg", {"task": task}), run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_misspelt_novel_class_is_named():
    with pytest.raises(PcgenError, match=r"task\.novel.*'lamps'.*'lamp'"):
        data_for("fspg", {"task": {"novel": "lamps"}, "data": {"root": "procedural:2", "categories": "all"}})


@pytest.mark.slow
def test_two_ranks_train_and_score_as_one_does(trained, card, tmp_path):
    ddp = ["--trainer.devices", 2, "--trainer.strategy", "ddp", "--trainer.accelerator", "cpu"]
    fitted = run_process("fit", *options(*layers()), *ddp, "--run_dir", tmp_path / "run")
    assert fitted.returncode == 0, fitted.stderr
    assert weights(tmp_path / "run" / "best.ckpt").keys() == weights(trained[0] / "best.ckpt").keys()
    tested = run_process("test", trained[0], *ddp, "--json")
    assert tested.returncode == 0, tested.stderr
    assert json.loads(tested.stdout)["tables"] == card["tables"]
