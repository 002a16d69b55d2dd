"""Falling rule lists, in which the rate of the positive class, or the mean target, never rises down the list."""

from collections.abc import Callable, Iterator

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.list_state import BinnedData
from rulegen.learn.rule_list.clauses import Clause, Rule, first_match
from rulegen.learn.rule_list.examples import weights_of
from rulegen.learn.rule_list.search import Found
from rulegen.threads import check_cancelled


def order_costs_more_than_noise(data: BinnedData, falling: Found, free: Found) -> bool:
    """Whether a falling list scores worse than a free one by more than the standard error of the score allows.

    A falling list cannot begin by setting the safe rows aside, which some targets need. Each list's loss is charged the
    penalty on its conditions, which allows for its fit to these rows.
    """
    stats, kinds, objective = data.stats[: data.real], data.kinds[: data.real], free.objective
    scale = (data.stats[:, 0] if objective.regression else data.stats).sum() / stats[:, 0].sum()

    is_rare = (
        not objective.regression and stats[kinds[:, 0] == falling.objective.positive, 0].sum() < stats[:, 0].sum() / 3
    )
    sigmas = tuning.RARE_ORDER_SIGMAS if is_rare else tuning.ORDER_SIGMAS

    def losses(found: Found) -> Array:
        answers = found.rules.answers[found.rules.owner[: data.real, None], kinds]
        return np.asarray(scale * ((stats * answers).sum(axis=1) - data.least_loss[: data.real]))

    def errors(found: Found) -> Array:
        return np.asarray(scale * stats[:, 0] * (found.rules.labels()[: data.real] != kinds[:, 0]))

    def is_worse(ordered: Array, unordered: Array, extra: float) -> bool:
        return bool(ordered.sum() - unordered.sum() + extra > sigmas * ordered.std() * data.real**0.5)

    if is_worse(losses(falling), losses(free), objective.penalty * (falling.size - free.size)):
        return True
    return not objective.regression and is_worse(errors(falling), errors(free), 0.0)


def made_falling(
    rules: list[Rule], dataset: Dataset, risks: Array, may_add: Callable[[Rule, Clause], bool]
) -> list[Rule]:
    """Mends each rise in the mean of `risks` by a swap, a deletion or an added clause, whichever loses least.

    The search orders rules on its own rows, which may be synthetic or a sample, so two neighbours of nearly the same
    risk can stand the other way round on the real ones. It stops at a rise whose mending would add more to the squared
    error than noise could. A list that it does not change is returned itself.
    """
    weights = weights_of(dataset)

    def totals(owner: Array, rules: list[Rule]) -> Array:
        return np.array([np.bincount(owner, part, len(rules) + 1) for part in (weights, weights * risks)])

    owner, reorderings = first_match(rules, dataset), 4 * len(rules)
    while len(rises := _rises(before := totals(owner, rules))):
        check_cancelled()
        at, reorderings, choices = int(rises[0]), reorderings - 1, []
        pair, rows = rules[at : at + 2], np.flatnonzero((owner == at) | (owner == at + 1))
        errors, taken = weights * (risks - (before[1] / before[0])[owner]) ** 2, dataset.take(rows)
        variance = errors.sum() / weights.sum()
        # Reordering alone could go round in a circle, so there is a limit to it.
        for new, cost in _replacements(pair, may_add) if reorderings > 0 else _deletions(pair):
            changed, moved = rules[:at] + new + rules[at + 2 :], owner - (owner > at) * (len(pair) - len(new))
            moved[rows] = at + first_match(changed[at:], taken)
            sums = totals(moved, changed)
            if sums[0].all() and (len(new) < 2 or at not in _rises(sums)):
                choices.append((_explained(before) - _explained(sums) + cost * variance, changed, moved))
        loss, changed, moved = min(choices, key=lambda choice: choice[0])
        if loss > tuning.RARE_ORDER_SIGMAS * errors.std() * len(errors) ** 0.5 + 1e-9 * len(errors):
            break
        rules, owner = changed, moved
    return rules


def _deletions(pair: list[Rule]) -> list[tuple[list[Rule], float]]:
    """What is left of two neighbours without one of them. If the second is the default, `pair` is only the first."""
    return [(pair[1:], 0.0), (pair[:1], 0.0)][: len(pair)]


def _replacements(pair: list[Rule], may_add: Callable[[Rule, Clause], bool]) -> Iterator[tuple[list[Rule], float]]:
    """What may stand in place of two neighbours, each with the squared error that it must save, in variances.

    If the rows that meet both rules have the least risk, either order rises. The first rule must then leave them out.
    """
    yield from _deletions(pair)
    if len(pair) == 2:
        yield pair[::-1], 0.0
        for first, second in (pair, pair[::-1]):
            for opposite in (opposite for clause in second for opposite in clause.opposites()):
                if all(clause.column != opposite.column for clause in first) and may_add(first, opposite):
                    yield [(*first, opposite), second], tuning.ADDED_CLAUSE


def _explained(totals: Array) -> float:
    """The sum of squares that the rules' means explain, given each rule's weight and weighted sum."""
    return float((totals[1] ** 2 / totals[0]).sum())


def _rises(totals: Array) -> Array:
    """The positions whose mean is below the next one's."""
    return np.flatnonzero(np.diff(totals[1] / totals[0]) > 0)
