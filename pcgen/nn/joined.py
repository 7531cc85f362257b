"""Layers on several inputs side by side, such as each point's features and its shape's code."""

from torch import Tensor, nn
from torch.nn import functional


def on_joined(layers: nn.Sequential | nn.Linear, *parts: Tensor) -> Tensor:
    """`layers` on `parts`, broadcast and joined along the last axis. The first layer must be linear.

    Nothing is repeated: the first weight matrix is split, and each part meets its share at its own size.
    """
    first, *rest = layers if isinstance(layers, nn.Sequential) else [layers]
    assert isinstance(first, nn.Linear)
    weights = first.weight.split([part.shape[-1] for part in parts], 1)
    features = functional.linear(parts[-1], weights[-1], first.bias)
    for part, weight in zip(parts[-2::-1], weights[-2::-1], strict=True):  # Codes come last, and are small.
        features = features + functional.linear(part, weight)
    for layer in rest:
        features = layer(features)
    return features
