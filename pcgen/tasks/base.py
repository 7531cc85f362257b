"""What every task shares: the training step, validation and testing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from lightning import LightningModule
from lightning.pytorch.callbacks import Timer
from torch import Tensor, nn

from pcgen.data.module import ShapeData
from pcgen.data.typical import typical_shapes
from pcgen.errors import PcgenError
from pcgen.losses import create_objective
from pcgen.metrics import get_protocol
from pcgen.model import Inputs, Model
from pcgen.tasks.optimisation import Adam, Constant, Schedule, run_progress

Batch = dict[str, Tensor]


class Task(LightningModule):
    """Trains and scores a model.

    Args:
        protocol: The conventions of evaluation: points, units, metrics and their scales.
        loss: The weight of each loss term. `chamfer` has 1 unless it is given another.
        train_points: Points to generate in a training step, if fewer than the truth has will do.
    """

    name: ClassVar[str]
    source: ClassVar[str]  # The field of `Inputs` that shapes are rebuilt from

    def __init__(
        self,
        model: Model,
        optimizer: Adam | None = None,
        schedule: Schedule | None = None,
        protocol: str = "dissertation",
        loss: dict[str, float] | None = None,
        train_points: int | None = None,
    ) -> None:
        super().__init__()
        self.model, self.reads, self.train_points = model, model.required_inputs(), train_points
        if self.reads - {"label"} != {self.source}:
            raise PcgenError(
                f"The task {self.name} supplies '{self.source}', but the model reads "
                f"{' and '.join(map(repr, sorted(self.reads))) or 'nothing: declare its `reads`'}. "
                "Choose another --model.encoder or --task.name."
            )
        if train_points is not None and train_points < 1:
            raise PcgenError(f"task.train_points must be at least 1, not {train_points}.")
        self.optimizer, self.schedule = optimizer or Adam(), schedule or Constant()
        self.protocol = get_protocol(protocol)
        self.objective = create_objective({"chamfer": 1.0, **(loss or {})})
        self.scores: dict[str, Any] = {}  # Of the last validation or test, by who is scored
        self.about: dict[str, Any] = {}  # Plain values that go into every checkpoint

    def source_input(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def inputs(self, batch: Batch, num_points: int | None = None) -> Inputs:
        fields: dict[str, Any] = {self.source: self.source_input(batch)}
        label = batch["label"] if "label" in self.reads else None
        return Inputs(**fields, label=label, num_points=num_points or batch["truth"].shape[1])

    @contextmanager
    def shortcuts(self, batch: Batch, inputs: Inputs) -> Iterator[None]:
        """Where a task spares the model work that earlier epochs have done."""
        yield

    @property
    def data(self) -> ShapeData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        self.protocol = self.protocol.with_points(self.data.points)
        protocol = self.protocol if stage == "test" else self.protocol.with_metrics(["chamfer_l2"])
        scored = ["model"]
        if stage == "test":
            self.typical = typical_shapes(self.data.evaluation_set("train"))
            scored += ["floor"] * self.data.has_second_sample
            scored += ["typical"] * (set(self.data.evaluation_set("test").labels) <= set(self.typical))
        self.metrics = nn.ModuleDict({who: protocol.create_metrics(self.data.categories) for who in scored})

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Under mixed precision, Lightning refuses to clip the gradients of a fused optimiser.
        trainer = self._trainer
        clips_mixed = bool(trainer and trainer.gradient_clip_val and "mixed" in trainer.precision)
        return self.optimizer(
            [each for each in self.parameters() if each.requires_grad], fuse=not clips_mixed
        )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["pcgen"] = self.about

    def on_train_start(self) -> None:
        steps = self.trainer.estimated_stepping_batches
        self.total_steps = steps if 0 < steps < float("inf") else None
        callbacks = self.trainer.callbacks  # type: ignore[attr-defined]
        self.timer = next((callback for callback in callbacks if isinstance(callback, Timer)), None)

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        time_share = None
        if self.timer:  # Every rank must take the same step, so all go by the first one's clock.
            elapsed, remaining = self.timer.time_elapsed(), self.timer.time_remaining() or 0.0
            time_share = self.trainer.strategy.broadcast(elapsed / max(elapsed + remaining, 1e-9))
        progress = run_progress(self.global_step / self.total_steps if self.total_steps else None, time_share)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.optimizer.lr * self.schedule(progress)

    def training_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The model's terms, and their sum as `loss`."""
        inputs = self.inputs(batch, self.train_points)
        with self.shortcuts(batch, inputs):
            terms = self.model.losses(inputs, batch["truth"], self.objective)
        return {**terms, "loss": torch.stack(list(terms.values())).sum()}

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        losses = self.training_losses(batch)
        logged = {f"train/{name}": value for name, value in losses.items()}
        self.log_dict(logged, on_step=False, on_epoch=True, sync_dist=True, batch_size=len(batch["truth"]))
        return losses["loss"]

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        inputs = self.inputs(batch)
        with self.shortcuts(batch, inputs):
            self._score("model", self.model(inputs).points, batch)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        self._score("model", self.model(self.inputs(batch)).points, batch)
        if "floor" in self.metrics:
            self._score("floor", batch["second_sample"], batch)
        if "typical" in self.metrics:
            typical = torch.stack([self.typical[label] for label in batch["label"].tolist()])
            self._score("typical", typical.to(self.device), batch)

    def on_validation_epoch_end(self) -> None:
        self._collect_scores()

    def on_test_epoch_end(self) -> None:
        self._collect_scores()

    def _score(self, who: str, points: Tensor, batch: Batch) -> None:
        points, truth = points.float(), batch["truth"].float()
        if points.shape != truth.shape:
            raise PcgenError(
                f"The model made clouds of {tuple(points.shape)}, but the protocol {self.protocol.name} "
                f"scores {tuple(truth.shape)}. A model must generate `inputs.num_points` points."
            )
        if not self.protocol.unit_ball:
            radius = batch["radius"][:, None, None]
            points, truth = points * radius, truth * radius
        self.metrics[who].update(points, truth, batch["label"], batch["row"])  # type: ignore[operator]

    def _collect_scores(self) -> None:
        for who, metrics in self.metrics.items():
            self.scores[who] = metrics.compute()  # type: ignore[operator]
            metrics.reset()  # type: ignore[operator]
