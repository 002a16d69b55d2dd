"""Turns the search's conditions, which speak of bins, into tests of real values with round thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache, reduce

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.list_state import MISSING_BIN, RuleList
from rulegen.learn.decimals import thresholds
from rulegen.learn.rule_list.binned_data import Binning
from rulegen.rules.ast import Column, Condition, In, Missing, Range
from rulegen.rules.schema import EPOCH, Feature

_FEW_CODES = 5
_REMEMBERED_CLAUSES = 128


@dataclass(frozen=True, eq=False)
class Among:
    """Categories: the codes named, or with `negated` the others."""

    column: int
    or_missing: bool
    codes: Array
    negated: bool

    @property
    def size(self) -> float:
        """The number of conditions that it counts as in the search."""
        return 1 + tuning.EXTRA_VALUE * max(len(self.codes) + self.or_missing - 1, 0)

    @property
    def always_holds(self) -> bool:
        return self.or_missing and self.negated and not len(self.codes)

    def holds(self, values: Array) -> Array:
        exceptions = self.codes.tolist() + [-1] * (self.or_missing != self.negated)
        if len(exceptions) <= _FEW_CODES:  # Comparing with a few is several times quicker than a look-up.
            named = reduce(np.logical_or, (values == code for code in exceptions), np.zeros(len(values), bool))
            return np.asarray(named != self.negated)
        table = np.full(max(values.max(initial=0), self.codes.max(initial=0)) + np.int64(2), self.negated)
        table[self.codes], table[-1] = not self.negated, self.or_missing
        return table.take(values)

    def opposites(self) -> list["Among"]:
        """Clauses that hold only where this one fails."""
        return [Among(self.column, not self.or_missing, self.codes, not self.negated)]

    def condition(self, feature: Feature) -> Condition:
        if not len(self.codes):
            return Missing(feature.name, self.negated)
        return In(feature.name, tuple(feature.values[code] for code in self.codes), self.negated, self.or_missing)


@dataclass(frozen=True, eq=False)
class Between:
    """Numbers or days: `low < value <= high`, where an open end is infinite."""

    column: int
    or_missing: bool
    low: float
    high: float

    @property
    def size(self) -> float:
        return max(math.isfinite(self.low) + math.isfinite(self.high), 1)

    @property
    def always_holds(self) -> bool:
        return self.or_missing and self.low == -math.inf and self.high == math.inf

    def holds(self, values: Array) -> Array:
        inside = values <= self.high if self.low == -math.inf else (values > self.low) & (values <= self.high)
        return np.asarray(inside | np.isnan(values) if self.or_missing else inside)

    def opposites(self) -> list["Between"]:
        """Clauses that hold only where this one fails: below its range, and above it."""
        sides = (-math.inf, self.low), (self.high, math.inf)
        return [Between(self.column, not self.or_missing, low, high) for low, high in sides if low < high]

    def condition(self, feature: Feature) -> Condition:
        if self.low >= self.high or (math.isinf(self.low) and math.isinf(self.high)):
            return Missing(feature.name, self.low < self.high)
        return Range(Column(feature.name), _end(feature, self.low), _end(feature, self.high), self.or_missing)


Clause = Among | Between
Rule = tuple[Clause, ...]


def read_rule(rules: RuleList, slot: int, features: tuple[Feature, ...], binnings: list[Binning]) -> Rule:
    """A slot's conditions, merged so that each column has one."""
    passing: dict[int, Array] = {}
    for index, column in enumerate(rules.conditions["column"][slot, : rules.slots["conditions"][slot]].tolist()):
        passing[column] = rules.bins[slot, index, : len(binnings[column].lows) + 1] & passing.get(column, True)
    clauses = (
        (among_bins if features[column].kind == "category" else between_bins)(
            column, bins, features[column], binnings[column]
        )
        for column, bins in passing.items()
    )
    return tuple(clause for clause in clauses if not clause.always_holds)


class ReachingRows:
    """The rows that reach a rule, as a mask. It remembers which rows pass each clause, which is asked many times."""

    def __init__(self, columns: Sequence[Array], mask: Array | None = None) -> None:
        self.columns, self.mask = columns, np.ones(len(columns[0]), bool) if mask is None else mask
        self._passing = lru_cache(_REMEMBERED_CLAUSES)(lambda clause: clause.holds(columns[clause.column]))

    def meeting(self, rule: Rule) -> Array:
        return reduce(np.logical_and, map(self._passing, rule), self.mask)

    def past(self, rule: Rule) -> "ReachingRows":
        """The rows that reach the next rule."""
        return ReachingRows(self.columns, self.mask & ~self.meeting(rule))

    def tested_by(self, rule: Rule, position: int) -> Array:
        """The values on which one clause decides: those of the rows that meet all the rule's other clauses."""
        others = self.meeting(rule[:position] + rule[position + 1 :])
        return self.columns[rule[position].column].compress(others)


def first_match(rules: list[Rule], dataset: Dataset) -> Array:
    """For each row, the position of the first rule that it meets; the default's if none."""
    owner = np.full(len(dataset), len(rules), np.int32)
    left = ReachingRows(dataset.columns, np.ones(len(dataset), bool))
    for position, rule in enumerate(rules):
        owner[np.flatnonzero(left.meeting(rule))] = position
        left = left.past(rule)
    return owner


def among_bins(column: int, bins: Array, feature: Feature, binning: Binning) -> Among:
    """Names the smaller side."""
    passes = bins[binning.bins(feature, np.arange(len(feature.values)))]
    negated = bool(2 * passes.sum() > len(passes))
    return Among(column, bool(bins[MISSING_BIN]), np.flatnonzero(passes != negated), negated)


def between_bins(column: int, bins: Array, feature: Feature, binning: Binning) -> Between:
    if not len(run := np.flatnonzero(bins[MISSING_BIN + 1 :])):
        return Between(column, bool(bins[MISSING_BIN]), math.inf, -math.inf)
    low = _cut(feature, binning.highs[run[0] - 1], binning.lows[run[0]]) if run[0] else -math.inf
    high = math.inf if bins[-1] else _cut(feature, binning.highs[run[-1]], binning.lows[run[-1] + 1])
    return Between(column, bool(bins[MISSING_BIN]), low, high)


def _cut(feature: Feature, below: float, above: float) -> float:
    if above - 1 == below and (feature.whole or feature.kind == "date"):
        return float(below)
    return float(thresholds(np.array([below]), np.array([above]), np.array(feature.whole or feature.kind == "date"))[0])


def _end(feature: Feature, end: float) -> float | date | None:
    if math.isinf(end):
        return None
    return EPOCH + timedelta(end) if feature.kind == "date" else end
