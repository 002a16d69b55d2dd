"""Sparse, regularised linear and logistic fits, for oblique tests and linear leaves."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.rules.ast import LINEAR_LIMIT

ROUNDING_ERROR = 1e-18
"""For a target of unit variance, a mean squared error below this is only rounding error."""

_LEAST_SPREAD = 1e-50
_COLLINEAR = 1e-4
"""A column is passed over once the chosen ones leave less than this share of its variance."""
_MOST_LEVERAGE = 0.5
_NEWTON_STEPS, _HALVINGS = 25, 30
_STEPS_PER_HESSIAN = 3
"""With more than two classes, the Hessians are computed again only after this many steps."""


@dataclass(frozen=True, eq=False)
class StandardisedColumns:
    """The numeric columns that vary, standardised to mean 0 and deviation 1 over the whole table."""

    features: Array
    """The columns' positions in the schema."""
    centre: Array
    spread: Array
    farthest: Array
    """How many deviations from the mean each column's farthest value lies."""
    values: Array
    """The standardised values, with shape (rows, columns), and NaN where a linear term finds a value missing."""

    @staticmethod
    def of(dataset: Dataset) -> "StandardisedColumns":
        features = [j for j, feature in enumerate(dataset.schema.features) if feature.kind == "number"]
        values, kept = np.empty((len(dataset), len(features))), list[tuple[float, ...]]()
        for j in features:
            usable = np.abs(dataset.columns[j]) <= LINEAR_LIMIT
            known = dataset.columns[j][usable]
            if len(known) and known.min() < known.max() and (spread := known.std()) > _LEAST_SPREAD:
                values[:, len(kept)] = (np.where(usable, dataset.columns[j], np.nan) - known.mean()) / spread
                kept.append((j, known.mean(), spread, np.abs(known - known.mean()).max() / spread))
        position, centre, spread, farthest = np.array(kept).reshape(-1, 4).T
        values = np.ascontiguousarray(values[:, : len(kept)])
        return StandardisedColumns(position.astype(np.int64), centre, spread, farthest, values)

    def centred(self, rows: Array, weights: Array) -> tuple[Array, Array]:
        """Returns these rows centred on their own means, with missing values imputed by the mean, and the means."""
        x = self.values.take(rows, axis=0)
        missing = np.isnan(x)
        if not missing.any():
            means = weights @ x / weights.sum()
            return x - means, means
        x[missing] = 0
        means = weights @ x / np.maximum(weights @ ~missing, 1e-300)
        return np.where(missing, 0, x - means), means


def forward_selection(x: Array, responses: Array, weights: Array, most: int, penalty: float) -> list[int]:
    """Returns the columns of centred `x` that best explain the responses by least squares, in the order chosen.

    It stops when a column adds less than `penalty` to twice the log-likelihood.
    """
    rows, weighted = len(x), x * weights[:, None]
    squares = weighted * x
    unexplained = squares.sum(axis=0)
    # A slope that rests on one row is what blows up on new rows.
    unusable = (squares.max(axis=0) > _MOST_LEVERAGE * unexplained) | (unexplained < ROUNDING_ERROR * rows)
    least = np.where(unusable, np.inf, _COLLINEAR * unexplained)
    responses = responses - weights @ responses / weights.sum()
    cross, errors = weighted.T @ responses, weights @ responses**2
    floor, factors, chosen = 1e-13 * errors + ROUNDING_ERROR * rows, np.zeros((most, x.shape[1])), list[int]()
    for step in range(min(most, x.shape[1])):
        explained = cross**2 / np.where(unexplained > least, unexplained, np.inf)[:, None]
        statistic = explained @ (rows / np.maximum(errors, floor))
        best = int(statistic.argmax())
        if statistic[best] <= penalty:
            break
        chosen.append(best)
        # One step of a pivoted Cholesky factorisation, so that only the chosen columns' products are ever formed.
        root = math.sqrt(unexplained[best])
        factors[step] = (x[:, best] @ weighted - factors[:, best] @ factors) / root
        errors = errors - explained[best]
        cross -= factors[step, :, None] * (cross[best] / root)
        unexplained = unexplained - factors[step] ** 2
    return chosen


def with_intercept(x: Array) -> Array:
    design = np.ones((len(x), x.shape[1] + 1))
    design[:, 1:] = x
    return design


def weighted_gram(design: Array, weights: Array) -> Array:
    """Returns X' W X, as a matrix times its own transpose, which BLAS does in half the time of another product."""
    scaled = design * np.sqrt(weights)[:, None]
    return np.asarray(scaled.T @ scaled)


def sigmoid(logits: Array) -> Array:
    """The logistic function, kept just inside 0 and 1."""
    return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))


def ridge(design: Array, y: Array, weights: Array, precisions: Array) -> tuple[Array, Array]:
    """Fits a ridge regression, and returns the coefficients, intercept first, and each row's leverage.

    A slope's penalty is its prior precision (inverse variance) times the residual variance. So exact data is
    fitted exactly, and a column that barely varies in noisy rows gets no slope that is huge outside them.
    """
    weighted = design * weights[:, None]
    gram, moments = weighted.T @ design, y @ weighted
    variance = weights @ (y - design @ np.linalg.solve(gram, moments)) ** 2 / max(len(y) - len(gram), 1)
    inverse = np.linalg.inv(gram + np.diag(np.append(0, variance * precisions)))
    return inverse @ moments, np.einsum("ij,ij->i", design @ inverse, weighted)


def logistic(design: Array, labels: Array, weights: Array, penalty: float, tolerance: float) -> Array:
    """Fits a multinomial ridge logistic regression, and returns each class's coefficients, intercept first.

    Labels run from 0 up and must all occur. The method is conjugate gradients, preconditioned by each class's Hessian,
    which for two classes is Newton's method. It stops when a step gains less than `tolerance` in log-likelihood.
    """
    problem = _Logistic(design, labels, weights, penalty)
    point, two = problem.start(), len(problem.observed) == 2
    direction = previous = np.zeros_like(point.coefficients)
    gain = np.inf
    for step in range(_NEWTON_STEPS):
        gradient = problem.gradient(point)
        if two or step % _STEPS_PER_HESSIAN == 0:
            inverses, direction = problem.inverse_hessians(point, is_start=not step), 0 * direction
        newton = (inverses @ gradient[:, :, None])[:, :, 0]
        momentum = 0 if two else max(np.vdot(gradient, newton - previous) / gain, 0)
        direction, previous, gain = newton + momentum * direction, newton, np.vdot(gradient, newton)
        if gain < 2 * tolerance:
            break
        point = problem.descend(point, gradient, direction)
    return point.coefficients


class _Point(NamedTuple):
    coefficients: Array
    logits: Array
    probabilities: Array
    """The probabilities and the logits have shape (classes, rows)."""
    loss: float


class _Logistic:
    """The penalised log loss of some rows."""

    def __init__(self, design: Array, labels: Array, weights: Array, penalty: float) -> None:
        self.design, self.columns, self.weights = design, np.ascontiguousarray(design.T), weights
        self.totals = np.bincount(labels, weights)
        self.observed = ((labels == np.arange(len(self.totals))[:, None]) * weights) @ design
        self.penalties = np.append(1e-9, np.full(design.shape[1] - 1, penalty))

    def start(self) -> _Point:
        """Returns the best fit that has only intercepts."""
        coefficients = np.zeros_like(self.observed)
        coefficients[:, 0] = np.log(self.totals)
        return self._at(coefficients, coefficients @ self.columns)

    def gradient(self, point: _Point) -> Array:
        """Returns the gradient of the penalised log-likelihood, which points towards a lower loss."""
        expected = (point.probabilities * self.weights) @ self.design
        return np.asarray(self.observed - expected - self.penalties * point.coefficients)

    def inverse_hessians(self, point: _Point, is_start: bool) -> Array:
        """Inverts each class's Hessian (two share one). At the start all rows are alike, so one product serves."""
        variances = point.probabilities * (1 - point.probabilities)
        if is_start:
            hessians = variances[:, :1, None] * weighted_gram(self.design, self.weights)
        else:
            curvatures = self.weights * variances[: 1 if len(variances) == 2 else None]
            hessians = np.array([weighted_gram(self.design, curvature) for curvature in curvatures])
        return np.linalg.inv(hessians + np.diag(self.penalties))

    def descend(self, point: _Point, gradient: Array, direction: Array) -> _Point:
        """Does a backtracking line search: Newton's step along the direction, halved until the loss falls."""
        change = direction @ self.columns
        spread = change - (point.probabilities * change).sum(axis=0)
        # A sum, since BLAS would wake its threads for a dot product this long, which takes longer than the product.
        curvature = (point.probabilities * self.weights * spread**2).sum()
        length = np.vdot(gradient, direction) / (curvature + np.vdot(self.penalties * direction, direction))
        for _ in range(_HALVINGS):
            trial = self._at(point.coefficients + length * direction, point.logits + length * change)
            if trial.loss <= point.loss:
                break
            length /= 2
        return trial

    def _at(self, coefficients: Array, logits: Array) -> _Point:
        sums = log_sum_exp(logits)
        loss = self.weights @ sums - np.vdot(self.observed - self.penalties * coefficients / 2, coefficients)
        return _Point(coefficients, logits, np.exp(logits - sums), float(loss))


def log_sum_exp(logits: Array) -> Array:
    """Returns the log of the sum of exponentials for each row, given logits of shape (classes, rows)."""
    highest = logits.max(axis=0)
    return np.asarray(highest + np.log(np.exp(logits - highest).sum(axis=0)))
