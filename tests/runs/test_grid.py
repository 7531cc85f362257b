import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from pcgen.cli.main import main
from pcgen.errors import PcgenError
from pcgen.runs import grid
from pcgen.runs.grid_plan import plan
from tests.runs.training import assert_same_run, in_batch, tiny
from tests.support import ROOT, modelnet_tree

EXAMPLE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/wandb.md").read_text(), re.DOTALL)[-1]
SMALL = tiny("self_reconstruction", {"trainer": {"max_epochs": 1}, "data": {"categories": ["chair", "lamp"]}})
GRID = ["grid", *SMALL, "--output", "out"]


@pytest.fixture
def commands(monkeypatch):
    """Runs the grid's commands in this process, to spare their imports, and lists them."""
    called = []

    def run(command, *options):
        called.append(f"{command} {Path(options[0] if command == 'test' else options[-1]).name}")
        if main([command, *options, *["--metrics", "chamfer_l2"] * (command == "test")]):
            raise PcgenError("It failed.")

    monkeypatch.setattr(grid, "run_pcgen", run)
    return called


def config_of(run):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


def names(*arguments):
    return [cell.name for cell in plan(*arguments)]


def test_the_manuals_grid_is_shared_out_and_then_has_nothing_to_do(pcgen, commands):
    Path("config.yaml").write_text(pcgen("fit", *SMALL, "--print_config"))
    example = shlex.split(EXAMPLE)[1:]
    pcgen(*example, "--part", "2/3")
    assert commands == ["fit lr-1e-3_seed-1", "test lr-1e-3_seed-1"]
    pcgen(*example)
    assert len(commands) == 8
    config = config_of("runs/rates/lr-3e-4_seed-1")
    assert (config["optimizer"]["lr"], config["seed_everything"]) == (3e-4, 1)

    shutil.rmtree("runs/rates/lr-3e-4_seed-0/test")
    compare = shlex.split(pcgen(*example, "--data.num_workers", 0).splitlines()[-1])
    assert commands[8:] == ["test lr-3e-4_seed-0"]
    assert compare[:3] == ["Next:", "pcgen", "compare"] and len(compare) == 7
    assert "lr 0.0003" in pcgen(*compare[2:])


def test_an_interrupted_run_resumes_and_a_changed_one_is_refused(pcgen, commands):
    with in_batch(2, lambda *_: signal.raise_signal(signal.SIGTERM)), pytest.raises(SystemExit):
        pcgen(*GRID)
    assert "optimizer.lr 0.005 is now 0.1" in pcgen(*GRID, "--optimizer.lr", 0.1, fails=True)
    pcgen(*GRID)
    assert [start["step"] for start in json.loads(Path("out/seed-0/run.json").read_text())["starts"]] == [
        0,
        2,
    ]
    pcgen("fit", *SMALL, "--run_dir", "whole")
    assert_same_run(Path("out/seed-0"), Path("whole"))


def test_it_goes_on_past_a_failure(pcgen, commands):
    assert "Failed (1): sofaa_seed-0" in pcgen(
        *GRID, "--vary", "data.categories", "sofaa", "lamp", fails=True
    )
    assert commands == ["fit sofaa_seed-0", "fit lamp_seed-0", "test lamp_seed-0"]


def test_a_run_for_each_category(tmp_path):
    cells = plan(SMALL, {}, True)
    assert [cell.name for cell in cells] == ["chair_seed-0", "lamp_seed-0"]
    assert "--data.categories=lamp" in cells[1].options
    everything = [*SMALL, f"--data.root={modelnet_tree(tmp_path)}", "--data.categories=all"]
    assert names(everything, {"seed_everything": ["3"]}, True) == ["chair_seed-3", "table_seed-3"]


def test_names_are_safe_and_distinct():
    values = ["../../up", "a/b", "a b", "A-B", "$(x); y", "x" * 300, "x" * 301, "a/b"]
    found = names([], {"model.encoder.name": values}, False)
    assert len({name.lower() for name in found}) == len(found) == 7
    assert all(re.fullmatch(r"\w[\w.-]{,140}", name) and ".." not in name for name in found)
    configs = ["experiments/quickstart.yaml", "experiments/lshap_shapenet.yaml"]
    assert names([], {"config": configs}, False) == ["quickstart_seed-0", "lshap_shapenet_seed-0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--vary", "optimizer.lr", "0.1", "fast"], "lr-fast_seed-0: Bad value"),
        (["--vary", "optimizer.rl", "0.1"], "Did you mean 'optimizer.lr'"),
        (["--vary", "optimizer.lr"], "then its values"),
        (["--vary", "seed_everything", "1", "--seeds", "2"], "another option"),
        (["--part", "0/4"], "from 1 to N"),
        (["--vary", "a", *range(200), "--vary", "b", *range(200)], "40,000 runs"),
    ],
)
def test_bad_input_is_refused_before_any_run(pcgen, commands, options, message):
    assert message in pcgen(*GRID, *options, fails=True)
    assert not commands


@pytest.mark.slow
def test_real_processes_on_two_devices_stop_and_go_on(pcgen):
    options = [*GRID, "--trainer.devices", "2", "--trainer.max_epochs", "12"]
    record = Path("out/seed-0/run.json")
    with subprocess.Popen([sys.executable, "-m", "pcgen", *options]) as process:
        while not record.exists() and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM and not json.loads(record.read_text())["finished"]
    assert pcgen(*options) == "Next: pcgen compare out/seed-0\n"
    assert [start["processes"] for start in json.loads(record.read_text())["starts"]] == [2, 2]
    assert len(list(Path("out/seed-0").glob("test/*/scores.json"))) == 1


def test_version(pcgen):
    assert pcgen("--version") == f"pcgen {version('pcgen')}\n"
