"""Episodes as data sets. An item is a batch of queries, with E episodes' `(E, K, ...)` `support_*` fields."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset, default_collate

from pcgen.data.dataset import EvaluationSet, Item, ShapeSet, TrainingSet
from pcgen.files import hash_number

_MOST_QUERIES = 32  # Of an episode in evaluation, where it is one batch


def _members(shapes: ShapeSet) -> dict[str, list[int]]:
    members = defaultdict(list)
    for index, row in enumerate(shapes.rows):
        members[shapes.store.categories[row]].append(index)
    return dict(sorted(members.items()))


def _batch(queries: list[Item], examples: list[Item], episodes: int) -> Item:
    support = default_collate(examples) if examples else {}
    return default_collate(queries) | {
        f"support_{key}": value.unflatten(0, (episodes, -1)) for key, value in support.items()
    }


class TrainingEpisodes(Dataset[Item]):
    """Indexed by `(epoch, step)`. A step's episodes are of different classes, as far as there are enough."""

    def __init__(self, shapes: TrainingSet, steps: int, per_step: int, shots: int, queries: int) -> None:
        self.shapes, self.members = shapes, list(_members(shapes).values())
        self.steps, self.per_step, self.shots, self.queries = steps, per_step, shots, queries

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, key: tuple[int, int]) -> Item:
        epoch, step = key
        rng = np.random.default_rng([self.shapes.seed, epoch, step])
        queries, examples = [], []
        for category in np.resize(rng.permutation(len(self.members)), self.per_step):
            # Queries come first, so that they are the same for models that read no support.
            drawn = rng.permutation(self.members[category])[: self.queries + self.shots]
            items = [self.shapes[epoch, index] for index in drawn.tolist()]
            queries += items[: self.queries]
            examples += items[self.queries :]
        return _batch(queries, examples, self.per_step)


class Episode(NamedTuple):
    category: str
    number: int
    queries: list[int]
    examples: list[int]


class EvaluationEpisodes(Dataset[Item]):
    """Each class's `queries` are dealt among `per_class` episodes, so that every shape is asked for once.

    An episode's examples follow from its class's name and its number alone, and fewer shots are the first of
    more. So all models, seeds and K are compared on the same draws.
    """

    def __init__(self, queries: EvaluationSet, examples: EvaluationSet, per_class: int, shots: int) -> None:
        self.queries, self.examples = queries, examples
        self.episodes: list[Episode] = []
        pools = _members(examples)
        for category, members in _members(queries).items():
            count = min(max(per_class, -(-len(members) // _MOST_QUERIES)), len(members))
            for number in range(count):
                order = np.random.default_rng([hash_number(category), number]).permutation(
                    pools.get(category, [])
                )
                self.episodes.append(
                    Episode(category, number, members[number::count], order[:shots].tolist())
                )

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, index: int) -> Item:
        episode = self.episodes[index]
        examples = [self.examples[each] for each in episode.examples]
        return _batch([self.queries[each] for each in episode.queries], examples, 1)

    def by_row(self) -> dict[int, Episode]:
        """The episode that asks for each of the store's rows."""
        return {self.queries.rows[index]: episode for episode in self.episodes for index in episode.queries}

    def alone(self, row: int) -> Item:
        """One query, with its episode's support."""
        examples = [self.examples[each] for each in self.by_row()[row].examples]
        return _batch([self.queries[self.queries.rows.index(row)]], examples, 1)
