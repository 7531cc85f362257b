"""Few-shot data: base classes to learn from, novel ones to be tested on, and episodes of both."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from torch.utils.data import DataLoader

from pcgen.data.categories import wanted_categories
from pcgen.data.dataset import EvaluationSet, Item
from pcgen.data.episode_sets import EvaluationEpisodes, TrainingEpisodes
from pcgen.data.module import ShapeData
from pcgen.data.settings import DataSettings
from pcgen.errors import PcgenError, some_of, unknown

# The base and novel classes of Lin's dissertation, ch. 5. Its ShapeNet "monitor" is `display`.
SPLITS = {
    "modelnet": (
        "airplane,bathtub,bed,chair,desk,dresser,monitor,sofa,table,toilet",
        "bowl,cup,door,keyboard,laptop",
    ),
    "shapenet": ("airplane,camera,car,chair,clock,faucet,printer,rocket", "bowl,cellphone,display,jar,mug"),
}


@dataclass(frozen=True)
class EpisodePlan:
    """What episodes hold for one model. A K of 0 is for a model that has no use for examples."""

    train_shots: int
    queries: int
    mixed: bool  # Whether a training step may hold several episodes
    per_epoch: int
    per_class: int
    test_shots: dict[str, list[int]]  # For `base` and `novel`, in rising order
    novel_pictures: bool  # Whether a novel class's examples come with theirs


class EpisodeData(ShapeData):
    """Its `categories`, and so its training and validation splits, are the base classes alone.

    Its test split is that of the novel classes, or of the base ones if there are no others.
    """

    def __init__(
        self, settings: DataSettings, points: int | None, seed: int, novel: list[str], plan: EpisodePlan
    ) -> None:
        wanted = wanted_categories(settings.categories)
        super().__init__(
            replace(settings, categories=wanted + novel if wanted else "all"), points, True, seed
        )
        if missing := set(novel) - set(map(str.lower, self.categories)):
            raise unknown("class in task.novel", min(missing), self.categories)
        self.plan, self.novel = plan, [name for name in self.categories if name.lower() in novel]
        self.categories = [name for name in self.categories if name not in self.novel]
        if not self.categories:
            raise PcgenError("Every class is novel, so none is left to learn from. Shorten task.novel.")
        store = self.store
        self.novel_shapes = {
            identity
            for identity, category in zip(store.identities, store.categories, strict=True)
            if category in self.novel
        }
        for split in ("train", "val"):  # Real data sets file some meshes under two classes.
            self.leave_out(split, self.novel_shapes)

    def groups(self) -> dict[str, ShapeData]:
        """The classes that are tested, as `novel` and `base`. The first group leads the scores."""
        groups = {"novel": self.novel, "base": self.categories}
        named = {name: self.only(categories) for name, categories in groups.items() if categories}
        return {name: group for name, group in named.items() if group.rows("test")}

    def rows(self, split: str) -> list[int]:
        return self._serving(split).rows(split)

    def notes(self, split: str) -> list[str]:
        return self._holding(split).notes(split)

    def evaluation_set(self, split: str) -> EvaluationSet:
        return self._serving(split).evaluation_set(split)

    def leave_out(self, split: str, identities: Collection[str]) -> list[str]:
        return self._holding(split).leave_out(split, identities)

    def clouds(self, root: str | None = None) -> ShapeData:
        clouds = super().clouds(root)
        if root:
            novel, store = {name.lower() for name in self.novel}, clouds.store
            clouds.left_out.update(
                row
                for row in range(len(store))
                if store.categories[row].lower() in novel or store.identities[row] in self.novel_shapes
            )
        return clouds

    def require(self, split: str) -> None:
        """Training is refused for what would stop its test too."""
        super().require(split)
        plan = self.plan
        if self.novel:
            _require(self.only(self.novel), "test", 1, "Shorten task.novel")
        if split == "train":
            _require(self, "train", plan.train_shots + plan.queries, "Lower task.train_shots or task.queries")
        for name, group in self.groups().items():
            _require(_examples(group), "train", plan.test_shots[name][-1], "Lower task.shots")

    def training_episodes(self) -> TrainingEpisodes:
        plan, batch_size = self.plan, self.settings.batch_size
        per_step = max(batch_size // plan.queries, 1) if plan.mixed else 1
        steps = -(-plan.per_epoch // per_step)
        return TrainingEpisodes(self.training_set(), steps, per_step, plan.train_shots, plan.queries)

    def validation_episodes(self) -> EvaluationEpisodes:
        queries, examples = self.evaluation_set("val"), self.clouds().evaluation_set("train")
        return EvaluationEpisodes(queries, examples, self.plan.per_class, self.plan.train_shots)

    def test_episodes(self) -> dict[str, EvaluationEpisodes]:
        episodes = {}
        for name, group in self.groups().items():
            examples, shots = _examples(group), self.plan.test_shots[name][-1]
            examples.images = name == "novel" and self.plan.novel_pictures
            episodes[name] = EvaluationEpisodes(
                group.evaluation_set("test"), examples.evaluation_set("train"), self.plan.per_class, shots
            )
        return episodes

    def train_dataloader(self) -> DataLoader[Item]:
        return self.training_loader(self.training_episodes(), None)

    def val_dataloader(self) -> DataLoader[Item]:
        return self.evaluation_loader(self.validation_episodes(), None)

    def test_dataloader(self) -> list[DataLoader[Item]]:  # type: ignore[override]
        """One for each group, so that every rank has scores of both to share."""
        return [self.evaluation_loader(episodes, None) for episodes in self.test_episodes().values()]

    def _serving(self, split: str) -> ShapeData:
        return self.only(self.novel if split == "test" and self.novel else self.categories)

    def _holding(self, split: str) -> ShapeData:
        """Every class that has a use for `split`: a test scores the base classes too."""
        return self.only(self.categories + self.novel * (split == "test"))


def _examples(group: ShapeData) -> ShapeData:
    """`group` without the training shapes that are copies of test shapes, which would give them away."""
    examples = group.only(group.categories)
    examples.left_out = set(group.left_out)
    examples.leave_out("train", group.store.identities_in("test"))
    return examples


def _require(group: ShapeData, split: str, needed: int, remedy: str) -> None:
    counts = Counter(group.store.categories[row] for row in group.rows(split))
    if short := [f"{name} has {counts[name]}" for name in group.categories if counts[name] < needed]:
        raise PcgenError(
            f"Episodes need {needed} {split} shapes of each class, but {some_of(short)}. "
            f"{remedy}, or add shapes."
        )
