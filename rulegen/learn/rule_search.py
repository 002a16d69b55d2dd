"""Runs the annealing in rounds, between which it cools and sets the price of a condition anew."""

import math

import numpy as np

from rulegen.kernels.bits import mix
from rulegen.kernels.rule_moves import anneal
from rulegen.kernels.rule_records import CONDITION, RULE, TALLY, Bench, Goal, Pool, RuleList
from rulegen.learn.options import Options, Progress
from rulegen.learn.rule_prices import Pricing
from rulegen.rules.flat import Array
from rulegen.threads import check_cancelled

MOST_RULES = 2500
MOST_CONDITIONS = 16
_ROUNDS, _COLD_ROUNDS = 30, 3
_HEAT = 0.3
"""At the start, as a share of a condition's price."""
_MOVES, _MOVES_PER_RULE, _TINY_MOVES = 100, 4, 3
_WORK = 5_000_000
"""The moves and the inner-loop steps of one round, on a small table."""
_TINY_WORK = 1000


def search(pool: Pool, classes: int, options: Options, progress: Progress, tiny: bool = False) -> tuple[RuleList, Goal]:
    """The list, and the goal that it ended on. No classes is regression. A `tiny` search is short and uncompiled."""
    rules = min((options.max_rules or MOST_RULES) - 1, MOST_RULES, pool.real)
    shape = classes or 2, rules, min(options.max_conditions or MOST_CONDITIONS, MOST_CONDITIONS)
    book, bench = empty_list(pool, *shape, options.seed), empty_bench(pool, *shape)
    goal = Goal(not classes, 0.0, 0.0, rules, options.min_leaf or 1)
    pricing = Pricing.of(pool, goal, book.totals[0], options, tiny)
    run = anneal.sized(_TINY_WORK if tiny else math.inf)
    run(pool, pricing.goal, book, bench, 0, 0, 0.0)
    for done in range(_ROUNDS):
        check_cancelled()
        progress("Searching for rules", done / _ROUNDS)
        goal, count = pricing.goal_for(book, slots_of(book), done / _ROUNDS), int(book.tally[0]["rules"])
        heat = goal.price * _HEAT * max(1 - done / (_ROUNDS - _COLD_ROUNDS), 0)
        run(
            pool, goal, book, bench, _TINY_MOVES if tiny else _MOVES + _MOVES_PER_RULE * count, _work(pool, count), heat
        )
    return book, goal


def slots_of(book: RuleList) -> Array:
    """In the list's order, the default last."""
    return book.order[: book.tally[0]["rules"] + 1]


def _work(pool: Pool, rules: int) -> int:
    """More rows make a move dearer, and more rules need more moves. A small table stays quick regardless."""
    return int(_WORK * max(1, len(pool.cells) / 10_000, min(rules / 15, pool.real / 500)))


def empty_list(pool: Pool, kinds: int, rules: int, conditions: int, seed: int) -> RuleList:
    """A list with only its default, and room for this many rules and a draft."""
    slots, widest = rules + 2, np.diff(pool.first_cell).max()
    book = RuleList(
        tally=np.zeros(1, TALLY),
        order=np.zeros(slots, np.int64),
        rules=np.zeros(slots, RULE),
        conditions=np.zeros((slots, conditions), CONDITION),
        bins=np.zeros((slots, conditions, widest), bool),
        covers=np.zeros((slots, len(pool.everyone)), np.uint64),
        totals=np.zeros((slots, kinds + 1)),
        answers=np.zeros((slots, kinds)),
        owner=np.zeros(len(pool.cells), np.int32),
    )
    book.tally["seed"], book.rules["position"][1:], book.covers[0] = mix(seed, 0), -1, pool.everyone
    book.totals[0] = *np.bincount(pool.kinds.ravel(), pool.masses.ravel(), kinds), pool.real
    return book


def empty_bench(pool: Pool, kinds: int, rules: int, conditions: int) -> Bench:
    rows, words = len(pool.cells), len(pool.everyone)
    return Bench(
        answer=np.zeros(kinds),
        stakes=np.zeros(rows),
        reaching=np.zeros(words, np.uint64),
        at_stake=np.zeros(words, np.uint64),
        passing=np.zeros((conditions, words), np.uint64),
        chosen=np.zeros(words, np.uint64),
        rows=np.zeros(rows, np.int32),
        histogram=np.zeros(pool.first_cell[-1]),
        taken=np.zeros((rules + 2, kinds + 1)),
        sums=np.zeros((2, kinds + 1)),
    )
