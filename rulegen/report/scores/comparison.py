"""Cross-validates several algorithms on the same folds, and finds the smallest that is as good as the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data.copies import expanded
from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.learn import learn
from rulegen.learn.folds import HOLDOUT_ROWS, plan_folds
from rulegen.learn.options import Options, Progress
from rulegen.report.scores.cross_validation import Validation, cross_validate, validate_on
from rulegen.report.scores.metrics import Z_95

_WARM_UP_ROWS = 2_000
_VERY_MANY = {"columns": 500, "classes": 100}
_QUICK_CELLS = 500_000
"""Up to this many rows times columns, or rows times classes, every algorithm is quick."""


@dataclass(frozen=True)
class Entry:
    algo: str
    validation: Validation
    rules: float
    conditions: float
    seconds: float
    """The time of the quickest fold's fit, since the first also loads or compiles kernels."""
    within_noise: bool


@dataclass(frozen=True)
class Comparison:
    entries: tuple[Entry, ...]
    """One entry for each algorithm, the best score first."""
    notes: tuple[str, ...] = ()
    """For each algorithm left out, why it could not take the table."""

    @property
    def pick(self) -> Entry:
        return min((entry for entry in self.entries if entry.within_noise), key=lambda entry: entry.conditions)

    def to_dict(self) -> dict[str, Any]:
        sizes = ("rules", "conditions", "seconds", "within_noise")
        return {
            "best": self.entries[0].algo,
            "pick": self.pick.algo,
            "algorithms": [
                {"algo": entry.algo, **{name: getattr(entry, name) for name in sizes}, **entry.validation.to_dict()}
                for entry in self.entries
            ],
        }


def affordable(dataset: Dataset, candidates: Sequence[Options]) -> tuple[list[Options], list[str]]:
    """Returns the candidates that will finish soon on a table of this shape, and notes that name the others.

    The shape decides, not a clock, so that every machine compares the same algorithms.
    """
    kept, notes = list(candidates), []
    for what, count in ("columns", len(dataset.columns)), ("classes", len(dataset.schema.classes)):
        slow = [options.algo for options in kept if what in options.learner.slow_on]
        if slow and count > _VERY_MANY[what] and count * len(dataset) > _QUICK_CELLS:
            kept = [options for options in kept if options.algo not in slow]
            notes.append(f"Left out as slow on {count:,} {what}: {', '.join(slow)}. Name any with --algo to run it.")
    return kept, notes


def compare(
    dataset: Dataset,
    candidates: Sequence[Options],
    folds: int | None = None,
    progress: Progress | None = None,
    test: tuple[Dataset, str] | None = None,
) -> Comparison:
    """Cross-validates each of the candidates. They must share a seed, which fixes the folds.

    `test` is other rows, with their file's name, to score on instead.
    """
    plan_folds(folds, expanded(dataset))  # here, so that it is not taken for one algorithm's refusal
    results: list[tuple[str, Validation, Array]] = []
    skipped: list[str] = []
    for position, options in enumerate(candidates):
        if progress:
            progress(f"Scoring {options.algo}", position / len(candidates))
        try:
            if folds is None and len(dataset) >= HOLDOUT_ROWS:  # The one timed fit must not be the first.
                learn(dataset.take(np.arange(0, len(dataset), len(dataset) // _WARM_UP_ROWS)), options)
            validation = validate_on(dataset, *test, options) if test else cross_validate(dataset, options, folds)
        except RulegenError as error:
            skipped.append(f"Left out {options.algo}: {error}")
            continue
        if validation is None or validation.losses is None:
            raise RulegenError("Comparing needs at least two rows and two folds.")
        results.append((options.algo, validation, validation.losses))
    if not results:
        raise RulegenError(skipped[0])
    results.sort(key=lambda result: result[2].sum())
    best, entries = results[0][2], []
    for algo, result, losses in results:
        sizes = fmean(fold.rules for fold in result.folds), fmean(fold.conditions for fold in result.folds)
        seconds = min(fold.seconds for fold in result.folds)
        entries.append(Entry(algo, result, *sizes, seconds, within_noise(losses, best)))
    return Comparison(tuple(entries), tuple(skipped))


def within_noise(losses: Array, best: Array) -> bool:
    """Whether the loss beyond `best` could be chance, by a paired z-test over the held-out rows or groups at 95%."""
    with np.errstate(over="ignore", invalid="ignore"):
        extra = losses - best
        return len(extra) < 2 or not extra.mean() > Z_95 * extra.std(ddof=1) / math.sqrt(len(extra))
