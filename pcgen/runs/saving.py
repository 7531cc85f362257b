"""What a run keeps on disk, and how often."""

import math
import time
from dataclasses import asdict
from typing import Any

from lightning import Trainer

from pcgen.files import write_text
from pcgen.io import write_image
from pcgen.runs.checkpoint import read_checkpoint
from pcgen.runs.config import as_yaml
from pcgen.runs.examples import draw_examples
from pcgen.runs.finding import BEST, LAST
from pcgen.runs.opening import Run
from pcgen.runs.provenance import describe_start

INTERVAL = 180.0  # Seconds between two checkpoints within an epoch
WORK_PER_SAVE = 100.0  # However short the epochs, training goes on for this many times what a save took.


class Saver:
    """Only the first rank uses it. The best weights wait in memory until the last ones are written."""

    def __init__(self, run: Run) -> None:
        self.folder, self.task, self.progress = run.folder, run.task, run.progress
        self.best_score = run.best_score
        self.best: dict[str, Any] | None = None
        self.saved_at = self.took = 0.0

    def is_due(self, between_epochs: bool) -> bool:
        wait = max(WORK_PER_SAVE * self.took, 0 if between_epochs else INTERVAL)
        return time.monotonic() - self.saved_at >= wait

    def begin(self, trainer: Trainer) -> None:
        if not self.folder.lock:
            self.folder.create()
        self.task.about["starts"].append(describe_start(trainer, self.progress.steps, self.task.about))
        self.save(trainer)
        write_text(self.folder.path / "config.yaml", as_yaml(self.task.about["config"]))

    def offer(self, score: float) -> None:
        """Draw the weights that have just been validated, and keep them if they are the best."""
        sheet, _ = draw_examples(self.task, self.task.data.evaluation_set("val"))
        write_image(self.folder.path / "pictures" / f"step_{self.progress.steps:07}.png", sheet)
        if score < self.best_score:
            self.best_score, self.best_sheet = score, sheet
            self.best = self._contents(copy=True) | {"score": score}

    def keep_best(self) -> None:
        if self.best:
            write_image(self.folder.path / "pictures" / "best.png", self.best_sheet)
            self.folder.write_checkpoint(BEST, self.best)
            self.best = None

    def save(self, trainer: Trainer) -> None:
        started = time.monotonic()
        self.keep_best()  # It goes first: a resumed run reads the score to beat from it.
        state = trainer.optimizers[0].state
        training = {
            "progress": asdict(self.progress),
            "optimizer": {name: state[each] for name, each in self.task.named_parameters() if each in state},
            "scaler": trainer.precision_plugin.state_dict(),
        }
        self.folder.write_checkpoint(LAST, self._contents() | training)
        self.folder.write_records(self.task.about, self.progress)
        self.saved_at = time.monotonic()
        self.took = self.saved_at - started

    def finish(self) -> None:
        """With no validation, the last weights are the best. A run that did not train keeps a scored best."""
        best = self.folder.path / BEST
        if self.best_score == math.inf and (
            self.saved_at or not best.exists() or read_checkpoint(best)["score"] == math.inf
        ):
            self.folder.write_checkpoint(BEST, self._contents() | {"score": math.inf})
        self.folder.write_records(self.task.about, self.progress, finished=True)

    def _contents(self, copy: bool = False) -> dict[str, Any]:
        weights = self.task.state_dict()
        if copy:
            weights.update({name: each.to("cpu", copy=True) for name, each in weights.items()})
        contents = {"state_dict": weights, "global_step": self.progress.steps, "phase": self.task.phase.name}
        self.task.on_save_checkpoint(contents)
        return contents
