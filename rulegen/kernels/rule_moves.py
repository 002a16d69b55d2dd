"""Simulated annealing over a whole rule list. A move adds, revises, replaces or deletes one rule."""

import math

import numpy as np

from rulegen.kernels.bits import at
from rulegen.kernels.jit import inline_step, kernel
from rulegen.kernels.records import Array
from rulegen.kernels.rule_draft import copy_condition, draft
from rulegen.kernels.rule_order import best_position, insert, settle, withdraw, write_answer
from rulegen.kernels.rule_records import ONE, Bench, Goal, Pool, RuleList, assign, below, uniform

_ROWS_PER_DRAW = 32


@kernel
def anneal(
    pool: Pool, goal: Goal, book: RuleList, bench: Bench, moves: int, work: int, heat: float, mix: tuple[float, float]
) -> None:
    """Makes this many moves, or fewer if `work` runs out.

    A move that worsens the goal by `heat` is accepted about one time in three. `mix` has the shares of moves that
    revise a rule and that replace one; the rest add one.
    """
    tally = book.tally[0]
    for position in range(tally["rules"] + 1):  # The goal may have changed.
        book.rules[book.order[position]]["touched"] = True
    settle(goal, book)
    stop = tally["work"] + work
    for _ in range(moves):
        if tally["work"] < stop:
            _move(pool, goal, book, bench, -heat * math.log(uniform(book)), mix)


@inline_step
def _move(pool: Pool, goal: Goal, book: RuleList, bench: Bench, allowed: float, mix: tuple[float, float]) -> None:
    rules, kind, slot = book.tally[0]["rules"], uniform(book), _free_slot(book)
    old, old_position, change = np.int64(0), below(book, rules), 0.0
    if rules and (kind < mix[0] + mix[1] or rules >= goal.max_rules):
        old = book.order[old_position]
        change = withdraw(pool, goal, book, bench, old_position)
    book.rules[slot]["conditions"] = 0
    if old and kind < mix[0]:
        anchor, position = np.int64(-1), old_position
        _inherit(pool, book, old, slot, below(book, book.rules[old]["conditions"] + 1))
        assign(bench.answer, book.answers[old])
    else:
        anchor = _draw_anchor(pool, book, book.covers[old if kind < mix[0] + mix[1] else 0])
        position = book.rules[book.owner[anchor]]["position"]
        if uniform(book) < 0.5:
            position = below(book, position + 1)
        _lean_towards(pool, goal, book, bench, anchor)
    draft(pool, goal, book, bench, slot, position, anchor)
    added = math.inf
    if book.rules[slot]["conditions"]:
        position, added = best_position(pool, goal, book, bench, slot)
    if change + added < allowed and (added < 0 or not old):
        insert(pool, goal, book, bench, slot, position)
    elif old and change >= allowed:
        insert(pool, goal, book, bench, old, old_position)


@inline_step
def _free_slot(book: RuleList) -> int:
    slot = np.int64(1)
    while book.rules[slot]["position"] >= 0:
        slot += 1
    return int(slot)


@inline_step
def _inherit(pool: Pool, book: RuleList, old: int, slot: int, but: int) -> None:
    """Starts the draft with a rule's conditions but one, from a random first, so that refits vary in order."""
    count, rule = book.rules[old]["conditions"], book.rules[slot]
    first = below(book, count)
    for index in range(count):
        if index != but:
            copy_condition(pool, book, old, (first + index) % count, slot, rule["conditions"])
            rule["conditions"] += 1


@inline_step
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


@inline_step
def _lean_towards(pool: Pool, goal: Goal, book: RuleList, bench: Bench, anchor: int) -> None:
    """Gives the draft an answer between that of the anchor's rule and the one that suits the anchor."""
    blend, totals = bench.sums[0], book.totals[book.owner[anchor]]
    weight = own = 0.0
    for kind in range(1 if goal.regression else len(blend) - 1):
        weight += totals[kind]
    for entry in range(1 if goal.regression else pool.kinds.shape[1]):
        own += pool.masses[anchor, entry]
    share = 0.2 + 0.8 * uniform(book) if goal.regression or goal.ranking else 1.0
    for kind in range(len(blend)):
        blend[kind] = totals[kind] * (1 - share) / weight
    for entry in range(pool.kinds.shape[1]):
        blend[pool.kinds[anchor, entry]] += pool.masses[anchor, entry] * share / own
    write_answer(goal, blend, bench.answer)
