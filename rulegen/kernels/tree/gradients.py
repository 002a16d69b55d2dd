"""Boosting's passes over the rows: from scores to residuals, and from a new tree back to scores."""

from typing import NamedTuple

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import branchless_int, unsigned
from rulegen.kernels.compiler.jit import inline_step, kernel
from rulegen.kernels.tree.partition import pass_down
from rulegen.kernels.tree.tree_state import INDEX_MASK, WHOLE, Growth, Rows, Settings, Table

_TO_GRID = 1.5 * 2**52 / WHOLE
"""Adding this and taking it off again rounds to the grid."""


class Loss(NamedTuple):
    """One output's loss at the start of a round."""

    target: Array
    expected: Array
    weights: Array
    """Empty if all rows count alike."""
    label: int
    """The class being fitted, or -1 for regression."""


@inline_step
def _derivatives(loss: Loss, row: int) -> tuple[float, float]:
    """A row's residual (the negative gradient) and hessian, both weighted."""
    predicted, weight = loss.expected[unsigned(row)], loss.weights[unsigned(row)] if len(loss.weights) else 1.0
    if loss.label < 0:
        return weight * (loss.target[unsigned(row)] - predicted), weight
    observed = branchless_int(loss.target[unsigned(row)] == loss.label)
    return weight * (observed - predicted), weight * predicted * (1 - predicted)


@kernel
def newton_statistics(words: Array, loss: Loss, stats: Array) -> None:
    """Makes a regression tree take a Newton step: a row's weight is its hessian, and its value its residual."""
    for word in words:
        residual, hessian = _derivatives(loss, word & INDEX_MASK)
        first = 4 * (word & INDEX_MASK)
        stats[unsigned(first)] = 1.0
        stats[unsigned(first + 1)] = max(hessian + _TO_GRID - _TO_GRID, 1 / WHOLE)
        stats[unsigned(first + 2)] = residual + _TO_GRID - _TO_GRID
        stats[unsigned(first + 3)] = residual * residual + _TO_GRID - _TO_GRID


@kernel
def add_tree(
    settings: Settings, table: Table, rows: Rows, tree: Growth, values: Array, seen: Array, loss: Loss, scores: Array
) -> float:
    """Adds each leaf's value to the scores of its rows. Returns the fall in loss on the rows that it was not grown on.

    `seen` lists the rows that it was grown on, as growing left them. `rows.lists` holds the others, which follow
    them down by the same partitions.
    """
    tree.nodes[0]["start"], tree.nodes[0]["stop"] = 0, rows.lists.shape[1]
    for node in tree.nodes:
        if node["arity"]:
            pass_down(settings, table, rows, tree, node)
    # Only one small array is written leaf by leaf. The large ones are then read in order, which is far quicker.
    reached, fall = rows.branches, 0.0  # Twice each row's leaf, plus 1 if the tree was not grown on the row.
    for index in range(len(tree.nodes)):
        node = tree.nodes[index]
        if node["arity"] == 0:
            for word in seen[node["known_start"] : node["known_stop"]]:
                reached[unsigned(word & INDEX_MASK)] = 2 * index
            for word in rows.lists[0, node["start"] : node["stop"]]:
                reached[unsigned(word & INDEX_MASK)] = 2 * index + 1
    for row in range(len(scores)):
        value, unseen = values[unsigned(reached[row] >> 1)], reached[row] & 1
        scores[row] += value
        residual, hessian = _derivatives(loss, row)
        fall += unseen * value * (residual - value * hessian / 2)
    return fall
