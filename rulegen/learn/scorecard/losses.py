"""The loss of one output of a scorecard while the others stand still, and the ridge regression that minimises it."""

from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array
from rulegen.learn.linear.linear_fit import sigmoid

_NEWTON_STEPS, _HALVINGS, _CONVERGED = 8, 8, 0.2
_EXACT_SUM = 2.0**23
"""Whole numbers whose sizes add up to twice this are summed exactly in float32."""


@dataclass(frozen=True, eq=False)
class LogLoss:
    """The log loss of one class against the others, in nats. `targets` are probabilities."""

    targets: Array
    weights: Array
    rivals: Array | float
    """The log of the sum of the exponentials of the other classes' scores."""

    def by_row(self, scores: Array) -> Array:
        logits = scores - self.rivals
        softplus = np.maximum(logits, 0) + np.log(1 + np.exp(-np.abs(logits)))
        return np.asarray(self.weights * (softplus - self.targets * logits))

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        """Each row's negative gradient and hessian."""
        chances = sigmoid(scores - self.rivals)
        return self.weights * (self.targets - chances), self.weights * chances * (1 - chances)


@dataclass(frozen=True, eq=False)
class SquaredLoss:
    """Half the weighted squared error. It is in nats if the weights are divided by the variance of the errors."""

    targets: Array
    weights: Array

    def by_row(self, scores: Array) -> Array:
        return np.asarray(self.weights * (scores - self.targets) ** 2 / 2)

    def derivatives(self, scores: Array) -> tuple[Array, Array]:
        """Each row's negative gradient and hessian."""
        return self.weights * (self.targets - scores), self.weights


Loss = LogLoss | SquaredLoss


def quadratic(design: Array, gradients: Array, hessians: Array, ridge: Array) -> tuple[Array, Array]:
    """The Gram matrix, with the ridge, and the summed gradients of terms given as float32 rows of 0 and 1.

    The derivatives are rounded to a grid on which sums are exact, so that no order of adding changes the model.
    """
    (gradients, gradient_step), (hessians, hessian_step) = _on_grid(gradients), _on_grid(hessians)
    gram = ((design * hessians) @ design.T).astype(float) * hessian_step
    return gram + np.diag(ridge), (design @ gradients).astype(float) * gradient_step


def ridges(terms: int, ridge: float) -> Array:
    """The intercept, which is the first term, has just enough of a ridge to stay finite."""
    return np.append(1e-3, np.full(terms - 1, ridge))


def fitted(loss: Loss, design: Array, ridge: Array, *starts: Array) -> tuple[Array, Array, float]:
    """Newton's method from the best of the starts. Returns coefficients, each row's score, and the penalised loss."""

    def tried(coefficients: Array) -> tuple[Array, Array, float]:
        coefficients = np.rint(coefficients * 2**14) / 2**14  # Their sums are then exact in float32.
        scores = (coefficients.astype(np.float32) @ design).astype(float)
        return coefficients, scores, float(loss.by_row(scores).sum() + ridge @ coefficients**2 / 2)

    best = min(map(tried, starts), key=lambda trial: trial[2])
    for _ in range(_NEWTON_STEPS):
        coefficients, scores, value = best
        gram, slopes = quadratic(design, *loss.derivatives(scores), ridge)
        slopes -= ridge * coefficients
        step = np.linalg.solve(gram, slopes)
        trials = (tried(coefficients + step / 2**halvings) for halvings in range(_HALVINGS))
        best = next((trial for trial in trials if trial[2] <= value + 1e-6), best)
        if isinstance(loss, SquaredLoss) or value - best[2] < _CONVERGED:
            break
    return best


def _on_grid(values: Array) -> tuple[Array, float]:
    step = float(np.abs(values).sum()) / _EXACT_SUM or 1.0
    return np.rint(values / step).astype(np.float32), step
