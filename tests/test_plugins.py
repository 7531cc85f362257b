"""Third parties' plugins, and pcgen itself as pip installs it."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest

import pcgen as api
from tests.support import ROOT, TINY, options, run_process, write

PAGE = (ROOT / "docs/plugins.md").read_text()
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def _no_local_plugins(monkeypatch):
    monkeypatch.setenv("PCGEN_PLUGINS", "")


def listed(pcgen, *arguments):
    return {row["name"]: row for row in json.loads(pcgen("models", "--json", *arguments))}


def pip(*arguments):
    """With no index, and the build tools that are already here."""
    command = [
        sys.executable,
        "-m",
        "pip",
        *map(str, arguments),
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_documented_local_file_trains_and_tests(pcgen, tmp_path, monkeypatch):
    write(tmp_path / "mine.py", EXAMPLE)
    for line in PAGE.split("```sh\n")[1].split("```")[0].splitlines():
        pcgen(*shlex.split(line)[1:])
    assert "train/centred" in (tmp_path / "runs/dense/metrics.csv").read_text()
    api.testing.check_model("dense", encoder="meanpool")
    monkeypatch.setenv("PCGEN_PLUGINS", "")
    assert "dense" in pcgen("test", "runs/dense", fails=True)


def test_a_broken_or_clashing_package_stops_no_other_model(pcgen, install_plugin, caplog):
    entries = "[pcgen.models]\nbroken = broken:Model\natlasnet = broken:Model\ndisputed = broken:Model"
    install_plugin("broken", "import not_installed", entries)
    install_plugin("rival", "", "[pcgen.models]\ndisputed = rival:Model")
    assert api.create_model("atlasnet", encoder="pointnet", hidden=[4]).paper.startswith("Groueix")
    assert "'atlasnet' of broken is ignored" in caplog.text
    errors = {name: row["error"] for name, row in listed(pcgen).items() if "error" in row}
    assert errors.keys() == {"broken", "disputed"}
    assert "not_installed" in errors["broken"]
    assert "both register" in errors["disputed"]


def test_a_broken_or_clashing_local_file_is_named(pcgen, tmp_path, monkeypatch):
    write(tmp_path / "bad.py", "def broken(:")
    write(tmp_path / "clash.py", "import pcgen\nclass LShap(pcgen.Model): ...")
    assert "bad.py failed to import (SyntaxError" in pcgen("models", "--plugin", "bad.py", fails=True)
    assert "not a Python file" in pcgen("models", "--plugin", "absent.py", fails=True)
    monkeypatch.setenv("PCGEN_PLUGINS", "bad.py")
    errors = {
        name: row["error"] for name, row in listed(pcgen, "--plugin=clash.py").items() if "error" in row
    }
    assert list(errors) == ["lshap"]
    assert "clash.py both register" in errors["lshap"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lshap", "taken"),
        ("plugins", "taken"),
        ("mine", "left alone"),
        ("../up", "cannot name"),
        ("3d", "cannot name"),
    ],
)
def test_new_plugin_refuses_a_bad_name(pcgen, tmp_path, name, message):
    write(tmp_path / "mine" / "notes.txt", "")
    assert message in pcgen("new-plugin", name, fails=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes.txt"]


@pytest.fixture
def generated(pcgen, tmp_path, monkeypatch):
    pcgen("new-plugin", "my-model")
    pip("install", "./my-model", "--target", tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "my-model"


def test_the_generated_plugin_installs_and_serves_every_task(pcgen, generated):
    assert len((generated / "pcgen_my_model.py").read_text().splitlines()) < 40
    small = {"data": TINY["data"] | {"surface_points": 256}, "trainer": {"max_steps": 1}}
    fit = ["fit", "--config", generated / "config.yaml", *options(small)[2:]]
    assert "How many squares to fold" in pcgen(*fit, "--help")
    pictures = ["--model.encoder", "{name: test_resnet, pretrained: false}"]
    tasks = {
        "self_reconstruction": [],
        "completion": [],
        "single_view": pictures,
        "few_shot": [*pictures, "--task.novel", "lamp"],
    }
    for task, extra in tasks.items():
        pcgen(*fit, "--task.name", task, *extra, "--run_dir", task)
        folder = json.loads(pcgen("test", task, "--json", "--metrics", "chamfer_l2"))["folder"]
        pcgen(
            "predict", task, min((generated.parent / folder / "inputs").iterdir()), "--output", f"{task}.ply"
        )
        assert api.io.read_points(f"{task}.ply").shape == (256, 3)


@pytest.mark.slow
def test_the_generated_plugin_passes_its_test_and_trains_in_two_processes(generated):
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", generated]).returncode == 0
    two = [
        "--trainer.accelerator=cpu",
        "--trainer.devices=2",
        "--trainer.max_steps=2",
        "--data.root=procedural:8",
    ]
    result = run_process("fit", "--config", generated / "config.yaml", *two, "--run_dir", "run")
    assert result.returncode == 0, result.stderr
    assert api.load("run").about["config"]["model"]["name"] == "my-model"


@pytest.fixture
def checkout(tmp_path):
    """A repository of the working tree's files, so that building leaves nothing in the real one."""
    copy = tmp_path / "checkout"
    for name in ("pcgen", "pcgen_plugins", "experiments"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *command], check=True)
    return copy


def test_the_wheel_holds_every_source_file_and_config(checkout, tmp_path):
    files = (path.relative_to(checkout).as_posix() for path in checkout.glob("[pe]*/**/*") if path.is_file())
    expected = {re.sub("^experiments", "pcgen/experiments", name) for name in files}
    pip("wheel", checkout, "--wheel-dir", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("pcgen-*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert {"pcgen/py.typed", "pcgen/experiments/quickstart.yaml"} < expected


@pytest.mark.slow
@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_pcgen_runs_a_shipped_config_from_any_folder(checkout, tmp_path, how):
    site, elsewhere = tmp_path / "site", write(tmp_path / "elsewhere" / "empty", "").parent
    if how == "wheel":
        pip("wheel", checkout, "--wheel-dir", tmp_path)
    pip("install", next(tmp_path.glob("*.whl"), f"git+{checkout.as_uri()}"), "--target", site)
    shutil.rmtree(checkout)
    there = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site)}}
    code = (
        "import pcgen.experiments, pcgen_plugins; print(pcgen.experiments.__file__, pcgen_plugins.__file__)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, **there).count(str(site)) == 2
    result = run_process("fit", "--config", "experiments/quickstart.yaml", *options(TINY)[2:], **there)
    assert result.returncode == 0, result.stderr


def test_a_shipped_config_is_found_from_any_folder_unless_the_user_has_one(pcgen, tmp_path):
    show = ["fit", "--print_config", "--config"]
    assert "name: lshap" in pcgen(*show, "experiments/quickstart.yaml")
    assert "'experiments/quickstart.yaml'?" in pcgen(*show, "experiments/quikstart.yaml", fails=True)
    write(tmp_path / "experiments/quickstart.yaml", "model: atlasnet\ndata: {root: here}")
    assert "name: atlasnet" in pcgen(*show, "experiments/quickstart.yaml")
