"""Boosting's passes over the rows: from scores to residuals, and from a new tree back to scores."""

import math

from rulegen.kernels.bits import at
from rulegen.kernels.jit import inline_step, kernel
from rulegen.kernels.partition import partition
from rulegen.kernels.records import INDEX_MASK, WHOLE, Array, Growth, Rows, Settings, Table

_TO_GRID = 1.5 * 2**52 / WHOLE
"""Adding this and taking it off again rounds to the grid."""


@kernel
def expectations(scores: Array, expected: Array, classes: int, start: int, stop: int) -> None:
    """Outputs by rows: the model's probabilities or values so far. `scores` has a plane for each half of the trees."""
    outputs = len(expected)
    for output in range(outputs):
        for row in range(start, stop):
            expected[output, at(row)] = scores[0, output, at(row)] + scores[1, output, at(row)]
    if classes == 2:
        for row in range(start, stop):
            expected[0, at(row)] = 1 / (1 + math.exp(min(-expected[0, at(row)], 700.0)))
    elif classes:
        for row in range(start, stop):
            highest, total = -math.inf, 0.0
            for output in range(outputs):
                highest = max(highest, expected[output, at(row)])
            for output in range(outputs):
                expected[output, at(row)] = math.exp(expected[output, at(row)] - highest)
                total += expected[output, at(row)]
            for output in range(outputs):
                expected[output, at(row)] /= total


@inline_step
def _slope(target: Array, expected: Array, label: int, row: int) -> tuple[float, float]:
    """A row's residual and the loss's curvature there. `label` is the class being fitted, or -1 for regression."""
    guess = expected[at(row)]
    if label < 0:
        return target[at(row)] - guess, 1.0
    return (1.0 if target[at(row)] == label else 0.0) - guess, guess * (1 - guess)


@kernel
def newton_masses(words: Array, target: Array, expected: Array, label: int, weights: Array, mass: Array) -> None:
    """Makes a regression tree take a Newton step: a row's weight is its curvature, and its value its residual."""
    for word in words:
        row = word & INDEX_MASK
        residual, curvature = _slope(target, expected, label, row)
        weight = weights[at(row)] if len(weights) else 1.0
        first = 4 * row
        mass[at(first)] = 1.0
        mass[at(first + 1)] = max(weight * curvature + _TO_GRID - _TO_GRID, 1 / WHOLE)
        mass[at(first + 2)] = weight * residual + _TO_GRID - _TO_GRID
        mass[at(first + 3)] = weight * residual * residual + _TO_GRID - _TO_GRID


@kernel
def add_tree(
    settings: Settings, table: Table, rows: Rows, tree: Growth, values: Array, seen: Array, scores: Array
) -> None:
    """Adds each leaf's value to the scores of its rows.

    `seen` lists the rows that it was grown on, as growing left them. `rows.lists` holds the others, which follow
    them down by the same partitions.
    """
    for index in range(len(tree.nodes)):
        node = tree.nodes[index]
        if index == 0:
            node["start"], node["stop"] = 0, rows.lists.shape[1]
        if node["arity"]:
            partition(settings, table, rows, node, tree.routes)
            for branch in range(node["arity"]):
                child = tree.nodes[node["first"] + branch]
                child["start"], child["stop"] = rows.offsets[branch], rows.offsets[branch + 1]
            continue
        for words in seen[node["known_start"] : node["known_stop"]], rows.lists[0, node["start"] : node["stop"]]:
            for word in words:
                scores[at(word & INDEX_MASK)] += values[index]
