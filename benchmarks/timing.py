"""Times rivals in turns, so that a drift in the machine's speed touches all of them alike."""

import statistics
import time
from collections.abc import Callable

import torch


def median_seconds(rivals: dict[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each rival's median time. A first, untimed round absorbs compilation and warm-up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds + 1):
        for name, run in rivals.items():
            start = time.perf_counter()
            run()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}
