"""How well a model's codes tell the categories apart, by a linear SVM."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from pcgen.data.module import ShapeData

PENALTIES = (1.0, 10.0, 100.0, 0.1)  # The SVM's C. The first wins ties, and serves if nothing validates.

Labelled = tuple[np.ndarray, np.ndarray]  # (shapes, C) values and (shapes,) labels


def describe_split(describe: Callable[[Tensor], Tensor], data: ShapeData, split: str) -> Labelled:
    """What `describe` makes of each of the split's `(B, N, 3)` clouds."""
    shapes = data.evaluation_set(split)
    values = [
        describe(batch["truth"]).float().cpu() for batch in DataLoader(shapes, data.settings.batch_size)
    ]
    return torch.cat(values).numpy(), np.array(shapes.labels)


def svm_accuracy(train: Labelled, val: Labelled | None, test: Labelled) -> tuple[float, float]:
    """The test accuracy on centred codes of unit length, and the C that `val` chose.

    With C chosen, the SVM learns from the validation shapes too.
    """
    from sklearn.pipeline import make_pipeline  # Slow to import
    from sklearn.preprocessing import Normalizer, StandardScaler

    from pcgen.tasks.svm import LinearSVM

    def accuracies(penalties: Sequence[float], known: Labelled, asked: Labelled) -> list[float]:
        scaler = make_pipeline(StandardScaler(with_std=False), Normalizer())
        svm, codes = LinearSVM(scaler.fit_transform(known[0]), known[1]), scaler.transform(asked[0])
        return [float(np.mean(svm.classify(codes, penalty) == asked[1])) for penalty in penalties]

    penalty = PENALTIES[0]
    if val is not None:
        penalty = PENALTIES[np.argmax(accuracies(PENALTIES, train, val))]
        train = np.concatenate([train[0], val[0]]), np.concatenate([train[1], val[1]])
    return accuracies([penalty], train, test)[0], penalty
