"""What models that read a support set share."""

from torch import Tensor

from pcgen.model import Inputs


def support_clouds(inputs: Inputs) -> Tensor:
    """`(E, K, M, 3)`: each episode's examples."""
    assert inputs.support is not None and inputs.support.points is not None
    return inputs.support.points.unflatten(0, (inputs.episodes, -1))


def for_each_query(priors: Tensor, queries: int) -> Tensor:
    """`(E, C)`, one for each episode, to `(queries, C)`."""
    return priors.repeat_interleave(queries // len(priors), 0)
