"""Spreads serial kernels over as many threads as torch may use."""

import ctypes
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

_IMPORTING_PROCESS = os.getpid()
_TeamTask = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def run_in_threads(job: Callable[[int], object], count: int) -> None:
    """Call `job(0)` to `job(count - 1)`, each thread taking the next index as it comes free."""
    indices = iter(range(count))
    errors: list[BaseException] = []

    def work(_: object = None) -> None:
        try:
            for index in indices:
                if not errors:
                    job(index)
        except BaseException as error:  # It cannot cross OpenMP's C frames.
            errors.append(error)

    threads = torch.get_num_threads()
    if min(count, threads) <= 1:
        work()
    elif start_team := _openmp_team(os.getpid()):
        start_team(_TeamTask(work), None, threads, 0)  # A smaller team would end threads that torch wants.
    else:
        helpers = [_pool(os.getpid()).submit(work) for _ in range(min(count, threads) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[0]


def run_in_slices(job: Callable[[int, int], object], count: int, grain: int) -> None:
    """Call `job(start, stop)` over `range(count)`, one slice a thread, but none much shorter than `grain`.

    Waking a thread takes tens of microseconds, so `grain` should be several times that much work.
    """
    slices = min(count // max(grain, 1), torch.get_num_threads())
    if slices <= 1:
        job(0, count)
    else:
        run_in_threads(lambda index: job(count * index // slices, count * (index + 1) // slices), slices)


@cache
def _openmp_team(process_id: int) -> Any:
    """The entry to torch's own OpenMP threads, or None where there is none or a fork may have lost them.

    They spin for milliseconds after each torch operation, so any other thread would get half a core.
    """
    if process_id != _IMPORTING_PROCESS or multiprocessing.parent_process() is not None:
        return None
    try:
        start_team = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (AttributeError, OSError):
        return None
    start_team.argtypes, start_team.restype = (_TeamTask, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint), None
    return start_team


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process, because threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="pcgen")
