"""A generalised additive model: a ridge regression on categories and on piecewise-linear functions of numbers.

Where many columns each add a little to a noisy target, it is more accurate than an ensemble of trees.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.learn.folds import design_effect
from rulegen.learn.linear.jumps import find_jumps
from rulegen.learn.linear.linear_fit import logistic, sigmoid, weighted_gram, with_intercept

_MOST_TERMS, _MOST_SEGMENTS, _MOST_CATEGORIES = 160, 12, 40
"""The terms of all columns together, and those of one number and of one column of categories."""
_TREND = 2.0
"""A number's overall trend is expected to be this many times as large as the slope of one of its segments."""
_JUMP = 6.0
"""A jump that has been found is expected to be this many times as large as that slope."""
_RIDGES = 4.0 ** np.arange(-1, 5)
"""The ridge penalties that cross-validation chooses among."""
_FIRST_RIDGE = 4.0


@dataclass(frozen=True, eq=False)
class _Basis:
    """The terms of one column: an indicator for each of its commonest categories, or a ramp between each two knots.

    A number also has a step above each of its `jumps`, which ramps would blur.
    """

    knots: Array
    categorical: bool
    has_missing: bool
    jumps: tuple[float, ...] = ()

    @staticmethod
    def of(values: Array, categorical: bool, most: int) -> "_Basis":
        if categorical:
            counts = np.bincount(values + np.int32(1))
            common = np.argsort(-counts, kind="stable")[: min(2 * most, _MOST_CATEGORIES)]
            return _Basis(common[counts[common] > 1] - 1, True, False)
        known, shares = values[np.isfinite(values)], np.linspace(0, 1, min(most, _MOST_SEGMENTS) + 1).clip(0.005, 0.995)
        knots = np.unique(np.quantile(known, shares, method="lower")) if len(known) else known
        return _Basis(knots, False, bool(np.isnan(values).any()))

    def terms(self, values: Array) -> Array:
        if self.categorical:
            return np.asarray(values[:, None] == self.knots)
        missing, halved = np.isnan(values), self.knots / 2  # Halving keeps differences of huge numbers finite.
        with np.errstate(all="ignore"):
            ramps = np.nan_to_num((values[:, None] / 2 - halved[:-1]) / np.diff(halved), nan=0.5).clip(0, 1)
        trend = ramps.sum(axis=1) * (_TREND / max(ramps.shape[1], 2))
        steps = (values[:, None] > self.jumps) * _JUMP
        return np.column_stack([ramps, trend, steps, missing][: 3 + self.has_missing])

    def with_jumps(self, values: Array, residuals: Array, weights: Array) -> "_Basis":
        """Adds a step wherever this column's partial residuals jump. They and `weights` are rows by outputs."""
        if self.categorical or len(self.knots) < 3:
            return self
        known = np.isfinite(values)
        distinct, ranks = np.unique(values[known], return_inverse=True)
        curve = replace(self, has_missing=False).terms(distinct)
        outputs = zip(residuals[known].T, weights[known].T, strict=True)
        cuts = {cut for own, weight in outputs for cut in find_jumps(ranks, own, weight, curve)}
        return replace(self, jumps=tuple(distinct[sorted(cuts)].tolist()))


class AdditiveModel:
    """Fits a number by least squares, and each class against the others by logistic regression."""

    def __init__(self, dataset: Dataset, weights: Array, fold_of_row: Array) -> None:
        most, self.classes = max(_MOST_TERMS // len(dataset.columns) - 1, 1), len(dataset.schema.classes)
        kinds = (feature.kind == "category" for feature in dataset.schema.features)
        self.bases = [_Basis.of(values, kind, most) for values, kind in zip(dataset.columns, kinds, strict=True)]
        self.dataset, self.weights = dataset, weights
        self.folds = [fold_of_row == fold for fold in np.unique(fold_of_row)]
        self._fit()

    def add_jumps(self) -> None:
        """Looks for jumps in each column's partial residuals: its own effect, plus what the whole fit leaves.

        They are found on all the rows, so from then on `held_out` is a little too good.
        """
        dataset, weights, y = self.dataset, self.weights, self.dataset.y[:, None]
        scores = self.design @ self.coefficients
        if self.classes:
            residuals, precisions = _working_residuals(scores, y == self._labels)
        else:
            residuals = y - scores
            precisions = np.full(y.shape, 1 / max(float(np.mean((y - self.held_out) ** 2)), 1e-12))
        # Unequal weights (by Kish's formula) and groups of rows both lessen the evidence.
        precisions = precisions * weights[:, None] * (weights.sum() / (weights @ weights) / design_effect(dataset))
        own = slice(1)  # The intercept comes first.
        for column, (basis, values) in enumerate(zip(self.bases, dataset.columns, strict=True)):
            own = slice(own.stop, own.stop + basis.terms(values[:0]).shape[1])
            partial = residuals + self.design[:, own] @ self.coefficients[own]
            self.bases[column] = basis.with_jumps(values, partial, precisions)
        if any(basis.jumps for basis in self.bases):
            self._fit()

    def _fit(self) -> None:
        design = self.design = self._design(self.dataset.columns)
        y, weights = self.dataset.y, self.weights
        if self.classes:
            fits = [_fit_class(design, y == label, weights, self.folds) for label in self._labels]
        else:
            _, coefficients, held_out = _cross_validated_ridge(
                design, y, weights, self.folds, lambda scores: weights @ (scores - y[:, None]) ** 2
            )
            fits = [(coefficients, held_out)]
        self.coefficients, held_out = (np.column_stack(part) for part in zip(*fits, strict=True))
        self.held_out = self._answers(held_out)
        """Each training row's answer from a fit without its fold."""

    @property
    def _labels(self) -> Array:
        """The classes that get a fit. Of two, one is enough."""
        return np.arange(self.classes == 2, self.classes)

    def predict(self, columns: list[Array]) -> Array:
        """Rows by class probabilities, or by one number."""
        return self._answers(self._design(columns) @ self.coefficients)

    def _design(self, columns: Sequence[Array]) -> Array:
        return with_intercept(np.hstack(list(map(_Basis.terms, self.bases, columns))))

    def _answers(self, scores: Array) -> Array:
        if not self.classes:
            return scores
        chances = sigmoid(scores)
        return np.hstack([1 - chances, chances]) if self.classes == 2 else chances / chances.sum(axis=1)[:, None]


def _fit_class(design: Array, is_class: Array, weights: Array, folds: list[Array]) -> tuple[Array, Array]:
    """One class's coefficients and held-out logits. Each fold's fit is approximated by one Newton step."""
    if is_class.all() or not is_class.any():
        coefficients = np.append(30.0 if is_class[0] else -30.0, np.zeros(design.shape[1] - 1))
        return coefficients, design @ coefficients

    def log_loss(logits: Array) -> Array:
        return np.asarray(weights @ (np.logaddexp(0, logits) - is_class[:, None] * logits))

    ridge = _FIRST_RIDGE
    for _ in range(2):
        both = logistic(design, is_class.astype(np.intp), weights, 2 * ridge, tolerance=0.5)
        logits = design @ (both[1] - both[0])
        residuals, variances = _working_residuals(logits, is_class)
        working = logits + residuals
        tried = ridge
        ridge, coefficients, held_out = _cross_validated_ridge(design, working, weights * variances, folds, log_loss)
        if ridge == tried:
            break
    return coefficients, held_out


def _working_residuals(logits: Array, is_class: Array) -> tuple[Array, Array]:
    """Logistic regression's residuals on the scale of the logits, and the weight that each deserves."""
    chances = sigmoid(logits)
    variances = np.maximum(chances * (1 - chances), 1e-4)
    return (is_class - chances) / variances, variances


def _cross_validated_ridge(
    design: Array, y: Array, weights: Array, folds: list[Array], loss: Callable[[Array], Array]
) -> tuple[float, Array, Array]:
    """The penalty whose held-out scores have the least `loss`, with its coefficients and those scores."""
    parts = [design[fold] for fold in folds]
    grams = [weighted_gram(part, weights[fold]) for part, fold in zip(parts, folds, strict=True)]
    moments = [(y * weights)[fold] @ part for part, fold in zip(parts, folds, strict=True)]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    penalties = _RIDGES[:, None, None] * np.diag(np.append(1e-9, np.ones(len(gram) - 1)))
    held_out = np.empty((len(y), len(_RIDGES)))
    for fold, part, own_gram, own_moment in zip(folds, parts, grams, moments, strict=True):
        held_out[fold] = part @ np.linalg.solve(gram - own_gram + penalties, moment - own_moment).T
    best = loss(held_out).argmin()
    return _RIDGES[best], np.linalg.solve(gram + penalties[best], moment), held_out[:, best]
