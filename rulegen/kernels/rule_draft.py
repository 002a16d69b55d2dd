"""Drafts one rule for a given answer and position: grows it, then refits or drops each of its conditions.

A row's *stake* is what it would gain if the draft took it from the rule that has it now. The best draft is the
conjunction whose rows have the greatest sum of stakes, less its price.
"""

from typing import NamedTuple

import numpy as np

from rulegen.kernels.bits import at, lowest_bit
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.rule_conditions import best_column, best_kept, find_passing, write_condition
from rulegen.kernels.rule_order import find_reaching
from rulegen.kernels.rule_records import (
    ONE,
    Bench,
    Goal,
    Pool,
    RuleList,
    assign,
    below,
    count_first,
    intersect,
    uniform,
    variable,
)

_SAMPLE = 100
"""Columns are compared on about this many rows that gain and as many that lose; the winner is fitted on all."""
_HUNCHES = 0.35
"""The share of new rules whose first condition is drawn at random."""
_ANCHOR = 2.0**20
"""A stake so high that every condition keeps the row that has it."""


class Listed(NamedTuple):
    """The rows in `bench.rows`: how many, and the sums of their positive and of their negative stakes."""

    rows: int
    gains: float
    losses: float


@step
def copy_condition(pool: Pool, book: RuleList, slot: int, index: int, to_slot: int, to_index: int) -> None:
    source, target = book.conditions[slot, index], book.conditions[to_slot, to_index]
    column = target["column"] = source["column"]
    target["size"] = source["size"]
    for level in range(pool.first_cell[column + 1] - pool.first_cell[column]):
        book.bins[to_slot, to_index, level] = book.bins[slot, index, level]


@step
def begin(pool: Pool, book: RuleList, bench: Bench, slot: int, position: int) -> None:
    """Finds the rows that pass the conditions in `slot`, and each row's stake in `bench.answer` at this position."""
    for index in range(book.rules[slot]["conditions"]):
        find_passing(pool, book.conditions[slot, index]["column"], book.bins[slot, index], bench.passing[index])
    find_reaching(pool, book, position, bench.reaching)
    rows = 0
    for i in range(len(bench.reaching)):
        word = at_stake = bench.reaching[i]
        while word:
            bit = lowest_bit(word)
            word &= word - ONE
            row, stake = at(i * 64 + bit), 0.0
            for entry in range(pool.kinds.shape[1]):
                kind = at(pool.kinds[row, entry])
                stake += pool.masses[row, entry] * (book.answers[at(book.owner[row]), kind] - bench.answer[kind])
            bench.stakes[row] = stake
            at_stake ^= np.uint64(stake == 0) << np.uint64(bit)
            rows += 1
        bench.at_stake[i] = at_stake
    book.tally[0]["work"] += 8 * rows


@step
def _list_rows(book: RuleList, bench: Bench, conditions: int, but: int) -> Listed:
    """Lists the rows at stake that pass all the draft's conditions but one."""
    assign(bench.chosen, bench.at_stake)
    for index in range(conditions):
        if index != but:
            intersect(bench.chosen, bench.passing[index])
    rows, net, gross = 0, 0.0, 0.0
    for i in range(len(bench.chosen)):
        word = bench.chosen[i]
        while word:
            row = i * 64 + lowest_bit(word)
            word &= word - ONE
            bench.rows[at(rows)] = row
            rows, net, gross = rows + 1, net + bench.stakes[at(row)], gross + abs(bench.stakes[at(row)])
    book.tally[0]["work"] += 10 * rows + (8 + conditions // 4) * len(bench.chosen)
    return Listed(rows, (gross + net) / 2, (gross - net) / 2)


@step
def _screen(pool: Pool, goal: Goal, book: RuleList, bench: Bench, listed: Listed, tilt: float, anchor: int) -> int:
    """The most promising column, when losses count `tilt` times. Rows are sampled in proportion to their stakes."""
    histogram, cells = bench.histogram, pool.cells
    for cell in range(len(histogram)):
        histogram[cell] = 0.0
    stride = (listed.gains + tilt * listed.losses) / (2 * _SAMPLE) if listed.rows > 2 * _SAMPLE else 0.0
    ahead, sampled = uniform(book) * stride, 0
    for i in range(listed.rows):
        row = at(bench.rows[i])
        stake = max(bench.stakes[row], 0.0) + tilt * min(bench.stakes[row], 0.0)
        ahead -= min(abs(stake), stride)
        if ahead <= 0:
            ahead, sampled = ahead + stride, sampled + 1
            stake = max(stake, stride) if stake > 0 else min(stake, -stride)
            for column in range(cells.shape[1]):
                histogram[at(cells[row, column])] += stake
    if anchor >= 0:
        for column in range(cells.shape[1]):
            histogram[cells[anchor, column]] += _ANCHOR
    book.tally[0]["work"] += sampled * (30 + 2 * cells.shape[1]) + 4 * len(histogram) + 30 * cells.shape[1]
    return best_column(pool, histogram, goal.price)


@step
def _count_column(pool: Pool, bench: Bench, rows: int, column: int, tilt: float) -> None:
    for cell in range(pool.first_cell[column], pool.first_cell[column + 1]):
        bench.histogram[cell] = 0.0
    for i in range(rows):
        row = at(bench.rows[i])
        stake = max(bench.stakes[row], 0.0) + tilt * min(bench.stakes[row], 0.0)
        bench.histogram[at(pool.cells[row, at(column)])] += stake


@step
def _kept(pool: Pool, goal: Goal, bench: Bench, column: int) -> float:
    stakes = bench.histogram[pool.first_cell[column] : pool.first_cell[column + 1]]
    return best_kept(stakes, pool.nominal[column], goal.price)[0]


@step
def _adopt(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, index: int, column: int) -> None:
    """Makes the best condition on a counted column one of the draft's."""
    stakes = bench.histogram[pool.first_cell[column] : pool.first_cell[column + 1]]
    condition, bins = book.conditions[slot, index], book.bins[slot, index]
    condition["column"], condition["size"] = column, write_condition(stakes, pool.nominal[column], goal.price, bins)
    find_passing(pool, column, bins, bench.passing[index])


@step
def _is_large_enough(pool: Pool, goal: Goal, bench: Bench, conditions: int) -> bool:
    assign(bench.chosen, bench.reaching)
    for index in range(conditions):
        intersect(bench.chosen, bench.passing[index])
    return count_first(bench.chosen, pool.real) >= goal.min_leaf


@inline_step
def _follow_hunch(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, anchor: int) -> None:
    """Starts with the anchor's own value in a random column. Columns that matter only together are found this way."""
    column = below(book, len(pool.nominal))
    for cell in range(pool.first_cell[column], pool.first_cell[column + 1]):
        bench.histogram[cell] = -goal.price
    bench.histogram[pool.cells[anchor, column]] += _ANCHOR
    _adopt(pool, goal, book, bench, slot, variable(0), column)
    book.rules[slot]["conditions"] = 1


@step
def grow(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, anchor: int) -> None:
    """Adds conditions while they pay. Each keeps the `anchor` row, unless that is negative.

    Where losses swamp gains, the best single condition would just shed nearly all rows. So losses are discounted,
    by a random amount, which lets several conditions close in on the rows that gain.
    """
    rule, patience, before = book.rules[slot], 0.4 + 0.6 * uniform(book), -1
    if anchor >= 0 and len(bench.passing) > 1 and uniform(book) < _HUNCHES:
        _follow_hunch(pool, goal, book, bench, slot, anchor)
    while rule["conditions"] < len(bench.passing):
        index = rule["conditions"]
        listed = _list_rows(book, bench, index, index)
        if listed.losses <= goal.price or listed.gains <= 0 or listed.rows == before:
            return
        before, tilt = listed.rows, min(listed.gains / listed.losses, 1.0) ** patience
        column = _screen(pool, goal, book, bench, listed, tilt, anchor)
        _count_column(pool, bench, listed.rows, column, tilt)
        kept = listed.gains - tilt * listed.losses
        if anchor >= 0:
            bench.histogram[pool.cells[anchor, column]] += _ANCHOR
            kept += _ANCHOR
        if index and tilt == 1 and _kept(pool, goal, bench, column) <= kept + goal.price:
            return
        _adopt(pool, goal, book, bench, slot, index, column)
        if goal.min_leaf > 1 and not _is_large_enough(pool, goal, bench, index + 1):
            return
        rule["conditions"] += 1


@step
def refit(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, index: int) -> bool:
    """Replaces a condition with the best one given the others. Returns False if none pays, and it was dropped."""
    rule, column = book.rules[slot], book.conditions[slot, index]["column"]
    listed = _list_rows(book, bench, rule["conditions"], index)
    rival = _screen(pool, goal, book, bench, listed, 1.0, variable(-1))
    _count_column(pool, bench, listed.rows, column, 1.0)
    if rival != column:
        _count_column(pool, bench, listed.rows, rival, 1.0)
        if _kept(pool, goal, bench, rival) > _kept(pool, goal, bench, column):
            column = rival
    if rule["conditions"] == 1 or _kept(pool, goal, bench, column) > listed.gains - listed.losses + goal.price:
        _adopt(pool, goal, book, bench, slot, index, column)
        return True
    last = rule["conditions"] = rule["conditions"] - 1
    copy_condition(pool, book, slot, last, slot, index)
    assign(bench.passing[index], bench.passing[last])
    return False


@step
def complete(pool: Pool, book: RuleList, bench: Bench, slot: int) -> None:
    """Gives the draft its cover and its size."""
    rule = book.rules[slot]
    assign(book.covers[slot], pool.everyone)
    rule["size"] = 0.0
    for index in range(rule["conditions"]):
        intersect(book.covers[slot], bench.passing[index])
        rule["size"] += book.conditions[slot, index]["size"]
