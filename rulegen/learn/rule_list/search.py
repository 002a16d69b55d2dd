"""Runs the annealing in rounds, between which it cools and sets the penalty on a condition anew."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import mix
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.anneal import anneal
from rulegen.kernels.rule_list.list_state import (
    CONDITION,
    DEFAULT,
    NOWHERE,
    SLOT,
    STATE,
    BinnedData,
    Draft,
    Objective,
    RuleList,
)
from rulegen.learn.options import Options
from rulegen.learn.rule_list.penalty import PenaltySchedule, TeacherRecord
from rulegen.threads import check_cancelled

Report = Callable[[float], None]
"""A callback that is told what share of a search is done."""

_MOST_RULES = 2500
_MOST_CONDITIONS = 16
_TINY_MOVES, _TINY_WORK = 3, 1000
_FORBIDDING = 1e4
"""A penalty for a rise, in conditions, that nothing pays."""


class Found(NamedTuple):
    """A list, and the objective that its search ended on."""

    rules: RuleList
    objective: Objective

    @property
    def size(self) -> float:
        return float(self.rules.slots["size"][self.rules.in_order()].sum())


class Search:
    """Searches one set of binned rows. Zero classes means regression. A `tiny` search is short and uncompiled."""

    def __init__(
        self,
        data: BinnedData,
        classes: int,
        options: Options,
        tiny: bool = False,
        teacher: TeacherRecord | None = None,
        luck: float = 0.0,
    ) -> None:
        most = min((options.max_rules or _MOST_RULES) - 1, _MOST_RULES, data.real)
        self.data, self.seed, self.tiny = data, options.seed, tiny
        self.shape = classes or 2, most, min(options.max_conditions or _MOST_CONDITIONS, _MOST_CONDITIONS)
        objective = Objective(not classes, 0.0, 0.0, most, options.min_leaf or 1)
        self.schedule = PenaltySchedule.of(data, objective, _totals(data, classes or 2), options, tiny, teacher, luck)

    def best_list(
        self, rounds: int, positive: int | None = None, start: RuleList | None = None, report: Report | None = None
    ) -> Found:
        """Anneals a list. Given the `positive` kind of statistic, it allows only lists in which its mean falls.

        `start` is the result of a trial search, which stands in for as many of the rounds.
        """
        data, objective = self.data, self.schedule.objective
        run = anneal.sized(_TINY_WORK if self.tiny else math.inf)
        rules, draft = start or empty_list(data, *self.shape, self.seed), empty_draft(data, *self.shape)
        run(data, objective, rules, draft, 0, 0, 0.0)  # The first penalty needs the default's loss.
        for done in np.linspace(0, 1, rounds, endpoint=False)[tuning.TRIAL_ROUNDS if start else 0 :].tolist():
            check_cancelled()
            if report:
                report(done)
            objective, length = self.schedule.objective_for(rules, done), int(rules.state[0]["length"])
            if positive is not None:
                objective = objective._replace(rise_penalty=_FORBIDDING * objective.penalty, positive=positive)
            moves = _TINY_MOVES if self.tiny else tuning.MOVES + tuning.MOVES_PER_RULE * length
            run(
                data,
                objective,
                rules,
                draft,
                moves,
                _work(data, length),
                objective.penalty * tuning.TEMPERATURE * (1 - done),
            )
        return Found(rules, objective)


def _work(data: BinnedData, length: int) -> int:
    """More rows make a move dearer, and more rules need more moves. A small table stays quick regardless."""
    return int(tuning.WORK * max(1, len(data.bin_of) / 10_000, min(length / 15, data.real / 500)))


def _totals(data: BinnedData, kinds: int) -> Array:
    """The statistics summed over all rows, and last the number of real rows."""
    return np.append(np.bincount(data.kinds.ravel(), data.stats.ravel(), kinds), data.real)


def empty_list(data: BinnedData, kinds: int, most: int, conditions: int, seed: int) -> RuleList:
    """A list with only its default, and room for `most` rules and a draft."""
    slots, widest = most + 2, np.diff(data.first_bin).max()
    rules = RuleList(
        state=np.zeros(1, STATE),
        order=np.zeros(slots, np.int64),
        slots=np.zeros(slots, SLOT),
        conditions=np.zeros((slots, conditions), CONDITION),
        bins=np.zeros((slots, conditions, widest), bool),
        covers=np.zeros((slots, len(data.all_rows)), np.uint64),
        totals=np.zeros((slots, kinds + 1)),
        answers=np.zeros((slots, kinds)),
        owner=np.zeros(len(data.bin_of), np.int32),
    )
    rules.state["seed"] = mix(seed, 0)
    rules.slots["position"][DEFAULT + 1 :] = NOWHERE
    rules.covers[DEFAULT] = data.all_rows
    rules.totals[DEFAULT] = _totals(data, kinds)
    return rules


def empty_draft(data: BinnedData, kinds: int, most: int, conditions: int) -> Draft:
    rows, words = len(data.bin_of), len(data.all_rows)
    return Draft(
        answer=np.zeros(kinds),
        gains=np.zeros(rows),
        reaching=np.zeros(words, np.uint64),
        affected=np.zeros(words, np.uint64),
        passing=np.zeros((conditions, words), np.uint64),
        chosen=np.zeros(words, np.uint64),
        rows=np.zeros(rows, np.int32),
        histogram=np.zeros(data.first_bin[-1]),
        taken=np.zeros((most + 2, kinds + 1)),
        own=np.zeros(kinds + 1),
        rest=np.zeros(kinds + 1),
    )
