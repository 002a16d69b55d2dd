"""Moves each threshold from the edge of a bin to the roundest number that fits the rows as well as any."""

import math
from dataclasses import dataclass, replace

import numpy as np

from rulegen.arrays import Array
from rulegen.learn.decimals import magnitude, round_to, thresholds
from rulegen.learn.rule_list.binned_data import Binning
from rulegen.learn.rule_list.clauses import Between, ReachingRows, Rule
from rulegen.learn.rule_list.examples import Examples
from rulegen.rules.schema import Feature
from rulegen.threads import check_cancelled

_LEEWAY = 4
"""How many bins a threshold may move."""
_DIGITS = np.arange(-1, 12)[:, None]
_NEIGHBOURS = np.arange(-1, 3)


@dataclass(frozen=True, eq=False)
class Rounder:
    features: tuple[Feature, ...]
    binnings: list[Binning]
    examples: Examples
    answers: Array
    """Each rule's, and last the default's."""
    slack: float
    """The loss that a rounder threshold may add."""

    def rounded(self, rules: list[Rule]) -> list[Rule]:
        if not any(isinstance(clause, Between) and not self._is_round(clause) for rule in rules for clause in rule):
            return rules
        first, second = self._first_two_matches(rules)
        done: list[Rule] = []
        left = ReachingRows(self.examples.columns)
        for position, rule in enumerate(rules):
            check_cancelled()
            for index, clause in enumerate(rule):
                if isinstance(clause, Between) and not self._is_round(clause):
                    rows = np.flatnonzero(left.meeting(rule[:index] + rule[index + 1 :]))
                    receivers = np.where(first[rows] > position, first[rows], second[rows])
                    rule = (*rule[:index], self._moved(clause, position, rows, receivers), *rule[index + 1 :])
            left = left.past(rule)
            done.append(rule)
        return done

    def _first_two_matches(self, rules: list[Rule]) -> tuple[Array, Array]:
        """Each row's rule, and the one that would take it otherwise."""
        first, second = np.full((2, len(self.examples)), len(rules), np.int32)
        left = np.ones(len(self.examples), bool)
        for position, rule in enumerate(rules):
            rows = np.flatnonzero(ReachingRows(self.examples.columns, left).meeting(rule))
            again = first[rows] < position
            first[rows[~again]], second[rows[again]] = position, position
            left[rows[again]] = False
        return first, second

    def _is_round(self, clause: Between) -> bool:
        """A scale of small whole numbers has no rounder ones."""
        values = self.binnings[clause.column].highs
        small = self.features[clause.column].whole and np.abs(values).max(initial=0) < 20
        return bool(small or clause.low >= clause.high)

    def _moved(self, clause: Between, position: int, rows: Array, receivers: Array) -> Between:
        """`rows` reach the rule and meet its other clauses; `receivers` are the rules that they would go to instead."""
        values, edges = self.examples.columns[clause.column][rows], self.binnings[clause.column].highs
        for side, sign in (("low", -1), ("high", 1)):
            if math.isinf(cut := getattr(clause, side)):
                continue
            place = int(np.searchsorted(edges, cut, "right"))
            least, most = edges[max(place - 1 - _LEEWAY, 0)], edges[min(place + _LEEWAY, len(edges) - 1)]
            least, most = (least, min(most, clause.high)) if side == "low" else (max(least, clause.low), most)
            near = np.flatnonzero((values > least) & (values <= most))
            near = near[np.argsort(values[near], kind="stable")]
            own = self.examples.losses(self.answers, np.full(len(near), position), rows[near])
            losses = sign * (own - self.examples.losses(self.answers, receivers[near], rows[near]))
            points = np.concatenate([[least], values[near], [most]])
            cut = self._best_cut(self.features[clause.column], cut, points, losses, rows[near] < self.examples.real)
            clause = replace(clause, low=cut) if side == "low" else replace(clause, high=cut)
        return clause

    def _best_cut(self, feature: Feature, cut: float, points: Array, losses: Array, real: Array) -> float:
        """`points` are sorted values between two limits; `losses` are what each adds if it is at or below the cut."""
        below, above = points[:-1], points[1:]
        total, of_real = (np.append(0, np.cumsum(part)) for part in (losses, losses * real))
        total[below == above] = np.inf
        if not np.isfinite(total.min()):
            return cut
        best = np.flatnonzero(total <= total.min() + 1e-9)
        best = best[len(best) // 2 :][:1]
        whole = feature.whole or feature.kind == "date"
        exact = thresholds(below[best], above[best], np.array(whole))
        if feature.kind == "date":
            return float(exact[0])
        candidates = _round_neighbours(float(exact[0]), whole)
        places = np.searchsorted(points[1:-1], candidates, "right")
        fits = (total[places] <= total[best] + self.slack) & (of_real[places] <= of_real[best] + self.slack / 4)
        fits &= (candidates >= points[0]) & (candidates < points[-1])
        return float(min([exact[0], *candidates[fits]], key=lambda x: (_digits(x), abs(x / 2 - exact[0] / 2))))


def _round_neighbours(number: float, whole: bool) -> Array:
    """For each number of digits, the nearest decimals on both sides that end there in 0 or 5."""
    exponents = np.clip(magnitude(np.array(number)) - _DIGITS - 1, 0 if whole else -300, 300)
    step = 5 * 10.0**exponents
    with np.errstate(over="ignore"):
        near = (np.floor(number / step) + _NEIGHBOURS) * step
    finite = np.isfinite(near)
    return round_to(near[finite], np.broadcast_to(exponents, near.shape)[finite])


def _digits(number: float) -> float:
    """The significant digits in its shortest form. A final 5 counts half."""
    digits = np.format_float_scientific(abs(number)).partition("e")[0].replace(".", "").strip("0")
    return len(digits) - digits.endswith("5") / 2
