"""Turns a grown tree, which speaks of ranks, into a flat tree of real tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulegen.kernels.ranks import reading_order
from rulegen.kernels.records import SQUARED_ERROR, Growth, Settings
from rulegen.learn.decimals import thresholds
from rulegen.learn.growing import joined
from rulegen.learn.ranking import Bounds
from rulegen.rules import flat
from rulegen.rules.flat import Array, Conditions, Leaves, Tree
from rulegen.rules.model import SCALE
from rulegen.rules.schema import Schema

_LONGEST_REST = 100
"""A branch for more categories than this names those that it does not take, lest every node list a whole column."""


class _Rest(NamedTuple):
    children: Array
    ranks: Array
    """What each of `children` lists, pair by pair."""
    negated: Array


class Assembler:
    """Builds the trees grown on one ranked table."""

    def __init__(self, schema: Schema, bounds: Bounds) -> None:
        self.bounds = bounds
        self.whole = np.array([feature.whole or feature.kind != "number" for feature in schema.features], bool)
        self.category = np.array([feature.kind == "category" for feature in schema.features], bool)
        self.levels = np.array([len(feature.values) for feature in schema.features], np.int64)

    def outline(self, settings: Settings, grown: Growth) -> "Outline":
        return self.outlines(settings, [grown])[0]

    def outlines(self, settings: Settings, trees: Sequence[Growth]) -> list["Outline"]:
        """Works on all the trees at once, since small ones would spend their time in calls to NumPy."""
        grown, roots = joined(trees)
        nodes = grown.nodes
        skipped = np.zeros(len(nodes), bool)
        order, end = in_reading_order(nodes, roots, skipped)
        splits = order[end > np.arange(1, len(end) + 1)]
        rest = self._rest_branches(settings, grown, splits[nodes["rest_branch"][splits] >= 0], skipped)
        if skipped.any():
            order, end = in_reading_order(nodes, roots, skipped)

        position = np.full(len(nodes), -1)
        position[order] = np.arange(len(order))
        is_tested = end != end[position[nodes["parent"][order]]]
        is_tested[position[roots]] = False
        test_start = np.concatenate([[0], np.cumsum(is_tested)], dtype=np.int32)
        condition = np.full(len(nodes), -1)
        condition[order[is_tested]] = np.arange(test_start[-1])
        conditions = self._conditions(grown, order[is_tested], splits, condition, rest)

        outlines = []
        for root, start in zip(roots.tolist(), position[roots].tolist(), strict=True):
            stop = int(end[start])
            own, own_end, first = order[start:stop], end[start:stop] - start, test_start[start]
            is_leaf = own_end == np.arange(1, stop - start + 1)
            split = own[~is_leaf]
            gains = np.bincount(nodes["column"][split], np.maximum(nodes["gain"][split], 0), len(self.levels))
            tests = _part(conditions, first, test_start[stop])
            own = own - root
            outlines.append(Outline(own_end, test_start[start : stop + 1] - first, tests, own, own[is_leaf], gains))
        return outlines

    def _conditions(self, grown: Growth, children: Array, splits: Array, condition: Array, rest: _Rest) -> Conditions:
        """The test into each of these children; `condition` maps a node to its place among them."""
        nodes, count = grown.nodes, len(children)
        parent = nodes["parent"][children]
        column, branch = nodes["column"][parent], children - nodes["first"][parent]
        or_missing = nodes["gap_branch"][parent] == branch
        is_cut = nodes["routes_start"][parent] == nodes["routes_stop"][parent]
        gap_only = is_cut & (nodes["low"][parent] == 0)
        cuts = np.flatnonzero(is_cut & ~gap_only)
        first = self.bounds.first[column[cuts]]
        below = self.bounds.highs[first + nodes["low"][parent[cuts]]]
        threshold = thresholds(below, self.bounds.lows[first + nodes["high"][parent[cuts]]], self.whole[column[cuts]])

        kind, low, high = np.full(count, flat.IN, np.int8), np.full(count, -np.inf), np.full(count, np.inf)
        ordered, right = self.category[column[cuts]], branch[cuts] == 1
        kind[cuts[~ordered]] = flat.RANGE
        low[cuts], high[cuts] = (
            np.where(right & ~ordered, threshold, -np.inf),
            np.where(right | ordered, np.inf, threshold),
        )

        # A cut of ordered categories lists those on its side.
        runs, after = cuts[ordered], threshold[ordered].astype(np.int64) + 1
        run, code = _spans(
            np.where(right[ordered], after, 0), np.where(right[ordered], self.levels[column[runs]], after)
        )
        child, rank = _routes(grown, splits)
        owners = np.concatenate([runs[run], condition[child], condition[rest.children]])
        listed = np.concatenate([code, rank - 1, rest.ranks - 1])
        listed = np.sort((owners << 32 | listed)[(owners >= 0) & (listed >= 0)])
        code_start = np.searchsorted(listed >> 32, np.arange(count + 1)).astype(np.int32)

        kind[condition[rest.negated]] = flat.NOT_IN
        asks_gap = (kind == flat.IN) & (np.diff(code_start) == 0)
        kind[asks_gap] = np.where(or_missing[asks_gap], flat.MISSING, flat.PRESENT)
        return Conditions(kind, column, low, high, or_missing & ~asks_gap, code_start, listed.astype(np.int32))

    def _rest_branches(self, settings: Settings, grown: Growth, splits: Array, skipped: Array) -> _Rest:
        """The branches for the categories that no row brought to these splits.

        Marks as `skipped` those that would change nothing.
        """
        nodes, totals = grown.nodes, grown.totals
        if not len(splits):
            return _Rest(splits, splits, splits)
        rest, heaviest = (nodes["first"][splits] + nodes[branch][splits] for branch in ("rest_branch", "heaviest"))
        empty = nodes["weight"][rest] == 0
        totals[rest[empty]] = totals[splits[empty]]
        alike = (nodes["arity"][heaviest] == 0) & (totals[heaviest].argmax(axis=1) == totals[splits].argmax(axis=1))
        skipped[rest] = True
        needed = ~(empty & alike & (settings.criterion != SQUARED_ERROR))
        routes = nodes["routes_stop"][splits] - nodes["routes_start"][splits]
        long = needed & (self.levels[nodes["column"][splits]] - routes > np.maximum(routes, _LONGEST_REST))
        present, present_rank = _routes(grown, splits[long])
        negated = rest[long]
        present = nodes["first"][nodes["parent"][present]] + nodes["rest_branch"][nodes["parent"][present]]
        skipped[negated] = False
        splits, rest = splits[needed & ~long], rest[needed & ~long]

        owner, rank = _spans(np.ones(len(splits), np.int64), self.levels[nodes["column"][splits]] + 1)
        absent = ~_routed(grown, splits[owner], rank)
        # Below an earlier split of the same column, only the categories that it sent this way can come.
        via = _branch_of_earlier_split(nodes, splits)[owner]
        narrowed = np.flatnonzero(absent & (via >= 0))
        absent[narrowed] = _routed(grown, nodes["parent"][via[narrowed]], rank[narrowed], via[narrowed])
        skipped[rest[owner[absent]]] = False
        return _Rest(np.append(rest[owner[absent]], present), np.append(rank[absent], present_rank), negated)


@dataclass(frozen=True, eq=False)
class Outline:
    """A flat tree that lacks only its leaves' outputs."""

    end: Array
    test_start: Array
    conditions: Conditions
    nodes: Array
    leaves: Array
    """The grown node behind each node, and behind each leaf."""
    gains: Array
    """The impurity removed by each column."""

    def tree(self, scores: Array, rows: Array, only_class: int | None = None) -> Tree:
        """As a member of an ensemble, whose leaves keep only their number of rows."""
        stats = np.zeros((len(rows), 0), np.float64 if scores.dtype.kind == "f" else np.int64)
        leaves = Leaves(scores, np.rint(rows).astype(np.int64), stats, np.zeros(0, np.int32))
        return Tree(self.end, self.test_start, self.conditions, leaves, only_class)


def shares(totals: Array) -> Array:
    """Class weights as integer scores that add up to SCALE. The first highest takes what rounding down leaves."""
    scores = (totals * (SCALE / totals.sum(axis=1, keepdims=True)) + 1e-3).astype(np.int32)
    scores[np.arange(len(scores)), scores.argmax(axis=1)] += SCALE - scores.sum(axis=1, dtype=np.int32)
    return np.asarray(scores)


def _part(conditions: Conditions, start: int, stop: int) -> Conditions:
    code_start = conditions.code_start[start : stop + 1]
    kind, column, low, high, or_missing = (
        getattr(conditions, name)[start:stop] for name in ("kind", "column", "low", "high", "or_missing")
    )
    codes = conditions.codes[code_start[0] : code_start[-1]]
    return Conditions(kind, column, low, high, or_missing, code_start - code_start[0], codes)


def in_reading_order(nodes: Array, roots: Array, skipped: Array) -> tuple[Array, Array]:
    order, end = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int32)
    size = reading_order.sized(5 * len(nodes))(nodes, roots, skipped, order, end, np.empty(len(nodes) + 2, np.int64))
    return order[:size], end[:size]


def _spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """All the numbers in these ranges, each after the position of its range."""
    lengths = stops - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner]


def _routes(grown: Growth, splits: Array) -> tuple[Array, Array]:
    """The (child, rank) pairs of these splits."""
    owner, place = _spans(grown.nodes["routes_start"][splits], grown.nodes["routes_stop"][splits])
    routes = grown.routes[place]
    return grown.nodes["first"][splits][owner] + (routes & 0xFFFF_FFFF), routes >> 32


def _routed(grown: Growth, splits: Array, ranks: Array, children: Array | None = None) -> Array:
    """Whether each split has a route for its rank; if `children` are given, one that leads to that child."""
    child, rank = _routes(grown, np.unique(splits))
    if children is None:
        child, children = grown.nodes["parent"][child].astype(np.int64), splits
    return np.isin(children << 32 | ranks, child << 32 | rank)


def _branch_of_earlier_split(nodes: Array, splits: Array) -> Array:
    """For each split, the child by which it descends from the nearest split of the same column; or -1."""
    found, searching, child = np.full(len(splits), -1), np.arange(len(splits)), splits
    while len(searching := searching[child > 0]):
        child = child[child > 0]
        parent = nodes["parent"][child]
        same = nodes["column"][parent] == nodes["column"][splits[searching]]
        found[searching[same]] = child[same]
        searching, child = searching[~same], parent[~same]
    return found
