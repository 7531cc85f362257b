"""How a model learns, whatever it is asked to do: its objective, phases, optimiser and schedule."""

from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.callbacks import Timer
from torch import nn

from pcgen.errors import PcgenError
from pcgen.losses import LossSpec, WeightedTerms
from pcgen.model import Model, Phase
from pcgen.tasks.optimisation import Adam, Constant, Optimizer, Schedule, run_progress


class Learner(LightningModule):
    def __init__(
        self, model: Model, optimizer: Optimizer | None, schedule: Schedule | None, loss: LossSpec | None
    ) -> None:
        super().__init__()
        self.model, self.optimizer, self.schedule = model, optimizer or Adam(), schedule or Constant()
        self.objective = WeightedTerms.of_task(loss)
        if not model.uses_objective and self.objective.weights != {"chamfer": 1}:
            raise PcgenError("This model learns by a loss of its own, so task.loss would do nothing.")
        self.about: dict[str, Any] = {}  # Plain values that go into every checkpoint
        self.phase = Phase()
        self._learners: list[nn.Parameter] = []  # What some phase may train

    def attach(self, classes: int) -> None:
        """Finish building, now that the data is known."""
        for term in self.objective.terms():
            term.attach(self.model, classes)
        for name, parameter in self.model.named_parameters():
            if name.startswith(self.model.unused):  # DDP would wait for its gradient.
                parameter.requires_grad_(False)
        self._learners = [each for each in self.parameters() if each.requires_grad]

    def phases(self) -> list[Phase]:
        return [*(phase for term in self.objective.terms() for phase in term.phases()), *self.model.phases()]

    def enter(self, phase: Phase) -> None:
        """Freeze what `phase` does not train. DDP must wrap the task afterwards, or the ranks would drift."""
        self.phase = phase
        # A term's own weights learn with the model, unless it has phases for them.
        terms = [] if phase.on_clouds else [term for term in self.objective.terms() if not term.phases()]
        learning = {*phase.parameters(self.model), *(each for term in terms for each in term.parameters())}
        for parameter in self._learners:
            parameter.requires_grad_(parameter in learning)
        self.eval()
        for part in [*(phase.trains or [self.model]), *terms]:
            part.train()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        trainer = self._trainer
        clips_mixed = bool(trainer and trainer.gradient_clip_val and "mixed" in trainer.precision)
        held = set(self.phase.held)
        free = [each for each in self.parameters() if each.requires_grad and each not in held]
        return self.optimizer([free, list(self.phase.held)], fuse=not clips_mixed)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["pcgen"] = self.about

    def on_train_start(self) -> None:
        steps = self.trainer.estimated_stepping_batches
        self.total_steps = steps if 0 < steps < float("inf") else None
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        self.timer = next((callback for callback in callbacks if isinstance(callback, Timer)), None)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        time_share = None
        if self.timer:  # Every rank must take the same step, so all go by the first one's clock.
            elapsed, remaining = self.timer.time_elapsed(), self.timer.time_remaining() or 0.0
            time_share = self.trainer.strategy.broadcast(elapsed / max(elapsed + remaining, 1e-9))
        progress = run_progress(self.global_step / self.total_steps if self.total_steps else None, time_share)
        free, held = self.trainer.optimizers[0].param_groups
        free["lr"] = self.optimizer.lr * self.schedule(progress) if self.phase.lr is None else self.phase.lr
        # Held by their rate, parameters stay in DDP's care for when they thaw.
        held["lr"] = free["lr"] if progress >= self.phase.held_for else 0.0
