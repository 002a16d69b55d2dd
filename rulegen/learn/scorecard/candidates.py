"""Proposes rules for a scorecard: a parent rule and one more condition, found from histograms of the gradients."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.rule_list.bin_sums import add_to_bins
from rulegen.learn.scorecard import constants
from rulegen.learn.scorecard.binned_rules import BinnedRows, BinnedRule, narrowed

_RANK_OF_PARENT, _RANK_OF_ROOT = 1.0, 0.25
"""Each parent's second best column waits for the best of all others. The empty rule puts forward four at a time."""


class Parent(NamedTuple):
    """A rule to extend, with the positions of the rows that meet it and their derivatives of the loss."""

    rule: BinnedRule
    rows: Array
    gradients: Array
    hessians: Array


def extensions(table: BinnedRows, parents: list[Parent], penalty: float, most_conditions: int) -> Iterator[BinnedRule]:
    """Yields both sides of each parent's best cut of each column, the most promising first."""
    starts, widths = table.first_bin[:-1], np.diff(table.first_bin)
    gradients, hessians = _histograms(table, parents)
    order = _bin_order(table, gradients, hessians)
    gradients, hessians = (np.take_along_axis(sums, order, axis=1) for sums in (gradients, hessians))
    gains, with_missing = _cut_gains(table, gradients, hessians, penalty)
    best = np.maximum.reduceat(gains, starts, axis=1)
    for at, parent in enumerate(parents):
        if table.conditions(parent.rule) >= most_conditions:  # It can only move one of its own cuts.
            best[at, np.setdiff1d(np.arange(len(starts)), [column for column, _ in parent.rule])] = 0
    ranks = np.argsort(np.argsort(-best, axis=1, kind="stable"), axis=1, kind="stable")
    waits = np.array([_RANK_OF_PARENT if parent.rule else _RANK_OF_ROOT for parent in parents])[:, None]
    for place in np.argsort(-best / (1 + ranks * waits), axis=None, kind="stable").tolist():
        at, column = divmod(place, len(starts))
        if best[at, column] <= 0:
            return
        span = slice(starts[column], starts[column] + widths[column])
        ties = np.flatnonzero(gains[at, span] == best[at, column])
        cut, bins = ties[len(ties) // 2], np.zeros(widths[column], bool)
        if table.nominal[column]:
            bins[_fewer_values(order[at, span] - span.start, hessians[at, span] > 0, cut)] = True
        else:
            bins[: cut + 1], bins[0] = True, with_missing[at, span.start + cut]
        yield narrowed(parents[at].rule, column, bins)
        yield narrowed(parents[at].rule, column, table.opposite(column, bins))


def _histograms(table: BinnedRows, parents: list[Parent]) -> Array:
    """The sums of the gradients and of the hessians, each as parents by bins."""
    sums = np.zeros((len(parents), 2, table.first_bin[-1]))
    for parent, own in zip(parents, sums, strict=True):
        values = np.stack([parent.gradients, parent.hessians])
        add_to_bins.sized(len(parent.rows) * len(table.nominal))(table.by_row, parent.rows, values, own)
    return sums.swapaxes(0, 1)


def _bin_order(table: BinnedRows, gradients: Array, hessians: Array) -> Array:
    """For each parent, the bins as they are, except that a column's categories are sorted by their Newton step."""
    widths = np.diff(table.first_bin)
    order = np.tile(np.arange(table.first_bin[-1]), (len(gradients), 1))
    nominal = np.flatnonzero(table.nominal.repeat(widths))
    steps = gradients[:, nominal] / (hessians[:, nominal] + constants.RIDGE)
    columns = np.arange(len(widths)).repeat(widths)[nominal]
    order[:, nominal] = nominal[np.argsort(3 * columns + steps / (1 + np.abs(steps)), axis=1, kind="stable")]
    return order


def _cut_gains(table: BinnedRows, gradients: Array, hessians: Array, penalty: float) -> tuple[Array, Array]:
    """The Newton gain of a cut after each bin, and whether a number's missing values then belong below the cut."""
    starts, widths = table.first_bin[:-1], np.diff(table.first_bin)

    def running(sums: Array) -> Array:
        total = np.cumsum(sums, axis=1)
        return np.asarray(total - (total[:, starts] - sums[:, starts]).repeat(widths, axis=1))

    below_gradient, below_hessian = running(gradients), running(hessians)
    gradient, hessian = below_gradient[:, widths[0] - 1, None], below_hessian[:, widths[0] - 1, None] + 1e-12

    def gain(part_gradient: Array, part_hessian: Array) -> Array:
        share = part_hessian / hessian
        return np.asarray(
            (part_gradient - share * gradient) ** 2 / (2 * (part_hessian * (1 - share) + constants.RIDGE))
        )

    gains, with_missing = gain(below_gradient, below_hessian), np.zeros(gradients.shape, bool)
    if len(bins := np.flatnonzero((table.occupied[starts] & ~table.nominal).repeat(widths))):
        missing = starts.repeat(widths)[bins]
        above = gain(below_gradient[:, bins] - gradients[:, missing], below_hessian[:, bins] - hessians[:, missing])
        with_missing[:, bins] = gains[:, bins] >= above
        gains[:, bins] = np.maximum(gains[:, bins], above)
    if len(bins := np.flatnonzero(table.nominal.repeat(widths))):
        values = running(hessians > 0)
        named = np.minimum(values, values[:, starts + widths - 1].repeat(widths, axis=1) - values)[:, bins]
        gains[:, bins] -= penalty * constants.EXTRA_VALUE * np.maximum(named - 1, 0)
    return gains.round(6), with_missing


def _fewer_values(order: Array, occupied: Array, cut: int) -> Array:
    """The categories on that side of a cut which has fewer of them."""
    below, above = order[: cut + 1][occupied[: cut + 1]], order[cut + 1 :][occupied[cut + 1 :]]
    return np.asarray(below if len(below) <= len(above) else above)
