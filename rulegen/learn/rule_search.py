"""Runs the annealing in rounds, and sets the price of a condition from the list as it stands."""

import math

import numpy as np

from rulegen.kernels.bits import mix
from rulegen.kernels.rule_moves import anneal
from rulegen.kernels.rule_records import CONDITION, RULE, TALLY, Bench, Goal, Pool, RuleList
from rulegen.learn.options import Options, Progress
from rulegen.rules.flat import Array
from rulegen.threads import check_cancelled

_MOST_RULES = 2500
_MOST_CONDITIONS = 16
ROUNDS = 30
NOISE = 0.5
MU = 0.005
S0 = 10
HEAT = 0.5
MIX = (0.4, 0.25)
WORK = 300e6
MOVES = 3000
PER_RULE = 100
RANK = 0.1
FLOOR = 0.1
REG = 6.0
REGMU = 0.01


def search(pool: Pool, kinds: int, regression: bool, options: Options, progress: Progress, tiny: bool) -> RuleList:
    rules = min((options.max_rules or _MOST_RULES) - 1, _MOST_RULES, pool.real)
    conditions = min(options.max_conditions or _MOST_CONDITIONS, _MOST_CONDITIONS)
    book, bench = empty_list(pool, kinds, rules, conditions, options.seed), empty_bench(pool, kinds, rules, conditions)
    goal = Goal(regression, 0.0, 0.0, rules, options.min_leaf or 1)
    run = anneal.sized(1000 if tiny else math.inf)
    run(pool, goal, book, bench, 0, 0, 0.0, MIX)
    for done in range(ROUNDS if rules else 0):
        check_cancelled()
        progress("Searching for rules", done / ROUNDS)
        goal = _priced(goal, pool, book, options, done / ROUNDS)
        count = book.tally[0]["rules"]
        heat = goal.price * HEAT * max(1 - done / (ROUNDS - 3), 0)
        moves = 3 if tiny else int((MOVES + PER_RULE * count) / ROUNDS)
        run(pool, goal, book, bench, moves, int(WORK * max(1, count / 30) / ROUNDS), heat, MIX)
    return book


def slots_of(book: RuleList) -> Array:
    """In the list's order, the default last."""
    return book.order[: book.tally[0]["rules"] + 1]


def _priced(goal: Goal, pool: Pool, book: RuleList, options: Options, done: float) -> Goal:
    slots, real = slots_of(book), pool.real
    size = book.rules["size"][slots].sum() + 1 + S0 * max(1 - 2 * done, 0)
    masses, kinds, owner = pool.masses[:real], pool.kinds[:real], book.owner[:real]
    if goal.regression:
        error = book.rules["loss"][slots].sum() - pool.least_loss.sum()
        whole = book.totals[slots].sum(axis=0)
        spread = -(whole[1] ** 2) / whole[0] - pool.least_loss.sum()
        noise, brevity = REG * error / real, REGMU * spread / (size + S0)
    else:
        wrong = book.totals[:, :-1].argmax(axis=1)[owner] != kinds[:, 0]
        weights = masses[:, 0] * (pool.masses.sum() / masses.sum())
        noise, brevity = (
            NOISE * math.sqrt(((weights[wrong] ** 2).sum() + 1 + FLOOR * size) / size),
            MU * real / (size + S0),
        )
    price = (noise + (0 if options.max_rules else brevity)) * (options.simplicity or 1)
    return goal._replace(
        price=float(max(price, 1e-6)), ranking=float(RANK * price if book.answers.shape[1] == 2 else 0)
    )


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
