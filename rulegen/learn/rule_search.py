"""Runs the annealing in rounds, between which it cools and sets the price of a condition anew."""

import math

import numpy as np

from rulegen.kernels.bits import mix
from rulegen.kernels.rule_moves import anneal
from rulegen.kernels.rule_records import CONDITION, DEFAULT, NOWHERE, SLOT, STATE, Draft, Goal, Pool, RuleList
from rulegen.learn.options import Options, Progress
from rulegen.learn.rule_prices import Pricing
from rulegen.threads import check_cancelled

_MOST_RULES = 2500
_MOST_CONDITIONS = 16
_ROUNDS, _WARM_SHARE = 30, 0.9
_HEAT = 0.12
"""At the start, as a share of a condition's price."""
_MOVES, _MOVES_PER_RULE, _TINY_MOVES = 100, 4, 3
_WORK = 5_000_000
"""The moves and the inner-loop steps of one round, on a small table."""
_TINY_WORK = 1000


def search(
    pool: Pool, classes: int, options: Options, progress: Progress, tiny: bool, rounds: int = _ROUNDS
) -> tuple[RuleList, Goal]:
    """The list, and the goal that it ended on. No classes is regression. A `tiny` search is short and uncompiled."""
    rules = min((options.max_rules or _MOST_RULES) - 1, _MOST_RULES, pool.real)
    shape = classes or 2, rules, min(options.max_conditions or _MOST_CONDITIONS, _MOST_CONDITIONS)
    book, draft = empty_list(pool, *shape, options.seed), empty_draft(pool, *shape)
    goal = Goal(not classes, 0.0, 0.0, rules, options.min_leaf or 1)
    pricing = Pricing.of(pool, goal, book.totals[DEFAULT], options, tiny)
    run = anneal.sized(_TINY_WORK if tiny else math.inf)
    run(pool, pricing.goal, book, draft, 0, 0, 0.0)
    for done in np.linspace(0, 1, rounds, endpoint=False).tolist():
        check_cancelled()
        progress("Searching for rules", done)
        goal, count = pricing.goal_for(book, done), int(book.state[0]["length"])
        moves = _TINY_MOVES if tiny else _MOVES + _MOVES_PER_RULE * count
        run(pool, goal, book, draft, moves, _work(pool, count), goal.price * _HEAT * max(1 - done / _WARM_SHARE, 0.0))
    return book, goal


def _work(pool: Pool, rules: int) -> int:
    """More rows make a move dearer, and more rules need more moves. A small table stays quick regardless."""
    return int(_WORK * max(1, len(pool.cells) / 10_000, min(rules / 15, pool.real / 500)))


def empty_list(pool: Pool, kinds: int, rules: int, conditions: int, seed: int) -> RuleList:
    """A list with only its default, and room for this many rules and a draft."""
    slots, widest = rules + 2, np.diff(pool.first_cell).max()
    book = RuleList(
        state=np.zeros(1, STATE),
        order=np.zeros(slots, np.int64),
        slots=np.zeros(slots, SLOT),
        conditions=np.zeros((slots, conditions), CONDITION),
        bins=np.zeros((slots, conditions, widest), bool),
        covers=np.zeros((slots, len(pool.everyone)), np.uint64),
        totals=np.zeros((slots, kinds + 1)),
        answers=np.zeros((slots, kinds)),
        owner=np.zeros(len(pool.cells), np.int32),
    )
    book.state["seed"], book.slots["position"][1:], book.covers[DEFAULT] = mix(seed, 0), NOWHERE, pool.everyone
    book.totals[DEFAULT] = *np.bincount(pool.kinds.ravel(), pool.masses.ravel(), kinds), pool.real
    return book


def empty_draft(pool: Pool, kinds: int, rules: int, conditions: int) -> Draft:
    rows, words = len(pool.cells), len(pool.everyone)
    return Draft(
        answer=np.zeros(kinds),
        stakes=np.zeros(rows),
        reaching=np.zeros(words, np.uint64),
        at_stake=np.zeros(words, np.uint64),
        passing=np.zeros((conditions, words), np.uint64),
        chosen=np.zeros(words, np.uint64),
        rows=np.zeros(rows, np.int32),
        histogram=np.zeros(pool.first_cell[-1]),
        taken=np.zeros((rules + 2, kinds + 1)),
        own=np.zeros(kinds + 1),
        rest=np.zeros(kinds + 1),
    )
