"""From an encoder's code to a score for each class."""

from torch import nn

from pcgen.nn.dense import mlp


def classifier_head(width: int, classes: int) -> nn.Module:
    """PointNet's head, which PointNet++ and DGCNN share."""
    return mlp(
        [width, 512, 256, classes], norm=True, activation=lambda: nn.Sequential(nn.ReLU(), nn.Dropout(0.3))
    )
