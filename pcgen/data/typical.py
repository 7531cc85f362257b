"""Each class's most typical training shape: what a model must beat to have learnt more than the class."""

import torch
from torch import Tensor

from pcgen import ops
from pcgen.data.dataset import EvaluationSet
from pcgen.metrics.remembering import remembered

# The medoid of a few shapes is a weak rival, so many are compared, on fewer points.
_CANDIDATES, _COMPARED_POINTS = 128, 512


def typical_shapes(training: EvaluationSet) -> dict[int, Tensor]:
    """For each label, the Chamfer medoid of up to `_CANDIDATES` of its shapes, evenly spaced by name."""
    typical = {}
    for label in set(training.labels):
        members = [index for index, other in enumerate(training.labels) if other == label]
        picks = torch.linspace(0, len(members) - 1, min(_CANDIDATES, len(members))).round().long()
        typical[label] = medoid(
            torch.stack([torch.from_numpy(training[members[at]]["truth"]) for at in picks])
        )
    return typical


def medoid(clouds: Tensor) -> Tensor:
    """The one of `(S, N, 3)` clouds that is nearest to the others by Chamfer distance."""
    return clouds[remembered("medoid", _distances_to_the_rest, clouds[:, :_COMPARED_POINTS]).argmin()]


def _distances_to_the_rest(clouds: Tensor) -> Tensor:
    totals = clouds.new_zeros(len(clouds))
    for first in range(len(clouds) - 1):
        later = clouds[first + 1 :]
        distances = ops.chamfer_distance(clouds[first].expand_as(later), later)
        totals[first] += distances.sum()
        totals[first + 1 :] += distances
    return totals
