"""Falling rule lists, in which the rate of the positive class, or the mean target, never rises down the list."""

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.kernels.rule_list.list_state import BinnedData
from rulegen.learn.rule_list.clauses import Rule, first_match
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


def made_falling(rules: list[Rule], dataset: Dataset, risks: Array) -> list[Rule]:
    """Mends each rise in the mean of `risks` by a swap or a deletion, whichever leaves the least squared error.

    The search orders rules on its own rows, which may be synthetic or a sample, so two neighbours of nearly the same
    risk can stand the other way round on the real ones. A list that falls already is returned itself.
    """
    weights = weights_of(dataset)

    def totals(owner: Array, rules: list[Rule]) -> Array:
        return np.array([np.bincount(owner, part, len(rules) + 1) for part in (weights, weights * risks)])

    owner, swaps = first_match(rules, dataset), 4 * len(rules)
    while len(rises := _rises(totals(owner, rules), bool(dataset.schema.classes))):
        check_cancelled()
        at, swaps, choices = int(rises[0]), swaps - 1, []
        pair, rows = rules[at : at + 2], np.flatnonzero((owner == at) | (owner == at + 1))
        # Swaps alone could go round in a circle, so there is a limit to them.
        for new in [pair[1:], pair[:1], pair[::-1]][: 1 if len(pair) == 1 else 3 if swaps > 0 else 2]:
            changed, moved = rules[:at] + new + rules[at + 2 :], owner - (owner > at) * (len(pair) - len(new))
            moved[rows] = at + first_match(changed[at:], dataset.take(rows))
            sums = totals(moved, changed)
            if sums[0].all() and (len(new) < 2 or at not in _rises(sums, bool(dataset.schema.classes))):
                choices.append(((sums[1] ** 2 / sums[0]).sum(), changed, moved))
        _, rules, owner = max(choices, key=lambda choice: choice[0])
    return rules


def _rises(totals: Array, smoothed: bool) -> Array:
    """The positions whose mean is below the next one's. With `smoothed`, the probabilities must fall too."""
    weights, sums = totals
    probabilities = (sums + smoothed * sums.sum() / weights.sum()) / (weights + smoothed)
    return np.flatnonzero((np.diff(sums / weights) > 0) | (np.diff(probabilities) > 0))
