"""The data that the tree kernels share.

Every value is a *rank*: 0 for missing, then 1, 2, ... in the column's order. A *word* packs a rank, a class and an
index into one int64, so that sorting words sorts by rank and then class. The index finds the word's sufficient
statistics (*stats*): its count, weight and weighted target. A word may stand for one row, a histogram's bin or a
database's group, which is how one split search serves all three.

Statistics are rounded to a grid on which every sum is exact. So a tree does not depend on the order of its rows or on
how threads share the work, and histogram subtraction leaves no residue.
"""

from typing import Any, NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.jit import inline_step

Record = Any
"""One element of a structured array. Writing a field writes the array."""

INDEX_BITS, CLASS_BITS = 26, 11
RANK_SHIFT = INDEX_BITS + CLASS_BITS
INDEX_MASK, CLASS_MASK = (1 << INDEX_BITS) - 1, (1 << CLASS_BITS) - 1
BRANCH_MASK = 0xFFFF_FFFF
"""Picks the branch out of a *route*, which is `rank << 32 | branch`."""
WHOLE = 1 << 25
"""Counts and weights are multiples of 1 / WHOLE. In a node's list of rows, a word's rank is its count times this."""

NO_LIMIT = 2**31

GINI, ENTROPY, SQUARED_ERROR = range(3)
SUBSETS, MULTIWAY, GROUPS = range(3)
"""How categories split: into two sets, one branch each, or merged into several sets."""


class Settings(NamedTuple):
    """The parameters that make the grower build an ID3, C4.5 or CART tree, or a member of an ensemble."""

    criterion: int = GINI
    categories: int = SUBSETS
    gain_ratio: bool = False
    c45: bool = False
    """Use C4.5's fractional rows, its MDL correction on thresholds, and `min_leaf` in just two branches."""
    mdl: bool = False
    """Whether a threshold's gain gets C4.5's MDL correction."""
    random_cuts: bool = False
    trace_depth: int = 0
    """Above this depth, every column's best split is worked out and kept."""
    classes: int = 1
    """The number of classes; 1 for regression."""
    width: int = 1
    """Statistics per word: count; count and weight; or count, weight, weighted target and its weighted square."""
    max_depth: int = NO_LIMIT
    max_leaves: int = NO_LIMIT
    max_features: int = NO_LIMIT
    min_leaf: float = 1.0
    min_split: float = 2.0
    min_gain: float = 0.0
    negligible: float = 1e-4
    """A node is pure if the other classes weigh no more than this part of a row."""
    sampled_below: float = 0.0
    """C4.5's smaller fractions of a row are sampled: some are rounded up to this size, and the others dropped."""
    l2: float = 0.0
    """L2 regularisation: weight added to each side of a regression split, which pulls its value to zero."""
    rare: float = 0.0
    """Among many categories, those with fewer rows than this are not told apart."""
    level_penalty: float = 0.0
    """A subset split's penalty for each category beyond two, in units of the gain that noise alone would give it."""
    cardinality_penalty: float = 0.0
    """The pseudo-rows of the penalty on many categories (see `split.cardinality_penalty`); 0 turns it off."""
    root: int = -1
    """The column that the first split must use, or -1 for any. No penalty applies to that split, nor does pruning."""


COLUMN = np.dtype(
    [
        ("levels", "i8"),
        ("nominal", "?"),
        ("has_missing", "?"),
        ("counted", "?"),  # Counted into a histogram at each node, rather than kept as a sorted list.
        ("crowded", "?"),  # So many categories that C4.5 leaves it out of the average gain.
        ("direction", "i1"),  # 1 if a cut's upper side needs the higher mean (of class 1), -1 the lower, 0 either.
        ("position", "i8"),  # Its index among the counted columns, or among the sorted ones.
        ("first_bin", "i8"),
        ("first_route", "i8"),
    ],
    align=True,
)

WAITING, CHOSEN, DONATED, VISITED = range(4)
"""A node's state: rows not yet gathered; split chosen; donated to another thread; reached by the pruner."""

NODE = np.dtype(
    [
        ("parent", "i4"),
        ("first", "i4"),  # Children are consecutive, and come after their parent.
        ("arity", "i4"),
        ("depth", "i4"),
        ("column", "i4"),
        ("low", "i4"),  # A cut sends ranks up to `low` to branch 0, and from `high` to branch 1.
        ("high", "i4"),
        ("missing_branch", "i4"),  # -1 if no row here had a missing value, or C4.5 made fractional rows.
        ("rest_branch", "i4"),  # The branch for categories without a route; -1 for the heaviest.
        ("heaviest", "i4"),
        ("max_arity", "i8"),  # The most branches that the limit on leaves allows its split.
        ("routes_start", "i8"),
        ("routes_stop", "i8"),
        ("count", "f8"),
        ("weight", "f8"),
        ("squares", "f8"),
        ("impurity", "f8"),  # Like `gain`, a total: the textbook's figure times `weight`.
        ("ceiling", "f8"),  # No split gains more.
        ("gain", "f8"),
        ("share", "f8"),  # Of the parent's weight with a known value.
        ("known_start", "i8"),  # In the lists: the parent's rows that took this branch,
        ("known_stop", "i8"),
        ("missing_start", "i8"),  # those that it shares with its siblings,
        ("missing_stop", "i8"),
        ("start", "i8"),  # and the two together.
        ("stop", "i8"),
        ("top", "i8"),  # Where the lists' free space begins.
        ("constant", "i8"),  # A bit for each of the first columns that has one value here.
        ("seed", "i8"),
        ("histogram", "i2"),  # Its place in the pool, if it has one.
        ("subtract_from", "i2"),  # The histogram that its rows must be taken out of, for a sibling to inherit.
        ("classes", "i2"),  # How many are present.
        ("state", "i1"),
        ("fractional", "?"),
    ],
    align=True,
)

UNTRIED, CONSTANT, NO_SPLIT, FOUND, BELOW_AVERAGE = range(5)

CANDIDATE = np.dtype(
    [
        ("state", "i8"),
        ("gain", "f8"),  # After the MDL correction or the cardinality penalty.
        ("charge", "f8"),  # C4.5's MDL correction on a threshold.
        ("split_info", "f8"),
        ("arity", "i8"),
        ("low", "i8"),
        ("high", "i8"),
        ("missing_branch", "i8"),
        ("rest_branch", "i8"),
        ("routes", "i8"),
    ]
)
"""A column's best split at one node."""

LEVEL = np.dtype(
    [(name, "f8") for name in ("count", "weight", "value", "terms")]
    + [(name, "i8") for name in ("rank", "start", "stop", "branch")]
)
"""A category at one node: its sums, its words, and the branch or block that it is given. Its stats come first."""
LEVEL_WIDTH = LEVEL.itemsize // 8


class ColumnCounts(NamedTuple):
    """One column's sorted words at one node: the table of counts from which a split is chosen."""

    words: Array
    stats: Array
    mask: int
    """Picks a word's index. Zero where every word has the same statistics, which are then always in cache."""
    width: int
    """Statistics per word, as in `Settings`."""


class Search(NamedTuple):
    """The work space of the split search."""

    columns: Array
    present: Array
    """The classes at the node."""
    sums: Array
    """Rows of one number per class, indexed by TOTAL, KNOWN and the other constants below."""
    xlogx: Array
    levels: Array
    level_stats: Array
    """The memory of `levels` as floats, so that levels can serve as words' statistics."""
    order: Array
    keys: Array
    reordered: Array
    blocks: Array
    """Groups of categories by class, then count and weight."""
    routes: Array
    """Each column's proposed `rank << 32 | branch` pairs."""
    candidates: Array
    class_ends: Array
    """Where each class's rows end, in a list that has them class by class."""
    shuffled: Array
    drawn: Array
    """One number: how many columns have been drawn at the node, constant ones included."""
    tried: Array
    """The columns, in the order in which they were tried."""


TOTAL, KNOWN, LEFT, RIGHT, LEFT_TERM, RIGHT_TERM, DIRECTION = range(7)
SUM_ROWS = 7
MOST_BLOCKS = 32


class Table(NamedTuple):
    """The training rows as ranks."""

    columns: Array
    by_row: Array
    """Rows by counted columns, uint8, padded to whole vectors."""
    counted: Array
    """The transpose of `by_row`: counted columns by rows."""
    ranks: Array
    """Sorted columns by rows, int32."""
    bin_words: Array
    """The word of each histogram bin."""
    target: Array
    stats: Array


class Rows(NamedTuple):
    """The rows of the open nodes, and the space for moving them."""

    lists: Array
    """Lists of words. List 0 has each node's rows, and each further list the same rows sorted by one column."""
    spare: Array
    side: Array
    branch_of_row: Array
    branches: Array
    """The branch of each word in a list, by position."""
    branch_of_rank: Array
    offsets: Array
    stats: Array
    """The statistics of the current node's rows, if some are fractional."""


class Growth(NamedTuple):
    """A growing or grown tree, whose splits are on ranks."""

    nodes: Array
    totals: Array
    """Nodes by class weights, or by the sum of the weighted target."""
    routes: Array
    """For each split on categories, its `rank << 32 | branch` pairs in ascending order."""


@inline_step
def is_forced(settings: Settings, node: Record) -> bool:
    """Whether the user has named the column of this node's split."""
    return bool(settings.root >= 0 and node["depth"] == 0)


@inline_step
def with_words(counts: ColumnCounts, words: Array) -> ColumnCounts:
    return ColumnCounts(words, counts.stats, counts.mask, counts.width)


@inline_step
def rank_in(word: Any) -> Any:
    return word >> RANK_SHIFT


@inline_step
def class_in(word: Any) -> Any:
    return (word >> INDEX_BITS) & CLASS_MASK
