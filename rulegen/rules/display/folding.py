"""Builds the AST of only part of a tree, so that showing ten rules of a million stays cheap."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rulegen.arrays import Array, offsets
from rulegen.rules.ast import Node
from rulegen.rules.convert import to_ast
from rulegen.rules.flat import Conditions, Leaves, Tree
from rulegen.rules.schema import Schema


@dataclass(frozen=True, eq=False)
class Folded:
    """A tree in which a leaf may stand for a whole subtree, with that subtree's support."""

    root: Node
    ids: list[int]
    """For each leaf here, the id in the whole tree of the first rule that it stands for."""
    sizes: list[int]
    """For each leaf here, the number of rules of the whole tree that it stands for."""


def fold_below(tree: Tree, schema: Schema, depth: int | None) -> Folded:
    return _folded(tree, schema, tree.depths < (len(tree.end) if depth is None else depth))


def fold_around(tree: Tree, schema: Schema, rules: Array) -> Folded:
    """Collapses every subtree that holds none of the rules with these ids."""
    wanted = np.zeros(len(tree.end) + 1, np.int64)
    wanted[np.flatnonzero(tree.is_leaf)[rules - 1] + 1] = 1
    before = np.cumsum(wanted)
    return _folded(tree, schema, before[tree.end] > before[:-1])


def _folded(tree: Tree, schema: Schema, opened: NDArray[np.bool_]) -> Folded:
    visible = _under_open_decisions(tree, opened)
    nodes, tests = np.flatnonzero(visible), np.diff(tree.test_start)
    end = offsets(visible)[tree.end[nodes]]
    new_leaves = nodes[end == np.arange(1, len(nodes) + 1)]
    first = offsets(tree.is_leaf)[new_leaves]
    part = Tree(
        end.astype(np.int32),
        offsets(tests[nodes]).astype(np.int32),
        _chosen(tree.conditions, visible.repeat(tests)),
        _pooled(tree.leaves, first, regression=not schema.classes),
    )
    return Folded(to_ast(part, schema), (first + 1).tolist(), np.diff(first, append=tree.n_leaves).tolist())


def _under_open_decisions(tree: Tree, opened: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Marks the nodes that stay visible. A collapsed node hides those from the next one to the end of its subtree."""
    count, collapsed = len(tree.end), np.flatnonzero(~opened)
    covers = np.bincount(collapsed + 1, minlength=count + 1) - np.bincount(tree.end[collapsed], minlength=count + 1)
    return np.asarray(np.cumsum(covers)[:-1] == 0)


def _chosen(conditions: Conditions, kept: NDArray[np.bool_]) -> Conditions:
    sizes = np.diff(conditions.code_start)
    return replace(
        conditions,
        code_start=offsets(sizes[kept]).astype(np.int32),
        codes=conditions.codes[kept.repeat(sizes)],
        **{name: getattr(conditions, name)[kept] for name in ("kind", "column", "low", "high", "or_missing")},
    )


def _pooled(leaves: Leaves, first: Array, regression: bool) -> Leaves:
    """Merges each run of leaves that starts at `first` into one, with its first output and its pooled support."""
    rows, sizes = np.add.reduceat(leaves.rows, first), np.diff(first, append=len(leaves.rows))
    if regression and leaves.stats.size:
        weights = np.where((sizes == 1).repeat(sizes), 1.0, leaves.rows / np.maximum(rows, 1).repeat(sizes))
        means, deviations = leaves.stats.T
        mean = np.add.reduceat(weights * means, first)
        spreads = np.sqrt(weights) * np.hypot(deviations, means - mean.repeat(sizes))
        stats = np.column_stack([mean, np.hypot.reduceat(spreads, first)])
    else:
        stats = np.add.reduceat(leaves.stats, first)
    labels = leaves.labels[first] if len(leaves.labels) else leaves.labels
    formulas = tuple(leaves.formulas[leaf] for leaf in first) if leaves.formulas else ()
    return Leaves(leaves.scores[first], rows, stats, labels, formulas)
