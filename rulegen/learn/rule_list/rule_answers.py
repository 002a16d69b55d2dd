"""Gives each rule its answer from the real rows that it takes, and builds the model."""

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.learn.rule_list.clauses import Rule, first_match
from rulegen.learn.rule_list.examples import Target, weights_of
from rulegen.learn.tree.assemble import shares
from rulegen.learn.tree.single_tree import importance
from rulegen.notes import Note
from rulegen.rules.ast import All, Decision, Leaf, Node, Output, Scores, Test
from rulegen.rules.convert import to_tree
from rulegen.rules.rule_model import Link, RuleModel
from rulegen.rules.schema import Feature, Schema


def rule_model(
    rules: list[Rule], dataset: Dataset, target: Target, schema: Schema, falling: int | None = None
) -> RuleModel:
    """The rules speak of the dataset's columns, which may be only some of the schema's. See `rule_outputs` too."""
    owner = first_match(rules, dataset)
    totals = rule_totals(dataset, target, owner, len(rules) + 1)
    outputs, features = rule_outputs(totals, target, falling), dataset.schema.features
    gains = column_gains([[clause.column for clause in rule] for rule in rules], totals, target, len(features))
    leaves = [Leaf(number, output) for number, output in enumerate(outputs, 1)]
    branches = tuple((_test(rule, features, gains), leaf) for rule, leaf in zip(rules, leaves, strict=False))
    root: Node = Decision(branches, leaves[-1]) if rules else leaves[-1]
    by_feature = np.zeros(len(schema.features))
    by_feature[[schema.positions[feature.name] for feature in features]] = gains
    link: Link = "sum" if target.regression else "share"
    notes = _ranking_note(outputs, totals, schema) if rules and schema.classes else ()
    return RuleModel(
        schema, (to_tree(root, schema),), link, importance=importance(by_feature), notes=notes, rule_list=True
    )


def rule_totals(dataset: Dataset, target: Target, owner: Array, rules: int) -> Array:
    """By rule, the weight of each class; or the weight and the weighted target. Costs play no part."""
    weights = weights_of(dataset)
    if target.regression:
        return np.column_stack(
            [np.bincount(owner, part, rules) for part in (weights, weights * target.scaling.scaled(dataset.y))]
        )
    classes = len(target.class_costs)
    return np.bincount(owner * np.int64(classes) + dataset.y, weights, rules * classes).reshape(rules, classes)


def rule_outputs(totals: Array, target: Target, falling: int | None = None) -> list[Output]:
    """Each rule's answer. Where the mean of the statistic `falling` rises, the rules are pooled and share one."""
    if target.regression:
        totals = np.where(totals[:, :1] > 0, totals, totals.sum(axis=0))  # A given rule may take no row.
        means = totals[:, 1] / totals[:, 0]
        means = means if falling is None else in_order_of(-np.arange(len(means)), means, totals[:, 0])
        return list(target.scaling.restored(means).tolist())
    smoothed = smoothed_counts(totals, falling)
    scores = shares(smoothed)
    labels = (smoothed * target.class_costs if np.ptp(target.class_costs) else scores).argmax(axis=1)
    return list(map(Scores, map(tuple, scores.tolist()), labels.tolist()))


def smoothed_counts(totals: Array, falling: int | None = None) -> Array:
    """Adds one more row to each rule's class counts, shared out like the whole table's classes.

    That moves a small rule's rate the most, perhaps past its neighbour's. So if a class's rate falls down the list, or
    the class is named as `falling`, neighbours that would break the order are pooled.
    """
    smoothed, sizes = totals + totals.sum(axis=0) / totals.sum(), totals.sum(axis=1)
    if falling is None and totals.shape[1] == 2 and sizes.all():
        falling = next((kind for kind in range(2) if (np.diff(totals[:, kind] / sizes) <= 0).all()), None)
    if falling is None:
        return np.asarray(smoothed)
    rates = in_order_of(-np.arange(len(totals)), smoothed[:, falling] / (sizes + 1), sizes + 1)
    return np.column_stack([1 - rates, rates] if falling else [rates, 1 - rates])


def in_order_of(old: Array, new: Array, weights: Array) -> Array:
    """The values nearest to `new` that rank the rules as `old` does.

    This is isotonic regression by pooling adjacent violators. Rules that were equal stay equal.
    """
    ranks = np.unique(old, return_inverse=True)[1]
    blocks: list[Array] = []
    for total, weight in zip(np.bincount(ranks, new * weights), np.bincount(ranks, weights), strict=True):
        block = np.array([total, weight, 1])
        while blocks and blocks[-1][0] / blocks[-1][1] > block[0] / block[1]:
            block += blocks.pop()
        blocks.append(block)
    totals, sizes, lengths = np.array(blocks).T
    return np.asarray((totals / sizes).repeat(lengths.astype(int))[ranks])


def column_gains(rules: list[list[int]], totals: Array, target: Target, columns: int) -> Array:
    """The impurity that each rule removes by parting its rows from the later ones, shared among its columns."""

    def purity(totals: Array) -> Array:
        if target.regression:
            return np.asarray(totals[:, 1] ** 2 / np.maximum(totals[:, 0], 1e-300))
        return np.asarray((totals**2).sum(axis=1) / np.maximum(totals.sum(axis=1), 1e-300))

    onward = purity(np.cumsum(totals[::-1], axis=0)[::-1])
    gains = np.zeros(columns)
    for rule, gain in zip(rules, np.maximum(purity(totals)[:-1] + np.diff(onward), 0), strict=True):
        gains[rule] += gain / len(rule)
    return gains


def _test(rule: Rule, features: tuple[Feature, ...], gains: Array) -> Test:
    """Every rule names its columns in the same order, the most important first."""
    clauses = sorted(rule, key=lambda clause: (-gains[clause.column], clause.column))
    conditions = tuple(clause.condition(features[clause.column]) for clause in clauses)
    return All(conditions) if conditions[1:] else conditions[0]


def _ranking_note(outputs: list[Output], totals: Array, schema: Schema) -> tuple[Note, ...]:
    labels = {output.label for output in outputs if isinstance(output, Scores)}
    if len(labels) > 1:
        return ()
    label = labels.pop()
    risks = 1 - totals[:, label] / totals.sum(axis=1)
    others = [repr(str(value)) for code, value in enumerate(schema.classes) if code != label]
    other = others[0] if len(others) == 1 else "another class"
    return (
        Note(
            "model",
            f"Every rule predicts {str(schema.classes[label])!r}, so the list ranks segments by risk: "
            f"{other} runs from {risks.max():.1%} of training rows in rule {risks.argmax() + 1} "
            f"to {risks.min():.1%} in rule {risks.argmin() + 1}.",
        ),
    )
