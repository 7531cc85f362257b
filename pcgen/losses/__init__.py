"""Training objectives: weighted sums of the terms in the entry-point group `pcgen.losses`."""

from collections.abc import Mapping

from torch import Tensor

from pcgen.errors import PcgenError
from pcgen.model import Objective, Output
from pcgen.registry import LOSSES


def create_objective(weights: Mapping[str, float]) -> Objective:
    terms = {name: LOSSES.load(name) for name, weight in weights.items() if weight}
    if not terms:
        raise PcgenError("task.loss needs a term with a weight, such as {chamfer: 1}.")

    def objective(output: Output, target: Tensor) -> dict[str, Tensor]:
        return {name: weights[name] * term(output, target) for name, term in terms.items()}

    return objective
