"""Batch norm, for layers that can work out its statistics without forming the batch's features."""

from collections.abc import Callable

from torch import Tensor, nn


def mean_and_scale(
    norm: nn.BatchNorm1d, moments: Callable[[], tuple[Tensor, Tensor]], count: int
) -> tuple[Tensor, Tensor]:
    """`mean, scale` such that `norm(x)` is `(x - mean) * scale + norm.bias`.

    In training, `moments()` gives the mean and biased variance over x's `count` rows, and the running
    statistics move as `norm` itself would move them.
    """
    mean, variance = norm.running_mean, norm.running_var
    assert mean is not None and variance is not None and norm.momentum is not None
    if norm.training:
        running_mean, running_variance = mean, variance
        mean, variance = moments()
        running_mean.lerp_(mean.detach(), norm.momentum)
        running_variance.lerp_(variance.detach() * count / max(count - 1, 1), norm.momentum)
    return mean, norm.weight * (variance + norm.eps).rsqrt()
