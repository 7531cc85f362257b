"""Loss terms by name, and their weighted sum."""

from typing import Any, ClassVar

from torch import Tensor, nn

from pcgen.errors import PcgenError
from pcgen.model import Inputs, Model, Output, Phase
from pcgen.registry import LOSSES, typed_arguments

# For each term, its weight, or a mapping of `weight` and the term's arguments.
LossSpec = dict[str, Any]


class Term(nn.Module):
    """A loss that suits any model, registered in the entry-point group `pcgen.losses`."""

    is_distance: ClassVar[bool] = False  # Whether it only compares two clouds, and so suits coarse stages

    def forward(self, output: Output, target: Tensor) -> Tensor:
        """A scalar, for a `(B, M, 3)` target."""
        raise NotImplementedError

    def attach(self, model: Model, classes: int) -> None:
        """Called once, before any weights are loaded or trained, with the number of categories."""

    def phases(self) -> list[Phase]:
        """Training that must come before the model's, such as that of a feature network."""
        return []

    def classify(self, inputs: Inputs) -> Tensor | None:
        """`(B, classes)` logits, if the term has trained a classifier, whose accuracy a test reports."""
        return None


class WeightedTerms(nn.ModuleDict):
    """The task's objective."""

    def __init__(self, spec: LossSpec) -> None:
        super().__init__()
        self.weights: dict[str, float] = {}
        for name, given in spec.items():
            arguments = dict(given) if isinstance(given, dict) else {"weight": given}
            term_class, weight = LOSSES.load(name), _weight(name, arguments.pop("weight", 1))
            arguments = typed_arguments(f"task.loss.{name}", term_class, arguments)
            if weight:
                self.weights[name], self[name] = weight, term_class(**arguments)
        if not self.weights:
            raise PcgenError("task.loss needs a term with a weight, such as {chamfer: 1}.")

    @classmethod
    def of_task(cls, loss: LossSpec | None) -> "WeightedTerms":
        """From `task.loss`, in which `chamfer` has 1 unless it is given another weight."""
        return cls({"chamfer": 1.0, **(loss or {})})

    def terms(self) -> list[Term]:
        return [term for term in self.values() if isinstance(term, Term)]

    def forward(self, output: Output, target: Tensor) -> dict[str, Tensor]:
        terms = {name: self.weights[name] * term(output, target) for name, term in self.items()}
        return terms | {
            f"stage{at}": self.distance(stage, target) for at, stage in enumerate(output.stages, 1)
        }

    def distance(self, points: Tensor, target: Tensor) -> Tensor:
        distances = (name for name, term in self.items() if term.is_distance)
        terms = (self.weights[name] * self[name](Output(points), target) for name in distances)
        return sum(terms, target.new_zeros(()))


def _weight(name: str, given: Any) -> float:
    try:
        if 0 <= (weight := float(given)) < float("inf"):
            return weight
    except (TypeError, ValueError):
        pass
    raise PcgenError(f"The weight of task.loss.{name} must be a number from 0 up, not {given!r}.")
