"""Builds an imported model's trees as flat arrays, all at once and a level at a time, since a forest may be large."""

from itertools import chain

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.importers.routing import levels_from, route, subtree_sizes
from rulegen.importers.source import Source, refusal
from rulegen.rules.binary_forks import follow
from rulegen.rules.flat import Conditions, Leaves, Tree
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.rules.schema import Schema


def convert(source: Source, schema: Schema) -> RuleModel:
    if not source.trees:
        raise refusal("a model that has no trees")
    routing = route(source, schema)
    tests, outputs = routing.tests, np.concatenate([tree.outputs for tree in source.trees])
    yes, no = tests["yes"], tests["no"]
    kept = follow(np.where((yes == no) & (yes >= 0), yes, np.arange(len(tests))))  # Skips what tests nothing.
    yes, no, roots = np.where(yes < 0, yes, kept[yes]), kept[no * (yes >= 0)], kept[routing.roots]
    sizes = subtree_sizes(yes, no, roots)
    codes = offsets(np.array(list(map(len, routing.sets)))), np.fromiter(chain(*routing.sets), np.int32)
    alone = len(roots) == 1 and not source.base
    members = []
    for nodes, tree in zip(_in_preorder(yes, no, roots, sizes), source.trees, strict=True):
        is_inner = yes[nodes] >= 0
        # A decision's test belongs to its first branch, which is the next node.
        test_start = np.append(0, offsets(is_inner)[:-1]).astype(np.int32)
        end = (np.arange(len(nodes)) + sizes[nodes]).astype(np.int32)
        leaves = _leaves(outputs[nodes[~is_inner]], len(schema.classes), alone)
        members.append(Tree(end, test_start, _conditions(tests[nodes[is_inner]], *codes), leaves, tree.only_class))
    base = _scores(np.array(source.base)).tolist() if schema.classes else source.base
    return RuleModel(schema, tuple(members), source.link, tuple(base), algo=source.library)


def _in_preorder(yes: Array, no: Array, roots: Array, sizes: Array) -> list[Array]:
    """The nodes of each tree in preorder."""
    starts = offsets(sizes[roots])
    order, places = np.empty(starts[-1], np.int64), starts[:-1]
    for level in levels_from(yes, no, roots):
        order[places] = level
        is_inner = yes[level] >= 0
        first = places[is_inner] + 1
        places = np.column_stack([first, first + sizes[yes[level[is_inner]]]]).ravel()
    return np.split(order, starts[1:-1])


def _conditions(tests: Array, set_start: Array, set_codes: Array) -> Conditions:
    starts, lengths = set_start[tests["set"]], set_start[tests["set"] + 1] - set_start[tests["set"]]
    code_start = offsets(lengths)
    codes = set_codes[np.repeat(starts - code_start[:-1], lengths) + np.arange(code_start[-1])]
    kind, column, low, high, or_missing = (
        tests[name].copy() for name in ("kind", "column", "low", "high", "or_missing")
    )
    return Conditions(kind, column, low, high, or_missing, code_start.astype(np.int32), codes)


def _leaves(outputs: Array, classes: int, alone: bool) -> Leaves:
    """Leaves without counts. Only those of a tree that is `alone` have labels, and room for statistics."""
    stats = np.zeros((len(outputs), (classes or 2) * alone), np.int64 if classes else np.float64)
    labels = outputs.argmax(axis=1) if classes and alone else np.empty(0)
    scores = _scores(outputs) if classes else outputs
    return Leaves(scores, np.zeros(len(outputs), np.int64), stats, labels.astype(np.int32))


def _scores(values: Array) -> Array:
    """Converts probabilities or logits to integer scores."""
    scores = np.rint(values * SCALE)
    if not (np.abs(scores) < 2**31).all():
        raise refusal(f"a logit beyond {2**31 // SCALE:,}, which a class score cannot hold")
    return np.asarray(scores, np.int32)
