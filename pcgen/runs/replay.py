"""Makes a saved test's outputs again, one case at a time."""

import logging
import math
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn
from torch.utils.data import default_collate

from pcgen import ops
from pcgen.errors import PcgenError
from pcgen.files import file_digest, inert
from pcgen.model import Inputs
from pcgen.report.cases import Case, saved_scores
from pcgen.report.contents import View
from pcgen.report.pictures import as_picture
from pcgen.report.results import Result
from pcgen.runs.trainer import create_trainer
from pcgen.runs.trial import open_trial
from pcgen.tasks.base import Batch

log = logging.getLogger(__name__)

T = TypeVar("T")
_SAME_SCORE = 0.02  # A share of the score: more than rounding on another device moves it


class Unavailable(PcgenError):
    """Why a test cannot be made again, in words that name no path."""


class Shown(NamedTuple):
    name: str
    input: View
    output: View
    truth: View | None
    is_as_scored: bool


class Replay:
    def __init__(self, result: Result) -> None:
        card, self.scores = result.card, saved_scores(result)
        checkpoint = result.run / Path(card["checkpoint"]).name
        if not checkpoint.is_file() or file_digest(checkpoint) != card["run"]["weights"]:
            raise Unavailable("the weights that were tested are gone")
        settings = {key: value for key, value in card["data"].items() if key != "fingerprint"}
        try:
            trial = open_trial(checkpoint, {"task": card["task"], "data": settings})
        except PcgenError as error:
            log.warning("%s", error)
            raise Unavailable("its data or its model cannot be opened") from error
        if trial.data.store.fingerprint != card["data"]["fingerprint"]:
            raise Unavailable("its data has changed since the test")
        self.task, self.shapes = trial.task, trial.data.evaluation_set("test")
        self.task.trainer = trainer = create_trainer(trial.config["trainer"])
        trainer.datamodule = trial.data  # type: ignore[attr-defined]
        self.task.to(trainer.strategy.root_device)

    def batch(self, case: Case) -> Batch:
        """The case alone, with the view, points and scan that the test gave it."""
        store = self.shapes.store
        items = (
            self.shapes[index]
            for index, row in enumerate(self.shapes.rows)
            if (store.categories[row], inert(store.names[row])) == (case.category, case.name)
        )
        item = next(item for item in items if item.get("id", 0) // len(store) == case.number)
        return move_data_to_device(default_collate([item]), self.task.device)

    @torch.no_grad()
    def generate(self, batch: Batch, ask: Callable[[Inputs], T]) -> tuple[Tensor, T]:
        """The task's output, and what `ask` makes of the model's inputs.

        A task may add examples to the inputs, and fit the model to them for a while. So `ask` is called just
        when the model is given the batch's own picture or cloud.
        """
        task, source = self.task, self.task.source_input(batch)
        answers: list[T] = []

        def overhear(_: nn.Module, arguments: tuple[Inputs]) -> None:
            if torch.equal(getattr(arguments[0], task.source), source):
                hook.remove()
                answers.append(ask(deepcopy(arguments[0])))  # A model may edit its inputs.

        with task.model.register_forward_pre_hook(overhear) as hook:
            return task.generate(batch), answers[0]

    def show(self, case: Case) -> Shown:
        task, batch = self.task, self.batch(case)
        points, patch = self.generate(batch, lambda inputs: task.model(inputs).patch)
        if "image" in batch:
            source = View("input", role="input", picture=as_picture(as_array(batch["image"][0])))
        else:
            scan = task.placed(task.source_input(batch), batch)
            source = View("input", role="input", points=as_array(scan[0]))
        error, truth, is_as_scored = None, None, True
        if "truth" in batch:
            truth = View("truth", role="truth", points=as_array(batch["truth"][0]))
            if points.isfinite().all():
                there, back = (side.distances[0] for side in ops.nearest_neighbours(points, batch["truth"]))
                size = 1 if task.protocol.unit_ball else batch["radius"].item()
                error, chamfer = (
                    as_array(there),
                    (there.square().mean() + back.square().mean()).item() * size**2,
                )
                is_as_scored = math.isclose(
                    chamfer, float(self.scores[case]["chamfer_l2"]), rel_tol=_SAME_SCORE
                )
        patches = None if patch is None else as_array(patch[0])
        output = View("output", points=as_array(points[0]), error=error, patch=patches)
        return Shown(self.shapes.store.names[int(batch["row"])], source, output, truth, is_as_scored)


def as_array(tensor: Tensor) -> np.ndarray:
    """A copy, as a model may hand out a view of weights that a task then restores."""
    return tensor.numpy(force=True).copy()
