"""Learns an alert set: a rule list in which every rule but the last flags the positive class."""

import math
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.learn.alerts.covering import Limits, covering_rules, flagged_by, size_of
from rulegen.learn.alerts.extensions import EVENTS, WEIGHT, BinnedEvents
from rulegen.learn.folds import design_effect
from rulegen.learn.options import Options, Progress
from rulegen.learn.positive import positive_class
from rulegen.learn.rule_list.binned_data import bin_columns
from rulegen.learn.rule_list.clauses import Among, Between, Clause, ReachingRows, Rule
from rulegen.learn.rule_list.distillation import Teacher, useful_columns
from rulegen.learn.rule_list.examples import Target, counted_rows, weights_of
from rulegen.learn.rule_list.rule_answers import rule_model
from rulegen.learn.rule_list.tidying import reworded_rule
from rulegen.learn.sufficient_statistics import on_sum_grid
from rulegen.learn.support import with_leaf_support
from rulegen.notes import Note
from rulegen.rules.rule_model import RuleModel

_TEACHER_SHARE, _MOST_TAUGHT_ROWS = 0.5, 100_000
"""A row's expected events are its label, blended in this share with the answer of a teacher that did not see it."""
_FLATTERY = 0.3
"""The standard errors by which a rule of one condition overstates its precision, as measured on held-out rows."""
_PENALTY, _PENALTY_PER_EVENT = 0.5, 0.0007
_PRICES = 7
_LEAST_ROWS, _MOST_RULES, _MOST_CONDITIONS = 5, 50, 6


def learn_alert_set(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    rows, positive = counted_rows(dataset), positive_class(dataset, options) or 0
    target, rules = Target.of(rows, options), list[Rule]()
    if rows.columns and rows.y.min() < rows.y.max():
        progress("Searching for rules", 0.0)
        rows = useful_columns(rows, options)[0]
        rules = _alert_rules(rows, target, positive, options)
    model = rule_model(rules, rows, target, dataset.schema)
    tree, labels = model.members[0], np.array([positive] * len(rules) + [1 - positive], np.int32)
    tree = replace(tree, leaves=replace(tree.leaves, labels=labels))
    notes = () if rules else (_shortfall_note(options),)
    return with_leaf_support(replace(model, members=(tree,), notes=notes), dataset, options.jobs)


def _alert_rules(dataset: Dataset, target: Target, positive: int, options: Options) -> list[Rule]:
    """The rules, the most precise first."""
    weights, labels = on_sum_grid(weights_of(dataset)), dataset.y == positive
    risks = labels.astype(float)
    if len(dataset) <= _MOST_TAUGHT_ROWS:
        held_out = Teacher(dataset, bin_columns(dataset, options.jobs), target, options).held_out[:, positive]
        risks += _TEACHER_SHARE * (held_out.round(4).clip(0, 1) - risks)
    data, rate = BinnedEvents(dataset, weights, weights * risks), float(np.average(labels, weights=weights))
    limits = _limits(dataset, data, options)
    highest = max(limits.precision, min(rate / (options.budget or 1), 0.9), rate)
    rules = covering_rules(data, limits, np.geomspace(highest, rate / 2, _PRICES))

    def precision(flagged: Array) -> float:
        return float(weights @ (labels & flagged) / (weights @ flagged))

    def keeps_limits(rules: list[Rule]) -> bool:
        flagged = flagged_by(rules, data)
        estimated = limits.is_precise(data.sums(flagged), sum(map(size_of, rules)))
        return bool(estimated) and precision(flagged) >= limits.precision

    # The search reads expected events, and the real ones must reach the precision too.
    rules = sorted(rules, key=lambda rule: -precision(flagged_by([rule], data)))
    kept: list[Rule] = []
    for rule in rules:
        added = flagged_by([rule], data) & ~flagged_by(kept, data)
        if np.count_nonzero(added) >= limits.least_rows and keeps_limits([rule]):
            kept.append(rule)
    while kept and not keeps_limits(kept):
        kept.pop()
    ways = np.zeros(len(dataset.columns), np.int8)
    return [reworded_rule(_merged(rule), ReachingRows(dataset.columns), dataset.schema.features, ways) for rule in kept]


def _limits(dataset: Dataset, data: BinnedEvents, options: Options) -> Limits:
    precision, weights = options.min_precision or 0.0, data.stats[WEIGHT]
    unit = weights @ weights / weights.sum() * design_effect(dataset)  # The weight that counts as one row of evidence.
    return Limits(
        precision=precision,
        flattery=_FLATTERY * math.sqrt(unit * precision * (1 - precision)),
        most_weight=(options.budget or 1) * weights.sum(),
        least_rows=options.min_leaf or _LEAST_ROWS,
        most_rules=options.max_rules - 1 if options.max_rules else _MOST_RULES,
        most_conditions=options.max_conditions or _MOST_CONDITIONS,
        penalty=(options.simplicity or 1) * (_PENALTY * unit + _PENALTY_PER_EVENT * data.stats[EVENTS].sum()),
    )


def _merged(rule: Rule) -> Rule:
    """The rule with one clause on each column."""
    merged: dict[int, Clause] = {}
    for clause in rule:
        other = merged.get(clause.column, clause)
        if isinstance(clause, Between) and isinstance(other, Between):
            clause = replace(clause, low=max(clause.low, other.low), high=min(clause.high, other.high))
        elif isinstance(clause, Among) and isinstance(other, Among):
            clause = replace(clause, codes=np.intersect1d(clause.codes, other.codes))
        merged[clause.column] = replace(clause, or_missing=clause.or_missing and other.or_missing)
    return tuple(merged.values())


def _shortfall_note(options: Options) -> Note:
    wanted = [f"would reach a precision of {100 * p:g}% on new rows" for p in [options.min_precision] if p]
    wanted += [f"singles out events within {100 * share:g}% of the rows" for share in [options.budget] if share]
    return Note("model", f"No rule was found that {' and '.join(wanted)}, so nothing is flagged.")
