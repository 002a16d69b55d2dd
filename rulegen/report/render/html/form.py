"""The data behind the report's "Try a row" form: its fields, and the rules' conditions as JSON for its script."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from rulegen.rules import flat
from rulegen.rules.ast import Column, Condition, Formula, In, Missing
from rulegen.rules.display.wording import round_number_above, value_words
from rulegen.rules.paths import Path, columns_of, term_of
from rulegen.rules.privacy import FEW_CATEGORIES
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import EPOCH, Feature, Value, text_of


@dataclass(frozen=True)
class Field:
    feature: Feature
    choices: tuple[Value, ...] = ()
    """The categories on offer. Past a dozen, only those that tests name, so that the page lists no people or places."""
    hint: str = ""
    """The range of the thresholds on a number or date, which shows its scale without quoting a cell."""


def form_fields(model: RuleModel) -> list[Field]:
    return [_field(model, position) for position in model.used]


def _field(model: RuleModel, position: int) -> Field:
    feature = model.schema.features[position]
    if feature.kind == "category" and len(feature.values) <= FEW_CATEGORIES:
        return Field(feature, feature.values)
    codes, ends = [], []
    for conditions in (tree.conditions for tree in model.members):
        about = (conditions.column == position) & (conditions.kind != flat.LINEAR)
        codes.append(conditions.codes[about.repeat(np.diff(conditions.code_start))])
        ends += [conditions.low[about], conditions.high[about]]
    if feature.kind == "category":
        return Field(feature, tuple(feature.values[code] for code in np.unique(np.concatenate(codes))))
    cuts = np.concatenate(ends)
    if not len(cuts := cuts[np.isfinite(cuts)]):
        return Field(feature)
    low, high = (
        value_words(EPOCH + timedelta(cut) if feature.kind == "date" else _shown(cut))
        for cut in (float(cuts.min()), float(cuts.max()))
    )
    return Field(feature, hint=f"Rules cut at {low}" if low == high else f"Rules cut from {low} to {high}")


def _shown(threshold: float) -> float:
    above = round_number_above(threshold)
    return threshold if above is None else above


def rule_tests(model: RuleModel, rules: Iterable[Path]) -> list[list[dict[str, Any]]]:
    """Each rule's conditions, from which the script finds the empty fields that could change an answer."""
    fields = {feature.name: number for number, feature in enumerate(model.used_features)}
    listed = []
    for rule in rules:
        tests = [_test(c) | {"field": fields[name]} for c in rule.conditions for name in columns_of(c)]
        terms: Sequence[Any] = rule.leaf.output.terms if isinstance(rule.leaf.output, Formula) else ()
        listed.append(tests + [{"field": fields[w.column], "linear": True} for term in terms for w in term.weights])
    return listed


def _test(condition: Condition) -> dict[str, Any]:
    if isinstance(condition, Missing):
        return {"values": [], "negated": condition.negated, "missing": not condition.negated}
    if isinstance(condition, In):
        values = list(map(text_of, condition.values))
        return {"values": values, "negated": condition.negated, "missing": condition.or_missing}
    if not isinstance(term_of(condition), Column):
        return {"linear": True}
    ends = {"low": condition.low, "high": condition.high}
    given = {name: text_of(end) if isinstance(end, date) else end for name, end in ends.items() if end is not None}
    return given | {"missing": condition.or_missing}
