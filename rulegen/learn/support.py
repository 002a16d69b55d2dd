"""Counts the training rows that reach each leaf by the model's own tests, plainly and with their weights."""

import math
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.data.dataset import Dataset
from rulegen.learn.decimals import magnitude, round_to
from rulegen.learn.options import Options
from rulegen.learn.sufficient_statistics import row_weights
from rulegen.rules.ast import Support
from rulegen.rules.rule_model import SCALE, RuleModel, Weighting
from rulegen.runtime import Predictor


def with_leaf_support(model: RuleModel, dataset: Dataset, jobs: int | None) -> RuleModel:
    """Returns a model of one tree with its leaves' row counts and statistics taken from the dataset."""
    tree = model.members[0]
    reached = Predictor(model).leaves(dataset.columns, len(dataset), jobs=jobs)
    rows, stats = _summarise(dataset, reached, tree.n_leaves)
    return replace(model, members=(replace(tree, leaves=replace(tree.leaves, rows=rows, stats=stats)),))


def support_of(dataset: Dataset) -> Support:
    stats = _summarise(dataset, np.zeros(len(dataset), np.int32), 1)[1][0].tolist()
    return Support(len(dataset), tuple(stats)) if dataset.schema.classes else Support(len(dataset), (), *stats)


def weighting_of(model: RuleModel, dataset: Dataset, jobs: int | None) -> Weighting | None:
    """The model's weighted figures on the dataset. None if the weights make no difference."""
    weights = dataset.weights
    if weights is None or (weights.min() == weights.max() and not dataset.weights_are_counts):
        return None
    total = _summarise(dataset, np.zeros(len(dataset), np.int32), 1, weights)
    leaves = total[0][:0], total[1][:0]
    if not model.is_ensemble:
        reached = Predictor(model).leaves(dataset.columns, len(dataset), jobs=jobs)
        leaves = _summarise(dataset, reached, model.members[0].n_leaves, weights)
    total_sums, leaf_sums = (part[1] if dataset.schema.classes else np.column_stack(part) for part in (total, leaves))
    units = evidence_units(dataset)[: max(len(dataset.schema.classes), 1)]
    return Weighting(
        dataset.weight_column, dataset.weights_are_counts, *map(rounded, (units, total_sums[0], leaf_sums))
    )


def evidence_units(dataset: Dataset) -> Array:
    """The weight that holds as much evidence as one row (Kish's Σw² / Σw), for each class and then unseen labels."""
    kinds, weights = len(dataset.schema.classes) + 1, dataset.weights
    if weights is None or dataset.weights_are_counts or not weights.any():
        return np.ones(kinds)
    y, largest = dataset.y if dataset.schema.classes else np.zeros(len(dataset), int), weights.max()
    sums, squares = (np.bincount(y, (weights / largest) ** power, kinds) for power in (1, 2))
    return np.asarray(np.divide(squares, sums, out=np.ones(kinds), where=squares > 0) * largest)


def rounded(sums: Array) -> Array:
    """Sums to twelve digits, which do not depend on the order in which they were added."""
    return round_to(sums.ravel(), magnitude(sums.ravel()) - 11).reshape(sums.shape)


def with_empty_leaves_filled(model: RuleModel, dataset: Dataset, options: Options) -> RuleModel:
    """Gives each leaf of a classification tree that no row reaches the class shares of the rows at its parent.

    C4.5 shares a row with a missing value among the branches, and a leaf may have held nothing but such fractions.
    """
    tree = model.members[0]
    if model.is_ensemble or not len(tree.leaves.labels) or tree.leaves.rows.all():
        return model
    totals, weights = tree.leaves.stats, row_weights(dataset, options)
    if weights is not None:
        reached = Predictor(model).leaves(dataset.columns, len(dataset), jobs=options.jobs)
        totals = _summarise(dataset, reached, tree.n_leaves, weights)[1]
    first, nodes = offsets(tree.is_leaf), np.flatnonzero(tree.is_leaf)

    def parent_totals(node: int) -> Array:
        ancestors = np.flatnonzero(tree.end[:node] > node)[::-1]
        sums = (totals[first[above] : first[tree.end[above]]].sum(axis=0) for above in ancestors)
        return np.asarray(next(parent for parent in sums if parent.any()))

    scores, labels, empty = tree.leaves.scores.copy(), tree.leaves.labels.copy(), np.flatnonzero(tree.leaves.rows == 0)
    parents = np.array([parent_totals(node) for node in nodes[empty]])
    own, shares = (part / part.sum(axis=1, keepdims=True) for part in (scores[empty], parents))
    differs = ~np.isclose(own, shares, atol=1e-4).all(axis=1)
    scores[empty[differs]] = np.rint(shares[differs] * SCALE)
    labels[empty[differs]] = scores[empty[differs]].argmax(axis=1)
    return replace(model, members=(replace(tree, leaves=replace(tree.leaves, scores=scores, labels=labels)),))


def _summarise(dataset: Dataset, reached: Array, leaves: int, weights: Array | None = None) -> tuple[Array, Array]:
    """Each leaf's rows or weight, and its class totals or its mean and deviation."""
    if classes := len(dataset.schema.classes):
        counts = np.bincount(reached * np.int64(classes) + dataset.y, weights, leaves * classes).reshape(-1, classes)
        return counts.sum(axis=1), counts
    order = np.argsort(dataset.y)  # Sums then do not depend on the order of the rows.
    exponent = math.frexp(np.abs(dataset.y).max())[1]
    reached, y = reached[order], np.ldexp(dataset.y[order], -exponent)
    rows = np.bincount(reached, None if weights is None else weights[order], leaves)

    def means(values: Array) -> Array:
        sums = np.bincount(reached, values if weights is None else values * weights[order], leaves)
        return np.asarray(sums / np.where(rows > 0, rows, 1))

    mean = means(y)
    deviation = np.sqrt(means((y - mean[reached]) ** 2))
    deviation = np.where(deviation > 1e-13 * np.abs(mean), deviation, 0)
    return rows, rounded(np.ldexp(np.column_stack([mean, deviation]), exponent))
