"""Lists every condition that could be added to a rule, with the rows that the rule would then flag."""

import math
from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.bin_sums import add_to_bins
from rulegen.learn.decimals import thresholds
from rulegen.learn.quantiles import quantile_bins
from rulegen.learn.rule_list.clauses import Among, Between, Clause, ReachingRows
from rulegen.rules.schema import Feature

ROWS, WEIGHT, EVENTS = range(3)
"""The sums that describe a set of rows."""

_QUANTILES = 128
_PRIOR_ROWS = 10
"""Categories are ranked by their rate of events, after adding this many rows at the rule's own rate."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Each candidate passes one column's bins from the first in `order` up to its own place there."""

    order: Array
    own: Array
    added: Array
    """By sum and candidate: the rows that pass, and those of them that no other rule flags."""
    sizes: Array
    """How many conditions each counts as. It is infinite for one that repeats another or keeps no row out."""


class BinnedEvents:
    """A table's columns as bins, the first of each for missing values, and each row's weight and expected events."""

    def __init__(self, dataset: Dataset, weights: Array, events: Array) -> None:
        self.features, self.columns = dataset.schema.features, dataset.columns
        self.meeting = ReachingRows(dataset.columns).meeting
        """Marks the rows that meet a rule."""
        self.stats = np.stack([np.ones(len(dataset)), weights, events])
        self.cuts = list(map(_cuts, self.features, self.columns))
        counts = [
            len(f.values) + 1 if f.values else len(cuts) + 2 for f, cuts in zip(self.features, self.cuts, strict=True)
        ]
        self.first = np.cumsum([0, *counts])
        self.bin_of = np.empty((len(dataset), len(counts)), np.int32)
        for column, (feature, values) in enumerate(zip(self.features, self.columns, strict=True)):
            if feature.kind != "category":
                values = np.where(np.isnan(values), -1, np.searchsorted(self.cuts[column], values))
            self.bin_of[:, column] = self.first[column] + 1 + values.astype(np.int32)
        # A column's bins are tried in four orders: rising or falling, with the missing values last or first.
        self.column = np.repeat(np.arange(len(counts)), counts)
        nominal = np.array([feature.kind == "category" and not feature.ordered for feature in self.features])
        self.nominal, level = nominal[self.column], np.arange(self.first[-1]) - self.first[self.column]
        keys = [np.where(level, sign * level, missing) for missing in (np.inf, -np.inf) for sign in (1, -1)]
        self.orders = np.stack([np.lexsort([key, self.column]) for key in keys])

    def candidates(self, meeting: Array, flagged: Array) -> Candidates:
        """The conditions on the rows that `meeting` marks. `flagged` marks those that other rules flag."""
        added = self._histogram(np.flatnonzero(meeting & ~flagged))
        own, order = added + self._histogram(np.flatnonzero(meeting & flagged)), self.orders.copy()
        prior = _PRIOR_ROWS * own[EVENTS].sum() / own[WEIGHT].sum()
        by_rate = np.lexsort([-(own[EVENTS] + prior) / (own[WEIGHT] + _PRIOR_ROWS), own[ROWS] == 0, self.column])
        order[:, self.nominal] = by_rate[self.nominal]
        filled = own[ROWS][order] > 0
        passed = self._running(filled)
        left = passed[:, self.first[self.column + 1] - 1] - passed
        sizes = 1 + tuning.EXTRA_VALUE * np.where(self.nominal, np.minimum(passed, left) - 1, [[0], [0], [1], [1]])
        useful = filled & (left > 0)
        useful[1:] &= ~self.nominal
        useful[2:] &= own[ROWS][self.first[self.column]] > 0
        own, added = (self._running(part[:, order]).reshape(3, -1) for part in (own, added))
        return Candidates(order.ravel(), own, added, np.where(useful, sizes, np.inf).ravel())

    def sums(self, marked: Array) -> Array:
        return np.asarray(self.stats.compress(marked, axis=1).sum(axis=1))

    def clause(self, candidates: Candidates, index: int) -> Clause:
        place = index % len(self.column)
        column = int(self.column[place])
        first, cuts = self.first[column], self.cuts[column]
        levels = np.sort(candidates.order[index - (place - first) : index + 1]) - first - 1
        or_missing, levels = bool(levels[0] < 0), levels[levels >= 0]
        if self.features[column].kind == "category":
            return Among(column, or_missing, levels, False)
        if not len(levels):
            return Between(column, True, math.inf, -math.inf)
        ends = [-math.inf, *cuts.tolist(), math.inf]
        return Between(column, or_missing, ends[levels[0]], ends[levels[-1] + 1])

    def _histogram(self, rows: Array) -> Array:
        sums = np.zeros((3, self.first[-1]))
        add_to_bins.sized(len(rows) * len(self.columns))(self.bin_of, rows, self.stats.take(rows, axis=1), sums)
        return sums

    def _running(self, values: Array) -> Array:
        """Running sums along the last axis, which start anew with each column."""
        sums = np.cumsum(values, axis=-1)
        return np.asarray(sums - (sums - values)[..., self.first[self.column]])


def _cuts(feature: Feature, values: Array) -> Array:
    """The thresholds that a number or date may be cut at: a short decimal between each two quantiles."""
    if feature.kind == "category":
        return np.zeros(0)
    ascending = np.sort(values[~np.isnan(values)])
    points = np.unique(ascending)
    if len(points) > _QUANTILES:
        points = quantile_bins(ascending, _QUANTILES)[0]
    return thresholds(points[:-1], points[1:], np.array(feature.whole or feature.kind == "date"))
