"""Real runs of two processes, over gloo."""

import inspect
import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch

from pcgen import list_models
from pcgen.registry import MODELS
from pcgen.runs.ranks import as_launched
from tests.runs.training import CASES, assert_same_run, exit_code, free_port, model, saved_step, started, tiny
from tests.support import ROOT, read_csv, weights

EXAMPLES = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/scaling.md").read_text(), re.DOTALL)


def srun_environment(rank, port):
    """Of two nodes with a task each."""
    slurm = {"JOB_ID": 1, "STEP_ID": 0, "NTASKS": 2, "NNODES": 2, "NTASKS_PER_NODE": 1, "LOCALID": 0}
    slurm |= {"PROCID": rank, "NODEID": rank}
    address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    return {f"SLURM_{name}": str(value) for name, value in slurm.items()} | address


def on_two(folder, *arguments, codes=(0, 0), second_signal_at=(0, 0)):
    port = free_port()
    with ExitStack() as stack:
        processes = [
            stack.enter_context(
                started(folder, *arguments, environment=srun_environment(rank, port), name=rank, signal_at=at)
            )
            for rank, at in enumerate([(0, 0), second_signal_at])
        ]
        ended = tuple(map(exit_code, processes))
    assert ended == codes, [(folder / f"{rank}.err").read_text() for rank in (0, 1)]
    return (folder / "0.out").read_text()


def assert_ranks_agree(folder):
    first, second = (torch.load(folder / f"{rank}.weights", weights_only=True) for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    saved = weights(folder / "run/last.ckpt")
    assert all(saved[name].equal(value) for name, value in first.items())


def numbers(card):
    """Every score in a scorecard, by its path."""
    if not isinstance(card, dict):
        return {"": card} if isinstance(card, int | float) else {}
    return {f"{key}/{path}": number for key, part in card.items() for path, number in numbers(part).items()}


def assert_scores_agree(pcgen, folder, *options):
    test = ["test", "run", "--json", "--metrics", "chamfer_l2", "--trainer.accelerator", "cpu", *options]
    alone, together = json.loads(pcgen(*test)), json.loads(on_two(folder, *test))
    assert numbers(together) == pytest.approx(numbers(alone), rel=1e-4)
    return together


@pytest.mark.parametrize(
    "case", [each if each == "phases" else pytest.param(each, marks=pytest.mark.slow) for each in CASES]
)
def test_ranks_end_on_the_same_weights_and_score_as_one_process_does(pcgen, tmp_path, case):
    on_two(tmp_path, "fit", *tiny(case, {"data": {"root": "procedural:12"}}), "--run_dir", "run")
    assert_ranks_agree(tmp_path)
    assert "Epoch" not in (tmp_path / "1.err").read_text()
    scored = assert_scores_agree(pcgen, tmp_path)["shapes"]
    assert scored % 2 or case == "completion"  # They cannot be shared evenly, unless each has eight scans.


@pytest.mark.slow
@pytest.mark.parametrize("name", list_models())
def test_every_model_trains_on_two_processes(tmp_path, name):
    """The few-shot task supplies all that a model can read with a picture."""
    arguments = inspect.signature(MODELS.load(name)).parameters
    case = "few_shot" if "encoder" in arguments else "self_reconstruction"
    trainer = {"max_epochs": -1, "max_steps": 6, "limit_val_batches": 1}
    on_two(tmp_path, "fit", *tiny(case, model(name), {"trainer": trainer}), "--run_dir", "run")
    assert_ranks_agree(tmp_path)


@pytest.mark.slow
def test_fewer_shapes_than_ranks_in_mixed_precision_on_data_that_is_prepared_once(pcgen, tmp_path, cache):
    trainer = {"precision": "bf16-mixed", "accumulate_grad_batches": 2}
    config = tiny(
        "single_view", {"data": {"root": "procedural:6", "categories": "chair"}, "trainer": trainer}
    )
    on_two(tmp_path, "fit", *config, "--run_dir", "run")
    assert len(list(cache.glob("stores/*.h5"))) == 1
    assert sum((tmp_path / f"{rank}.err").read_text().count(", once, ") for rank in (0, 1)) == 1
    assert_ranks_agree(tmp_path)
    assert assert_scores_agree(pcgen, tmp_path)["shapes"] == 1


@pytest.mark.slow
def test_a_signal_to_one_rank_stops_both_and_they_resume_exactly(pcgen, tmp_path):
    config = tiny("phases", {"trainer": {"accumulate_grad_batches": 2}, "data": {"batch_size": 2}})
    on_two(tmp_path, "fit", *config, "--run_dir", "whole")
    on_two(tmp_path, "fit", *config, "--run_dir", "run", codes=(143, 0), second_signal_at=(9, signal.SIGTERM))
    assert saved_step(tmp_path / "run") == 5
    on_two(tmp_path, "fit", "--resume", "run")
    assert_same_run(tmp_path / "run", tmp_path / "whole")
    assert_ranks_agree(tmp_path)
    pcgen("fit", "--resume", "run", "--trainer.num_nodes", 1, "--trainer.max_epochs", 5)
    assert read_csv(tmp_path / "run/metrics.csv")[-1]["epoch"] == "5"


SRUN = """#!/bin/sh
export SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURM_NNODES=2 SLURM_NTASKS_PER_NODE=1 SLURM_LOCALID=0
SLURM_PROCID=1 SLURM_NODEID=1 "$@" &
SLURM_PROCID=0 SLURM_NODEID=0 "$@" && wait $!
"""


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=["devices", "torchrun", "slurm"])
def test_the_manuals_examples_train_on_two_processes(pcgen, tmp_path, example):
    (tmp_path / "config.yaml").write_text(pcgen("fit", *tiny("phases"), "--print_config"))
    (tmp_path / "srun").write_text(SRUN)
    (tmp_path / "srun").chmod(0o755)
    environment = os.environ | {
        "PATH": os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
        "PET_MASTER_PORT": free_port(),  # torchrun's
    }
    result = subprocess.run(
        ["sh", "-ec", example], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    (record,) = (json.loads(path.read_text()) for path in tmp_path.glob("runs/*/run.json"))
    assert (record["finished"], record["starts"][0]["processes"]) == (True, 2)


def test_the_launcher_sets_the_number_of_processes(monkeypatch):
    asked = {"devices": 1, "num_nodes": 1}
    for name, value in {"SLURM_NTASKS": "8", "SLURM_NNODES": "2"}.items():
        monkeypatch.setenv(name, value)
    assert as_launched(asked) == asked  # A batch script that does not call srun
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    assert as_launched(asked) == {"devices": 4, "num_nodes": 2}


def test_processes_that_cannot_be_had_are_refused(pcgen, monkeypatch):
    two = [*tiny("self_reconstruction"), "--trainer.devices", 2]
    assert "trainer.strategy" in pcgen("fit", *two, "--trainer.strategy", "ddp_spawn", fails=True)
    assert "--trainer.num_nodes 1" in pcgen("fit", *two, "--trainer.num_nodes", 2, fails=True)
    for name, value in {"NTASKS": "1", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert "ask for 2 processes, but the launcher has 1" in pcgen("fit", *two, fails=True)


@pytest.mark.slow
def test_terminating_the_command_stops_the_processes_that_it_started(tmp_path):
    config = tiny("self_reconstruction", {"trainer": {"devices": 2, "max_epochs": 9999}})
    command = [sys.executable, "-m", "pcgen", "fit", *config, "--run_dir", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 1"))
        process.terminate()
        said = process.communicate(timeout=120)[1]  # It returns once every process has closed the pipe.
    assert process.returncode == 128 + signal.SIGTERM
    assert said.endswith(f"after step {saved_step(tmp_path / 'run')}. To continue: pcgen fit --resume run\n")


@pytest.mark.slow
def test_keops_compiles_in_processes_that_start_together_and_its_cache_serves_the_next(tmp_path):
    script = "import torch; from pcgen.ops import keops; assert keops.available(torch.device('cpu'))"
    environment = os.environ | {"KEOPS_CACHE_FOLDER": str(tmp_path)}
    for _ in range(2):
        processes = [subprocess.Popen([sys.executable, "-c", script], env=environment) for _ in range(2)]
        assert [process.wait(300) for process in processes] == [0, 0]
