"""Lowers a model for languages with statements: a function of `if` and `return` for each tree, or else tables."""

import re
from typing import Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.export.code.branches import Function
from rulegen.export.code.point_sums import point_statements
from rulegen.export.code.raw_text import accents_of, with_text_rules
from rulegen.export.code.tables import tabulate
from rulegen.export.code.tree_sums import can_be_summed, tree_sums
from rulegen.export.conditions import ConditionWriter
from rulegen.export.inputs import COMMON_MARKERS, as_bits, inputs_of
from rulegen.export.options import ExportOptions
from rulegen.export.scoring import Scoring, is_small, provenance, scoring_of, summary
from rulegen.export.targets import Target
from rulegen.rules.rule_model import RuleModel


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    name = options.name or target["name"]
    target = target.named(name)
    target.check_ensemble(len(model.members))
    _check_package(options.package, target)
    inputs, scoring, small = inputs_of(model, target, options.rename), scoring_of(model), is_small(model)
    target.check_limit("columns", len(inputs), "columns")
    accents = accents_of(model.used_features)
    inputs = with_text_rules(inputs, target, accents)
    tabled = not _fits_branches(model, target)
    summed = scoring.scorecard and not tabled and _size(model) <= target.limit("function") and bool(model.used)
    if model.is_ensemble and not (tabled or small or summed):
        inputs = as_bits(inputs, target)
    writer = ConditionWriter(
        target, model.schema, inputs, {position: column.variable for position, column in inputs.items()}
    )
    proba = bool(scoring.classes) and not model.stale  # As in the library, edited rules give no probabilities.
    grouped = model.is_ensemble and not (tabled or small or scoring.scorecard) and can_be_summed(model, target)
    members = () if tabled or grouped else range(len(model.members))
    functions = [Function(model, member, target, scoring, writer, small) for member in members]
    return {
        "model": model,
        "name": name,
        "named": options.name is not None,
        "package": options.package,
        "summary": summary(model),
        "provenance": provenance(model),
        "common_markers": COMMON_MARKERS,
        "accents": accents,
        "inputs": list(inputs.values()),
        "types": {column.type for column in inputs.values()},
        "linear": any(term.weights for tree in model.members for term in tree.terms),
        "small": small,
        "scoring": scoring,
        "proba": proba,
        "rule_scores": scoring.scores[0].tolist() if scoring.labelled else [],
        "rule_probabilities": _rule_probabilities(scoring) if scoring.labelled and proba else [],
        "functions": tree_sums(model, target, scoring, writer) if grouped else functions,
        "grouped_trees": grouped,
        "point_sums": point_statements(model, target, scoring, writer)
        if summed and "add" in target["statements"]
        else "",
        "tables": tabulate(model, scoring, inputs) if tabled else None,
        "spelt": writer.used,
    }


def _check_package(package: str | None, target: Target) -> None:
    keywords = target["names"].get("keywords", "").split()
    for part in () if package is None else package.split("."):
        if not re.fullmatch(r"[A-Za-z_]\w*", part, re.A) or part in keywords:
            raise RulegenError(f"--package takes names joined by dots, and no keyword of {target.name}: {package!r}.")


def _rule_probabilities(scoring: Scoring) -> list[list[float]]:
    """Returns, for each rule of a single tree, the probability of each class."""
    weights = scoring.scores[0].astype(float)
    if scoring.link == "softmax":
        weights = np.exp((weights - weights.max(axis=1, keepdims=True)) / scoring.unit)
    return list((weights / weights.sum(axis=1, keepdims=True)).tolist())


def _size(model: RuleModel) -> int:
    """The size of a scorecard as one function: its conditions, their values, and the points that are not zero."""
    parts = ((tree.conditions.kind, tree.conditions.codes, tree.leaves.scores.nonzero()[0]) for tree in model.members)
    return sum(len(part) for own in parts for part in own)


def _fits_branches(model: RuleModel, target: Target) -> bool:
    """Whether the model, written as `if` statements, stays within the limits of the target's compiler."""
    sizes = [
        len(tree.conditions.kind)
        + len(tree.conditions.codes)
        + sum(len(term.weights) + 1 for term in tree.terms)
        + tree.leaves.scores.size
        for tree in model.members
    ]
    largest_set = max(np.diff(tree.conditions.code_start).max(initial=0) for tree in model.members)
    longest_test = max(np.diff(tree.test_start).max() for tree in model.members)
    longest_sum = max((len(term.weights) for tree in model.members for term in tree.terms), default=0)
    arguments = max(len(model.schema.classes), len(model.used) if model.is_ensemble else 0, longest_sum, longest_test)
    return bool(
        max(sizes) <= target.limit("function")
        and sum(sizes) + len(sizes) <= target.limit("ensemble" if model.is_ensemble else "function")
        and largest_set <= target.limit("set")
        and arguments <= target.limit("arguments")
    )
