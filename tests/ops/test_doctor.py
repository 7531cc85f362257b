import os
import re

import pytest
import torch

from pcgen.ops import cuda, health, keops
from pcgen.ops.search import with_numba
from tests.support import run_process


@pytest.mark.slow
def test_every_back_end_is_tried(pcgen):
    cpu = pcgen("doctor").split("\n\n")[1]
    assert re.findall(r"(\w+) +(\w+) +((?:not )?in use)", cpu) == [
        ("Numba", "works", "in use"),
        ("KeOps", "works", "not in use"),
        ("torch", "works", "not in use"),
    ]


def test_a_missing_compiler_gets_its_remedy(tmp_path):
    bare = os.environ | {"PATH": "", "CXX": "", "KEOPS_CACHE_FOLDER": str(tmp_path)}
    result = run_process("doctor", env=bare)
    assert result.returncode == 0, result.stderr
    assert re.search(r"KeOps +FAILS +not in use\n.*\n +Install a C\+\+ compiler", result.stdout)


def test_wrong_answers_from_the_back_end_in_use_fail_the_command(pcgen, monkeypatch):
    monkeypatch.setattr(keops, "problem", lambda device: "not tried")
    monkeypatch.setattr(with_numba, "nearest", lambda query, points, k: torch.zeros(2, 100, 1))
    assert "not working: Numba on cpu" in pcgen("doctor", fails=True)


@pytest.mark.parametrize("kernel", ["nearest", "within", "sample_farthest"])
def test_triton_is_trusted_only_if_every_kernel_is_right(kernel, interpreted_triton, monkeypatch):
    from pcgen.ops.cuda import trial

    problem, right = cuda.problem.__wrapped__, getattr(trial, kernel)
    with torch.inference_mode():
        assert problem(torch.device("cpu")) is None
    monkeypatch.setattr(trial, kernel, lambda *arguments: right(*arguments) + 1)
    assert "gave a wrong answer" in problem(torch.device("cpu"))


@pytest.mark.gpu
def test_triton_and_keops_are_in_use_on_every_gpu():
    for device in (each for each in health.devices() if each.type == "cuda"):
        trials = [
            (each.backend, each.problem, bool(each.used_because)) for each in health.try_backends(device)
        ]
        assert trials == [("Triton", None, True), ("KeOps", None, True), ("torch", None, False)]
