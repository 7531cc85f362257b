"""Spreads serial kernels over as many threads as torch may use."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool per process, because threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="pcgen")


def run_in_threads(job: Callable[[int], object], count: int) -> None:
    """Call `job(0)` to `job(count - 1)`, each thread taking the next index as it comes free."""
    indices = iter(range(count))

    def work() -> None:
        for index in indices:
            job(index)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(count, torch.get_num_threads()) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
