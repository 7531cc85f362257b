"""Every benchmark runs at toy size, where its own checks find that the rivals agree. Nothing is timed."""

import os
import re
import subprocess
import sys

import pytest
import torch

from benchmarks import __main__ as runner
from benchmarks.clouds import cloud_pairs
from benchmarks.contest import Contest
from benchmarks.neighbour_peers import loop_sample, peer_chamfer
from benchmarks.page import update_page
from benchmarks.part import measure
from benchmarks.parts import PARTS
from benchmarks.table import Figure, Setup, milliseconds
from pcgen import ops
from pcgen.metrics import METRICS
from pcgen.ops import keops
from tests.support import ROOT

OPERATIONS = ["neighbours", "emd", "metrics", "drawing"]
# Triton reads its variable on import, and the CPU has no statistics of memory to reset.
GPU_PART_ON_THE_CPU = """
import pathlib, torch
from benchmarks.clouds import cloud_pairs
from benchmarks.part import measure
from benchmarks.table import Setup
from benchmarks.tiled import tiled_search
torch.cuda.reset_peak_memory_stats = lambda: None
measure("gpu", Setup(pathlib.Path(), toy=True))
a, b = cloud_pairs("flat", 2, 150)
((_, indices),) = tiled_search([(a, b[:, :45])], 1)
assert torch.equal(indices, (a[:, :, None] - b[:, None, :45]).norm(dim=3).argmin(2, keepdim=True))
"""


def test_every_operation_and_metric_has_a_row(tmp_path, monkeypatch):
    monkeypatch.setattr(keops, "available", lambda device: False)  # Spares its compilations.
    page = "\n".join(measure(part, Setup(tmp_path, toy=True))[0] for part in OPERATIONS)
    named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", page, re.MULTILINE)))
    assert {*ops.__all__, *METRICS} - set(named) == {"Neighbours"}  # A tuple


@pytest.mark.slow
@pytest.mark.parametrize("part", [part for part in PARTS["cpu"] if part not in OPERATIONS] + ["drawing"])
def test_a_part_runs_and_is_published(part, tmp_path):
    runner.main(["--toy", "--only", part, "--out", str(tmp_path / "speed.md")])
    page = (tmp_path / "speed.md").read_text()
    assert re.search(r"\d(x| ms| s| MB)\b.* \|\n", page)
    assert f"torch {torch.__version__.partition('+')[0]}" in page


@pytest.mark.slow
def test_the_gpu_part_runs_under_tritons_interpreter():
    pytest.importorskip("triton")
    command, environment = [sys.executable, "-c", GPU_PART_ON_THE_CPU], os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("tiled kernel") == 2


def test_a_peer_that_disagrees_stops_its_benchmark():
    with pytest.raises(AssertionError):
        Contest(lambda: torch.ones(2), {"wrong": lambda: torch.full((2,), 1.01)}).row(toy=True)


def test_a_missed_target_is_marked():
    assert str(Figure(2.04, at_least=2)) == "2.04x"
    assert str(Figure(1.5, at_least=2)) == "**1.5x, misses 2x**"
    assert str(milliseconds(1.2, at_most=100)) == "**1,200 ms, misses 100 ms**"
    assert Figure(float("nan"), at_least=2).missed


def test_one_part_is_replaced_and_the_others_stay(tmp_path):
    page, parts = tmp_path / "speed.md", ["first", "second", "third"]
    for name, text in [("third", "old 3"), ("first", "old 1"), ("third", "new 3")]:
        update_page(page, "cpu", parts, name, text)
    assert re.findall(r"(?:old|new) \d", page.read_text()) == ["old 1", "new 3"]
    assert "Not measured: `second`." in page.read_text()


def test_a_part_that_fails_keeps_its_tables(tmp_path, monkeypatch):
    update_page(page := tmp_path / "speed.md", "cpu", PARTS["cpu"], "emd", "old figures")
    monkeypatch.setattr(runner, "run_part", lambda name, *_: None if name == "emd" else ("new figures", []))
    with pytest.raises(SystemExit, match="emd"):
        runner.main(["--only", "emd", "drawing", "--out", str(page)])
    assert "old figures" in page.read_text() and "new figures" in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "nothing"], "Choose from"),
        (["--meshes", "nowhere"], "no OFF files"),
        (["--toy"], "needs --out"),
        (["--device", "cuda"], "no CUDA device"),
    ],
)
def test_refusals(arguments, message, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit):
        runner.main(arguments)
    assert message in capsys.readouterr().err


def test_peer_chamfer_has_the_same_gradient():
    a, b = cloud_pairs("blob", 2, 100)
    a.requires_grad_()
    gradients = (torch.autograd.grad(f(a, b).sum(), a) for f in (peer_chamfer, ops.chamfer_distance))
    torch.testing.assert_close(*gradients)


def test_the_gpu_sampling_peer_agrees():
    points, _ = cloud_pairs("shapes", 2, 100)
    assert torch.equal(loop_sample(points, 20), ops.farthest_point_sample(points, 20))
