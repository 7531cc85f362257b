"""Times rivals in turns, so that a drift in the machine's speed touches all of them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    """Its answer, and the seconds until a GPU has finished too."""
    start = time.perf_counter()
    answer = run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return answer, time.perf_counter() - start


def median_seconds(rivals: dict[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each rival's median time. A first, untimed round absorbs compilation and warm-up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, run in rivals.items():
            times[name].append(timed(run)[1])
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
