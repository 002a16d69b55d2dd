"""Rewrites a source's splits as tests on raw columns that send every value the same way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.source import Input, Source, SourceTree, refusal
from rulegen.rules import flat
from rulegen.rules.schema import Feature, Schema, Unseen

SPLIT = np.dtype(
    [
        ("left", "i8"),
        ("right", "i8"),
        ("input", "i8"),
        ("threshold", "f8"),
        ("missing_left", "?"),
        ("zero_is_missing", "?"),
    ]
)
"""A node of a `SourceTree`, numbered among the nodes of all the trees."""

TEST = np.dtype(
    [
        ("yes", "i8"),
        ("no", "i8"),
        ("kind", "i1"),
        ("column", "i4"),
        ("low", "f8"),
        ("high", "f8"),
        ("or_missing", "?"),
        ("set", "i8"),
    ]
)
"""A condition as in `flat.Conditions`, with the nodes that it leads to. They are negative at a leaf, and equal where
nothing is left to test."""

_BELOW_ZERO = np.nextafter(0.0, -1)
_INFINITY_BITS = int(np.float64(np.inf).view(np.int64))


@dataclass(frozen=True, eq=False)
class Routing:
    """The nodes of all the source's trees in its own order, and then any that were added. Two may share a child."""

    tests: Array
    roots: Array
    sets: list[list[int]]
    """The positions of the categories that a test's `set` lists. The first is empty."""


def route(source: Source, schema: Schema) -> Routing:
    splits, roots, left_codes = _joined(source.trees, len(source.inputs))
    tests = np.zeros(len(splits), TEST)
    tests["yes"], tests["no"], tests["low"], tests["high"] = splits["left"], splits["right"], -np.inf, np.inf
    sizes = subtree_sizes(splits["left"], splits["right"], roots) if splits["zero_is_missing"].any() else None
    by_set = np.zeros(len(splits), bool)
    by_set[list(left_codes)] = True
    inner = np.flatnonzero(splits["left"] >= 0)
    inner = inner[np.argsort(splits["input"][inner], kind="stable")]
    starts = np.searchsorted(splits["input"][inner], np.arange(1, len(source.inputs)))
    parts, count = [tests], len(tests)
    sets: list[list[int]] = [[]]
    for given, nodes in zip(source.inputs, np.split(inner, starts), strict=True):
        if not len(nodes):
            continue
        feature = schema.features[given.column]
        if feature.kind == "category":
            codes = {at: left_codes[int(nodes[at])] for at in np.flatnonzero(by_set[nodes]).tolist()}
            own = _by_category(splits[nodes], codes, _levels(given, feature), sets)
        elif by_set[nodes].any():
            raise refusal(f"the column {feature.name!r}: the model reads it both as numbers and as categories")
        else:
            own = _by_number(splits[nodes], given, feature, sizes, count)
            own = _without_empty_ranges(_missing_as_otherwise(own) if len(roots) > 1 else own)
        own["column"] = given.column
        tests[nodes] = own[: len(nodes)]
        parts.append(own[len(nodes) :])
        count += len(parts[-1])
    return Routing(np.concatenate(parts), roots, sets)


def boundaries(given: Input, thresholds: Array) -> Array:
    """For each threshold, the largest float64 whose input is at most that, or -inf if there is none.

    It bisects the floats on the source's own arithmetic, since inverting a scaler or a cast by algebra misses by a few.
    """

    def floats(ranks: Array) -> Array:
        return np.asarray(np.copysign(np.abs(ranks).view(np.float64), ranks))

    distinct, positions = np.unique(thresholds, return_inverse=True)
    low, high = np.full(len(distinct), -_INFINITY_BITS), np.full(len(distinct), _INFINITY_BITS + 1)
    for _ in range(64):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        holds = given.of(floats(middle)) <= distinct
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return np.asarray(floats(low)[positions])


def levels_from(yes: Array, no: Array, roots: Array) -> list[Array]:
    """The nodes at each depth, in breadth-first order. A node that two others lead to comes twice."""
    levels = [roots]
    while len(inner := levels[-1][yes[levels[-1]] >= 0]):
        levels.append(np.column_stack([yes[inner], no[inner]]).ravel())
    return levels


def subtree_sizes(yes: Array, no: Array, roots: Array) -> Array:
    """The number of nodes under each node, itself included."""
    sizes = np.ones(len(yes), np.int64)
    for level in reversed(levels_from(yes, no, roots)):
        inner = level[yes[level] >= 0]
        sizes[inner] = 1 + sizes[yes[inner]] + sizes[no[inner]]
    return sizes


def _joined(trees: Sequence[SourceTree], inputs: int) -> tuple[Array, Array, dict[int, Sequence[int]]]:
    """The splits of all the trees, their roots, and their `left_codes`. It refuses the nodes of a damaged file."""
    counts = np.array([len(tree.outputs) for tree in trees])
    roots, splits = np.cumsum(counts) - counts, np.zeros(counts.sum(), SPLIT)
    left_codes = {}
    for tree, root in zip(trees, roots.tolist(), strict=True):
        for name in SPLIT.names or ():
            splits[name][root : root + len(tree.outputs)] = getattr(tree, name)
        left_codes.update({root + node: codes for node, codes in tree.left_codes.items()})
    inner = np.flatnonzero(splits["left"] >= 0)
    owner, tested = np.repeat(np.arange(len(trees)), counts)[inner], splits["input"][inner]
    children = np.array([splits["left"][inner], splits["right"][inner]])
    in_range = ((children > 0) & (children < counts[owner]) & (tested >= 0) & (tested < inputs)).all()
    splits["left"][inner], splits["right"][inner] = children = children + roots[owner]
    if not (counts.all() and in_range and np.bincount(children.ravel()).max(initial=0) <= 1):
        raise refusal("this model: it is damaged, and its nodes form no tree or name a column that it lacks")
    return splits, roots, left_codes


def _levels(given: Input, feature: Feature) -> Array:
    """What the trees see for each of a column's categories, then for an unseen one, then for a missing value."""
    if given.categories is None:  # Truth values, which are taken as 0 and 1.
        return given.of(np.array([*feature.values, np.nan, np.nan], np.float64))
    return given.of(np.array([*feature.values, Unseen(), np.nan], object))


def _by_category(splits: Array, left_codes: dict[int, Sequence[int]], levels: Array, sets: list[list[int]]) -> Array:
    """Makes tests that list the categories that go the other way from an unseen one, and adds their lists to `sets`."""
    numbers: dict[frozenset[int], int] = {}
    ways = np.unique(splits["threshold"], return_inverse=True)[1]
    for at, codes in left_codes.items():
        ways[at] = ~numbers.setdefault(frozenset(codes), len(numbers))
    flags = 2 * splits["missing_left"] + splits["zero_is_missing"]
    _, distinct, positions = np.unique(4 * ways + flags, return_index=True, return_inverse=True)
    left = levels <= splits["threshold"][distinct, None]
    seen, code_sets = levels.tolist(), list(numbers)
    for row in np.flatnonzero(ways[distinct] < 0):
        left[row] = list(map(code_sets[~ways[distinct[row]]].__contains__, seen))
    is_missing = np.isnan(levels) | ((levels == 0) & splits["zero_is_missing"][distinct, None])
    left = np.where(is_missing, splits["missing_left"][distinct, None], left)
    listed = left != left[:, [-2]]
    tests = np.zeros(len(splits), TEST)
    tests["low"], tests["high"], tests["set"] = -np.inf, np.inf, len(sets) + positions
    sets += (row.nonzero()[0].tolist() for row in listed[:, :-2])
    _lead(tests, splits, ~left[positions, -2])
    has_values, has_missing = listed[:, :-2].any(axis=1)[positions], listed[positions, -1]
    tests["kind"], tests["or_missing"] = np.where(has_values, flat.IN, flat.MISSING), has_values & has_missing
    tests["yes"] = np.where(has_values | has_missing, tests["yes"], tests["no"])
    return tests


def _by_number(splits: Array, given: Input, feature: Feature, sizes: Array | None, first_added: int) -> Array:
    """Makes a test of a range for each split, and then those that some need as a second, from node `first_added` on."""
    found = boundaries(given, np.append(splits["threshold"], [_BELOW_ZERO, 0.0]))
    found = np.floor(found) if feature.whole else found
    cuts, (below, zero) = found[:-2], found[-2:]
    imputed = given.of(np.array([np.nan])).item()
    stays_missing = np.isnan(imputed) | ((imputed == 0) & splits["zero_is_missing"])
    missing_left = np.where(stays_missing, splits["missing_left"], imputed <= splits["threshold"])
    tests = np.zeros(len(splits), TEST)
    tests["kind"], tests["low"], tests["high"], tests["or_missing"] = flat.RANGE, -np.inf, cuts, missing_left
    tests["yes"], tests["no"] = splits["left"], splits["right"]
    strays = splits["zero_is_missing"] & (splits["missing_left"] != (splits["threshold"] >= 0))
    if sizes is None or below == zero or not strays.any():
        return tests
    # Where zero does not go the way of its neighbours, three cuts send the numbers left, right, left and right. A test
    # has no "or", so one child is tested for twice and written twice: the smaller, unless a range of one is empty.
    splits, at = splits[strays], np.flatnonzero(strays)
    lowest, middle, highest = np.sort(np.broadcast_arrays(cuts[at], below, zero), axis=0)
    left = (middle == highest) | ((lowest != middle) & (sizes[splits["left"]] <= sizes[splits["right"]]))
    first, second = tests[at], tests[at]
    _lead(first, splits, left)
    _lead(second, splits, left)
    first["no"], first["or_missing"], second["or_missing"] = (
        first_added + np.arange(len(at)),
        missing_left[at] == left,
        False,
    )
    first["low"], first["high"] = np.where(left, -np.inf, highest), np.where(left, lowest, np.inf)
    second["low"], second["high"] = np.where(left, middle, lowest), np.where(left, highest, middle)
    tests[at] = first
    return np.concatenate([tests, second])


def _lead(tests: Array, splits: Array, left_if_true: Array) -> None:
    """Gives the tests the children of their splits."""
    tests["yes"] = np.where(left_if_true, splits["left"], splits["right"])
    tests["no"] = np.where(left_if_true, splits["right"], splits["left"])


def _missing_as_otherwise(tests: Array) -> Array:
    """Turns each "at most x, or missing" into "above x" with its sides exchanged, which is shorter in SQL."""
    at = np.flatnonzero(tests["or_missing"] & (tests["low"] == -np.inf))
    tests["yes"][at], tests["no"][at] = tests["no"][at], tests["yes"][at]
    tests["low"][at], tests["high"][at], tests["or_missing"][at] = tests["high"][at], np.inf, False
    return tests


def _without_empty_ranges(tests: Array) -> Array:
    """Where every number goes one way, leaves a test for a missing value, or else nothing to test."""
    is_full = (tests["low"] == -np.inf) & (tests["high"] == np.inf)
    at = np.flatnonzero(is_full | (tests["low"] >= tests["high"]))
    yes, no = tests["yes"][at], tests["no"][at]
    tests["yes"][at], tests["no"][at] = np.where(tests["or_missing"][at], yes, no), np.where(is_full[at], yes, no)
    tests["kind"][at], tests["low"][at], tests["high"][at], tests["or_missing"][at] = (
        flat.MISSING,
        -np.inf,
        np.inf,
        False,
    )
    return tests
