"""Follows a run through its phases: seeds each step, counts, records, saves and stops."""

import logging
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from lightning import Callback, LightningModule, Trainer

from pcgen.errors import PcgenError
from pcgen.runs.listening import Listener
from pcgen.runs.opening import Run
from pcgen.runs.phases import seed_draws
from pcgen.runs.progress import Row
from pcgen.runs.ranks import gather, on_first_rank
from pcgen.runs.saving import Saver
from pcgen.runs.signals import StopRequest
from pcgen.runs.tally import Tally, first_failure, is_finite

log = logging.getLogger(__name__)

_GPU_STEPS = 10  # Between two looks at the losses, each of which waits for the GPU


class Recorder(Callback):
    """A row of metrics is made for each epoch, and for each validation within one.

    The ranks save and stop only in `_confer`, between two steps of the optimiser.
    """

    def __init__(self, run: Run, listeners: Sequence[Listener]) -> None:
        self.run, self.task, self.progress, self.listeners = run, run.task, run.progress, listeners
        self.saver, self.stop, self.tally = Saver(run), StopRequest(), Tally()
        self.listening: list[Listener] = []
        self.started = self.finished = self.is_saved = False
        self.row: Row | None = None  # Begun by a validation

    def on_train_start(self, trainer: Trainer, task: LightningModule) -> None:
        self.origin = time.monotonic() - self.progress.seconds
        if self.started:
            on_first_rank(lambda: self.saver.save(trainer))  # The phase's `start` need never run again.
        elif len(set(gather((self.task.about["shapes"], self.progress.steps)))) > 1:
            raise PcgenError("The processes see different data or checkpoints. Give them the same folders.")
        else:
            self.stop.listen()
            on_first_rank(lambda: self._begin(trainer))
        self.started = self.is_saved = True
        self.shapes, self.since = 0, time.monotonic()

    def on_train_batch_start(self, trainer: Trainer, task: LightningModule, batch: Any, index: int) -> None:
        if self.row:
            self._add_row(trainer)
        steps = 1 if task.device.type == "cpu" else _GPU_STEPS
        if index and index % (steps * trainer.accumulate_grad_batches) == 0:
            self._confer(trainer, between_epochs=False)
        self._seed(trainer, index)
        self.step_before = trainer.global_step

    def on_train_batch_end(
        self, trainer: Trainer, task: LightningModule, losses: Any, batch: Any, index: int
    ) -> None:
        loss = losses["loss"] * trainer.accumulate_grad_batches  # Lightning has divided this one.
        self.tally.add(self.progress.steps + 1, losses | {"loss": loss}, batch["row"])
        self.is_saved = False
        if trainer.global_step > self.step_before:
            self.progress.steps += 1
            self.progress.batch = index + 1

    def on_validation_start(self, trainer: Trainer, task: LightningModule) -> None:
        if not trainer.sanity_checking:
            self.row = self._new_row(trainer)
            self._require_finite_weights()
            self._seed(trainer, "validation", self.progress.batch)

    def on_validation_end(self, trainer: Trainer, task: LightningModule) -> None:
        if self.row:
            scores = self.task.scores["model"]
            self.row["val/chamfer_l2"] = score = scores[self.task.protocol.average]["chamfer_l2"]
            for name, each in scores["categories"].items():
                self.row[f"val/chamfer_l2/{name}"] = each["chamfer_l2"]
            on_first_rank(lambda: self.saver.offer(score))

    def on_train_epoch_end(self, trainer: Trainer, task: LightningModule) -> None:
        self._add_row(trainer)
        if self.progress.batch == trainer.num_training_batches:  # Not if the steps or the time ran out
            self.progress.start_epoch(self.progress.epoch + 1)
        self._confer(trainer, between_epochs=True)

    def on_train_end(self, trainer: Trainer, task: LightningModule) -> None:
        self._save(trainer)

    def on_exception(self, trainer: Trainer, task: LightningModule, exception: BaseException) -> None:
        trainer.fit_loop.teardown()  # Lightning would leave the training loader's processes running.
        task.teardown("fit")

    def finish(self) -> None:
        on_first_rank(self.saver.finish)
        self.finished = True

    def close(self) -> None:
        self.stop.close()
        for listener in self.listening:
            listener.end(self.run, self.finished)

    def _begin(self, trainer: Trainer) -> None:
        self.saver.begin(trainer)
        for listener in self.listeners:
            listener.begin(self.run)
            self.listening.append(listener)

    def _seed(self, trainer: Trainer, *place: object) -> None:
        seed_draws(self.task, self.progress.phase, self.progress.epoch, *place, trainer.global_rank)

    def _confer(self, trainer: Trainer, between_epochs: bool) -> None:
        """All go by the first rank's clock, and stop if any has had a signal."""
        views = self._read_losses(trainer, (self.saver.is_due(between_epochs), self.stop.number))
        is_due, number = views[0][0], max(number for _, number in views)
        if is_due or number:
            self._save(trainer)
        if number and trainer.is_global_zero:
            command = self.run.folder.resume_command
            log.warning("Stopped and saved after step %d. To continue: %s", self.progress.steps, command)
            raise SystemExit(128 + number)
        if number:  # If this rank failed, its launcher would kill the first one.
            raise SystemExit(0)

    def _read_losses(self, trainer: Trainer, view: Any = None) -> list[Any]:
        """Take in every rank's losses, and give their `view`s, which travel with them."""
        reports = gather((self.tally.read(self.task.data.store.names), view))
        steps = [step for steps, _ in reports for step in steps]
        if failure := first_failure(steps):
            self._fail(failure)
        for step in steps:
            self.progress.add_losses(step.losses)
            self.shapes += len(step.shapes)
        return [view for _, view in reports]

    def _new_row(self, trainer: Trainer) -> Row:
        self._read_losses(trainer)
        return self.progress.row(self.task.phase.name) | {
            "lr": trainer.optimizers[0].param_groups[0]["lr"],
            "shapes_per_second": round(self.shapes / (time.monotonic() - self.since), 2),
            "seconds": None,
            "protocol": self.task.protocol.name,
        }

    def _add_row(self, trainer: Trainer) -> None:
        row, self.row = self.row or self._new_row(trainer), None
        row["seconds"] = round(time.monotonic() - self.origin, 1)
        self.progress.rows.append(row)
        for listener in self.listening:
            listener.record(self.run, row)
        self.shapes, self.since = 0, time.monotonic()

    def _save(self, trainer: Trainer) -> None:
        self.progress.seconds = time.monotonic() - self.origin
        if self.is_saved:
            return
        self._require_finite_weights()
        on_first_rank(lambda: self.saver.save(trainer))
        self.is_saved = True

    def _require_finite_weights(self) -> None:
        if not is_finite(self.task):
            self._fail(f"The weights are not finite after step {self.progress.steps}.")

    def _fail(self, what: str) -> NoReturn:
        on_first_rank(self.saver.keep_best)
        raise PcgenError(
            f"{what} The checkpoints hold weights from before that. Check those data, or continue with a "
            f"lower rate: {self.run.folder.resume_command} --optimizer.lr RATE"
        )
