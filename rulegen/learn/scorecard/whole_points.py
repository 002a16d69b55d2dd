"""Turns a scorecard's fitted coefficients into whole points, and builds the model."""

import math
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.learn.decimals import magnitude, round_to
from rulegen.learn.options import Options
from rulegen.learn.rule_list.clauses import Rule, first_match
from rulegen.learn.rule_list.examples import Target, weights_of
from rulegen.learn.scorecard.bands import Item, banded
from rulegen.learn.tree.single_tree import importance
from rulegen.rules.ast import All, Decision, Leaf, Node, Scores, Test
from rulegen.rules.convert import to_tree
from rulegen.rules.flat import Tree
from rulegen.rules.rule_model import SCALE, Points, RuleModel
from rulegen.rules.schema import Feature

_DOUBLING = 10
"""The points that double the odds, unless the user scales the card."""
_LENDERS_POINTS, _LENDERS_ODDS, _LENDERS_DOUBLING = 600, 50, 20
_STEPS_IN_AN_ERROR = 10
"""A number's points are multiples of the largest power of ten that goes this many times into the usual error."""
_BASE_ROUNDS = 1000


def is_scaled(options: Options) -> bool:
    """Whether the user asked for lenders' scaling."""
    return (options.points, options.odds, options.pdo) != (None, None, None)


def scorecard_model(
    rules: list[Rule], coefficients: Array, error: float, dataset: Dataset, positive: int | None, options: Options
) -> RuleModel:
    """`coefficients` are rules by outputs, as logits or amounts. `error` is the usual error of a predicted number."""
    classes, scored = len(dataset.schema.classes), positive
    if not classes:
        exponent = max(int(magnitude(np.array(error / _STEPS_IN_AN_ERROR))), -300)
        unit = float(f"1e{exponent}")
    else:
        unit = round(SCALE * math.log(2) / (options.pdo or (_LENDERS_DOUBLING if is_scaled(options) else _DOUBLING)))
        coefficients = coefficients * SCALE
    if positive is not None:  # A lender's points are for the safe class. The search's were for the second.
        scored = 1 - positive if is_scaled(options) else positive
        coefficients = coefficients * (1 if scored else -1)
    items = _items(rules, np.rint(coefficients / unit).astype(np.int64), dataset, options)
    weights = weights_of(dataset)
    owners = [first_match(item.rules, dataset) for item in items]
    tables = [np.pad(item.points, ((0, 1), (0, 0))) for item in items]
    totals = sum(
        map(lambda table, owner: table[owner], tables, owners), np.zeros((len(dataset), coefficients.shape[1]))
    )

    spreads = [
        _spread(table, np.bincount(owner, weights, len(table))) for table, owner in zip(tables, owners, strict=True)
    ]
    by_column = np.zeros(len(dataset.columns))
    for item, spread in zip(items, spreads, strict=True):
        by_column[[clause.column for clause in item.rules[0]]] += spread**2 / len(item.rules[0])
    base: Array
    if classes:
        totals = totals * (np.arange(2) == scored) if classes == 2 else totals
        base = _class_base(totals * (unit / SCALE), dataset) * (SCALE / unit)
        base = np.rint(base - (np.median(base) if scored is None else base[1 - scored])) + _even_odds(options)
        base, scores = base.astype(np.int64) * unit, [table * unit for table in tables]
    else:
        mean = np.average(dataset.y / unit - totals[:, 0], weights=weights) * unit
        base = _amounts(np.array([mean]), exponent)
        scores = [_amounts(table.ravel() * unit, exponent)[:, None] for table in tables]
    order = sorted(range(len(items)), key=lambda at: (len(items[at].rules[0]) > 1, -round(spreads[at], 6)))
    members = tuple(_member(items[at].rules, scores[at], dataset, by_column, scored) for at in order)
    nothing = np.zeros((1, coefficients.shape[1]), base.dtype)
    return RuleModel(
        dataset.schema,
        members or (_member([], nothing, dataset, by_column, scored),),
        "softmax" if classes else "sum",
        base=tuple(base.tolist()),
        importance=importance(by_column),
        points=Points(float(unit), _head_starts(dataset, options, unit)),
    )


def check_scaling(dataset: Dataset, options: Options) -> None:
    if is_scaled(options) and len(dataset.schema.classes) != 2:
        raise RulegenError("--points, --odds and --pdo are for a target with two classes.")


def _items(rules: list[Rule], points: Array, dataset: Dataset, options: Options) -> list[Item]:
    """The rules of one column become bands, unless those would break --max-rules or --min-leaf."""
    kept = [at for at in range(len(rules)) if points[at].any()]
    items = [Item([rules[at]], points[[at]]) for at in kept if len(rules[at]) > 1]
    spare = (options.max_rules or math.inf) - len(kept)
    for column in sorted({rules[at][0].column for at in kept if len(rules[at]) == 1}):
        own = [at for at in kept if [clause.column for clause in rules[at]] == [column]]
        clauses, values = [rules[at][0] for at in own], dataset.columns[column]
        item = banded(clauses, points[own], dataset.schema.features[column], values)
        sizes = [np.count_nonzero(clause.holds(values)) for (clause,) in item.rules]
        if len(sizes) - len(own) > spare or (options.min_leaf and min(sizes, default=math.inf) < options.min_leaf):
            items += [Item([rules[at]], points[[at]]) for at in own]
        else:
            items, spare = [*items, item], spare - (len(sizes) - len(own))
    if points.shape[1] > 2:  # Points that all classes get change nothing, so most classes can get none.
        middle = (points.shape[1] - 1) // 2
        items = [replace(item, points=item.points - np.sort(item.points)[:, [middle]]) for item in items]
    return [item for item in items if item.points.any()]


def _spread(points: Array, weights: Array) -> float:
    """The standard deviation of the points that the rows get from one member."""
    deviations = points - np.average(points, axis=0, weights=weights)
    return math.sqrt(np.average((deviations**2).sum(axis=1), weights=weights))


def _class_base(logits: Array, dataset: Dataset) -> Array:
    """The logit to add to each class so that its mean probability is its share of the rows, by iterative scaling."""
    weights, base = weights_of(dataset), np.zeros(logits.shape[1])
    actual = np.maximum(np.bincount(dataset.y, weights, len(base)), 0.01 * weights.min())
    powers = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-200))
    for _ in range(_BASE_ROUNDS):
        factors = np.exp(base - base.max())
        step = np.log(actual / (factors * ((weights / (powers @ factors)) @ powers)))
        base += step
        if np.ptp(step) < 1e-4:
            break
    return base


def _even_odds(options: Options) -> int:
    """The total at which both classes are equally likely."""
    if not is_scaled(options):
        return 0
    points = _LENDERS_POINTS if options.points is None else options.points
    return round(points - (options.pdo or _LENDERS_DOUBLING) * math.log2(options.odds or _LENDERS_ODDS))


def _head_starts(dataset: Dataset, options: Options, unit: float) -> tuple[int, ...]:
    """The points by which costs favour each class: the label is then the one with the least expected cost."""
    costs = Target.of(dataset, options).class_costs
    if not costs.any():
        return ()
    starts = np.rint(np.log(np.maximum(costs / costs[costs > 0].min(), 1)) * (SCALE / unit)).astype(np.int64)
    return tuple(starts.tolist()) if starts.any() else ()


def _amounts(values: Array, exponent: int) -> Array:
    return round_to(values, np.full(len(values), exponent))


def _member(rules: list[Rule], scores: Array, dataset: Dataset, by_column: Array, scored: int | None) -> Tree:
    outputs = [Scores(tuple(row)) if dataset.schema.classes else row[0] for row in scores.tolist()]
    leaves = [Leaf(at + 1, output) for at, output in enumerate(outputs)]
    tests = [_test(rule, dataset.schema.features, by_column) for rule in rules]
    root: Node = Decision(tuple(zip(tests, leaves, strict=False)), leaves[-1]) if rules else leaves[-1]
    return to_tree(root, dataset.schema, scored)


def _test(rule: Rule, features: tuple[Feature, ...], by_column: Array) -> Test:
    """Every rule names its columns in the same order, the most important first."""
    clauses = sorted(rule, key=lambda clause: (-round(by_column[clause.column], 6), clause.column))
    conditions = tuple(clause.condition(features[clause.column]) for clause in clauses)
    return All(conditions) if conditions[1:] else conditions[0]
