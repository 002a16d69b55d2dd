"""Finds the best binary cut of a run of sorted words."""

from typing import NamedTuple

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import branchless_int, unsigned
from rulegen.kernels.compiler.jit import inline_step, step
from rulegen.kernels.split.impurity import (
    BITS_PER_NAT,
    STRIDE,
    class_term,
    purity_from,
    read_ahead,
    rounding,
    stats_of,
    to_beat,
)
from rulegen.kernels.tree.tree_state import (
    ENTROPY,
    GINI,
    KNOWN,
    LEFT,
    LEFT_TERM,
    RIGHT,
    RIGHT_TERM,
    ColumnCounts,
    Record,
    Search,
    Settings,
    class_in,
    rank_in,
)


class Scope(NamedTuple):
    """The rows being split, whose class weights are `search.sums[KNOWN]`, and what a split of them must meet."""

    size: float
    weight: float
    least: float
    """The count that each side needs."""
    floor: float
    """The gain to exceed."""


class Side(NamedTuple):
    positive: float
    weight: float


class Cut(NamedTuple):
    gain: float
    last: int
    """The position of the last word on the left; -1 if no cut exceeded the floor."""
    left_weight: float
    choices: int
    """How many cuts left enough rows on both sides."""


@step
def best_cut(
    settings: Settings, search: Search, node: Record, counts: ColumnCounts, scope: Scope, direction: float
) -> Cut:
    """The cut with the highest gain. Rows of the scope that have no word in `counts` stay on the right.

    A `direction` of 1 or -1 allows only cuts across which the mean rises or falls, or that set missing values apart.
    """
    if node["classes"] <= 2:
        return _cut_one_sum(settings, search, node, counts, scope, direction)
    return _cut_classes(settings, search, node, counts, scope)


@inline_step
def _cut_one_sum(
    settings: Settings, search: Search, node: Record, counts: ColumnCounts, scope: Scope, direction: float
) -> Cut:
    """The scan for regression and two classes, where one running sum, held in a register, describes the left side.

    The Gini gain is twice the squared-error gain on the class indicator. Scaled to chi-squared, the same figure is an
    upper bound on the information gain, so logarithms are taken only for cuts that could win.
    """
    words, table, l2, slack = counts.words, search.xlogx, settings.l2, rounding(settings, node)
    positive = search.present[node["classes"] - 1]
    total = search.sums[KNOWN, positive]
    mean = total / scope.weight if l2 == 0 else 0.0
    remainder = 0.0 if l2 == 0 else total
    unsplit = remainder * remainder / (scope.weight + l2)
    unit, purity = 2.0 if settings.criterion == GINI else 1.0, 0.0
    if settings.criterion == ENTROPY:
        unit, purity = BITS_PER_NAT / max(mean * (1 - mean), 1e-30), _purity(settings, table, total, scope.weight)

    best, floor = Cut(0.0, -1, 0.0, 0), scope.floor
    bar = floor / unit + unsplit
    count = weight = value = 0.0
    choices = 0
    for start in range(0, len(words) - 1, STRIDE):
        stop = min(start + STRIDE, len(words) - 1)
        if counts.mask == 0 and scope.least <= count <= scope.size - scope.least - STRIDE and stop == start + STRIDE:
            positives, cuts = count_changes(words[start : stop + 1], positive)
            if _can_skip(settings, table, Side(value, weight), positives, Side(total, scope.weight), floor, bar):
                count, weight, value, choices = count + STRIDE, weight + STRIDE, value + positives, choices + cuts
                continue
        read_ahead(counts, stop)
        for i in range(start, stop):
            word = words[unsigned(i)]
            word_count, word_weight, word_value = stats_of(counts, word)
            count += word_count
            weight += word_weight
            value += word_value * branchless_int(class_in(word) == positive)
            allowed = _allows_cut(words, i, count, scope)
            choices += allowed
            left, left_weight, right_weight = value - mean * weight, weight + l2, scope.weight - weight + l2
            squares = left * left * right_weight + (remainder - left) * (remainder - left) * left_weight
            if allowed & branchless_int(squares > bar * left_weight * right_weight):
                gain = (squares / (left_weight * right_weight) - unsplit) * unit
                if settings.criterion == ENTROPY:
                    gain = _purity(settings, table, value, weight) - purity
                    gain += _purity(settings, table, total - value, right_weight)
                rise = (remainder - left) * left_weight - left * right_weight
                if gain > floor and (direction * rise >= 0 or rank_in(word) == 0):
                    best, floor = Cut(gain, i, weight, 0), to_beat(gain, slack)
                    bar = floor / unit + unsplit
    return Cut(best.gain, best.last, best.left_weight, choices)


@inline_step
def _allows_cut(words: Array, last: int, count: float, scope: Scope) -> int:
    differs = rank_in(words[unsigned(last)]) != rank_in(words[unsigned(last + 1)])
    return branchless_int(differs & (min(count, scope.size - count) >= scope.least))


@inline_step
def count_changes(words: Array, positive: int) -> tuple[int, int]:
    """Counts the positive rows and the changes of rank among the words. Whole numbers let the compiler use vectors."""
    positives = cuts = 0
    for i in range(len(words) - 1):
        positives += int(class_in(words[i]) == positive)
        cuts += int(rank_in(words[i]) != rank_in(words[i + 1]))
    return positives, cuts


@inline_step
def _can_skip(
    settings: Settings, table: Array, left: Side, positives: int, whole: Side, floor: float, bar: float
) -> bool:
    """Whether no cut in the next stride of unweighted rows could exceed the floor, in whatever order they came.

    The gain is convex in the two classes' counts, so it is highest where all or none of each class has gone left.
    `bar` is the floor as a squared-error gain, which settles most cases without logarithms.
    """
    mean = whole.positive / whole.weight
    for corner in range(4):
        moved = positives * (corner & 1)
        positive, weight = left.positive + moved, left.weight + moved + (STRIDE - positives) * (corner >> 1)
        if (positive - mean * weight) ** 2 * whole.weight > bar * weight * (whole.weight - weight):
            if settings.criterion != ENTROPY:
                return False
            gain = _purity(settings, table, positive, weight) - _purity(settings, table, whole.positive, whole.weight)
            if gain + _purity(settings, table, whole.positive - positive, whole.weight - weight) > floor:
                return False
    return True


@inline_step
def _purity(settings: Settings, table: Array, positive: float, weight: float) -> float:
    terms = class_term(settings.criterion, table, positive) + class_term(settings.criterion, table, weight - positive)
    return purity_from(settings.criterion, table, terms, weight)


@inline_step
def _cut_classes(settings: Settings, search: Search, node: Record, counts: ColumnCounts, scope: Scope) -> Cut:
    """The scan for many classes. A word changes one class's term on each side, so its cost does not grow with them."""
    words, table, criterion, slack = counts.words, search.xlogx, settings.criterion, rounding(settings, node)
    left, right = search.sums[LEFT], search.sums[RIGHT]
    left_term, right_term = search.sums[LEFT_TERM], search.sums[RIGHT_TERM]
    count = weight = left_terms = right_terms = 0.0
    for label in search.present[: node["classes"]]:
        left[label] = left_term[label] = 0.0
        right[label] = search.sums[KNOWN, label]
        right_term[label] = class_term(criterion, table, right[label])
        right_terms += right_term[label]
    unsplit = purity_from(criterion, table, right_terms, scope.weight)

    best, floor = Cut(0.0, -1, 0.0, 0), scope.floor
    choices = 0
    for i in range(len(words) - 1):
        word = words[unsigned(i)]
        moved = unsigned(class_in(word))
        word_count, word_weight, _ = stats_of(counts, word)
        count += word_count
        weight += word_weight
        on_left, on_right = left[moved] + word_weight, right[moved] - word_weight
        new_left, new_right = class_term(criterion, table, on_left), class_term(criterion, table, on_right)
        left_terms += new_left - left_term[moved]
        right_terms += new_right - right_term[moved]
        left[moved], right[moved], left_term[moved], right_term[moved] = on_left, on_right, new_left, new_right
        allowed = _allows_cut(words, i, count, scope)
        choices += allowed
        gain = purity_from(criterion, table, left_terms, weight) - unsplit
        gain += purity_from(criterion, table, right_terms, scope.weight - weight)
        if allowed & branchless_int(gain > floor):
            best, floor = Cut(gain, i, weight, 0), to_beat(gain, slack)
    return Cut(best.gain, best.last, best.left_weight, choices)
