"""What the real W&B client records, offline or at a stand-in for its server."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import wandb
import yaml

from pcgen.runs import saving
from pcgen.runs.fit import fit
from pcgen.runs.layers import parse_options
from tests.runs.test_scaling import on_two
from tests.runs.training import CASES, assert_same_run, in_batch, tiny
from tests.runs.wandb_support import sessions, stand_in
from tests.support import ROOT, read_csv

FIRST, SYNC, SWEEP, _ = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/wandb.md").read_text(), re.DOTALL)
CLOUDS, RUN = tiny("self_reconstruction"), Path("run")
LOGGED = ["--wandb.project", "shapes", "--run_dir", RUN]
QUICK_TEST = ["--metrics", "chamfer_l2", "--trainer.accelerator", "cpu"]


@pytest.fixture(autouse=True)
def _new_client():
    """It reads the environment once."""
    yield
    wandb.teardown()


@pytest.fixture
def server(monkeypatch):
    with stand_in() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        yield server
        wandb.teardown()


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {name: value for name, value in os.environ.items() if name != "WANDB_SERVICE"}
    environment |= {"PATH": path, "WANDB_MODE": "online"}
    result = subprocess.run(
        shlex.split(command), env=environment, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stderr


def steps(history):
    return [row["_step"] for row in history]


def media(session, entry):
    return json.loads((session.path.parent / "files" / entry).read_text())


def test_the_manuals_run_and_its_test_are_one_wandb_run(pcgen, server):
    Path("config.yaml").write_text(pcgen("fit", *tiny("single_view"), "--print_config"))
    fit, test = (shlex.split(line)[1:] for line in FIRST.splitlines())
    pcgen(*fit, "--wandb.artifact", "true")
    card, run = json.loads(pcgen(*test, "--json", *QUICK_TEST)), Path("runs/logged")
    trained, tested = sessions(run)
    assert trained.run.run_id == tested.run.run_id == json.loads((run / "run.json").read_text())["id"]
    assert (trained.run.project, trained.run.display_name) == ("shapes", "lshap-procedural:8-logged")
    assert trained.run.run_group == "single_view-lshap-procedural:8"
    assert list(trained.run.tags) == ["single_view", "lshap", "procedural:8"]
    assert (trained.config["model.primitives"], trained.config["optimizer.lr"]) == (2, 0.005)

    rows = read_csv(run / "metrics.csv")
    assert steps(trained.history) == [int(row["step"]) for row in rows] == [5, 10]
    for name in ("train/loss", "val/chamfer_l2", "val/chamfer_l2/lamp", "shapes_per_second"):
        assert [row[name] for row in trained.history] == [float(row[name]) for row in rows]
    assert trained.history[-1]["val/best_chamfer_l2"] == torch.load(run / "best.ckpt")["score"]
    assert all("examples/0_input.path" in row for row in trained.history)
    assert len(media(trained, trained.summary["val/categories"]["path"])["data"]) == 3
    (model,) = (each for each in trained.artifacts if each.type == "model")
    (file,) = model.manifest.contents
    assert (file.path, file.size) == ("best.ckpt", (run / "best.ckpt").stat().st_size)

    assert tested.summary["test/chamfer_l2"] == card["chamfer_l2"]
    table = media(tested, tested.summary["test/categories"]["path"])
    by_category = {row[0]: row[table["columns"].index("chamfer_l2")] for row in table["data"]}
    assert by_category == {name: scores["chamfer_l2"] for name, scores in card["categories"].items()}

    shell(SYNC)
    assert steps(server.lines("history.jsonl")) == [5, 10]
    (summary,) = server.lines("summary.json")
    assert summary["test/chamfer_l2"] == card["chamfer_l2"]
    assert summary["val/chamfer_l2"] == float(rows[-1]["val/chamfer_l2"])


@pytest.mark.slow
def test_a_run_that_was_resumed_offline_syncs_each_step_once(pcgen, server):
    pcgen("fit", *CLOUDS, "--wandb.project", "shapes", "--run_dir", "runs/logged")
    pcgen("fit", "--resume", "runs/logged", "--trainer.max_epochs", 3)
    shell(SYNC)
    assert [(row["_step"], row["step"]) for row in server.lines("history.jsonl")] == [
        (5, 5),
        (10, 10),
        (15, 15),
    ]


def test_disabled_mode_wins(pcgen, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    pcgen("fit", *CLOUDS, *LOGGED, "--trainer.max_epochs", 1)
    monkeypatch.setenv("WANDB_MODE", "offline")
    wandb.teardown()
    pcgen("test", RUN, *QUICK_TEST)
    assert not (RUN / "wandb").exists()


def test_clouds_are_of_fixed_shapes_and_ever_rarer(pcgen):
    pcgen("fit", *CLOUDS, *LOGGED, "--trainer.max_epochs", 6, "--trainer.limit_train_batches", 1)
    (session,) = sessions(RUN)
    shown = [row for row in session.history if "examples/0_clouds.path" in row]
    assert steps(shown) == [1, 2, 4, 6]
    first, last = (
        np.split(np.array(media(session, shown[at]["examples/0_clouds.path"])), 3) for at in (0, -1)
    )
    assert [np.array_equal(*pair) for pair in zip(first, last, strict=True)] == [True, False, True]
    np.testing.assert_allclose(first[2][:, :3] - first[0][:, :3], [[4.4, 0, 0]] * len(first[0]), atol=2e-3)
    assert "model" not in {each.type for each in session.artifacts}


@pytest.mark.parametrize(
    "case", [each if each == "phases" else pytest.param(each, marks=pytest.mark.slow) for each in CASES]
)
def test_logging_changes_no_weights_and_uses_the_same_names(pcgen, case):
    pcgen("fit", *tiny(case), *LOGGED)
    pcgen("fit", *tiny(case), "--run_dir", "plain")
    assert_same_run(RUN, Path("plain"))
    assert not Path("plain/wandb").exists()
    names = {"train/loss", "val/chamfer_l2", "shapes_per_second", "examples/0_clouds.path"}
    assert names <= set(sessions(RUN)[0].history[-1])


def test_steps_that_come_again_are_sent_once(pcgen, server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "10")
    monkeypatch.setattr(saving, "WORK_PER_SAVE", 1e9)  # So the only checkpoint is that of step 0.
    with in_batch(12, lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        pcgen("fit", *CLOUDS, *LOGGED, "--trainer.max_epochs", 3)
    assert steps(server.lines("history.jsonl")) == [5, 10]
    pcgen("fit", "--resume", RUN)
    assert steps(server.lines("history.jsonl")) == [5, 10, 15]
    crashed, resumed = sessions(RUN)
    assert (crashed.exit_code, resumed.exit_code, crashed.run.run_id) == (1, 0, resumed.run.run_id)
    assert not list(RUN.glob("wandb/*/files/code")), "though this account asks for code"


def test_someone_elses_run_uploads_only_when_and_where_asked(pcgen, tmp_path, monkeypatch):
    pcgen("fit", *CLOUDS, *LOGGED, "--wandb.entity", "them")
    assert "wandb" not in yaml.safe_load((RUN / "config.yaml").read_text())
    for name in ("best.ckpt", "last.ckpt"):
        forged = torch.load(RUN / name)
        forged["pcgen"]["config"]["wandb"] = {"project": "theirs", "entity": "them", "artifact": True}
        torch.save(forged, RUN / name)
    shutil.copytree(os.environ["PCGEN_CACHE"], tmp_path / "mine", ignore=shutil.ignore_patterns("wandb"))
    monkeypatch.setenv("PCGEN_CACHE", str(tmp_path / "mine"))
    pcgen("test", RUN, *QUICK_TEST)
    pcgen("fit", "--resume", RUN, "--trainer.max_epochs", 3)
    assert len(sessions(RUN)) == 1

    pcgen("fit", "--resume", RUN, "--trainer.max_epochs", 4, "--wandb.project", "mine")
    pcgen("test", RUN, *QUICK_TEST, "--data.categories", "lamp")
    _, resumed, tested = sessions(RUN)
    assert (resumed.run.project, resumed.run.entity, tested.run.project) == ("mine", "", "mine")
    assert steps(resumed.history) == [5, 10, 15, 20]
    assert "model" not in {each.type for each in resumed.artifacts}
    assert [name for name in tested.summary if re.match("test.*chamfer", name)] == [
        "test-dissertation@256-2/chamfer_l2"
    ]


def test_nothing_about_the_machine_is_recorded(pcgen, tmp_path):
    pcgen("prepare", "procedural:8", "own.h5", "--image_size", 0, "--surface_points", 256)
    pcgen("fit", *CLOUDS, *LOGGED, "--data.root", tmp_path / "own.h5")
    (session,) = sessions(RUN)
    assert (session.config["data.root"], session.run.host, session.run.git.commit) == ("own.h5", "", "")
    kinds = {record.WhichOneof("record_type") for record in session.records}
    assert not kinds & {"environment", "stats", "output", "output_raw"}
    assert [path.name for path in (session.path.parent / "files").iterdir()] == ["media"]
    assert str(tmp_path) not in str(session.run) + json.dumps(session.history)


@pytest.mark.parametrize("logged_in", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_with_no_login_or_no_network_it_goes_on_offline(pcgen, monkeypatch, caplog, logged_in):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1")
    if logged_in:
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    with caplog.at_level("INFO", "pcgen"):
        fit(*parse_options(CLOUDS), {"wandb.project": "shapes"}, run_dir=RUN)
    assert "W&B goes on offline" in caplog.text and "wandb sync run/wandb" in caplog.text
    (path,) = RUN.glob("wandb/offline-run-*")
    assert steps(sessions(RUN)[-1].history) == [5, 10] and sessions(RUN)[-1].path.parent == path


def test_training_outlives_the_clients_process(pcgen):
    def kill(*_):
        wandb.setup()._connection._proc._process.kill()

    with in_batch(7, kill):
        pcgen("fit", *CLOUDS, *LOGGED, "--trainer.max_epochs", 3)
    assert json.loads((RUN / "run.json").read_text())["finished"] and len(read_csv(RUN / "metrics.csv")) == 3


@pytest.mark.slow
def test_a_network_that_fails_midway_does_not_hold_the_run_up(pcgen, server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "1")
    with in_batch(2, lambda *_: (server.shutdown(), server.server_close())):
        pcgen("fit", *CLOUDS, *LOGGED)
    assert steps(sessions(RUN)[0].history) == [5, 10] and not server.lines("history.jsonl")


def test_it_is_imported_only_if_asked_for_and_with_error_reports_off(pcgen, monkeypatch):
    monkeypatch.delenv("WANDB_ERROR_REPORTING")
    monkeypatch.setitem(sys.modules, "wandb", None)  # Importing it fails, which must not stop training.
    pcgen("fit", *CLOUDS, "--run_dir", "plain")
    assert "WANDB_ERROR_REPORTING" not in os.environ
    pcgen("fit", *CLOUDS, *LOGGED)
    assert os.environ["WANDB_ERROR_REPORTING"] == "false"


@pytest.mark.slow
def test_the_commands_start_without_it():
    check = "import sys, pcgen.cli.fit, pcgen.cli.test; sys.exit('wandb' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.slow
def test_only_the_first_rank_logs(tmp_path):
    on_two(tmp_path, "fit", *CLOUDS, *LOGGED)
    on_two(tmp_path, "test", RUN, *QUICK_TEST)
    trained, tested = sessions(tmp_path / RUN)
    assert len(trained.history) == 2 and "test/chamfer_l2" in tested.summary


@pytest.mark.slow
def test_the_sweep_file_works_with_the_real_agent(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "10")
    sweep = yaml.safe_load(Path(shutil.copytree(ROOT / "sweeps", "sweeps"), "quickstart.yaml").read_text())
    values = {name: each.get("min") or each["values"][0] for name, each in sweep["parameters"].items()}
    values |= {"data.root": "procedural:8", "trainer.max_epochs": 3, "trainer.accelerator": "cpu"}
    arguments = {name: {"value": value} for name, value in values.items()}
    server.commands = [{"type": "run", "run_id": "trial1", "program": sweep["program"], "args": arguments}]
    for command in SWEEP.replace("ENTITY", "me").replace("SWEEP_ID", "sweep1").splitlines():
        said = shell(command)
    assert server.runs, said
    first = server.runs[0]
    assert (first["name"], first["project"], first["sweep"]) == ("trial1", "shapes", "sweep1")
    (run,) = Path("runs").iterdir()
    assert yaml.safe_load((run / "config.yaml").read_text())["optimizer"]["lr"] == values["optimizer.lr"]
    assert server.lines("summary.json")[0][sweep["metric"]["name"]] == torch.load(run / "best.ckpt")["score"]
