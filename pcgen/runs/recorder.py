"""Fills a run folder as training goes: checkpoints, metrics and pictures."""

import logging
import math
import time
from pathlib import Path
from typing import Any

from lightning import Callback, LightningModule, Trainer

from pcgen.errors import PcgenError
from pcgen.files import atomic_write, new_folder, write_csv, write_text
from pcgen.io import write_image
from pcgen.runs.checkpoint import BEST, LAST
from pcgen.runs.config import as_yaml
from pcgen.runs.examples import draw_examples
from pcgen.tasks import Task

log = logging.getLogger(__name__)


class Recorder(Callback):
    """The best checkpoint is the one with the lowest Chamfer distance on the validation split."""

    def __init__(self, config: dict[str, Any], run_dir: str | Path | None) -> None:
        self.config, self.is_named = config, bool(run_dir)
        self.folder = Path(run_dir or f"runs/{config['model']['name']}-{time.strftime('%Y%m%d-%H%M%S')}")
        self.rows: dict[int, dict[str, Any]] = {}  # By step
        self.best_score = math.inf
        self.validated_step = -1
        self.started = 0.0
        self.earlier_steps = self.earlier_epochs = 0  # Of the phases before this one

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        assert isinstance(task, Task)
        if self.started:  # A later phase
            last = self.rows[max(self.rows)]
            self.earlier_steps, self.earlier_epochs = last["step"], last["epoch"]
            return
        self.started = time.monotonic()
        if trainer.is_global_zero:
            self.folder = self.folder if self.is_named else new_folder(self.folder)
            write_text(self.folder / "config.yaml", as_yaml(self.config))
            sizes, classes = map(len, map(task.data.rows, ("train", "val"))), ", ".join(task.data.categories)
            log.info("Training on %d shapes, validating on %d (%s), into %s", *sizes, classes, self.folder)

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        assert isinstance(task, Task)
        scores, self.validated_step = task.scores["model"], trainer.global_step
        score = scores[task.protocol.average]["chamfer_l2"]
        by_category = {
            f"val/chamfer_l2/{name}": each["chamfer_l2"] for name, each in scores["categories"].items()
        }
        self._record(trainer, task, {"val/chamfer_l2": score, **by_category})
        is_best = score < self.best_score
        if is_best:
            self.best_score = score
            self.save(trainer, BEST)
        if trainer.is_global_zero:
            sheet, _ = draw_examples(task, task.data.evaluation_set("val"))
            write_image(self.folder / "pictures" / f"step_{max(self.rows):07}.png", sheet)
            if is_best:
                write_image(self.folder / "pictures" / "best.png", sheet)

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        assert isinstance(task, Task)
        losses = {name: value.item() for name, value in trainer.callback_metrics.items()}
        row = self._record(trainer, task, {**losses, "lr": trainer.optimizers[0].param_groups[0]["lr"]})
        loss = losses.get("train/loss", 0.0)
        if not math.isfinite(loss):
            raise PcgenError(
                f"The loss became {loss} in epoch {row['epoch']}. Earlier epochs' checkpoints are in "
                f"{self.folder}. Try a lower --optimizer.lr."
            )
        self.save(trainer, LAST)
        phase = f" ({task.phase.name})" if len(task.phases()) > 1 else ""
        line = f"Epoch {row['epoch']}{phase}, {row['seconds']:.0f} s: loss {loss:#.4g}"
        if "val/chamfer_l2" in row:
            scale = task.protocol.scales.get("chamfer_l2", 1)
            score = row["val/chamfer_l2"] * scale
            line += f", validation chamfer_l2 x{scale:g} {score:#.4g} ({task.protocol.name})"
        if trainer.is_global_zero:
            log.info("%s", line)

    def save(self, trainer: Trainer, name: str) -> None:
        """Every rank must call this, though only the first one writes. The best keeps no optimiser state."""
        if not trainer.is_global_zero:
            trainer.save_checkpoint(name, weights_only=name == BEST)
            return
        with atomic_write(self.folder / name) as temporary:
            trainer.save_checkpoint(temporary, weights_only=name == BEST)

    def _record(self, trainer: Trainer, task: Task, values: dict[str, float]) -> dict[str, Any]:
        step, epoch = self.earlier_steps + trainer.global_step, self.earlier_epochs + trainer.current_epoch
        row = self.rows.setdefault(step, {"phase": task.phase.name, "epoch": epoch + 1, "step": step})
        row.update(seconds=round(time.monotonic() - self.started, 1), protocol=task.protocol.name, **values)
        if trainer.is_global_zero:
            write_csv(self.folder / "metrics.csv", list(self.rows.values()))
        return row
