"""Whole processes, timed from their start to their exit, and shapes for them to work on."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from pcgen.data.procedural import CLASSES

from .table import Figure, Row, Setup


class Finished(NamedTuple):
    seconds: float
    output: str


def run(*arguments: object, cache: Path | None = None) -> Finished:
    """Python with these arguments, on the CPU. Unless it is given a `cache`, it starts with an empty one."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | {"PCGEN_CACHE": str(cache or empty), "CUDA_VISIBLE_DEVICES": ""}
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    return Finished(seconds, done.stdout)


def pcgen(*arguments: object, cache: Path | None = None) -> Finished:
    return run("-m", "pcgen", *arguments, cache=cache)


def script(name: str, *arguments: object) -> Finished:
    return run("-m", f"benchmarks.scripts.{name}", *arguments)


def beside(ours: Finished, theirs: Finished, target: float = -math.inf) -> Row:
    return {
        "pcgen": Figure(ours.seconds, "s"),
        "Script": Figure(theirs.seconds, "s"),
        "Ratio": Figure(theirs.seconds / ours.seconds, at_least=target),
    }


def shapes(setup: Setup, per_class: int) -> str:
    """A data root with six classes, and a fifth of each in the test split."""
    if not setup.meshes:
        return f"procedural:{per_class}"
    root = setup.scratch / f"ModelNet-{per_class}"
    for category in sorted(each.parent for each in setup.meshes.glob("*/test"))[: len(CLASSES)]:
        for split, count in {"test": per_class // 5, "train": per_class - per_class // 5}.items():
            (folder := root / category.name / split).mkdir(parents=True, exist_ok=True)
            for path in sorted((category / split).glob("*.off"))[:count]:
                shutil.copy(path, folder)
    return str(root)
