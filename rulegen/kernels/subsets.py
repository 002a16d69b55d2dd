"""CART's split of categories into two sets.

For regression and two classes the best set is a run of the categories sorted by mean (Breiman et al., 1984), so the
threshold scan finds it. For more classes that scan gives a good start, and a few categories are then searched in full.
"""

from rulegen.kernels.bits import at, lowest_bit, mix
from rulegen.kernels.cuts import Scope, best_cut
from rulegen.kernels.impurity import centre, mass_of, purity, rounding, to_beat
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.levels import add_block, sort_by_key, tabulate
from rulegen.kernels.records import (
    DIRECTION,
    KNOWN,
    RANK_SHIFT,
    SQUARED_ERROR,
    Array,
    Cells,
    Record,
    Search,
    Settings,
    class_in,
    rank_in,
)

EXHAUSTIVE_LEVELS = 10
_LEADING_CLASSES = 3
_REFINEMENTS = 2


@step
def best_subset(
    settings: Settings, search: Search, node: Record, column: int, cells: Cells, levels: Array, scope: Scope
) -> tuple[float, float]:
    """Sets each level's branch to 0 or 1. Returns the gain and the weight of branch 0, which is 0 if nothing won."""
    present, direction = search.present[: node["classes"]], search.sums[DIRECTION]
    many_classes = len(present) > 2 and not settings.random_cuts
    few_levels = len(levels) <= EXHAUSTIVE_LEVELS
    if many_classes and few_levels:
        return _try_every_subset(settings, search, node, cells, levels, scope)

    gain, left_weight, floor, refused = 0.0, 0.0, scope.floor, False
    leaders = min(len(present), _LEADING_CLASSES) if many_classes else 1
    for turn in range(leaders + _REFINEMENTS * int(len(present) > _LEADING_CLASSES and many_classes)):
        if turn < leaders:
            _point_at_class(search.sums[KNOWN], present, turn, direction)
        elif left_weight:
            _point_between_sides(settings, search, present, cells, levels)
        else:
            break
        order = search.order[: len(levels)]
        _sort_levels(settings, search, node, column, cells, levels, order)
        lined_up, earliest, stop = search.reordered, 0, len(cells.words)
        _line_up(cells.words, levels, order, search.keys, settings.rare > 0, lined_up)
        if settings.random_cuts:
            earliest = _last_word_of(levels, order, _random_count(settings, node, column, len(levels)))
            stop = earliest + 2
        limits = Scope(scope.size, scope.weight, scope.least, floor)
        cut = best_cut(settings, search, node, Cells(lined_up[:stop], cells.mass, cells.mask), limits, earliest)
        refused = cut.choices < len(levels) - 1
        if cut.last >= 0:
            gain, left_weight, floor = cut.gain, cut.left_weight, to_beat(cut.gain, rounding(settings, node))
            for place in range(len(order)):
                levels[at(order[place])]["branch"] = int(place >= rank_in(lined_up[cut.last + 1]))
    # With a minimum leaf size the best set need not be a run.
    if refused and few_levels and not settings.random_cuts and settings.rare == 0:
        return _try_every_subset(settings, search, node, cells, levels, scope)
    return gain, left_weight


@inline_step
def _point_at_class(totals: Array, present: Array, place: int, direction: Array) -> None:
    """Points at the class that comes at `place` by weight."""
    for label in present:
        direction[label] = 0.0
    chosen = present[0]
    for _ in range(place + 1):
        chosen = -1
        for label in present:
            if direction[label] == 0 and (chosen < 0 or totals[label] > totals[chosen]):
                chosen = label
        direction[chosen] = 1.0
    for label in present:
        direction[label] = 1.0 if label == chosen else 0.0


@inline_step
def _point_between_sides(settings: Settings, search: Search, present: Array, cells: Cells, levels: Array) -> None:
    """Points from one side's class shares to the other's, as a step of two-means would."""
    left, right = search.blocks[0], search.blocks[1]
    tabulate(settings, present, levels, cells, search.blocks[:2])
    for label in present:
        search.sums[DIRECTION, label] = right[label] / right[-1] - left[label] / left[-1]


@inline_step
def _sort_levels(
    settings: Settings, search: Search, node: Record, column: int, cells: Cells, levels: Array, order: Array
) -> None:
    """Sorts the levels by how far their class shares, or their mean, lie along the line DIRECTION."""
    direction, rare_sum, rare_weight = search.sums[DIRECTION], 0.0, 0.0
    for i in range(len(levels)):
        level, along = levels[i], 0.0
        if settings.random_cuts and settings.criterion != SQUARED_ERROR:
            search.keys[i] = mix(node["seed"] + column, i)
            continue
        for word in cells.words[level["start"] : level["stop"]]:
            along += direction[at(class_in(word))] * mass_of(cells, word, settings.width)[2]
        search.keys[i] = along / level["weight"]
        if is_rare(settings, levels, i):
            rare_sum, rare_weight = rare_sum + along, rare_weight + level["weight"]
    for i in range(len(levels) if rare_weight else 0):
        if is_rare(settings, levels, i):
            search.keys[i] = rare_sum / rare_weight
    sort_by_key(order, search.keys)


@inline_step
def is_rare(settings: Settings, levels: Array, i: int) -> bool:
    return bool(levels[i]["count"] < settings.rare and len(levels) > EXHAUSTIVE_LEVELS)


@inline_step
def _line_up(words: Array, levels: Array, order: Array, keys: Array, merge_ties: bool, lined_up: Array) -> None:
    """Writes the words in the levels' new order, each with the place of its level, or first tied level, as its rank."""
    filled = rank = 0
    for place in range(len(order)):
        if not (merge_ties and place and keys[order[place]] == keys[order[place - 1]]):
            rank = place
        level = levels[at(order[place])]
        for i in range(level["start"], level["stop"]):
            lined_up[at(filled)] = words[at(i)] + ((rank - level["rank"]) << RANK_SHIFT)
            filled += 1


@inline_step
def _random_count(settings: Settings, node: Record, column: int, levels: int) -> int:
    """How many levels a random cut takes: half of a shuffle for classes, any run by mean for regression."""
    drawn = mix(node["seed"], ~column)
    return 1 + drawn % (levels - 1) if settings.criterion == SQUARED_ERROR else max((levels - 1 + drawn % 2) // 2, 1)


@inline_step
def _last_word_of(levels: Array, order: Array, taken: int) -> int:
    words = 0
    for level in order[:taken]:
        words += levels[level]["stop"] - levels[level]["start"]
    return words - 1


@step
def _try_every_subset(
    settings: Settings, search: Search, node: Record, cells: Cells, levels: Array, scope: Scope
) -> tuple[float, float]:
    """Walks the subsets in Gray code, so that each differs from the last by one level."""
    present, table, size = search.present[: node["classes"]], search.xlogx, len(levels)
    for i in range(size):
        levels[i]["branch"] = i
    tabulate(settings, present, levels, cells, search.blocks[: size + 2])
    left, right = search.blocks[size], search.blocks[size + 1]
    for i in range(size):
        add_block(present, right, search.blocks[i], 1.0)
    mean = centre(settings, right[present[0]], scope.weight)
    unsplit = purity(settings, present, table, right, scope.weight, mean)

    best, best_gain, left_weight, floor = 0, 0.0, 0.0, scope.floor
    for number in range(1, 1 << (size - 1)):
        moved, subset = lowest_bit(number), number ^ (number >> 1)
        sign = 2.0 * ((subset >> moved) & 1) - 1.0
        add_block(present, left, search.blocks[moved], sign)
        add_block(present, right, search.blocks[moved], -sign)
        gain = purity(settings, present, table, left, left[-1], mean) - unsplit
        gain += purity(settings, present, table, right, right[-1], mean)
        if gain > floor and min(left[-2], right[-2]) >= scope.least:
            best, best_gain, left_weight, floor = subset, gain, left[-1], to_beat(gain, rounding(settings, node))
    for i in range(size):
        levels[i]["branch"] = 1 - ((best >> i) & 1)
    return best_gain, left_weight
