"""The one place that imports KeOps: on first use, and without a word on standard output."""

import atexit
import contextlib
import io
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from filelock import FileLock, Timeout
from torch import Tensor

from pcgen.files import cache_folder

_CACHE_VARIABLE = "KEOPS_CACHE_FOLDER"


@cache
def available(device: torch.device) -> bool:
    """Whether KeOps compiles and runs on `device`. Warns once, with the remedy, where it does not."""
    log = io.StringIO()
    try:
        with contextlib.redirect_stdout(log):
            _probe(device)
    except Exception as error:  # A missing compiler, header or library each fails in its own way.
        warnings.warn(
            f"KeOps does not work on {device}, so pcgen uses plain torch: the same answers, more slowly. "
            "KeOps needs g++ and the CUDA toolkit (torch's own CUDA wheels are not enough): install them, "
            f"point CUDA_PATH at the toolkit, and delete {_cache_root()}.\n"
            f"{type(error).__name__}: {error}\n{log.getvalue()[-1000:]}".strip(),
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True


def lazy(tensor: Tensor) -> Any:
    """`tensor` as a KeOps `LazyTensor`. Reduce it only under `torch.compiler.disable`."""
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


@cache
def _pykeops() -> Any:
    folder = str(_claim_cache_folder())
    with mock.patch.dict(os.environ, {_CACHE_VARIABLE: folder}), contextlib.redirect_stdout(io.StringIO()):
        import pykeops
        import pykeops.torch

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
