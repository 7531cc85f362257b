"""Peak memory of a folding model's training step, beside the textbook step's. It needs Linux."""

import ctypes
import gc
import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from pcgen.nn import winograd

from .recipes import FOLDING, LSHAP, Recipe
from .steps import Form, both_forms
from .table import Figure, Row, Setup, Table

_M_MMAP_THRESHOLD = -3  # From glibc's malloc.h
METHOD = (
    "The weights and Adam's moments, plus the rise of the process's peak resident memory in one step, so "
    "that what Numba, NumPy and the peers allocate counts too. The allocator returns freed memory at once. "
    "pcgen's step is that of a first epoch, in which the frozen trunk runs as well. The target is half the "
    "textbook step's peak. *Unavoidable* is what both hold: weights, gradients and moments."
)


def _return_freed_memory() -> None:
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**16)


def _peak_resident() -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def held_bytes(form: Form) -> int:
    """Of the weights, Adam's moments, and any gradients."""
    weights = list(form.task.parameters())
    gradients = (each.grad for each in weights if each.grad is not None)
    moments = (tensor for state in form.optimizer.state.values() for tensor in state.values())
    return sum(tensor.nbytes for tensor in (*weights, *gradients, *moments))


def peak_bytes(form: Form) -> int:
    """A step on two shapes comes first, to load the kernels and make Adam's moments."""
    first = {key: each[:1, :2] if key.startswith("support") else each[:2] for key, each in form.batch.items()}
    replace(form, batch=first).step()
    form.optimizer.zero_grad()
    held = held_bytes(form)
    winograd._transforms.cache_clear()  # So that the step builds these tables, and they count
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from what is resident now.
    before = _peak_resident()
    form.step()
    return held + _peak_resident() - before


def compare(recipe: Recipe) -> Row:
    form, textbook = both_forms(recipe.config({"data.cache_gb": 0}))
    ours, theirs = peak_bytes(form), peak_bytes(textbook)
    return {
        "Model": recipe.label,
        "Batch": form.shapes(),
        "pcgen": Figure(ours / 1e6, "MB"),
        "Textbook": Figure(theirs / 1e6, "MB"),
        "Unavoidable": Figure(held_bytes(form) / 1e6, "MB"),
        "Share": Figure(100 * ours / theirs, "%", at_most=50),
    }


def rows(recipes: list[Recipe]) -> Iterator[Row]:
    """In a new process, as one that has kept its freed memory would reuse it unseen."""
    with ProcessPoolExecutor(1, get_context("spawn"), _return_freed_memory) as process:
        yield from process.map(compare, recipes)


def tables(setup: Setup) -> Iterator[Table]:
    yield Table("Peak training memory", METHOD, rows([replace(LSHAP[-1], batch=4)] if setup.toy else FOLDING))
