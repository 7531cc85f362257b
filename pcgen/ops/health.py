"""Tries each back end on each device."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from pcgen.errors import first_line

from . import cuda, keops
from .search import Backend, backend_for, with_keops, with_numba, with_torch, with_triton

_BACKENDS: dict[str, Backend] = {
    "Numba": with_numba,
    "Triton": with_triton,
    "KeOps": with_keops,
    "torch": with_torch,
}


class Trial(NamedTuple):
    device: torch.device
    backend: str
    problem: str | None  # With its remedy
    used_because: str | None  # None if another is in use


def devices() -> list[torch.device]:
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [torch.device("cpu"), *gpus, *[torch.device("mps")] * torch.backends.mps.is_available()]


def try_backends(device: torch.device) -> Iterator[Trial]:
    names = {"cpu": ["Numba", "KeOps"], "cuda": ["Triton", "KeOps"]}.get(device.type, [])
    used = [backend_for(device), *([with_triton.general(device)] if device.type == "cuda" else [])]
    for name in [*names, "torch"]:
        in_use = _BACKENDS[name] in used
        yield Trial(device, name, _problem(name, device), _reason(name, device) if in_use else None)


def _problem(name: str, device: torch.device) -> str | None:
    if name == "KeOps" and (problem := keops.problem(device)):
        return problem
    if name == "Triton" and (problem := cuda.problem(device)):
        return problem
    points = torch.rand(2, 100, 3, generator=torch.Generator().manual_seed(0))
    try:
        found = _BACKENDS[name].nearest(points.flip(1).to(device), points.to(device), 1)
        if found.flatten().tolist() != list(reversed(range(100))) * 2:
            raise RuntimeError("a trial search gave a wrong answer")
    except Exception as error:
        if name == "Numba":
            return f"{first_line(error)}\nInstall it afresh: pip install --force-reinstall numba"
        return (
            f"{first_line(error)}\nCheck that the device is free, and that this build of torch supports it."
        )
    return None


def _reason(name: str, device: torch.device) -> str:
    if name == "Numba":
        return "its trees skip most pairs"
    if name == "Triton":
        return "it is quickest for Chamfer distance, balls and sampling in float32"
    if name == "KeOps":
        return f"it stores no pairs; built with {'the CUDA wheels' if keops.wheels() else 'the CUDA toolkit'}"
    return "KeOps fails here" if device.type == "cuda" else "no other runs on this device"
