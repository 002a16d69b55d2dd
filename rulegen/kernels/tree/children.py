"""Makes a split's children, and sums up their rows."""

import math

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import mix, unsigned
from rulegen.kernels.compiler.jit import inline_step, step
from rulegen.kernels.compiler.vectors import prefetch
from rulegen.kernels.split.impurity import stats_of
from rulegen.kernels.tree.partition import partition
from rulegen.kernels.tree.tree_state import (
    INDEX_MASK,
    WAITING,
    WHOLE,
    ColumnCounts,
    Growth,
    Record,
    Rows,
    Settings,
    Table,
    class_in,
    rank_in,
)

_AHEAD = 64
"""A row's statistics are prefetched this many rows before they are added."""


@inline_step
def whole_rows(settings: Settings, table: Table, words: Array) -> ColumnCounts:
    return ColumnCounts(words, table.stats, INDEX_MASK if settings.width > 1 else 0, settings.width)


@inline_step
def on_grid(stats: float, units: int) -> float:
    """Scales a row's statistic by its fraction, `units / WHOLE`, and rounds up to the grid of exact sums."""
    return math.ceil(stats * units) / WHOLE


@step
def add_rows(settings: Settings, table: Table, words: Array, node: Record, totals: Array) -> None:
    """Adds these rows to the node's sums."""
    counts, fractional = whole_rows(settings, table, words), node["fractional"]
    count = weight = squares = first_class = 0.0
    for i in range(len(words)):
        if counts.mask and i + _AHEAD < len(words):
            prefetch(counts.stats, (words[unsigned(i + _AHEAD)] & INDEX_MASK) * counts.width)
        word = words[i]
        word_count, word_weight, word_value = stats_of(counts, word)
        if fractional:
            word_count, word_weight = on_grid(word_count, rank_in(word)), on_grid(word_weight, rank_in(word))
            word_value = word_weight
        count += word_count
        weight += word_weight
        if settings.width == 4:
            squares += counts.stats[unsigned((word & INDEX_MASK) * 4 + 3)]
        if settings.classes <= 2:  # A sum in a register is much quicker than one in memory.
            first_class += word_value * (1 - class_in(word))
        else:
            totals[unsigned(class_in(word))] += word_value
    totals[0] += first_class
    if settings.classes == 2:
        totals[1] += weight - first_class
    node["count"] += count
    node["weight"] += weight
    node["squares"] += squares


@inline_step
def link_children(tree: Growth, parent: int) -> None:
    """Makes the nodes from the parent's `first` on its children, with seeds of their own and no rows yet."""
    node = tree.nodes[parent]
    for branch in range(node["arity"]):
        child = tree.nodes[node["first"] + branch]
        child["parent"], child["depth"], child["state"] = parent, node["depth"] + 1, WAITING
        child["constant"], child["seed"] = node["constant"], mix(node["seed"], 2**20 + branch)
        child["count"] = child["weight"] = child["squares"] = 0.0
        for label in range(tree.totals.shape[1]):
            tree.totals[node["first"] + branch, label] = 0.0


@inline_step
def make_children(settings: Settings, table: Table, rows: Rows, tree: Growth, parent: int, histogram: Array) -> int:
    """Partitions the node's rows among its children and sums them up. Returns the child with the most rows.

    C4.5's rows with a missing value are left after the others; each child takes a fraction when it is entered.
    `histogram` is the node's own, or empty if it has none.
    """
    node, offsets = tree.nodes[parent], rows.offsets
    partition(settings, table, rows, node, tree.routes)
    link_children(tree, parent)
    arity, first, largest = node["arity"], node["first"], 0
    for branch in range(arity):
        child = tree.nodes[first + branch]
        child["known_start"], child["known_stop"] = offsets[branch], offsets[branch + 1]
        child["missing_start"], child["missing_stop"], child["top"] = offsets[arity], node["stop"], node["top"]
        child["fractional"], child["histogram"], child["subtract_from"] = node["fractional"], 0, 0
        if offsets[branch + 1] - offsets[branch] > offsets[largest + 1] - offsets[largest]:
            largest = branch

    if len(histogram) and table.columns[node["column"]]["counted"]:
        _sum_up_bins(settings, table, rows, tree, node, histogram)
    else:
        _sum_up_rows(settings, table, rows, tree, parent, largest)
    weigh_branches(tree.nodes, node)
    return int(first + largest)


@inline_step
def _sum_up_bins(settings: Settings, table: Table, rows: Rows, tree: Growth, node: Record, histogram: Array) -> None:
    """Sums up each child from the bins of the split's column, whose branches `partition` has just listed."""
    column = table.columns[node["column"]]
    bins = ColumnCounts(table.bin_words[column["first_bin"] :], histogram, INDEX_MASK, settings.width)
    for word in bins.words[: (column["levels"] + 1) * settings.classes]:
        branch = rows.branch_of_rank[unsigned(rank_in(word))]
        if branch < node["arity"]:
            child, (count, weight, value) = tree.nodes[node["first"] + branch], stats_of(bins, word)
            child["count"] += count
            child["weight"] += weight
            child["squares"] += histogram[unsigned((word & INDEX_MASK) * 4 + 3)] if settings.width == 4 else 0.0
            tree.totals[node["first"] + branch, unsigned(class_in(word))] += value


@inline_step
def _sum_up_rows(settings: Settings, table: Table, rows: Rows, tree: Growth, parent: int, largest: int) -> None:
    """Sums up each child's rows. The largest's sums are the parent's less the other children's and the shared rows'."""
    node, offsets, first = tree.nodes[parent], rows.offsets, tree.nodes[parent]["first"]
    for branch in range(node["arity"]):
        group = node["arity"] if branch == largest else branch  # The largest holds the shared rows' sums for now.
        words = rows.lists[0, offsets[group] : node["stop"] if branch == largest else offsets[group + 1]]
        add_rows(settings, table, words, tree.nodes[first + branch], tree.totals[first + branch])
    for label in range(settings.classes):
        others = 0.0
        for sibling in range(first, first + node["arity"]):
            others += tree.totals[sibling, label]
        tree.totals[first + largest, label] = tree.totals[parent, label] - others
    count, weight, squares = node["count"], node["weight"], node["squares"]
    for child in tree.nodes[first : first + node["arity"]]:
        count, weight, squares = count - child["count"], weight - child["weight"], squares - child["squares"]
    remainder = tree.nodes[first + largest]
    remainder["count"], remainder["weight"], remainder["squares"] = count, weight, squares


@inline_step
def weigh_branches(nodes: Array, node: Record) -> None:
    """Sets each child's share, and the heaviest branch: the last of equals."""
    children, known, heaviest = nodes[node["first"] : node["first"] + node["arity"]], 0.0, 0
    for branch in range(len(children)):
        known += children[branch]["weight"]
        if children[branch]["weight"] >= children[heaviest]["weight"]:
            heaviest = branch
    for child in children:
        child["share"] = child["weight"] / known if known else 0.0
    node["heaviest"] = heaviest
