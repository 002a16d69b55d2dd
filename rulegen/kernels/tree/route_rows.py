"""Sends extra rows down a grown tree, to see which leaves they reach."""

from typing import NamedTuple

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import unsigned
from rulegen.kernels.compiler.jit import step
from rulegen.kernels.split.impurity import stats_of
from rulegen.kernels.tree.branching import branch_of, prefetch_rank, rank_of
from rulegen.kernels.tree.children import whole_rows
from rulegen.kernels.tree.fractional_rows import MIN_FRACTION
from rulegen.kernels.tree.tree_state import INDEX_MASK, WHOLE, Growth, Settings, Table, class_in, rank_in

_AHEAD = 4
"""Rows meet much the same columns, so each one prefetches those of its path for the row this many places later."""


class Routing(NamedTuple):
    """Work space for sending extra rows down a subtree."""

    extra: Array
    """Nodes by classes and then weight: what has reached each leaf."""
    reached: Array
    pending: Array
    fractions: Array


@step
def route_rows(
    settings: Settings,
    table: Table,
    tree: Growth,
    routing: Routing,
    root: int,
    words: Array,
    fraction: float,
    reached: int,
) -> int:
    """Sends a fraction of each row down from `root`, adding to the `reached` leaves. Returns their new number."""
    counts = whole_rows(settings, table, words)
    for i in range(len(words)):
        word, later = words[i], words[unsigned(min(i + _AHEAD, len(words) - 1))]
        _, weight, value = stats_of(counts, word)
        index, part, pending = root, fraction * rank_in(word) / WHOLE, 0
        while True:
            node = tree.nodes[unsigned(index)]
            if node["arity"]:
                prefetch_rank(table, node["column"], later & INDEX_MASK)
                branch = branch_of(node, tree.routes, rank_of(table, node["column"], word & INDEX_MASK))
                if branch >= 0 or not settings.c45:
                    index = node["first"] + (branch if branch >= 0 else node["heaviest"])
                    continue
                for child in range(node["first"], node["first"] + node["arity"]):
                    routing.pending[pending], routing.fractions[pending] = child, part * tree.nodes[child]["share"]
                    pending += int(routing.fractions[pending] >= MIN_FRACTION)
            else:
                routing.reached[unsigned(reached)] = index
                reached += int(routing.extra[unsigned(index), -1] == 0 and weight * part > 0)
                routing.extra[unsigned(index), unsigned(class_in(word))] += value * part
                routing.extra[unsigned(index), -1] += weight * part
            if pending == 0:
                break
            pending -= 1
            index, part = routing.pending[pending], routing.fractions[pending]
    return reached
