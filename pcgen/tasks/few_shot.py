"""One picture and a few example shapes of its class in, the whole shape out."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import torch
from lightning.pytorch.utilities import move_data_to_device
from torch import Tensor, nn

from pcgen.data.categories import MissingCategories, wanted_categories
from pcgen.data.episode_sets import EvaluationEpisodes
from pcgen.data.episodes import SPLITS, EpisodeData, EpisodePlan
from pcgen.data.settings import DataSettings
from pcgen.data.typical import medoid
from pcgen.errors import PcgenError
from pcgen.model import Inputs, Model
from pcgen.nn.adaptation import Adaptation
from pcgen.tasks.base import Batch, Rival
from pcgen.tasks.episode_scores import as_tables, summarise
from pcgen.tasks.optimisation import Optimizer, Schedule
from pcgen.tasks.single_view import SingleView


class FewShot(SingleView):
    """Learns from episodes of the base classes, and is tested on novel ones as well.

    Args:
        protocol: The conventions of evaluation: points, units, metrics and their scales.
        split: The dissertation's classes, for `novel` and `data.categories` where these name none.
        novel: Classes that training never sees. The rest of `data.categories` are the base classes.
        shots: Each number of examples, K, to test with.
        test_episodes: Episodes that each class's test or validation shapes are dealt among.
        train_shots: Examples in an episode of training or validation.
        queries: Queries in a training episode. A step holds `data.batch_size` queries, in whole episodes.
        train_episodes: Episodes in an epoch.
        finetune: In a test, fine-tune the model on each support set of a novel class.
        adapt_steps: Steps of Adam on such a set: 20 for `finetune`, or 100 for a model's own parameters.
        adapt_lr: Their learning rate: 1e-4 or 1e-2.
    """

    name = "few_shot"
    extra_inputs = SingleView.extra_inputs | {"support"}

    def __init__(
        self,
        model: Model,
        optimizer: Optimizer | None = None,
        schedule: Schedule | None = None,
        protocol: str = "few_shot",
        split: Literal["modelnet", "shapenet"] | None = None,
        novel: list[str] | str | None = None,
        shots: tuple[int, ...] | int = (1, 4, 8, 16, 32),
        test_episodes: int = 10,
        train_shots: int = 8,
        queries: int = 4,
        train_episodes: int = 1000,
        finetune: bool = False,
        adapt_steps: int | None = None,
        adapt_lr: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, optimizer, schedule, protocol, **options)
        counts = sorted({shots} if isinstance(shots, int) else set(shots))
        if min(min(counts, default=0), test_episodes, train_shots, queries, train_episodes) < 1:
            raise PcgenError(
                "task.shots, train_shots, queries and the numbers of episodes must be at least 1."
            )
        self.base, listed = SPLITS[split] if split else ("all", "")
        self.novel = wanted_categories(listed if novel is None else novel)
        if self.novel is None or (finetune and not self.novel):
            raise PcgenError("Name the novel classes, as in --task.novel A,B or --task.split modelnet.")
        self.adaptation = Adaptation(finetune, adapt_steps, adapt_lr)
        reads, studies = "support" in self.reads, self.adaptation.needs_pictures(model)
        self.plan = EpisodePlan(
            train_shots if reads else 0,
            queries,
            model.takes_episodes or not reads,
            train_episodes,
            test_episodes,
            {"novel": counts if reads or studies else [0], "base": counts if reads else [0]},
            studies,
        )

    @property
    def data(self) -> EpisodeData:
        return super().data  # type: ignore[return-value]

    @cached_property
    def tests(self) -> dict[str, EvaluationEpisodes]:
        return self.data.test_episodes()

    def create_data(self, settings: DataSettings, seed: int = 0) -> EpisodeData:
        if wanted_categories(settings.categories) is None:
            settings = replace(settings, categories=self.base)
        try:
            return EpisodeData(settings, self.protocol.points, seed, self.novel or [], self.plan)
        except MissingCategories as error:  # `all` would still ask for the novel classes, and a split's.
            raise PcgenError(
                f"{str(error).splitlines()[0]}\nChoose base classes among these with --data.categories A,B, "
                "and novel ones with --task.novel C,D."
            ) from None

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.phase.on_clouds:
            return
        data, about = self.data, self.about
        known = {name.lower() for name in about.get("seen_categories", ())}
        if known & set(self.novel or ()) or not data.novel_shapes.isdisjoint(about.get("seen_shapes", ())):
            raise PcgenError(
                f"These weights have learnt from shapes of the novel classes ({', '.join(data.novel)}). "
                "Name other classes with --task.novel, or train afresh with --task.name few_shot."
            )
        if stage == "test":
            self._setup_test()

    def shapes_per_step(self) -> int:
        if self.phase.on_clouds:
            return super().shapes_per_step()
        return self.data.training_episodes().per_step * self.plan.queries

    def find_typical(self) -> Rival | None:
        """Among the examples, since the model has seen no more of the class."""
        if not self.plan.test_shots[next(iter(self.data.groups()))][-1]:
            return None
        return lambda batch: medoid(batch["support_truth"][0]).expand_as(batch["truth"])

    def inputs(self, batch: Batch, num_points: int | None = None) -> Inputs:
        inputs = super().inputs(batch, num_points)
        if "support_truth" not in batch:
            return inputs
        clouds, images = batch["support_truth"], batch.get("support_image")
        image = None if images is None else self.model_input(images.flatten(0, 1))
        support = Inputs(image, clouds.flatten(0, 1), num_points=inputs.num_points)
        return replace(inputs, support=support, episodes=len(clouds))

    @contextmanager
    def shortcuts(self, batch: Batch, inputs: Inputs) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(super().shortcuts(batch, inputs))
            if inputs.support and inputs.support.image is not None:
                rows, views = batch["support_row"].flatten(), batch["support_view"].flatten()
                stack.enter_context(self.cached(inputs.support.image, rows, views))
            yield

    def generate(self, batch: Batch) -> Tensor:
        """What each shape's own episode makes of it, with the most examples."""
        rows = batch["row"].tolist()
        tested = self.data.store.splits[rows[0]] == "test"
        group, episodes = (
            next(iter(self.tests.items())) if tested else ("base", self.data.validation_episodes())
        )
        alone = (move_data_to_device(episodes.alone(row), self.device) for row in rows)
        return torch.cat([self._answer(self.inputs(each), group) for each in alone])

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        group, inputs = list(self.tests)[dataloader_idx], self.inputs(batch)
        with self.adaptation.remembering(self.model):  # The most examples go first, to be encoded once.
            for shots in reversed(self.plan.test_shots[group]):
                self._score(f"{group} {shots}", self._answer(inputs, group, shots), batch)
        for who, rival in self.rivals.items() if dataloader_idx == 0 else ():
            self._score(who, rival(batch), batch)

    def on_test_epoch_end(self) -> None:
        self._collect_scores()
        by_shots = {}
        for group, episodes in self.tests.items():
            places = {row: (episode.category, episode.number) for row, episode in episodes.by_row().items()}
            scores = {
                str(shots): self.scores.pop(f"{group} {shots}") for shots in self.plan.test_shots[group]
            }
            by_shots[group] = {shots: summarise(each["shapes"], places) for shots, each in scores.items()}
            self.report({"tables": as_tables(by_shots[group], group, self.protocol.scales)})
            self.scores.setdefault("model", list(scores.values())[-1])
        group = next(iter(self.tests))
        headline = {"classes": group, "shots": self.plan.test_shots[group][-1]}
        self.report({"headline": headline, "few_shot": by_shots})

    def conditions(self) -> dict[str, Any]:
        return {"classes": self.findings["headline"]["classes"]}

    def marks(self) -> list[str]:
        shots = f"K = {self.findings['headline']['shots']}"
        return [*super().marks(), shots, *["fine-tuned"] * self.adaptation.finetune]

    def test_notes(self) -> list[str]:
        group, shots = self.findings["headline"].values()
        notes = [f"The first table and shapes.csv are of the {group} classes, with K = {shots}."]
        if shots:
            notes.append("The typical shape is chosen among each episode's K examples.")
        if group == "base":
            notes.append("No class is novel. To hold some out of training, name them with --task.novel.")
        elif "label" in self.reads:
            notes.append("Only a base class has a true label. For a novel one, the examples stand in for it.")
        if self.adaptation.finetune:
            notes.append("The model was fine-tuned on each support set of a novel class.")
        return notes

    def _setup_test(self) -> None:
        """Only the leading classes get all the protocol's metrics: some take far longer than the model."""
        self.metrics = nn.ModuleDict()
        for place, (group, data) in enumerate(self.data.groups().items()):
            shots = self.plan.test_shots[group]
            protocol = self.protocol.with_metrics(["chamfer_l2"]) if place else self.protocol
            scored = [*(f"{group} {count}" for count in shots), *(() if place else self.rivals)]
            self._add_metrics(scored, protocol, data.categories)

    def _answer(self, inputs: Inputs, group: str, shots: int | None = None) -> Tensor:
        """From the first `shots` of the examples."""
        if (support := inputs.support) is None:
            return self.model(inputs).points
        image, points = (each if each is None else each[:shots] for each in (support.image, support.points))
        support = Inputs(image, points, num_points=self.train_points or inputs.num_points)
        if group == "base":
            return self.model(replace(inputs, support=support)).points
        with self.adaptation(self.model, support, self.objective, len(self.data.categories)) as complete:
            return self.model(complete(inputs)).points
