"""What a rule list is asked to minimise: how much ranking counts, and what a condition must earn.

The penalty has two parts. One is what a condition could earn by fitting noise. The other is for brevity, and falls as
the list grows: a condition is a large part of a short list and a small part of a long one.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.list_state import BinnedData, Objective, RuleList
from rulegen.kernels.rule_list.placement import loss_of
from rulegen.learn.options import Options

_LEAST_PENALTY = 1e-6


class TeacherRecord(NamedTuple):
    """What the penalty needs to know of the teacher that labelled the synthetic rows."""

    losses: Array
    """Each real row's error, or squared error, from a teacher that did not see it."""
    additive_share: float
    design_effect: float
    """How many rows hold as much evidence as one independent row."""


@dataclass(frozen=True, eq=False)
class PenaltySchedule:
    data: BinnedData
    objective: Objective
    """Without its penalty."""
    scale: float
    """What the user's dial multiplies the penalty by."""
    brevity: float
    first_loss: float
    """The loss of a list with no rules."""
    distilled: bool
    """A worked example counts as distilled: its labels are taken at their word."""
    teacher: TeacherRecord | None
    luck: float
    """The nats that a condition can gain by chance, if the columns are the best of many; otherwise 0."""

    @staticmethod
    def of(
        data: BinnedData,
        objective: Objective,
        totals: Array,
        options: Options,
        tiny: bool,
        teacher: TeacherRecord | None,
        luck: float,
    ) -> "PenaltySchedule":
        """`totals` are those of all rows. Someone who limits the rules has chosen the length, so brevity is free."""
        if objective.regression:
            whole = loss_of(objective, totals) - data.least_loss.sum()
        else:
            objective = objective._replace(
                ranking=_ranking(totals[:-1], data.real, teacher.additive_share if teacher else 0.0)
            )
            whole = min(loss_of(objective, totals), data.real / 2)
        brevity = 0 if options.max_rules else 2 * tuning.BREVITY * whole
        distilled = teacher is not None or (tiny and not objective.regression)
        return PenaltySchedule(
            data,
            objective,
            (options.simplicity or 1) * (teacher.design_effect if teacher else 1),
            brevity,
            loss_of(objective, totals),
            distilled,
            teacher,
            luck,
        )

    def objective_for(self, rules: RuleList, done: float) -> Objective:
        """The objective for the next round, when this share of the search is done."""
        earliness = max(1 - 2 * done, 0)  # At first the list is poor, and penalties set by it would keep it so.
        size = rules.slots["conditions"][rules.in_order()].sum() + 1 + tuning.SHORT_LIST * earliness
        if self.objective.regression:
            noise = self._squared_noise(rules) / (1 + tuning.SHORT_LIST * earliness**2)
        else:
            noise = self._error_noise(rules, size) + self._ranking_noise
        brevity = self.brevity / (size + tuning.SHORT_LIST)
        if self.teacher:
            # An additive model passes on less of the labels' noise than trees do. But a list can approach it without
            # end, so its conditions must earn a share of all that the list has explained.
            share, two = self.teacher.additive_share, not self.objective.regression and rules.answers.shape[1] == 2
            noise *= 1 - share * (tuning.TWO_CLASS_DISCOUNT if two else tuning.ADDITIVE_DISCOUNT)
            explained = self.first_loss - rules.slots["loss"][rules.in_order()].sum()
            length = (min(size, tuning.TWO_CLASS_SIZE) if two else size) + tuning.SHORT_LIST
            brevity = brevity and (1 - share) * brevity + share * tuning.ADDITIVE_BREVITY * explained / length
        penalty = (noise + brevity) * self.scale
        return self.objective._replace(penalty=float(min(max(penalty, _LEAST_PENALTY), 1e100)))

    def _variance(self, rules: RuleList) -> float:
        """The noise in a numeric target. For normal errors both measures agree; heavy tails offer chance more."""
        weights, values = self.data.stats[: self.data.real].T
        errors = self._unseen((values / np.where(weights > 0, weights, 1) - rules.values()[: self.data.real]) ** 2)
        errors = self._real_weights * errors
        return float(max(errors.mean(), math.sqrt(np.mean(errors**2) / 3)))

    def _squared_noise(self, rules: RuleList) -> float:
        return self._variance(rules) * (tuning.DISTILLED_VARIANCES if self.distilled else 3 * self._chance_nats)

    def _error_noise(self, rules: RuleList, size: float) -> float:
        data, classes = self.data, rules.answers.shape[1]
        wrong = self._unseen(rules.labels()[: data.real] != data.kinds[: data.real, 0])
        errors = (self._real_weights**2 * wrong).sum()
        one_more = min(self._weight, 1) ** 2
        spread = math.sqrt((errors + one_more) / size) / (classes - 1) ** tuning.CLASS_POWER
        lucky = self.luck / math.log2(classes)  # Among many classes, chance seldom brings rows of one together.
        if self.distilled:
            return float(max(spread * tuning.DISTILLED_NOISE, lucky * tuning.DISTILLED_LUCK))
        return float(max(spread * tuning.NOISE, lucky * tuning.LUCK))

    def _unseen(self, losses: Array) -> Array:
        """The list's training losses, or a floor from the teacher's held-out ones, if overfitting has lowered them."""
        floor = self.teacher.losses * tuning.LEAST_LOSS_SHARE if self.teacher else losses
        return floor if floor.sum() > losses.sum() else losses

    @property
    def _ranking_noise(self) -> float:
        return self.objective.ranking * self._weight * (tuning.DISTILLED_NATS if self.distilled else self._chance_nats)

    @property
    def _chance_nats(self) -> float:
        return max(math.log(self.data.real), self.luck)

    @cached_property
    def _real_weights(self) -> Array:
        """As they were before synthetic rows took their share."""
        stats = self.data.stats
        weights, total = stats[: self.data.real, 0], (stats[:, 0] if self.objective.regression else stats).sum()
        return np.asarray(weights * (total / weights.sum()))

    @cached_property
    def _weight(self) -> float:
        """The typical weight of the rows of the rarer classes. Chance gains grow with it."""
        weights, labels = self._real_weights, self.data.kinds[: self.data.real, 0]
        rarity = weights * (1 - np.bincount(labels, weights)[labels] / weights.sum()) ** 2
        return float((weights * rarity).sum() / (rarity.sum() or 1))


def _ranking(totals: Array, rows: int, additive_share: float) -> float:
    """The weight of log loss, which rewards telling risks apart where the label stays the same.

    That is all there is to learn of a rare target. Any two-class target gains from it, if it has the rows or
    its teacher is additive.
    """
    odds = totals.max() / max(totals.sum() - totals.max(), _LEAST_PENALTY)
    graded = rows / tuning.ROWS_TO_RANK + additive_share * tuning.MOST_RANKING / 2 if len(totals) == 2 else 0
    return float(min(max(odds - 1, 0) / 4 + graded, tuning.MOST_RANKING))
