"""Simulated annealing over a whole rule list. A move adds, revises, replaces or deletes a rule, or merges two."""

import math

import numpy as np

from rulegen.kernels.bits import at
from rulegen.kernels.jit import kernel, step
from rulegen.kernels.records import Array
from rulegen.kernels.rule_draft import begin, complete, copy_condition, grow, refit
from rulegen.kernels.rule_order import best_position, insert, settle, withdraw, write_answer
from rulegen.kernels.rule_records import ONE, Bench, Goal, Pool, RuleList, assign, below, uniform, variable

_MERGE, _REVISE, _REPLACE = 0.1, 0.45, 0.7
"""The running shares of the moves. The rest add a rule. Any move that withdraws a rule may leave it out."""
_TWINS_TRIED = 3
_ROWS_PER_DRAW = 32
_LEAST_WEIGHT = 1e-200


@kernel
def anneal(pool: Pool, goal: Goal, book: RuleList, bench: Bench, moves: int, work: int, heat: float) -> None:
    """Makes this many moves, unless `work` runs out. One that worsens the goal by `heat` has a chance of 1 / e.

    The steps of a move are all called from here, since numba optimises a step again for each caller above it.
    """
    tally = book.tally[0]
    for position in range(tally["rules"] + 1):  # The goal may have changed.
        book.rules[book.order[position]]["touched"] = True
    settle(goal, book)
    stop = tally["work"] + work
    while moves and tally["work"] < stop:
        moves, kind, slot = moves - 1, uniform(book), _free_slot(book)
        old, old_position, withdrawn = variable(0), below(book, tally["rules"]), 0.0
        if tally["rules"] and (kind < _REPLACE or tally["rules"] >= goal.max_rules):
            old = book.order[old_position]
            withdrawn = withdraw(pool, goal, book, bench, old_position)
        twin, twin_position = variable(0), old_position
        if old and tally["rules"] and kind < _MERGE:
            twin_position = _draw_twin(book, old)
            twin = book.order[twin_position]
            withdrawn += withdraw(pool, goal, book, bench, twin_position)

        if old and kind < _REVISE:
            anchor, position = variable(-1), twin_position
            _inherit(pool, book, bench, old, slot)
        else:
            anchor = _draw_anchor(pool, book, book.covers[old if kind < _REPLACE else 0])
            position = _start_afresh(pool, goal, book, bench, slot, anchor)
        begin(pool, book, bench, slot, position)
        grow(pool, goal, book, bench, slot, anchor)
        index = variable(0)
        while index < book.rules[slot]["conditions"]:
            index += int(refit(pool, goal, book, bench, slot, index))
        complete(pool, book, bench, slot)

        position, added = best_position(pool, goal, book, bench, slot)
        allowed = -heat * math.log(uniform(book))
        if withdrawn + added < allowed and (added < 0 or not old):
            insert(pool, goal, book, bench, slot, position)
        elif old and withdrawn >= allowed:
            if twin:
                insert(pool, goal, book, bench, twin, twin_position)
            insert(pool, goal, book, bench, old, old_position)


@step
def _free_slot(book: RuleList) -> int:
    slot = variable(1)
    while book.rules[slot]["position"] >= 0:
        slot += 1
    return slot


@step
def _draw_twin(book: RuleList, slot: int) -> int:
    """Of a few random rules, the position of the one whose answer is most like this slot's."""
    best, least = 0, math.inf
    for _ in range(_TWINS_TRIED):
        position, distance = below(book, book.tally[0]["rules"]), 0.0
        for kind in range(book.answers.shape[1]):
            distance += abs(book.answers[slot, kind] - book.answers[book.order[position], kind])
        if distance < least:
            best, least = position, distance
    return best


@step
def _inherit(pool: Pool, book: RuleList, bench: Bench, old: int, slot: int) -> None:
    """Starts the draft with a rule's answer and its conditions, in a new order and mostly less one."""
    count, rule = book.rules[old]["conditions"], book.rules[slot]
    first, but = below(book, count), below(book, count + 1)
    assign(bench.answer, book.answers[old])
    rule["conditions"] = 0
    for index in range(count):
        if index != but:
            copy_condition(pool, book, old, (first + index) % count, slot, rule["conditions"])
            rule["conditions"] += 1


@step
def _draw_anchor(pool: Pool, book: RuleList, among: Array) -> int:
    """A row, drawn by how much more it loses than it must, from a random stretch of those that lose any more."""
    rows = len(book.owner)
    row = anchor = below(book, rows)
    found, total = 0, 0.0
    for _ in range(rows):
        row = row + 1 if row + 1 < rows else 0
        if among[row >> 6] >> np.uint64(row & 63) & ONE:
            regret = -pool.least_loss[row]
            for entry in range(pool.kinds.shape[1]):
                regret += pool.masses[row, entry] * book.answers[at(book.owner[row]), at(pool.kinds[row, entry])]
            if regret > 1e-9:
                found, total = found + 1, total + regret
                if uniform(book) * total < regret:
                    anchor = row
                if found == _ROWS_PER_DRAW:
                    break
        book.tally[0]["work"] += 3
    return anchor


@step
def _start_afresh(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, anchor: int) -> int:
    """Starts an empty draft whose answer leans towards the anchor row. Returns a position that the row reaches."""
    owner = book.owner[anchor]
    blend, totals, position = bench.sums[0], book.totals[owner], book.rules[owner]["position"]
    book.rules[slot]["conditions"] = 0
    weight = own = _LEAST_WEIGHT
    for kind in range(1 if goal.regression else len(blend) - 1):
        weight += totals[kind]
    for entry in range(1 if goal.regression else pool.kinds.shape[1]):
        own += pool.masses[anchor, entry]
    share = 0.2 + 0.8 * uniform(book) if goal.regression or goal.ranking else 1.0
    if goal.ranking:  # A segment stands out at a few times the usual rate of a rare class.
        share *= ((totals[pool.kinds[anchor, 0]] + own) / (weight + own)) ** uniform(book)
    for kind in range(len(blend)):
        blend[kind] = totals[kind] * (1 - share)
    for entry in range(pool.kinds.shape[1]):
        blend[pool.kinds[anchor, entry]] += pool.masses[anchor, entry] / own * share * weight
    write_answer(goal, blend, bench.answer)
    return below(book, position + 1) if uniform(book) < 0.5 else int(position)
