"""Distillation: a larger model (the *teacher*) labels synthetic rows, which show what would recur in new data."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.learn.ensemble.boost import learn_boost
from rulegen.learn.ensemble.forest import learn_forest, out_of_bag
from rulegen.learn.folds import FOLDS, assign_folds, design_effect
from rulegen.learn.linear.additive import AdditiveModel
from rulegen.learn.options import Options, no_progress
from rulegen.learn.rule_list.binned_data import Binning
from rulegen.learn.rule_list.evidence import held_out_sigmas, outcomes
from rulegen.learn.rule_list.examples import Examples, Target, real_examples, sample, weights_of
from rulegen.learn.rule_list.penalty import TeacherRecord
from rulegen.learn.rule_list.search import Found
from rulegen.learn.sufficient_statistics import on_sum_grid
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictions, Predictor

_ROWS_PER_CLASS, _MOST_DISTILLED, _MOST_SCORES = 4000, 25_000, 1_000_000
_MOST_ADDITIVE_CLASSES = 4
_MOST_COLUMNS = 100
_SCREENING_ROWS = 5000


def useful_columns(dataset: Dataset, options: Options) -> tuple[Dataset, float]:
    """A wide table with only the columns that a forest finds the most use for, and that forest's `held_out_sigmas`.

    A later teacher is flattered by that choice of columns, so it is believed no more than this forest.
    """
    if len(dataset.columns) <= _MOST_COLUMNS:
        return dataset, math.inf
    screened = sample(dataset, _SCREENING_ROWS)
    screened = replace(screened, y=Target.of(screened, Options()).scaled(screened.y))
    forest = _ensemble(screened, "forest", options)
    kept = np.sort(np.argsort(-np.array(forest.importance), kind="stable")[:_MOST_COLUMNS])
    schema = replace(dataset.schema, features=tuple(dataset.schema.features[column] for column in kept))
    sigmas = held_out_sigmas(screened, _out_of_bag(forest, screened, Options(seed=options.seed, jobs=options.jobs)))
    return replace(dataset, schema=schema, columns=tuple(dataset.columns[column] for column in kept)), sigmas


def needs_teacher(dataset: Dataset) -> bool:
    """Whether the rows are few enough to gain by one, and for it to be quick."""
    rows, classes = len(dataset), max(len(dataset.schema.classes), 2)
    return rows <= min(_ROWS_PER_CLASS * classes, _MOST_DISTILLED, _MOST_SCORES / classes)


def is_short_and_nearly_exact(found: Found, dataset: Dataset) -> bool:
    """Whether a list mends so many errors with each condition, and leaves so few, that a teacher could add nothing."""
    if not dataset.schema.classes:
        return False
    before, after = len(dataset) - np.bincount(dataset.y).max(), np.count_nonzero(found.rules.labels() != dataset.y)
    return bool(after < tuning.ERRORS_LEFT * before and before - after > tuning.ERRORS_MENDED * (found.size + 1))


class Teacher:
    """A blend of an additive model and trees, in the proportion that does best on held-out rows.

    For classes the trees are two kinds of forest, which make fewer mistakes together than either does alone. For
    numbers they are boosted, since a forest would pass on the noise. One forest first shows how well trees do, and the
    rest are grown only if examples are asked for.
    """

    def __init__(self, dataset: Dataset, binnings: list[Binning], target: Target, options: Options) -> None:
        self.dataset, self.target, self.options = dataset, target, Options(seed=options.seed, jobs=options.jobs)
        columns = tuple(map(Binning.coarse, binnings, dataset.schema.features, dataset.columns))
        self.binned = replace(dataset, columns=columns, y=target.scaled(dataset.y))
        """What it learns from: numbers as finely as the search sees them, so that both agree on each boundary."""
        self.forest = _ensemble(self.binned, "forest", options)
        self.held_out = _out_of_bag(self.forest, self.binned, self.options)
        """Each row's answer from a teacher that did not see it."""
        self.sigmas = held_out_sigmas(self.binned, self.held_out)
        """By how many standard errors its held-out answers beat chance."""
        self.additive, self.additive_share = None, 0.0
        weights, truth = weights_of(dataset), outcomes(self.binned)
        missed = truth - self.held_out
        noisy = (missed**2).mean(axis=0).sum() > tuning.NOISY_SHARE * truth.var(axis=0).sum()
        if noisy and len(dataset.schema.classes) <= _MOST_ADDITIVE_CLASSES:
            self.additive = AdditiveModel(self.binned, weights, assign_folds(dataset, FOLDS, options.seed))
            if held_out_sigmas(self.binned, self.additive.held_out) > tuning.STRONG_SIGMAS * tuning.ADDITIVE_SPREAD:
                self.additive.add_jumps()  # On noise, a chance jump would pass for evidence.
            step = self.additive.held_out - self.held_out
            best = (weights @ (step * missed)).sum() / ((weights @ step**2).sum() or 1)
            share = float(np.interp(best, tuning.ADDITIVE_RANGE, (0, 1)))
            self.held_out = self.held_out + share * step
            self.sigmas = max(self.sigmas, held_out_sigmas(self.binned, self.held_out) / tuning.ADDITIVE_SPREAD)
            most = 1.0 if target.regression else len(dataset) / tuning.ADDITIVE_ROWS
            self.additive_share = round(min(share, most), 1)

    def examples(self) -> Examples:
        """The real rows, then synthetic ones: each a real row with some of its cells taken from another."""
        dataset, target, rows = self.dataset, self.target, len(self.dataset)
        real = real_examples(dataset, target)
        copies = min(max(tuning.SYNTHETIC_ROWS // rows, tuning.FEWEST_COPIES), tuning.MOST_COPIES)
        random, base = np.random.default_rng(self.options.seed), np.tile(np.arange(rows), copies)
        donor = random.integers(rows, size=len(base))
        swapped = tuning.SWAPPED * (1 + self.additive_share)  # An additive model holds far from the real rows.
        sources = [np.where(random.random(len(base)) < swapped, donor, base) for _ in dataset.columns]
        answers = self._answers(list(map(np.take, self.binned.columns, sources)))

        smooth = 1 if target.regression else self.additive_share
        share = float(np.interp(smooth, (0, 1), (tuning.SYNTHETIC_SHARE, tuning.SMOOTH_SHARE)))
        weights = weights_of(dataset)[base] * (share / copies)
        kinds, stats = (
            target.of_values(answers[:, 0], weights) if target.regression else _likeliest(answers, weights, target)
        )
        spare = ((0, 0), (0, kinds.shape[1] - real.kinds.shape[1]))
        return Examples(
            tuple(np.append(column, column[source]) for column, source in zip(dataset.columns, sources, strict=True)),
            np.concatenate([np.pad(real.kinds, spare), kinds]),
            on_sum_grid(np.concatenate([np.pad(real.stats * (1 - share), spare), stats])),
            rows,
        )

    @property
    def record(self) -> TeacherRecord:
        answers, y = self.held_out, self.binned.y
        losses = (answers[:, 0] - y) ** 2 if self.target.regression else answers.argmax(axis=1) != y
        return TeacherRecord(losses, self.additive_share, design_effect(self.dataset))

    def is_outdone(self, found: Found) -> bool:
        """Whether this list would do as well as the teacher on new rows, by a cautious estimate.

        Forests are poor at a few sharp interactions among idle columns, and then they only hold the list back.
        """
        y, size = self.binned.y, found.size + 1
        if self.target.regression:  # Not by squares, most of which a list can shed by fitting a few outliers.
            flattery = tuning.FOREST_EXCESS + tuning.CAUTION * math.sqrt(size / len(y))
            return bool(np.abs(found.rules.values() - y).mean() * flattery < np.sqrt(self.record.losses).mean())
        errors = np.count_nonzero(found.rules.labels() != y)
        bound = errors + tuning.CAUTION * (math.sqrt(errors * size) + size)
        return bool(bound < self.record.losses.sum())

    def _answers(self, columns: list[Array]) -> Array:
        """Rows by class probabilities, or by one number."""
        share = self.additive_share
        # Rounding keeps the last bits of the linear algebra, which differ between machines, out of the search.
        answers = share * self.additive.predict(columns).round(4) if self.additive and share else np.zeros(1)
        return answers + (1 - share) * self._tree_answers(columns) if share < 1 else answers

    def _tree_answers(self, columns: list[Array]) -> Array:
        options = self.options
        if self.target.regression:
            return answers_of(
                learn_boost(self.binned, replace(options, algo="boost"), no_progress), columns, options.jobs
            )
        members = self.forest.members + _ensemble(self.binned, "extra-trees", options).members
        sharpened = answers_of(replace(self.forest, members=members), columns, options.jobs) ** tuning.SHARPNESS
        return np.asarray(sharpened / sharpened.sum(axis=1)[:, None])


def answers_of(model: RuleModel, columns: Sequence[Array], jobs: int | None) -> Array:
    """A model's answers as rows by class probabilities, or by one number."""
    return _as_rows(Predictor(model).predict(columns, len(columns[0]), jobs, proba=bool(model.schema.classes)))


def _as_rows(predictions: Predictions) -> Array:
    return predictions.values[:, None] if predictions.probabilities is None else predictions.probabilities


def _out_of_bag(forest: RuleModel, dataset: Dataset, options: Options) -> Array:
    """Each row's answer from the trees that did not see it, or the mean answer if there are none."""
    predictions, rows = out_of_bag(forest, dataset, options)
    answers = np.tile(outcomes(dataset).mean(axis=0), (len(dataset), 1))
    answers[rows] = _as_rows(predictions)
    return answers


def _ensemble(dataset: Dataset, algo: str, options: Options) -> RuleModel:
    settings = Options(algo, trees=tuning.TEACHER_TREES, seed=options.seed, jobs=options.jobs)
    return learn_forest(dataset, settings, no_progress)


def _likeliest(probabilities: Array, weights: Array, target: Target) -> tuple[Array, Array]:
    """Each row's weight, shared between its two likeliest classes."""
    gains, rows = probabilities * target.class_costs, np.arange(len(weights))
    first = gains.argmax(axis=1)
    gains[rows, first] = -1
    kinds = np.column_stack([first, gains.argmax(axis=1)])
    shares = probabilities[rows[:, None], kinds]
    return kinds.astype(np.uint16), shares * (weights / shares.sum(axis=1))[:, None] * target.class_costs[kinds]
