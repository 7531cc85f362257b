"""What every task shares: the training step, validation and testing."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.data.typical import typical_shapes
from pcgen.errors import PcgenError
from pcgen.losses import LossSpec
from pcgen.metrics import Protocol, get_protocol
from pcgen.model import Inputs, Model
from pcgen.nn.penalties import collecting_penalties
from pcgen.tasks.generation import score_generation
from pcgen.tasks.learning import Learner
from pcgen.tasks.optimisation import Optimizer, Schedule
from pcgen.tasks.retrieval import Retrieval, find_retrieval

Batch = dict[str, Tensor]
Rival = Callable[[Batch], Tensor]


def cloud_inputs(batch: Batch, num_points: int | None = None) -> Inputs:
    """A copy of the truth, so that a model which edits its input cannot edit its target."""
    truth = batch["truth"]
    return Inputs(points=truth.clone(), label=batch["label"], num_points=num_points or truth.shape[1])


class Task(Learner):
    """Trains and scores a model.

    Args:
        protocol: The conventions of evaluation: points, units, metrics and their scales.
        loss: Each loss term's weight, or a mapping of `weight` and its arguments. `chamfer` has 1 unless
            it is given another.
        train_points: Points to generate in a training step, if fewer than the truth has will do.
        retrieval: Whether a test also scores the nearest training shape, for which it encodes all of them.
    """

    name: ClassVar[str]
    source: ClassVar[str]  # The field of `Inputs` that shapes are rebuilt from
    extra_inputs: ClassVar[set[str]] = {"label"}  # What else a model may read

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        schedule: Schedule | None = None,
        protocol: str = "dissertation",
        loss: LossSpec | None = None,
        train_points: int | None = None,
        retrieval: bool = True,
    ) -> None:
        super().__init__(model, optimizer, schedule, loss)
        self.reads, self.train_points = model.required_inputs(), train_points
        if self.reads - self.extra_inputs != {self.source}:
            raise PcgenError(
                f"The task {self.name} supplies '{self.source}', but the model reads "
                f"{' and '.join(map(repr, sorted(self.reads))) or 'nothing: declare its `reads`'}. "
                f"{self._remedy()}"
            )
        if train_points is not None and train_points < 1:
            raise PcgenError(f"task.train_points must be at least 1, not {train_points}.")
        self.protocol, self.retrieval = get_protocol(protocol), retrieval
        self.scores: dict[str, Any] = {}  # Of the last validation or test, by who is scored
        self.findings: dict[str, Any] = {}  # Plain values that a test adds to its scorecard

    def _remedy(self) -> str:
        """For a model that reads what this task does not supply."""
        if "support" in self.reads:
            return "Pass --task.name few_shot, with an image encoder."
        other = "single_view" if "image" in self.reads else "self_reconstruction or completion"
        encoder = "resnet18.a1_in1k" if self.source == "image" else "pointnet"
        if {"image", "points"} & set(self.model.reads):  # Whatever its encoder
            return f"Pass --task.name {other}."
        return f"Pass an encoder such as --model.encoder {encoder}, or --task.name {other}."

    def create_data(self, settings: DataSettings, seed: int = 0) -> ShapeData:
        return ShapeData(settings, self.protocol.points, self.source == "image", seed)

    def adopt(self, data: ShapeData) -> None:
        """Work on data that another task of the same config has made."""

    def source_input(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def inputs(self, batch: Batch, num_points: int | None = None) -> Inputs:
        fields: dict[str, Any] = {self.source: self.source_input(batch)}
        label = batch["label"] if "label" in self.reads else None
        return Inputs(**fields, label=label, num_points=num_points or batch["truth"].shape[1])

    def placed(self, points: Tensor, batch: Batch) -> Tensor:
        """Clouds in the model's frame, moved into that of the batch's truth."""
        return points

    def generate(self, batch: Batch) -> Tensor:
        """Clouds for a batch of shapes of any categories, in their truths' frames."""
        return self.placed(self.model(self.inputs(batch)).points, batch)

    def find_rivals(self) -> dict[str, Rival]:
        """What a test scores beside the model."""
        data = self.data
        data.leave_out("train", {data.store.identities[row] for row in data.rows("test")})
        rivals: dict[str, Rival | None] = {"typical": self.find_typical()}
        if data.has_second_sample:
            rivals["floor"] = lambda batch: batch["second_sample"]
        if self.retrieval and data.rows("train"):
            rivals["retrieval"] = find_retrieval(self, data.known_shapes())
        return {who: rival for who, rival in rivals.items() if rival}

    def find_typical(self) -> Rival | None:
        """None unless every tested class has training shapes."""
        shapes = typical_shapes(self.data.evaluation_set("train"))
        if not set(self.data.evaluation_set("test").labels) <= set(shapes):
            return None
        return lambda batch: torch.stack([shapes[label] for label in batch["label"].tolist()]).to(self.device)

    def conditions(self) -> dict[str, Any]:
        """What, besides the protocol and the shapes, two tests must share to be ranked together."""
        return {}

    def marks(self) -> list[str]:
        """The help that the model had, which every table shows beside its name."""
        return ["told the class"] * ("label" in self.reads)

    def report(self, findings: dict[str, Any]) -> None:
        """Add to the scorecard. `tables` maps titles to rows of text, for people."""
        tables = self.findings.get("tables", {}) | findings.get("tables", {})
        self.findings |= findings | ({"tables": tables} if tables else {})

    def test_notes(self) -> list[str]:
        """What a reader of the last test's scores must know."""
        return []

    def save_results(self, folder: Path) -> None:
        """Write what the last test made, besides its scores."""

    @property
    def has_shortcuts(self) -> bool:
        return False

    def shortcuts(self, batch: Batch, inputs: Inputs) -> AbstractContextManager[None]:
        """Where a task spares the model work that earlier epochs have done."""
        return nullcontext()

    @property
    def data(self) -> ShapeData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    def setup(self, stage: str) -> None:
        self.protocol = self.protocol.with_points(self.data.points)
        if (most := self.model.max_points) and most < self.data.points:
            raise PcgenError(
                f"The model makes at most {most:,} points, but the protocol {self.protocol.name} scores "
                f"{self.data.points:,}. Enlarge the model, or choose another --task.protocol."
            )
        if stage == "fit":
            self._setup_fit()
        protocol = self.protocol if stage == "test" else self.protocol.with_metrics(["chamfer_l2"])
        self.rivals = self.find_rivals() if stage == "test" else {}
        self.metrics = nn.ModuleDict()
        self._add_metrics(["model", *self.rivals], protocol, self.data.categories)

    def _add_metrics(self, scored: list[str], protocol: Protocol, categories: list[str]) -> None:
        for who in scored:
            self.metrics[who] = protocol.create_metrics(categories, remember=who in ("typical", "floor"))

    def shapes_per_step(self) -> int:
        return self.data.settings.batch_size

    def _setup_fit(self) -> None:
        # In a decoder, such a norm would subtract the shape's code, and every input would give one output.
        if self.shapes_per_step() == 1 and any(isinstance(part, nn.BatchNorm1d) for part in self.modules()):
            raise PcgenError(
                "This model's batch norm cannot learn from one shape in a step. Raise data.batch_size, or "
                "for few_shot task.queries; to save memory, lower task.train_points."
            )
        if self.phase.data:  # Later tests must know of these shapes, as they do of the run's own.
            store, rows = self.data.store, self.data.rows("train")
            for key, column in {"seen_shapes": store.identities, "seen_categories": store.categories}.items():
                seen = [*self.about.get(key, ()), *(column[row] for row in rows)]
                self.about[key] = list(dict.fromkeys(seen))

    def training_losses(self, batch: Batch) -> dict[str, Tensor]:
        """The phase's terms, and their sum as `loss`."""
        losses, truth = self.phase.losses or self.model.losses, batch["truth"]
        with collecting_penalties() as penalties:
            if self.phase.on_clouds:
                terms = losses(cloud_inputs(batch, self.train_points), truth, self.objective)
            else:
                inputs = self.inputs(batch, self.train_points)
                with self.shortcuts(batch, inputs):
                    terms = losses(inputs, truth, self.objective)
        terms = terms | penalties
        return {**terms, "loss": torch.stack(list(terms.values())).sum()}

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor]:
        losses = self.training_losses(batch)
        return {name: value if name == "loss" else value.detach() for name, value in losses.items()}

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        inputs = self.inputs(batch)
        with self.shortcuts(batch, inputs):
            self._score("model", self.placed(self.model(inputs).points, batch), batch)

    def test_step(self, batch: Batch, batch_idx: int) -> None:
        retrieval = self.rivals.get("retrieval")
        with retrieval.overhearing() if isinstance(retrieval, Retrieval) else nullcontext():
            self._score("model", self.generate(batch), batch)
            for who, rival in self.rivals.items():
                self._score(who, rival(batch), batch)

    def on_validation_epoch_end(self) -> None:
        self._collect_scores()

    def on_test_epoch_end(self) -> None:
        self._collect_scores()
        rows, tested = (
            {shape["id"] for shape in self.scores["model"]["shapes"]},
            self.data.evaluation_set("test"),
        )
        self.report(score_generation(self.model, tested, rows, self.protocol.scales, self.device))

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
        ids = batch.get("id", batch["row"])  # A shape that is scored on several inputs has several.
        self.metrics[who].update(points, truth, batch["label"], ids)  # type: ignore[operator]

    def _collect_scores(self) -> None:
        for who, metrics in self.metrics.items():
            self.scores[who] = metrics.compute()  # type: ignore[operator]
            metrics.reset()  # type: ignore[operator]
