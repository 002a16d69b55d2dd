"""C4.5's error-based pruning with subtree raising, which judges subtrees by a pessimistic estimate of their errors."""

import math
from typing import NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.jit import inline_step, kernel, step
from rulegen.kernels.split.choose import copy_split
from rulegen.kernels.split.impurity import majority
from rulegen.kernels.tree.children import make_children
from rulegen.kernels.tree.fractional_rows import enter, room_to_enter
from rulegen.kernels.tree.route_rows import Routing, route_rows
from rulegen.kernels.tree.tree_state import VISITED, WAITING, Growth, Record, Rows, Settings, Table, is_forced

PRUNED = np.dtype([("node", "i8"), ("raised", "i8"), ("as_leaf", "f8"), ("as_tree", "f8"), ("as_branch", "f8")])
"""A subtree that was pruned, with its estimated errors; `raised` is the column of the split that replaced it, or -1."""

_MARGIN = 0.1
"""C4.5 takes the smaller tree even at this many more estimated errors."""


class Pruner(NamedTuple):
    confidence: float
    deviations: float
    """The normal quantile of the confidence."""
    raising: bool
    """Whether to try subtree raising. Without it, only the nodes' totals are read."""
    errors: Array
    """The estimated errors of each subtree."""
    log: Array
    cursor: Array
    """The node being visited and the length of the log."""
    routing: Routing


@kernel
def prune_pessimistic(settings: Settings, table: Table, rows: Rows, tree: Growth, pruner: Pruner, budget: int) -> int:
    """Visits the nodes bottom up, through about `budget` rows. Returns how long the lists must be to go on.

    It is done when the cursor is -1.
    """
    cursor, nodes = pruner.cursor, tree.nodes
    while cursor[0] >= 0 and budget > 0:
        index = cursor[0]
        node = nodes[index]
        # A node that is still as the grower left it has its rows in place, and so have its children.
        descend, moving = node["state"] != VISITED, node["state"] == WAITING
        if moving and pruner.raising:
            if room_to_enter(node) > rows.lists.shape[1]:
                return room_to_enter(node)
            enter(settings, table, rows, node, tree.totals[index])
        node["state"] = VISITED
        if not descend or node["arity"] == 0:
            descend = moving = _prune_node(settings, table, rows, tree, pruner, index)
        budget -= 10 + node["stop"] - node["start"]
        if descend and node["arity"]:
            if moving and pruner.raising:
                make_children(settings, table, rows, tree, index, rows.stats[:0])
            cursor[0] = node["first"]
        elif index and index + 1 < nodes[node["parent"]]["first"] + nodes[node["parent"]]["arity"]:
            cursor[0] = index + 1
        else:
            cursor[0] = node["parent"]
    return 0


@inline_step
def _prune_node(settings: Settings, table: Table, rows: Rows, tree: Growth, pruner: Pruner, index: int) -> bool:
    """Keeps the subtree, makes it a leaf, or raises its heaviest branch. Returns whether it must be pruned anew."""
    node, errors = tree.nodes[index], pruner.errors
    as_leaf = errors[index] = _estimate(pruner, node["weight"], tree.totals[index, majority(tree.totals[index])])
    if node["arity"] == 0 or is_forced(settings, node):
        return False
    as_tree, dropped = 0.0, node["weight"]
    for child in range(node["first"], node["first"] + node["arity"]):
        as_tree += errors[child]
        dropped -= tree.nodes[child]["weight"]
    # The children's weights differ from the node's where small fractions of rows were dropped or sampled.
    unaccounted = as_leaf * dropped / node["weight"] if dropped else 0.0
    as_tree += unaccounted
    heaviest, as_branch = node["first"] + node["heaviest"], as_leaf
    if pruner.raising and tree.nodes[heaviest]["arity"]:
        enough = as_tree + _MARGIN - errors[heaviest]
        as_branch = errors[heaviest] + _cost_of_raising(settings, table, rows, tree, pruner, node, enough)
        as_branch += unaccounted

    to_leaf = as_leaf <= min(as_tree, as_branch) + _MARGIN
    if not to_leaf and as_branch > as_tree + _MARGIN:
        errors[index] = as_tree
        return False
    if pruner.cursor[1] < len(pruner.log):
        entry = pruner.log[pruner.cursor[1]]
        entry["node"], entry["raised"] = index, -1 if to_leaf else tree.nodes[heaviest]["column"]
        entry["as_leaf"], entry["as_tree"], entry["as_branch"] = as_leaf, as_tree, as_branch
        pruner.cursor[1] += 1
    if to_leaf:
        node["arity"] = 0
    else:
        _take_split(node, tree.nodes[heaviest])
    return not to_leaf


@inline_step
def _cost_of_raising(
    settings: Settings, table: Table, rows: Rows, tree: Growth, pruner: Pruner, node: Record, enough: float
) -> float:
    """How many more errors the heaviest branch is estimated to make if it also gets its siblings' rows.

    More rows never lower an estimate, so it stops once the answer is known to exceed `enough`.
    """
    heaviest = node["first"] + node["heaviest"]
    child, words, routing = tree.nodes[heaviest], rows.lists[0], pruner.routing
    start, stride = node["start"], max((node["stop"] - node["start"]) // 16, 256)
    reached, cost = 0, 0.0
    while start < node["stop"] and cost <= enough:
        if start == child["known_start"] and start < child["known_stop"]:
            start = child["known_stop"]
            continue
        shared = start >= child["missing_start"]
        edge = child["known_start"] if start < child["known_start"] else child["missing_start"]
        stop = min(start + stride, node["stop"] if shared else edge)
        fraction = 1 - child["share"] if shared else 1.0
        reached = route_rows(settings, table, tree, routing, heaviest, words[start:stop], fraction, reached)
        start, cost = stop, 0.0
        for leaf in routing.reached[:reached]:
            extra, largest = routing.extra[leaf], 0.0
            for label in range(settings.classes):
                largest = max(largest, tree.totals[leaf, label] + extra[label])
            cost += _estimate(pruner, tree.nodes[leaf]["weight"] + extra[-1], largest) - pruner.errors[leaf]
    for leaf in routing.reached[:reached]:
        for label in range(settings.classes + 1):
            routing.extra[leaf, label] = 0.0
    return cost


@inline_step
def _take_split(node: Record, child: Record) -> None:
    copy_split(node, child)
    node["first"], node["column"], node["heaviest"] = child["first"], child["column"], child["heaviest"]
    node["routes_start"], node["routes_stop"] = child["routes_start"], child["routes_stop"]


@step
def _estimate(pruner: Pruner, weight: float, right: float) -> float:
    """The upper confidence limit on the errors of a leaf whose majority class weighs `right`.

    Exact for no errors, a normal approximation with continuity correction from one up, and linear in between.
    """
    if weight <= 0:
        return 0.0
    wrong, z = max(weight - right, 0.0), pruner.deviations
    seen = max(wrong, 1.0)
    limit = max(weight, seen)
    if seen + 0.5 < weight:
        rate = (seen + 0.5) / weight
        width = z * math.sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
        limit = weight * (rate + z * z / (2 * weight) + width) / (1 + z * z / weight)
    if wrong >= 1:
        return limit
    no_errors = weight * (1 - math.exp(math.log(pruner.confidence) / weight))
    return no_errors + wrong * (limit - no_errors)
