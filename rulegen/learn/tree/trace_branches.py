"""The branches of every candidate split in a trace, which the grower scores but does not keep."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.tree import tree_state
from rulegen.kernels.tree.grow import Queue
from rulegen.kernels.tree.tree_state import BRANCH_MASK, INDEX_MASK, RANK_SHIFT, WHOLE, Growth
from rulegen.learn.tree.grower import Grower, SubtreeTask
from rulegen.learn.tree.training import Training
from rulegen.rules.ast import Column, Condition, In, Missing, Range
from rulegen.rules.schema import EPOCH, Feature


@dataclass(frozen=True)
class SplitBranch:
    """One branch of a candidate split, and the node's rows that would take it."""

    test: Condition
    rows: float
    weight: float
    classes: tuple[float, ...]
    """The weight of each class; empty for regression."""
    mean: float | None
    impurity: float


@dataclass(frozen=True, eq=False)
class SearchedNode:
    """A node just after its split search."""

    rows: Array
    fractions: Array
    """The part of each row that is here, which is below 1 where C4.5 has shared out a missing value."""
    routes: Array
    """The branch that each column's best split gives each category, laid out as `Search.routes`."""


def grow_and_watch(training: Training, task: SubtreeTask) -> tuple[Growth, Array, dict[int, SearchedNode]]:
    """Grows a tree one node at a time. Returns it with its candidates, and what was searched at each traced node."""
    grower, searched = Grower(training.settings, training.table), dict[int, SearchedNode]()
    waiting, seen = set[int](), 0

    def record(lists: Array, tree: Growth, made: int) -> None:
        nonlocal seen
        waiting.update((seen + np.flatnonzero(tree.nodes["depth"][seen:made] < training.settings.trace_depth)).tolist())
        seen = made
        for index in [index for index in waiting if tree.nodes["state"][index] != tree_state.WAITING]:
            waiting.remove(index)
            searched[index] = SearchedNode(*_rows_at(tree.nodes[index], lists[0]), grower.search.routes.copy())

    def pause(lists: Array, tree: Growth, queue: Queue) -> None:
        record(lists, tree, queue.state["nodes"][0])

    grown = grower.grow(training.table, task, pause, np.ones(1, np.int64))
    record(grower.traced_lists, grown, len(grown.nodes))
    return grown, grower.trace, searched


def _rows_at(node: np.void, words: Array) -> tuple[Array, Array]:
    """The rows of a node that has just been searched, and the fraction of each."""
    own = words[node["start"] : node["stop"]]
    return own & INDEX_MASK, (own >> RANK_SHIFT) / WHOLE


def split_branches(
    training: Training, node: SearchedNode, column: int, found: np.void, threshold: float | None
) -> tuple[tuple[SplitBranch, ...], float]:
    """The branches of a column's best split, and the impurity of all their rows together.

    C4.5 leaves the rows with a missing value out of both.
    """
    table, feature = training.table, training.dataset.schema.features[column]
    about = table.columns[column]
    ranks = (table.counted if about["counted"] else table.ranks)[about["position"]][node.rows].astype(np.int64)
    if about["nominal"]:
        routes, branch_of_rank = (
            node.routes[about["first_route"] :][: found["routes"]],
            np.full(about["levels"] + 1, -1),
        )
        branch_of_rank[routes >> 32] = routes & BRANCH_MASK
        taken = branch_of_rank[ranks]
    else:
        taken = np.where(ranks == 0, found["missing_branch"], ranks > found["low"])
    branches = []
    for branch in np.unique(taken[taken >= 0]).tolist():
        here = taken == branch
        values, missing = training.dataset.columns[column][node.rows[here & (ranks > 0)]], not ranks[here].all()
        branches.append(
            SplitBranch(_test(feature, values, missing, threshold, branch), *_figures(training, node, here))
        )
    if about["nominal"] and len(branches) == 2:
        branches.sort(key=lambda branch: len(getattr(branch.test, "values", ())))
    return tuple(branches), _figures(training, node, taken >= 0)[-1]


def _test(feature: Feature, values: Array, missing: bool, threshold: float | None, branch: int) -> Condition:
    """The test for a branch whose rows have these encoded values, and perhaps missing ones."""
    if len(values) and feature.kind == "category":
        return In(feature.name, tuple(feature.values[int(code)] for code in np.unique(values)), or_missing=missing)
    if threshold is None or not len(values):
        return Missing(feature.name, negated=not missing)
    cut = EPOCH + timedelta(threshold) if feature.kind == "date" else threshold
    return Range(Column(feature.name), cut if branch else None, None if branch else cut, missing)


def _figures(
    training: Training, node: SearchedNode, chosen: Array
) -> tuple[float, float, tuple[float, ...], float | None, float]:
    """The rows, weight, class weights, mean and impurity of some of a node's rows."""
    rows, fractions, settings = node.rows[chosen], node.fractions[chosen], training.settings
    weights, target = fractions * (training.stats[rows, 1] if settings.width > 1 else 1), training.dataset.y[rows]
    size = float(fractions.sum()), float(weights.sum())
    if settings.criterion == tree_state.SQUARED_ERROR:
        with np.errstate(over="ignore", invalid="ignore"):
            mean = float(np.average(target, weights=weights))
            return *size, (), mean, float(np.average((target - mean) ** 2, weights=weights))
    classes = np.bincount(target, weights, settings.classes)
    shares = classes[classes > 0] / classes.sum()
    impurity = 1 - shares @ shares if settings.criterion == tree_state.GINI else shares @ np.log2(1 / shares)
    return *size, tuple(classes.tolist()), None, float(impurity)
