"""How a back end is chosen, and how KeOps is loaded."""

import os
import subprocess
import sys

import torch
from filelock import FileLock

from pcgen.ops import keops
from pcgen.ops.search import backend_for, with_numba, with_torch


def test_choice_by_device():
    assert backend_for(torch.device("cpu")) is with_numba
    assert backend_for(torch.device("mps")) is with_torch


def test_without_a_compiler_cuda_falls_back_and_says_so_once(tmp_path):
    script = """
import sys, warnings, torch
from pcgen.ops import keops
from pcgen.ops.search import backend_for, with_torch

warnings.simplefilter("always")
assert "pykeops" not in sys.modules
assert not keops.available(torch.device("cpu"))
assert backend_for(torch.device("cuda", 0)) is backend_for(torch.device("cuda", 0)) is with_torch
"""
    broken = {**os.environ, "CXX": "false", "CUDA_VISIBLE_DEVICES": "", "KEOPS_CACHE_FOLDER": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=broken, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert [result.stderr.count(f"{name} does not work on cuda:0") for name in ("Triton", "KeOps")] == [1, 1]
    assert f"delete {tmp_path}" in result.stderr


def test_processes_do_not_share_a_keops_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KEOPS_CACHE_FOLDER", str(tmp_path))
    with FileLock(tmp_path / "0.lock"):
        assert keops._claim_cache_folder() == tmp_path / "1"
    assert keops._claim_cache_folder() == tmp_path / "0"
