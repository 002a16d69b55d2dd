"""Searches for the rules that catch the most events within the limits on precision and on flagged rows.

A rule's *score* is the events that only it catches, less a *price* for each row that only it flags, less a penalty on
its conditions. The price starts high and falls, so that the room which the limits leave goes to the riskiest rows
first. At each price the rules are refitted one by one (backfitting), and beam search adds new ones while they score.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.learn.alerts.extensions import EVENTS, ROWS, WEIGHT, BinnedEvents, Candidates
from rulegen.learn.rule_list.clauses import Rule
from rulegen.threads import check_cancelled

_BEAM = (0.25, 0.5, 0.5, 0.75)
"""Each place in the beam goes to the rule whose lift in rate, times its weight to this power, is greatest."""
_BEAM_DEPTH = 4


@dataclass(frozen=True)
class Limits:
    precision: float
    """What each rule, and the whole set, must be estimated to reach on unseen rows. Zero asks nothing."""
    flattery: float
    """The events by which a search overstates a rule, per square root of its conditions times its weight."""
    most_weight: float
    least_rows: int
    most_rules: int
    most_conditions: int
    penalty: float
    """In events, for each condition."""

    def is_precise(self, sums: Array, size: Array | float) -> Array:
        """Whether rows with these sums, picked out by this many conditions, would reach the precision on new rows."""
        expected = sums[EVENTS] - self.flattery * np.sqrt(size * np.maximum(sums[WEIGHT], 1e-9))
        return np.asarray(expected >= self.precision * sums[WEIGHT])


class Scored(NamedTuple):
    score: float
    rule: Rule


_NO_RULE = Scored(0.0, ())


def covering_rules(data: BinnedEvents, limits: Limits, prices: Array) -> list[Rule]:
    """The rules after a pass at each of these falling prices."""
    rules: list[Rule] = []
    for price in prices.tolist():
        for rule in list(rules):
            rules.remove(rule)
            if refitted := _Vacancy(data, limits, rules, price).refitted(rule).rule:
                rules.append(refitted)
        while len(rules) < limits.most_rules and (new := _Vacancy(data, limits, rules, price).new_rule()):
            rules.append(new)
    return rules


def flagged_by(rules: list[Rule], data: BinnedEvents) -> Array:
    """Marks the rows that meet any of the rules."""
    return reduce(np.logical_or, map(data.meeting, rules), np.zeros(len(data.bin_of), bool))


def size_of(rule: Rule) -> float:
    return sum(clause.size for clause in rule)


class _Vacancy:
    """Finds the best rule to stand beside some others, at one price."""

    def __init__(self, data: BinnedEvents, limits: Limits, others: list[Rule], price: float) -> None:
        self.data, self.limits, self.price = data, limits, price
        self.flagged = flagged_by(others, data)
        self.sums, self.size = data.sums(self.flagged), sum(map(size_of, others))
        left = data.stats.sum(axis=1) - self.sums
        self.rate_left, self.rows_left = left[EVENTS] / left[WEIGHT], left[ROWS]

    def new_rule(self) -> Rule:
        """The best rule that a beam search meets, refitted; empty if none scores."""
        best, beam = _NO_RULE, list[Rule]([()])
        for _ in range(min(_BEAM_DEPTH, self.limits.most_conditions)):
            options = [(rule, self._candidates(rule)) for rule in beam]
            best = max(best, *(self._best_extension(*option) for option in options), key=_score)
            if not (beam := self._most_promising(options)):
                break
        return self.refitted(best.rule).rule if best.rule else ()

    def refitted(self, rule: Rule) -> Scored:
        """Replaces, drops or adds one condition at a time, for as long as that raises the score."""
        best = self._scored(rule)
        while True:
            before = best
            for clause in rule:
                rest = tuple(other for other in best.rule or rule if other is not clause)
                best = max(best, self._scored(rest), self._best_extension(rest, self._candidates(rest)), key=_score)
            if best.rule:
                best = max(best, self._best_extension(best.rule, self._candidates(best.rule)), key=_score)
            if best.score <= before.score + 1e-6:
                return before
            rule = best.rule

    def _candidates(self, rule: Rule) -> Candidates:
        check_cancelled()
        return self.data.candidates(self.data.meeting(rule), self.flagged)

    def _scored(self, rule: Rule) -> Scored:
        meeting = self.data.meeting(rule)
        own, added = (self.data.sums(part)[:, None] for part in (meeting, meeting & ~self.flagged))
        return max(_NO_RULE, Scored(self._scores(own, added, size_of(rule))[0], rule), key=_score)

    def _best_extension(self, rule: Rule, candidates: Candidates) -> Scored:
        if len(rule) >= self.limits.most_conditions:
            return _NO_RULE
        possible = np.flatnonzero(np.isfinite(candidates.sizes))
        sizes = size_of(rule) + candidates.sizes[possible]
        scores = self._scores(candidates.own[:, possible], candidates.added[:, possible], sizes)
        if scores.max(initial=0) <= 0:
            return _NO_RULE
        return self._scored((*rule, self.data.clause(candidates, int(possible[scores.argmax()]))))

    def _scores(self, own: Array, added: Array, size: Array | float) -> Array:
        """The scores of rules with these sums, or minus infinity for one that breaks a limit."""
        limits, union = self.limits, added + self.sums[:, None]
        allowed = limits.is_precise(own, size) & limits.is_precise(union, size + self.size)
        allowed &= union[WEIGHT] <= limits.most_weight
        allowed &= np.minimum(added[ROWS], self.rows_left - added[ROWS]) >= limits.least_rows
        return np.where(allowed, added[EVENTS] - self.price * added[WEIGHT] - limits.penalty * size, -math.inf)

    def _most_promising(self, options: list[tuple[Rule, Candidates]]) -> list[Rule]:
        """The next beam: extensions that single out events among the unflagged rows, no two on the same columns."""
        added = np.stack([candidates.added for _, candidates in options], axis=1)
        sizes = np.stack([candidates.sizes for _, candidates in options])
        weight, possible = np.maximum(added[WEIGHT], 1e-9), added[ROWS] >= self.limits.least_rows
        lift = np.where(possible, (added[EVENTS] - self.limits.penalty * sizes) / weight - self.rate_left, 0)
        columns, beam = np.resize(self.data.column, sizes.shape[1]), []
        for power in _BEAM:
            option, index = divmod(int((lift * weight**power).argmax()), sizes.shape[1])
            if lift[option, index] > 0:
                rule, candidates = options[option]
                beam.append((*rule, self.data.clause(candidates, index)))
                lift[option, columns == columns[index]] = 0
        return beam


def _score(scored: Scored) -> float:
    return scored.score
