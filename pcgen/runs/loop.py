"""The one place that reaches into Lightning's loop, whose own resume repeats batches and skips others."""

import math

from lightning import Trainer
from lightning.pytorch.loops.fetchers import _DataFetcher
from lightning.pytorch.loops.training_epoch_loop import _TrainingEpochLoop


class EpochLoop(_TrainingEpochLoop):
    """Starts after `epoch` whole epochs, `batch` batches of the next, and `step` optimiser steps in all.

    The loader must skip those batches itself. Signals are left to the caller.
    """

    start: tuple[int, int] | None

    @classmethod
    def install(cls, trainer: Trainer, epoch: int, batch: int, step: int) -> None:
        trainer.fit_loop.epoch_loop = loop = cls(trainer, trainer.min_steps, trainer.max_steps)
        loop.start = epoch, batch
        loop._set_step(step)
        trainer.fit_loop.epoch_progress.increment_by(epoch)
        # Lightning's handler of SIGTERM runs a collective, which hangs unless every rank gets the signal.
        trainer._signal_connector.register_signal_handlers = lambda: None  # type: ignore[method-assign]

    def _set_step(self, step: int) -> None:
        self.automatic_optimization.optim_progress.optimizer.step.total.completed = step

    def _broadcast_sigterm_tensor(self) -> None:
        """That handler's other half, which would make the host wait for the GPU in every step."""

    def on_run_start(self, data_fetcher: _DataFetcher) -> None:
        if self.start:
            (epoch, batch), self.start = self.start, None
            batches, together = int(self.trainer.num_training_batches), self.trainer.accumulate_grad_batches
            self.batch_progress.total.increment_by(epoch * batches)
            self.batch_progress.increment_by(batch)
            if self.max_steps == -1:  # The schedule keeps its place even if an epoch now has other steps.
                self._set_step(epoch * math.ceil(batches / together) + batch // together)
        super().on_run_start(data_fetcher)

    def _should_check_val_fx(self, data_fetcher: _DataFetcher) -> bool:
        """The last weights compete too."""
        trainer = self.trainer
        is_last = (
            self.global_step == self.max_steps
            or (self._num_ready_batches_reached() and trainer.current_epoch + 1 == trainer.max_epochs)
            or (trainer.should_stop and trainer.fit_loop._can_stop_early)
        )
        return (is_last and trainer.enable_validation) or super()._should_check_val_fx(data_fetcher)
