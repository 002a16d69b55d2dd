"""Scores a way of learning on rows that it did not learn from."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data.copies import expanded
from rulegen.data.dataset import Dataset
from rulegen.learn import Learned, learn
from rulegen.learn.folds import assign_folds, design_effect, kept_together, plan_folds
from rulegen.learn.options import Options, Progress
from rulegen.learn.positive import positive_class
from rulegen.report.scores.gains import Gains, gains_of
from rulegen.report.scores.metrics import FIGURES, Score, Size, score_of
from rulegen.rules.display.wording import counted, harmless
from rulegen.rules.paths import count_conditions, count_rules
from rulegen.rules.schema import text_of
from rulegen.runtime import Predictor
from rulegen.threads import cluster_map, thread_count

_TINY_CELLS = 5_000
"""Below this, importing joblib takes longer than the folds do."""


@dataclass(frozen=True, eq=False)
class Fold:
    predicted: Array
    gains: Gains | None
    rules: int
    conditions: int
    """The count includes the weights of linear leaves, which a reader must also take in."""
    seconds: float


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """A score on rows that the model did not learn from. Its figures, such as `accuracy`, are attributes too."""

    method: str
    """Where the held-out rows came from, in words."""
    score: Score
    folds: tuple[Fold, ...] = ()
    losses: Array | None = None
    """The loss (errors, or squared error) of each held-out row or group, in an order that only the folds decide."""
    balanced: bool = False
    """Whether the model was asked to give up plain accuracy for the sake of rare classes."""

    def __getattr__(self, name: str) -> Any:
        if name not in FIGURES:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.score, name)

    def __repr__(self) -> str:
        figures = (f"{name}={value:.4g}" for name, value in self.score.to_dict().items() if isinstance(value, float))
        return f"Validation({self.method!r}, {', '.join(figures)})"

    @property
    def beats_baseline(self) -> bool:
        return self.score.beats_baseline(self.balanced)

    def to_dict(self) -> dict[str, Any]:
        return {"method": self.method, **self.score.to_dict(), "beats_baseline": self.beats_baseline}


def favours_rare_classes(options: Mapping[str, object]) -> bool:
    """Whether these chosen options give up plain accuracy, which alone would then misjudge the model."""
    return bool(options.keys() & {"class_weight", "cost"})


def method_of_test(rows: int, name: str) -> str:
    """Says in words that the held-out rows are those that the user gave, in a file of this name if any."""
    return f"a test on the {counted(rows, 'row')} " + (f"of {harmless(name)}" if name else "given")


def held_out_score(
    dataset: Dataset, learned: Learned, options: Options, folds: int | None = None, progress: Progress | None = None
) -> Validation | None:
    """The score of a way of learning on unseen rows: out of bag if that was recorded, or else by cross-validation."""
    return _out_of_bag(dataset, learned, options) or cross_validate(dataset, options, folds, progress)


def cross_validate(
    dataset: Dataset, options: Options, folds: int | None = None, progress: Progress | None = None
) -> Validation | None:
    """Cross-validates; without `folds`, a large table gets one holdout instead. None for 0 folds or a single row."""
    rows = expanded(dataset)
    plan = plan_folds(folds, rows)
    if not (tested := plan.tested):
        return None
    fold_of_row, stage = assign_folds(rows, plan.count, options.seed), plan.stage
    done: list[Fold] = []
    if progress:
        progress(stage, 0.0)
    for fold in _run_folds(rows, options, fold_of_row, tested):
        done.append(fold)
        if progress:
            progress(stage, len(done) / len(tested))
    held = _targets(rows, np.concatenate([np.flatnonzero(fold_of_row == fold) for fold in tested]))
    size = _size(held, dataset)
    return _pooled(plan.method(size.rows), held, size, done, options)


def validate_on(dataset: Dataset, test: Dataset, name: str, options: Options) -> Validation:
    """Learns from all of `dataset`, and scores on `test`, which has its schema."""
    fold = _learn_and_predict(dataset, test, options)
    return _pooled(method_of_test(len(test), name), test, Size.of(test, design_effect(dataset)), [fold], options)


def _pooled(method: str, held: Dataset, size: Size, folds: Sequence[Fold], options: Options) -> Validation:
    predicted = np.concatenate([fold.predicted for fold in folds])
    score = score_of(held, predicted, [fold.gains for fold in folds if fold.gains], size)
    with np.errstate(over="ignore", invalid="ignore"):
        losses = (held.y != predicted).astype(float) if held.schema.classes else (held.y - predicted) ** 2
        losses = losses if held.weights is None else losses * (held.weights / held.weights.mean())
    if held.groups is not None:
        losses = np.bincount(np.unique(held.groups, return_inverse=True)[1], losses)
    return Validation(method, score, tuple(folds), losses, favours_rare_classes(options.chosen()))


def _out_of_bag(dataset: Dataset, learned: Learned, options: Options) -> Validation | None:
    """A forest's score, each row answered by the trees that did not see it. None for any other model."""
    answers, rows = learned.out_of_bag, learned.out_of_bag_rows
    if answers is None or rows is None or not len(rows):
        return None
    held = _targets(expanded(dataset), rows)
    gains = gains_of(held, answers.probabilities)
    score = score_of(held, answers.values, [gains] if gains else [], _size(held, dataset))
    method = "out-of-bag prediction" + kept_together(held)
    as_fold = Fold(answers.values, gains, rules=0, conditions=0, seconds=0.0)  # It carries the gains to the report.
    return Validation(method, score, (as_fold,), balanced=favours_rare_classes(options.chosen()))


def _targets(dataset: Dataset, rows: Array) -> Dataset:
    """These rows without their features, which scoring does not need."""
    return replace(dataset, columns=()).take(rows)


def _size(held: Dataset, given: Dataset) -> Size:
    """The size of the held-out part of `given`. Of a table of counts it is in the rows that they stand for."""
    size = Size.of(replace(held, weights_are_counts=given.weights_are_counts), design_effect(held))
    return replace(size, rows=round(size.total), weight=float(round(size.total))) if given.weights_are_counts else size


def _run_folds(dataset: Dataset, options: Options, fold_of_row: Array, tested: range) -> Iterator[Fold]:
    if (positive := positive_class(dataset, options)) is not None:  # A fold's own rarer class may be the other one.
        options = replace(options, positive=text_of(dataset.schema.classes[positive]))
    # Whoever has set up a joblib backend has imported joblib already.
    tiny = len(dataset) * len(dataset.columns) < _TINY_CELLS and "joblib" not in sys.modules
    if tiny or len(tested) == 1:
        return map(partial(_run_fold, dataset, options, fold_of_row), tested)
    each = replace(options, jobs=max(thread_count(options.jobs) // len(tested), 1))
    return cluster_map(partial(_run_fold, dataset, each, fold_of_row), tested, options.jobs)


def _run_fold(dataset: Dataset, options: Options, fold_of_row: Array, fold: int) -> Fold:
    training, test = (dataset.take(np.flatnonzero(rows)) for rows in (fold_of_row != fold, fold_of_row == fold))
    return _learn_and_predict(training, test, options)


def _learn_and_predict(training: Dataset, test: Dataset, options: Options) -> Fold:
    start = time.perf_counter()
    model = learn(training, options)
    seconds = time.perf_counter() - start
    answers = Predictor(model).predict(test.columns, len(test), options.jobs, proba=len(model.schema.classes) == 2)
    weights = sum(len(term.weights) for tree in model.members for f in tree.leaves.formulas for term in f.terms)
    gains = gains_of(test, answers.probabilities)
    return Fold(answers.values, gains, count_rules(model), count_conditions(model) + weights, seconds)
