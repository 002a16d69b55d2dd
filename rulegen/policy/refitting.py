"""Keeps a model's conditions, and takes its counts, probabilities and learned answers from other rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.data import DataOptions, Dataset, Table, lasting_notes, prepare
from rulegen.data.infer.column_types import is_missing
from rulegen.errors import RulegenError, did_you_mean
from rulegen.learn.learning import provenance_of
from rulegen.learn.options import Options
from rulegen.learn.positive import class_named, positive_class
from rulegen.learn.rule_list.examples import Target
from rulegen.learn.rule_list.rule_answers import in_order_of, smoothed_counts
from rulegen.learn.scorecard.refit_points import with_refitted_points
from rulegen.learn.sufficient_statistics import row_weights
from rulegen.learn.support import support_of, weighting_of, with_leaf_support
from rulegen.learn.tree.assemble import shares
from rulegen.learn.tree.single_tree import importance
from rulegen.notes import Note, listed
from rulegen.policy.profile import with_profile
from rulegen.report.render.layout import percent
from rulegen.report.scores.alerts import alert_figures, learned_as_alerts
from rulegen.report.scores.rule_stats import LeafFigures
from rulegen.report.scores.scored_rows import scored_rows
from rulegen.rules.ast import Decision, Leaf, Node, Output, Scores
from rulegen.rules.convert import to_tree
from rulegen.rules.display.wording import amount_words, counted, value_words
from rulegen.rules.file.rule_binding import bind
from rulegen.rules.file.rule_syntax import WrittenPolicy, excerpt
from rulegen.rules.file.training_records import FIXED
from rulegen.rules.flat import LINEAR, Tree
from rulegen.rules.reachability import unreachable_rules
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import text_of
from rulegen.runtime import Predictor


@dataclass(frozen=True, eq=False)
class Refitted:
    model: RuleModel
    notes: tuple[Note, ...]
    """What reading found, and what changed."""


def refit(model: RuleModel, table: Table, weight: Any = None) -> Refitted:
    if (model.is_ensemble and not model.points) or model.members[0].leaves.formulas:
        what = "adds up several parts" if model.is_ensemble else "answers with formulas"
        raise RulegenError(f"Only a list, a plain tree or a scorecard can be refitted. This model {what}: fit it anew.")
    dataset, target = scored_rows(table, model, weight=weight), model.schema.target
    if target.values and (strangers := int((dataset.y == len(target.values)).sum())):
        raise RulegenError(
            f"{target.name!r} has a class that the model lacks in {counted(strangers, 'row')}; it knows "
            f"{listed(map(text_of, target.values))}. Correct the labels, or fit anew."
        )
    features = list(model.schema.features)
    for position in model.used:
        features[position] = replace(features[position], complete=not is_missing(dataset.columns[position]).any())
    renewed = replace(
        model,
        schema=replace(model.schema, features=tuple(features)),
        notes=tuple(note for note in model.notes if note.kind in ("columns", "leak")),
        provenance=replace(model.provenance, digests=""),
    )
    if model.points:
        return Refitted(with_profile(with_refitted_points(renewed, dataset), dataset), dataset.notes)
    renewed = _renewed(renewed, dataset, _fixed_rules(model))
    renewed = replace(renewed, notes=(*renewed.notes, *(missed := _missed_limits(renewed, dataset))))
    return Refitted(renewed, (*dataset.notes, *_changed_answers(model, renewed), *_caveats(renewed), *missed))


def model_of_text(policy: WrittenPolicy, table: Table, reading: DataOptions, positive: Any = None) -> Refitted:
    """Makes a model of rule text. The table gives the columns their types, and the rules their figures."""
    dataset = prepare(table, _options_for(policy, table, reading))
    bound = bind(policy, dataset.schema)
    dataset, classes = replace(dataset, schema=bound.schema), bound.schema.classes

    def output(answer: Any) -> Output:
        if not classes:
            return answer or 0.0
        return Scores((0,) * len(classes), 0 if answer is None else classes.index(answer))

    *leaves, default = (Leaf(0, output(answer)) for answer in bound.answers)
    root: Node = Decision(tuple(zip(bound.tests, leaves, strict=True)), default) if leaves else default
    model = RuleModel(
        bound.schema,
        (to_tree(root, bound.schema),),
        "share" if classes else "sum",
        options={} if positive is None else {"positive": positive},
        rule_list=True,
        positive=positive_class(dataset, Options(positive=positive)),
        provenance=provenance_of(dataset),
    )
    about = [note for note in dataset.notes if note.kind not in ("columns", "leak")]
    model = _renewed(
        replace(model, notes=lasting_notes(about)), dataset, np.array([a is not None for a in bound.answers])
    )
    used = {feature.name for feature in model.used_features}
    told = filter(None, (note.for_sharing(used) for note in about))
    return Refitted(model, (*told, *bound.notes, *_caveats(model)))


def _options_for(policy: WrittenPolicy, table: Table, reading: DataOptions) -> DataOptions:
    """Reads the table as the rules need it. A column whose values they only name holds categories."""
    if policy.target is not None and table.find(policy.target) is None:
        hint = did_you_mean(policy.target[:100], table.names)
        raise RulegenError(f"{policy.target_place}: there is no column {excerpt(policy.target)}.{hint}")
    target = reading.target or policy.target
    roles = {table.find(name) for name in (target or table.target or table.names[-1], reading.weight) if name}
    tests = [(table.find(test.column.text), test) for rule in policy.rules for test in rule.conditions]
    used = {name: None for name, _ in tests if name is not None and name not in roles}
    named = {name for name, test in tests if test.members} - {name for name, test in tests if test.bounds}
    lines = (line.conditions[0] for line in policy.markers)
    return replace(
        reading,
        target=target,
        task=reading.task or policy.task,
        keep=(*reading.keep, *used),
        categorical=(*reading.categorical, *(name for name in used if name in named and name not in reading.numeric)),
        na=(*reading.na, *(f"{line.column.text}={cell.text}" for line in lines for cell in line.members)),
    )


def _fixed_rules(model: RuleModel) -> Array:
    """Marks the rules whose answers a person chose: those recorded so, and those that the scores do not explain."""
    leaves, recorded = model.members[0].leaves, model.options.get(FIXED)
    ids = np.arange(1, len(leaves.rows) + 1)
    # Without counts, an edit may have renumbered the rules, and has left no means to compare predicted numbers with.
    untraceable = (bool(recorded) and not leaves.rows.any()) or (model.stale and not model.schema.classes)
    if learned_as_alerts(model) or untraceable:
        return np.ones(len(ids), bool)
    fixed = np.isin(ids, [rule for rule in recorded if isinstance(rule, int)] if isinstance(recorded, list) else [])
    if not model.stale:
        return fixed
    weighted = leaves.scores * _trained_costs(model)
    overruled = weighted[ids - 1, leaves.labels] < weighted.max(axis=1) * (1 - 1e-4)
    return np.asarray(overruled | (leaves.scores.sum(axis=1) == 1))  # A rule added by hand has the one score 1.


def _class_options(model: RuleModel) -> Options:
    cost, balanced = model.options.get("cost"), model.options.get("class_weight") == "balanced"
    return Options(cost=cost if isinstance(cost, dict) else None, class_weight="balanced" if balanced else None)


def _trained_costs(model: RuleModel) -> Array:
    """What a list's scores were multiplied by to choose its labels. A tree's scores hold its class weights already."""
    costs, options = np.ones(len(model.schema.classes)), _class_options(model)
    for label, cost in (options.cost or {}).items():
        costs[class_named(model.schema.target, label, "--cost")] = cost
    totals = model.weighting.total if model.weighting else np.array(model.support.counts)
    if model.rule_list and options.class_weight and len(totals):
        costs /= np.where(totals > 0, totals, np.inf)
    return costs


def _renewed(model: RuleModel, dataset: Dataset, fixed: Array) -> RuleModel:
    """Answers as the learners do: a list's shares are smoothed with one average row, and a tree's are not."""
    tree, classes, options = model.members[0], len(model.schema.classes), _class_options(model)
    target = Target.of(dataset, options)
    if classes > 1 and np.count_nonzero(np.bincount(dataset.y, dataset.weights)) < 2:
        raise RulegenError(f"Every row has the same class of {model.schema.target.name!r}, so no rate can be learned.")
    reached = Predictor(model).leaves(dataset.columns, len(dataset))
    weights = row_weights(dataset, Options() if model.rule_list else options)
    sizes = np.bincount(reached, weights, tree.n_leaves).astype(float)
    if classes:
        totals = np.bincount(reached * np.int64(classes) + dataset.y, weights, tree.n_leaves * classes)
        totals = totals.reshape(-1, classes).astype(float)
    else:
        scaled = target.scaling.scaled(dataset.y) * (1 if weights is None else weights)
        totals = np.bincount(reached, scaled, tree.n_leaves)[:, None]
    # A rule that takes no row keeps what it had. One from rule text had nothing, and gets the whole table's answer.
    keeps_order = bool(model.options.get("monotone")) and classes in (0, 2)
    unchanged = (sizes == 0) & (bool(model.support.rows) and not keeps_order)
    average = totals.sum(axis=0) / sizes.sum()
    if classes:
        smoothed = smoothed_counts(totals) if model.rule_list else totals + average * (sizes == 0)[:, None]
        if keeps_order:
            weight, rates = smoothed.sum(axis=1), tree.leaves.scores[:, 1] / tree.leaves.scores.sum(axis=1)
            rates = in_order_of(rates, smoothed[:, 1] / weight, weight)
            smoothed = np.column_stack([1 - rates, rates])
        scores = shares(smoothed)
        costs = target.class_costs if model.rule_list else np.ones(classes)
        labels = (smoothed * costs if np.ptp(costs) else scores).argmax(axis=1).astype(np.int32)
        labels = np.where(fixed | unchanged, tree.leaves.labels, labels)
        leaves = replace(tree.leaves, scores=np.where(unchanged[:, None], tree.leaves.scores, scores), labels=labels)
    else:
        means = np.where(sizes > 0, totals[:, 0] / np.where(sizes > 0, sizes, 1), average)
        if keeps_order:
            means = in_order_of(tree.leaves.scores[:, 0], means, np.maximum(sizes, 1e-9))
        means = target.scaling.restored(means)
        leaves = replace(tree.leaves, scores=np.where(fixed | unchanged, tree.leaves.scores[:, 0], means)[:, None])
    recorded = {key: value for key, value in model.options.items() if key != FIXED}
    if fixed.any():
        recorded[FIXED] = (np.flatnonzero(fixed) + 1).tolist()
    model = replace(
        model, members=(replace(tree, leaves=leaves),), options=recorded, link="share" if classes else "sum"
    )
    model = replace(
        with_leaf_support(model, dataset, None),
        support=support_of(dataset),
        weighting=weighting_of(model, dataset, None),
        importance=importance(_gains(model, tree, totals, sizes)),
        stale=False,
    )
    return with_profile(model, dataset)


def _gains(model: RuleModel, tree: Tree, totals: Array, sizes: Array) -> Array:
    """The Gini impurity or squared error that each branch removes, shared among the columns of its test."""
    before = np.vstack([np.zeros(totals.shape[1] + 1), np.cumsum(np.column_stack([sizes, totals]), axis=0)])
    before, tests = before[offsets(tree.is_leaf)], np.diff(tree.test_start)
    branches, parent_end = np.flatnonzero(tests), tree.end.copy()
    for node in branches[::-1].tolist():
        parent_end[node] = parent_end[tree.end[node]]

    def purity(first: Array, last: Array) -> Array:
        sums = before[last] - before[first]
        return np.asarray((sums[:, 1:] ** 2).sum(axis=1) / np.where(sums[:, 0] > 1e-9, sums[:, 0], np.inf))

    own, rest = tree.end[branches], parent_end[branches]
    removed = np.maximum(purity(branches, own) + purity(own, rest) - purity(branches, rest), 0)
    gains, conditions = np.zeros(len(model.schema.features)), tree.conditions
    parts = (removed / tests[branches]).repeat(tests[branches]).tolist()
    for kind, column, part in zip(conditions.kind.tolist(), conditions.column.tolist(), parts, strict=True):
        columns = [column]
        if kind == LINEAR:
            columns = [model.schema.positions[weight.column] for weight in conditions.terms[column].weights]
        gains[columns] += part / len(columns)
    return gains


def _changed_answers(old: RuleModel, new: RuleModel) -> list[Note]:
    classes, before, after = new.schema.classes, old.members[0].leaves, new.members[0].leaves
    changes = [
        f"rule {leaf + 1} ({value_words(classes[before.labels[leaf]])} -> {value_words(classes[after.labels[leaf]])})"
        for leaf in np.flatnonzero(before.labels != after.labels)
    ]
    return [Note("model", f"The answer changed in {listed(changes)}.")] if changes else []


def _missed_limits(model: RuleModel, dataset: Dataset) -> list[Note]:
    """Notes on the precision and the budget that were asked of an alert set, where these rows do not keep them."""
    if (figures := alert_figures(model, dataset)) is None:
        return []
    least, budget, notes = model.options.get("min_precision"), model.options.get("budget"), []
    if isinstance(least, int | float):
        weak = [n for n, own in enumerate(figures.own, 1) if own.precision is not None and own.precision < least]
        if weak:
            notes.append(f"The precision of {percent(least)} that was asked for is no longer met by {_rules(weak)}.")
    if isinstance(budget, int | float) and (figures.flagged_share or 0) > budget:
        notes.append(
            f"The alerts now flag {percent(figures.flagged_share)} of the rows, over the budget of {percent(budget)}."
        )
    return [Note("model", note) for note in notes]


def _caveats(model: RuleModel) -> list[Note]:
    """Notes on the rules that take no row, and on fixed answers that the rows would not have given."""
    leaves, classes, notes = model.members[0].leaves, model.schema.classes, []
    empty = (np.flatnonzero(leaves.rows == 0) + 1).tolist()
    unreachable = set(unreachable_rules(model) if empty else ())
    if unreachable:
        notes.append(f"No row can ever reach {_rules(sorted(unreachable))}: see its conditions and the rules above it.")
    if empty := [rule for rule in empty if rule not in unreachable]:
        notes.append(f"No row reaches {_rules(empty)}, so nothing here supports the answer given there.")
    recorded = model.options.get(FIXED)
    fixed = [rule - 1 for rule in recorded if leaves.rows[rule - 1]] if isinstance(recorded, list) else []
    if classes and not learned_as_alerts(model):
        best = (leaves.scores * _trained_costs(model)).argmax(axis=1)
        kept = [f"rule {n + 1} ({value_words(classes[best[n]])})" for n in fixed if best[n] != leaves.labels[n]]
    else:
        means = LeafFigures(model).stats[:, 0]
        kept = [f"rule {n + 1} ({amount_words(means[n])})" for n in fixed if not classes]
    if kept:
        notes.append(
            f"Written answers stay, though these rows suggest another for {listed(kept)}. "
            "Write `then ?` to let the rows decide."
        )
    return [Note("model", note) for note in notes]


def _rules(ids: list[int]) -> str:
    return f"rule{'s' * bool(ids[1:])} {listed(map(str, ids))}"
