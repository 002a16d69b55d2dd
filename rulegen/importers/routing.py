"""Rewrites a source's splits as tests on raw columns that send every value the same way."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.source import Input, Source, SourceTree, refusal
from rulegen.rules.ast import Column, Condition, In, Leaf, Missing, Range, Scores
from rulegen.rules.convert import outline_to_tree
from rulegen.rules.flat import Tree
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.rules.schema import Feature, Schema, Unseen

Branches = list[tuple[Condition | None, int]]
"""A decision: each test with the source's node that it leads to. The last has no test, and may be the only one."""

_BELOW_ZERO = -math.ulp(0.0)
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


def convert(source: Source, schema: Schema) -> RuleModel:
    if not source.trees:
        raise refusal("a model that has no trees")
    router = _Router(source, schema)
    members = [router.flat_tree(tree) for tree in source.trees]
    base = _scores(np.array(source.base)).tolist() if schema.classes else source.base
    model = RuleModel(schema, tuple(members), source.link, tuple(base), algo=source.library)
    for number, tree in enumerate(members):
        leaves = tree.leaves
        if model.is_ensemble:
            leaves = replace(leaves, labels=leaves.labels[:0])
        else:
            leaves = replace(leaves, stats=np.zeros((tree.n_leaves, len(schema.classes) or 2), leaves.stats.dtype))
        members[number] = replace(tree, leaves=leaves)
    return replace(model, members=tuple(members))


def boundaries(given: Input, thresholds: Array) -> Array:
    """For each threshold, the largest float64 whose input is at most that, or -inf if there is none.

    It bisects the floats on the source's own arithmetic, since inverting a scaler or a cast by algebra misses by a few.
    """

    def floats(ranks: Array) -> Array:
        return np.asarray(np.copysign(np.abs(ranks).view(np.float64), ranks))

    low, high = np.full(len(thresholds), -_INFINITY_BITS), np.full(len(thresholds), _INFINITY_BITS + 1)
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        holds = given.of(floats(middle)) <= thresholds
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return floats(low)


class _Router:
    def __init__(self, source: Source, schema: Schema) -> None:
        self.schema = schema
        self.features = [schema.features[given.column] for given in source.inputs]
        self.levels = cache(lambda at: _levels(source.inputs[at], self.features[at]))
        thresholds: dict[int, set[float]] = defaultdict(lambda: {_BELOW_ZERO, 0.0})
        for tree in source.trees:
            for left, at, threshold in zip(tree.left, tree.input, tree.threshold, strict=False):
                if left >= 0 and self.features[at].kind == "number":
                    thresholds[at].add(threshold)
        self.boundaries: dict[int, dict[float, float]] = {}
        for at, cuts in thresholds.items():
            found = boundaries(source.inputs[at], np.array(list(cuts)))
            found = np.floor(found) if self.features[at].whole else found
            self.boundaries[at] = dict(zip(cuts, found.tolist(), strict=True))

    def flat_tree(self, tree: SourceTree) -> Tree:
        return outline_to_tree(self._outline(tree), self.schema, tree.only_class)

    def _outline(self, tree: SourceTree) -> Iterator[tuple[int, Condition | None, Leaf | None]]:
        """Yields the nodes in preorder. A split that sends every value one way is left out."""
        sizes, classes = _sizes(tree), self.schema.classes
        outputs = np.where(np.array(tree.left)[:, None] < 0, tree.outputs, 0.0)
        values, labels = (_scores(outputs) if classes else outputs).tolist(), outputs.argmax(axis=1).tolist()
        stack: list[tuple[int, Condition | None, int]] = [(0, None, 0)]
        while stack:
            depth, test, node = stack.pop()
            if tree.left[node] < 0:
                yield depth, test, Leaf(0, Scores(tuple(values[node]), labels[node]) if classes else values[node][0])
                continue
            is_number = self.features[tree.input[node]].kind == "number"
            branches = self._by_number(tree, node, sizes) if is_number else self._by_category(tree, node)
            if len(branches) == 1:
                stack.append((depth, test, branches[0][1]))
            else:
                yield depth, test, None
                stack.extend((depth + 1, *branch) for branch in reversed(branches))

    def _by_category(self, tree: SourceTree, node: int) -> Branches:
        """Lists the categories that go the other way from an unseen one."""
        feature, levels = self.features[tree.input[node]], self.levels(tree.input[node])
        left = np.isin(levels, tree.left_codes[node]) if node in tree.left_codes else levels <= tree.threshold[node]
        left[np.isnan(levels) | ((levels == 0) & (node in tree.zero_is_missing))] = tree.missing_left[node]
        listed, others = (tree.right[node], tree.left[node]) if left[-2] else (tree.left[node], tree.right[node])
        values = tuple(feature.values[code] for code in np.flatnonzero(left[:-2] != left[-2]).tolist())
        or_missing = bool(left[-1] != left[-2])
        if values:
            return [(In(feature.name, values, or_missing=or_missing), listed), (None, others)]
        return [(Missing(feature.name), listed), (None, others)] if or_missing else [(None, others)]

    def _by_number(self, tree: SourceTree, node: int, sizes: list[int]) -> Branches:
        at, threshold, left, right = tree.input[node], tree.threshold[node], tree.left[node], tree.right[node]
        name, cuts, imputed = self.features[at].name, self.boundaries[at], self.levels(at).item(-1)
        if node in tree.left_codes:
            raise refusal(f"the column {name!r}: the model reads it both as numbers and as categories")
        stays_missing = math.isnan(imputed) or (imputed == 0 and node in tree.zero_is_missing)
        missing = left if (tree.missing_left[node] if stays_missing else imputed <= threshold) else right
        # Each piece of the number line is given by its upper end, with the child that it goes to.
        pieces = [(cuts[threshold], left), (math.inf, right)]
        if node in tree.zero_is_missing:
            below, zero, cut = cuts[_BELOW_ZERO], cuts[0.0], cuts[threshold]
            pieces = [
                (min(cut, below), left),
                (below, right),
                (zero, left if tree.missing_left[node] else right),
                *pieces,
            ]
        ranges: list[tuple[float, float, int]] = []
        for high, child in pieces:
            low = ranges[-1][1] if ranges else -math.inf
            if high > low:
                ranges.append((ranges.pop()[0] if ranges and ranges[-1][2] == child else low, high, child))
        if len(ranges) == 1:
            only = ranges[0][2]
            return [(None, only)] if missing == only else [(Missing(name), missing), (None, only)]
        # A test has no "or", so a child with two ranges is written twice. That is done to the smaller child.
        tested, other = (left, right) if len(ranges) == 2 or sizes[left] <= sizes[right] else (right, left)
        branches: Branches = []
        for low, high, child in ranges:
            if child == tested:
                ends = (None if math.isinf(end) else end for end in (low, high))
                branches.append(
                    (Range(Column(name), next(ends), next(ends), missing == tested and not branches), child)
                )
        return [*branches, (None, other)]


def _levels(given: Input, feature: Feature) -> Array:
    """What the trees see for each of a column's categories, then for an unseen one, then for a missing value."""
    if given.categories is None:  # Numbers, which have no categories, or truth values taken as 0 and 1.
        return given.of(np.array([*feature.values, np.nan, np.nan], np.float64))
    return given.of(np.array([*feature.values, Unseen(), np.nan], object))


def _sizes(tree: SourceTree) -> list[int]:
    """The number of nodes under each node, itself included. It refuses a damaged file whose nodes form no tree."""
    order = [0]
    for node in order:
        if tree.left[node] >= 0:
            order += tree.left[node], tree.right[node]
        if len(order) > len(tree.left) or node < 0:
            raise refusal("this model: its nodes do not form a tree")
    sizes = [1] * len(tree.left)
    for node in reversed(order):
        if tree.left[node] >= 0:
            sizes[node] += sizes[tree.left[node]] + sizes[tree.right[node]]
    return sizes


def _scores(values: Array) -> Array:
    """Converts probabilities or logits to integer scores."""
    scores = np.rint(values * SCALE)
    if not (np.abs(scores) < 2**31).all():
        raise refusal(f"a logit beyond {2**31 // SCALE:,}, which a class score cannot hold")
    return np.asarray(scores, np.int64)
