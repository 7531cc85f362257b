"""A linear SVM for many classes at once.

Its objective is that of scikit-learn's `LinearSVC`, which solves for one class at a time, a shape at a time,
and takes minutes on ModelNet40. Here a step is two matrix products.
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.utils.extmath import randomized_svd

_STIFF_DIRECTIONS = 256
_SUPPORT_SHARE = 0.02  # About so many shapes lie within a class's margin. It bears on speed alone.


class LinearSVM:
    """One class against the rest, with the squared hinge loss and a penalised intercept."""

    def __init__(self, codes: np.ndarray, labels: np.ndarray) -> None:
        self.codes, self.classes = _with_ones(codes), np.unique(labels)
        self.signs = np.where(labels[:, None] == self.classes, np.float32(1), np.float32(-1))
        _, self.spreads, self.axes = randomized_svd(self.codes, _STIFF_DIRECTIONS, n_iter=1, random_state=0)

    def weights(self, penalty: float) -> np.ndarray:
        """`(C + 1, classes)`. The search evens out the codes' principal axes, or it would take far longer."""
        scales = (1 + 2 * penalty * _SUPPORT_SHARE * self.spreads[:, None] ** 2) ** -0.5

        def evened(values: np.ndarray) -> np.ndarray:
            values = values.reshape(-1, len(self.classes)).astype(np.float32)
            return scales[-1] * values + self.axes.T @ ((scales - scales[-1]) * (self.axes @ values))

        def loss_and_gradient(free: np.ndarray) -> tuple[float, np.ndarray]:
            weights = evened(free)
            shortfalls = np.maximum(1 - self.signs * (self.codes @ weights), 0)  # (shapes, classes)
            loss = np.sum(weights**2, dtype=float) / 2 + penalty * np.sum(shortfalls**2, dtype=float)
            gradient = weights - 2 * penalty * self.codes.T.dot(self.signs * shortfalls)
            return loss, evened(gradient).ravel().astype(float)

        start = np.zeros(self.codes.shape[1] * len(self.classes))
        return evened(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6).x)

    def classify(self, codes: np.ndarray, penalty: float) -> np.ndarray:
        return self.classes[(_with_ones(codes) @ self.weights(penalty)).argmax(1)]


def _with_ones(codes: np.ndarray) -> np.ndarray:
    return np.pad(codes.astype(np.float32), ((0, 0), (0, 1)), constant_values=1)
