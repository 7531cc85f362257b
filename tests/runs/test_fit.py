import json
import os

import pytest
import torch
import yaml
from PIL import Image

from pcgen.runs.fit import fit
from pcgen.tasks import SingleView
from pcgen.tasks.optimisation import OneCycle, run_progress
from tests.support import (
    EXPERIMENTS,
    QUICKSTART,
    TINY,
    modelnet_tree,
    options,
    read_csv,
    run_process,
    shapenet_tree,
    weights,
    write,
)

SMALLER = [
    "--data.image_size",
    32,
    "--data.batch_size",
    4,
    "--trainer.max_epochs",
    1,
    "--model.hidden",
    "[8, 8]",
]
NO_DOWNLOAD = ["--model.encoder.pretrained", "false"]


def test_a_run_folder_holds_config_checkpoints_metrics_and_pictures(image_run):
    assert {path.name for path in image_run.iterdir()} >= {
        "config.yaml",
        "best.ckpt",
        "last.ckpt",
        "metrics.csv",
    }
    assert yaml.safe_load((image_run / "config.yaml").read_text())["model"]["patches_per_primitive"] == 4
    rows = read_csv(image_run / "metrics.csv")
    assert [(row["epoch"], row["protocol"]) for row in rows] == [("1", "dissertation"), ("2", "dissertation")]
    assert float(rows[1]["train/loss"]) < float(rows[0]["train/loss"])
    assert float(rows[0]["val/chamfer_l2/lamp"]) > 0
    assert Image.open(image_run / "pictures/best.png").height > 500
    assert torch.load(image_run / "last.ckpt", weights_only=True)["optimizer"]


def test_the_best_checkpoint_is_the_best_on_validation(pcgen, tmp_path, monkeypatch):
    def spoil_the_last_epoch(task):
        if task.current_epoch == 2:
            task.model.phi.rest.biases[-1].data += 100

    monkeypatch.setattr(SingleView, "on_train_epoch_start", spoil_the_last_epoch)
    pcgen("fit", *options(TINY), "--run_dir", "run", "--trainer.max_epochs", 3)
    best = min(read_csv(tmp_path / "run/metrics.csv"), key=lambda row: float(row["val/chamfer_l2"]))
    steps = [
        torch.load(tmp_path / f"run/{name}.ckpt", weights_only=True)["global_step"]
        for name in ("best", "last")
    ]
    assert steps[0] == int(best["step"]) < steps[1]


def test_a_copy_of_a_test_mesh_is_not_trained_on(tmp_path, caplog):
    root = modelnet_tree(tmp_path / "ModelNet10")
    write(root / "table/train/renamed.off", (root / "chair/test/chair_0005.off").read_text())
    run = fit(QUICKSTART, TINY, {"data.root": root, "data.categories": "all"}, run_dir=tmp_path / "run")
    assert "copies of test shapes (1): renamed" in caplog.text
    assert len(torch.load(run / "best.ckpt", weights_only=True)["pcgen"]["seen_shapes"]) == 8


def test_a_time_budget_that_cuts_a_run_short_says_so(tmp_path, caplog):
    fit(QUICKSTART, TINY, {"trainer": {"max_epochs": 9999, "max_time": "00:00:00:01"}}, run_dir=tmp_path)
    assert "trainer.max_time ended the run" in caplog.text


def test_emd_trains_on_fewer_points_than_the_truth_has(pcgen, tmp_path):
    pcgen("fit", *options(TINY), "--run_dir", "run", "--task.loss", "{chamfer: 0, emd: 1}")
    first, last = read_csv(tmp_path / "run/metrics.csv")
    assert float(last["train/emd"]) == float(last["train/loss"]) < float(first["train/emd"])


@pytest.mark.parametrize(
    "option",
    ["val_check_interval=100", "limit_val_batches=0.1", "check_val_every_n_epoch=0", "max_epochs=0"],
)
def test_options_that_do_not_suit_the_data_leave_no_folder(pcgen, tmp_path, option):
    assert option.partition("=")[0] in pcgen("fit", *options(TINY), f"--trainer.{option}", fails=True)
    assert not list(tmp_path.iterdir())


def test_the_saved_config_repeats_the_run_and_another_seed_does_not(pcgen, image_run, tmp_path):
    pcgen("fit", "--config", image_run / "config.yaml", "--run_dir", "same")
    pcgen("fit", "--config", image_run / "config.yaml", "--run_dir", "other", "--seed_everything", 1)
    first, same, other = (
        weights(run / "last.ckpt") for run in (image_run, tmp_path / "same", tmp_path / "other")
    )
    torch.testing.assert_close(same, first, rtol=0, atol=0)
    assert not other["model.phi.code_weight"].equal(first["model.phi.code_weight"])


def test_the_printed_commands_lead_from_fit_to_a_ply(tmp_path):
    printed = run_process("fit", *options(TINY), cwd=tmp_path)
    for _ in range(2):
        assert printed.returncode == 0, printed.stderr
        assert "Warning" not in printed.stderr
        printed = run_process(
            *printed.stdout.splitlines()[-1].removeprefix("Next: pcgen ").split(), cwd=tmp_path
        )
    assert (tmp_path / printed.stdout.strip()).read_bytes().startswith(b"ply\n")


def test_the_shapenet_recipe_runs_on_shapenets_layout(pcgen, tmp_path):
    shapenet_tree(tmp_path / "data/ShapeNetCore.v2")
    pcgen("fit", "--config", EXPERIMENTS / "lshap_shapenet.yaml", *SMALLER, *NO_DOWNLOAD, "--run_dir", "run")
    assert list(json.loads(pcgen("test", "run", "--json"))["categories"]) == ["airplane", "car", "chair"]


@pytest.mark.parametrize(
    "config", ["lshap_modelnet.yaml", "cpu/lshap_modelnet.yaml", "cpu/atlasnet_modelnet.yaml"]
)
def test_the_modelnet_recipes_run_on_modelnets_layout(pcgen, tmp_path, config):
    data = ["--data.root", modelnet_tree(tmp_path / "ModelNet10"), "--data.categories", "all"]
    pcgen("fit", "--config", EXPERIMENTS / config, *data, *SMALLER, *NO_DOWNLOAD, "--run_dir", "run")
    assert json.loads(pcgen("test", "run", "--json"))["shapes"] == 4


def test_classes_that_the_data_lacks_are_named(pcgen, tmp_path):
    modelnet_tree(
        tmp_path / "data/ModelNet40",
        ["bathtub", "bed", "chair", "desk", "dresser", "monitor", "sofa", "table"],
    )
    error = pcgen("fit", "--config", EXPERIMENTS / "lshap_modelnet.yaml", *SMALLER, *NO_DOWNLOAD, fails=True)
    assert "has no airplane, toilet." in error
    assert "--data.categories all" in error


def test_without_shapenet_the_recipe_says_where_to_get_it(pcgen, tmp_path):
    error = pcgen("fit", "--config", EXPERIMENTS / "lshap_shapenet.yaml", fails=True)
    assert all(
        words in error for words in ("shapenet.org", "data/ShapeNetCore.v2", "experiments/quickstart.yaml")
    )
    assert len(error.splitlines()) <= 5
    assert not list(tmp_path.iterdir())


def test_weights_that_cannot_be_downloaded_are_an_error_with_the_remedy(tmp_path):
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = run_process(
        "fit", *options(TINY), "--model.encoder", "resnet18.a1_in1k", cwd=tmp_path, env=offline
    )
    assert result.returncode == 1
    assert "--model.encoder.weights FILE" in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "runs").exists()


def test_a_run_never_overwrites(pcgen, tmp_path):
    write(tmp_path / "run/notes.txt", "mine")
    assert "never overwrites" in pcgen("fit", *options(TINY), "--run_dir", "run", fails=True)
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["notes.txt"]


def test_synchronised_batch_norm_is_refused(pcgen):
    assert "own batch" in pcgen("fit", *options(TINY), "--trainer.sync_batchnorm", "true", fails=True)


@pytest.mark.parametrize(
    "trainer",
    [
        {"max_steps": 1},
        {"fast_dev_run": True},
        {"limit_val_batches": 0},
        {"check_val_every_n_epoch": 5},
        {"max_epochs": -1, "max_time": "00:00:00:01"},
        {"precision": "bf16-mixed", "max_steps": 1, "gradient_clip_val": 1},
        {"precision": "64-true", "accumulate_grad_batches": 2, "gradient_clip_val": 1},
    ],
    ids=str,
)
def test_however_a_run_is_cut_it_leaves_both_checkpoints(pcgen, tmp_path, trainer):
    pcgen("fit", *options(TINY, {"trainer": trainer}), "--run_dir", "run")
    for name in ("best.ckpt", "last.ckpt"):
        assert json.loads(pcgen("test", f"run/{name}", "--json", "--metrics", "chamfer_l2"))["chamfer_l2"] > 0


def test_the_schedule_follows_the_steps_until_time_runs_short(image_run):
    assert [OneCycle(0.2)(progress) for progress in (0, 0.2, 0.6, 1)] == pytest.approx([0.04, 1, 0.5, 0])
    shares = [(0.3, None), (None, 0.4), (0.1, 0.4), (0.5, 0.9), (0.5, 1.2)]
    assert [run_progress(*each) for each in shares] == pytest.approx([0.3, 0.4, 0.1, 0.8, 1])
    halfway, last = read_csv(image_run / "metrics.csv")
    progress = (int(halfway["step"]) - 1) / int(last["step"])
    assert float(halfway["lr"]) == pytest.approx(5e-3 * OneCycle()(progress))


@pytest.mark.slow
def test_the_quickstart_beats_each_classs_typical_shape(pcgen):
    pcgen("fit", "--config", QUICKSTART, "--run_dir", "run")
    card = json.loads(pcgen("test", "run", "--json", "--metrics", "chamfer_l2"))
    for name, scores in card["categories"].items():
        references = [card[who]["categories"][name]["chamfer_l2"] for who in ("floor", "typical")]
        assert references[0] < scores["chamfer_l2"] < references[1]


@pytest.mark.slow
def test_downloaded_weights_stay_frozen_but_for_the_last_stage(pcgen, tmp_path):
    import timm

    pcgen("fit", *options(TINY), "--model.encoder", "resnet18.a1_in1k", "--run_dir", "run")
    pretrained, ours = (
        timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict(),
        weights(tmp_path / "run/last.ckpt"),
    )
    for name, value in ours.items():
        if name.startswith("model.encoder.") and ".network." in name:
            assert value.equal(pretrained[name.partition(".network.")[2]]) == ("layer4" not in name), name
