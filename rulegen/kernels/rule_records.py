"""The data that the rule-list kernels share.

A set of rows is a *bitset* of 64-bit words. Each column is cut into *bins*, and the bins of all columns are numbered
together as *cells*. A condition is the set of its column's bins that pass.

Every loss is linear in a row's *masses*: a rule's answer is a vector that says what one unit of each kind of mass
loses under it. For classes, the kinds are the classes. For regression they are the weight and the weighted target,
and the answer `v` loses `(v * v, -2 * v)`: the squared error, less a constant.
"""

from typing import NamedTuple

import numpy as np

from rulegen.kernels.bits import mix, popcount
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.records import Array

GAP, UNNAMED = 0, 1
"""Every column's first bin holds its gaps. A nominal column's second holds the categories that no rule may name."""
EXTRA_VALUE = 0.25
"""A condition has size 1, and this much more for each further value that it names, "or missing" included."""
ONE = np.uint64(1)

RULE = np.dtype(
    [
        ("position", "i8"),  # -1 for a free slot.
        ("conditions", "i8"),
        ("size", "f8"),
        ("loss", "f8"),
        ("touched", "?"),
    ],
    align=True,
)
CONDITION = np.dtype([("column", "i8"), ("size", "f8")])
TALLY = np.dtype([("rules", "i8"), ("seed", "i8"), ("draws", "i8"), ("work", "i8")])
"""`rules` leaves out the default. `work` counts inner-loop steps, so that a search is as long on any machine."""


class Pool(NamedTuple):
    """The rows that the search learns from: real ones, then those that a teacher labelled."""

    cells: Array
    """Rows by columns."""
    first_cell: Array
    """Where each column's cells start, and where the last one's end."""
    nominal: Array
    up_to: Array
    """For each cell, the rows in that bin of its column or an earlier one."""
    everyone: Array
    kinds: Array
    masses: Array
    """A few masses for each row, and their kinds. They lie on a grid that makes every sum exact."""
    least_loss: Array
    """What each row would lose under the answer that suits it best."""
    real: int


class Goal(NamedTuple):
    """What the search minimises: errors, plus `ranking` times log loss, plus `price` times size."""

    regression: bool
    price: float
    ranking: float
    max_rules: int
    """Without the default."""
    min_leaf: int


class RuleList(NamedTuple):
    """Rules keep their slots while their positions change. The default has slot 0 and no conditions."""

    tally: Array
    order: Array
    """The slot at each position."""
    rules: Array
    conditions: Array
    bins: Array
    """By slot, condition and bin, whether the bin passes."""
    covers: Array
    """By slot, the rows that meet the rule's conditions, whether or not an earlier rule takes them."""
    totals: Array
    """By slot, the masses of the rows that the rule takes, and last the number of real ones."""
    answers: Array
    owner: Array
    """The slot of the rule that takes each row."""


class Bench(NamedTuple):
    """Work space for drafting one rule."""

    answer: Array
    stakes: Array
    """What each row would gain if the draft took it."""
    reaching: Array
    at_stake: Array
    """The rows that reach the draft's position, and those of them whose stake is not zero."""
    passing: Array
    """The rows that pass each of the draft's conditions."""
    chosen: Array
    rows: Array
    """Some rows as a bitset, and as a list."""
    histogram: Array
    taken: Array
    """By slot, the totals that the draft would take from that rule."""
    sums: Array
    """Two spare lines of totals."""


def slots_of(book: RuleList) -> Array:
    """In the list's order, the default last."""
    return book.order[: book.tally[0]["rules"] + 1]


def labels_of(book: RuleList) -> Array:
    """The class that the list gives each row."""
    return np.asarray(book.totals[:, :-1].argmax(axis=1)[book.owner])


@inline_step
def variable(number: int) -> int:
    """Hides that a number is a constant, for which numba would compile a step a second time."""
    return int(np.int64(number))


@inline_step
def uniform(book: RuleList) -> float:
    """A random number strictly between 0 and 1."""
    tally = book.tally[0]
    tally["draws"] += 1
    return (mix(int(tally["seed"]), int(tally["draws"]) & 0x7FFF_FFFF) + 0.5) / 2.0**32


@inline_step
def below(book: RuleList, stop: int) -> int:
    return int(uniform(book) * stop)


@step
def assign(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@step
def intersect(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] &= source[i]


@step
def count_first(bitset: Array, rows: int) -> int:
    """How many of the first `rows` rows are in the set."""
    count = 0
    for i in range(rows >> 6):
        count += popcount(bitset[i])
    if rows & 63:
        count += popcount(bitset[rows >> 6] & ((ONE << np.uint64(rows & 63)) - ONE))
    return count
