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
    if not norm.training:
        return running_mean_and_scale(norm)
    mean, variance = moments()
    track(norm, mean, variance, count)
    return mean, _scale(norm, variance)


def running_mean_and_scale(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    assert norm.running_mean is not None and norm.running_var is not None
    return norm.running_mean, _scale(norm, norm.running_var)


def track(norm: nn.BatchNorm1d, mean: Tensor, variance: Tensor, count: int) -> None:
    """Move the running statistics towards those of a batch of `count` rows."""
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum is not None
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * count / max(count - 1, 1), norm.momentum)


def _scale(norm: nn.BatchNorm1d, variance: Tensor) -> Tensor:
    return norm.weight * (variance + norm.eps).rsqrt()
