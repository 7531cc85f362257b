"""Who hears of a run as it goes. Only the first rank tells them."""

import logging

from pcgen.runs.opening import Run
from pcgen.runs.progress import Row

log = logging.getLogger(__name__)


class Listener:
    def begin(self, run: Run) -> None:
        """Training starts or resumes, and the folder exists."""

    def record(self, run: Run, row: Row) -> None:
        """A row of metrics.csv. After a kill, the steps since the last checkpoint come again."""

    def end(self, run: Run, finished: bool) -> None:
        """Follows every `begin`, however training ends."""


class LogLines(Listener):
    def begin(self, run: Run) -> None:
        data, steps = run.data, run.progress.steps
        sizes, classes = (len(data.rows(split)) for split in ("train", "val")), ", ".join(data.categories)
        log.info("Training on %d shapes, validating on %d (%s), into %s", *sizes, classes, run.folder.path)
        if steps:
            log.info("Resuming after step %d.", steps)

    def record(self, run: Run, row: Row) -> None:
        protocol, phase = run.task.protocol, f" ({row['phase']})" * (len(run.task.phases()) > 1)
        line = f"Epoch {row['epoch']}{phase}, {row['seconds']:.0f} s: loss {row['train/loss']:#.4g}"
        if "val/chamfer_l2" in row:
            scale = protocol.scales.get("chamfer_l2", 1)
            line += (
                f", validation chamfer_l2 x{scale:g} {row['val/chamfer_l2'] * scale:#.4g} ({protocol.name})"
            )
        log.info("%s", line)
