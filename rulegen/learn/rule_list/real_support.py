"""Drops the rules that only synthetic rows support. A reader must be able to see why each rule is there."""

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.rule_list.list_state import Objective, RuleList
from rulegen.kernels.rule_list.placement import loss_of
from rulegen.learn.rule_list.examples import Examples


def supported_by_real_rows(rules: RuleList, objective: Objective, real: Examples, slack: float) -> Array:
    """The slots whose rules each save the real rows more loss than `slack`, and the default."""
    slots, kinds = rules.in_order(), rules.totals.shape[1]
    covers = np.unpackbits(rules.covers[slots].astype("<u8").view(np.uint8), axis=1, count=len(real), bitorder="little")

    def totals_of(rows: Array, owners: Array) -> Array:
        bin_of = owners[:, None] * kinds + real.kinds[rows]
        return np.bincount(bin_of.ravel(), real.stats[rows].ravel(), len(slots) * kinds).reshape(-1, kinds)

    owner, kept = covers.argmax(axis=0), np.ones(len(slots), bool)
    totals = totals_of(np.arange(len(real)), owner)
    losses = np.array([loss_of(objective, own) for own in totals.tolist()])
    for position in reversed(range(len(slots) - 1)):
        rows = np.flatnonzero(owner == position)
        receivers = covers[position + 1 :, rows].argmax(axis=0) + position + 1
        without, changed = totals + totals_of(rows, receivers), np.unique(receivers)
        after = np.array([loss_of(objective, own) for own in without[changed].tolist()])
        if (after - losses[changed]).sum() - losses[position] <= slack:
            totals, losses[changed], owner[rows] = without, after, receivers
            covers[position], kept[position] = 0, False
    return np.asarray(slots[kept])
