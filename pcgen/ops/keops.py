"""The one place that imports KeOps: on first use, and without a word on standard output."""

import atexit
import contextlib
import io
import os
import re
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from pcgen.errors import first_line
from pcgen.files import cache_folder, digest

from . import toolkit
from .fallback import works

_CACHE_VARIABLE = "KEOPS_CACHE_FOLDER"
_said = io.StringIO()  # KeOps prints a compiler's errors, and then goes on as if there had been none.


@cache
def available(device: torch.device) -> bool:
    """Whether KeOps compiles and runs on `device`. Warns once, with the remedy, where it does not."""
    return works("KeOps", device, problem(device))


@cache
def problem(device: torch.device) -> str | None:
    """Why KeOps fails on `device`, and the remedy."""
    try:
        with contextlib.redirect_stdout(_said):
            _probe(device)
    except Exception as error:  # A missing compiler, header or library each fails in its own way.
        errors = re.findall(r".*(?:error:|cannot find).*", _said.getvalue())
        return f"{errors[0] if errors else first_line(error)}\n{_remedy(device)}"
    return None


@cache
def wheels() -> dict[str, Path]:
    """The files of torch's CUDA wheels that stand in for a toolkit, if any do."""
    return toolkit.wheels_to_use()


def lazy(tensor: Tensor) -> Any:
    """`tensor` as a KeOps `LazyTensor`. Reduce it only in an `uncompiled` function."""
    return _pykeops().torch.LazyTensor(tensor.contiguous())


def squared_distances(a: Tensor, b: Tensor) -> Any:
    """The symbolic `(B, N, M)` matrix between `(B, N, D)` and `(B, M, D)`, both float32 or both float64."""
    return lazy(a[:, :, None]).sqdist(lazy(b[:, None]))


def _probe(device: torch.device) -> None:
    """Run a real reduction, because the import succeeds even with no compiler."""
    if device.type == "cuda" and not _pykeops().config.gpu_available:
        raise RuntimeError("KeOps did not find the CUDA libraries")
    points = torch.eye(3, dtype=torch.float32, device=device)[None]
    if squared_distances(points, points.flip(1)).argmin(dim=2).flatten().tolist() != [2, 1, 0]:
        raise RuntimeError("a trial reduction gave a wrong answer")


def _remedy(device: torch.device) -> str:
    if sys.platform == "win32":
        return "KeOps does not run on Windows. Use WSL."
    if not find_spec("pykeops"):
        return "Install it: pip install pykeops"
    if not toolkit.compiler():
        return "Install a C++ compiler (apt install g++), or name one in CXX."
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return f"Install Python's headers: apt install python{sysconfig.get_python_version()}-dev"
    remedy = f"Check that {toolkit.compiler()} compiles C++ (CXX names another), and delete {_cache_root()}."
    if device.type == "cuda" and not wheels():
        remedy += " Install torch with pip, or a CUDA toolkit that CUDA_PATH points at."
    return remedy


@cache
def _pykeops() -> Any:
    # KeOps builds the number and kinds of GPUs into its binaries, but not into its cache's name.
    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    folder = _claim_cache_folder() / digest(gpus, torch.version.cuda, bool(wheels()))
    environment = toolkit.assemble(wheels(), folder / "toolkit") if wheels() else {}
    with (
        mock.patch.dict(os.environ, environment | {_CACHE_VARIABLE: str(folder)}),
        contextlib.redirect_stdout(_said),
    ):
        import pykeops
        import pykeops.torch

        if wheels() and pykeops.config.gpu_available:
            from keopscore.utils import gpu_utils

            gpu_utils.custom_cuda_include_fp16_path()  # Or else the first formula would look for it.

    pykeops.set_verbose(False)
    return pykeops


def _cache_root() -> Path:
    return Path(os.environ.get(_CACHE_VARIABLE) or cache_folder("keops"))


def _claim_cache_folder() -> Path:
    """KeOps's cache has no locks, so a process keeps the first numbered folder that no other holds."""
    _cache_root().mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        lock = FileLock(_cache_root() / f"{number}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            number += 1
        else:
            atexit.register(lock.release)  # Runs after KeOps's own exit handlers, which rewrite its index.
            return _cache_root() / str(number)
