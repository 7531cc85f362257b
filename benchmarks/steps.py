"""One model's training step and prediction, as pcgen takes them and in their textbook form."""

import copy
import logging
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

import torch
from lightning import Trainer
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn

from pcgen.nn.pretrained import without_pretrained_weights
from pcgen.runs.building import new_task_and_data
from pcgen.runs.layers import Config
from pcgen.tasks.base import Batch, Task
from pcgen.tasks.optimisation import Muon

from .textbook import TextbookOperations, plain_form


@dataclass
class Form:
    """A task in its last phase, with a batch to learn from."""

    task: Task
    batch: Batch
    optimizer: torch.optim.Optimizer
    operations: AbstractContextManager[None] = field(default_factory=nullcontext)
    first_operations: AbstractContextManager[None] = field(default_factory=nullcontext)
    first_loss: Tensor | None = None

    def step(self) -> None:
        """From the batch to updated weights. Every form's first step makes the same random draws."""
        if self.first_loss is None:
            torch.manual_seed(0)
        with self.first_operations if self.first_loss is None else self.operations:
            self.optimizer.zero_grad()
            loss = self.task.training_losses(self.batch)["loss"]
            loss.backward()
            self.optimizer.step()
        if self.first_loss is None:
            self.first_loss = loss.detach()

    @torch.no_grad()
    def predict(self) -> Tensor:
        """The batch's first shape, from the first episode's examples if it has any."""
        with self.operations:
            first = {key: each[:1] for key, each in self.batch.items() if key != "camera"}
            return self.task.model(self.task.inputs(first)).points

    def uncached(self) -> "Form":
        """The same weights and optimiser, with the frozen trunk run in every step, as in a first epoch."""
        task = copy.copy(self.task)
        task.caches = ()
        return replace(self, task=task)

    def shapes(self) -> str:
        queries, examples = len(self.batch["truth"]), self.batch.get("support_truth")
        return str(queries) if examples is None else f"{queries} + {examples.shape[:2].numel()}"


def both_forms(config: Config, device: str = "cpu") -> tuple[Form, Form]:
    """pcgen's and the textbook's, with one batch and equal random weights."""
    with without_pretrained_weights():
        task, data = new_task_and_data(config)
    task.to(device).enter(task.phases()[-1])
    plain = copy.copy(task)
    model, objective = plain_form(nn.ModuleList([task.model, task.objective]))
    plain._modules = task._modules | {"model": model, "objective": objective}
    plain.phase = plain.phases()[-1]

    logging.getLogger("lightning.pytorch.utilities.rank_zero").setLevel(logging.WARNING)
    trainer = Trainer(accelerator=device, devices=1, logger=False, enable_checkpointing=False)
    task.trainer, data.trainer, trainer.datamodule = trainer, trainer, data
    task.on_fit_start()  # It sets the trunk cache up.
    batch = move_data_to_device(next(iter(data.train_dataloader())), device)
    batch = {key: each.to(task.dtype) if each.is_floating_point() else each for key, each in batch.items()}
    trained, theirs = [each for each in plain.parameters() if each.requires_grad], task.optimizer
    optimizer = theirs([trained]) if isinstance(theirs, Muon) else torch.optim.Adam(trained, theirs.lr)
    textbook = Form(plain, batch, optimizer, TextbookOperations(), TextbookOperations(comparable=True))
    return Form(task, batch, task.configure_optimizers()), textbook
