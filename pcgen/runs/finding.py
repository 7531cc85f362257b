"""Which checkpoint a run stands for. It needs no torch, which `compare` would wait for."""

import logging
from pathlib import Path

log = logging.getLogger(__name__)

BEST, LAST = "best.ckpt", "last.ckpt"


def find_checkpoint(run: str | Path) -> Path:
    """A checkpoint file, or a run folder's best one."""
    if not (run := Path(run)).is_dir():
        return run
    if not (run / BEST).exists() and (run / LAST).exists():
        log.warning("%s is unfinished and has not been validated yet, so its %s is used.", run, LAST)
        return run / LAST
    return run / BEST
