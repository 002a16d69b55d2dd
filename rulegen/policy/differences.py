"""Compares two models: their rules, their answers on the same rows, and which is more often right."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Dataset, Table, encode
from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.policy.monitoring import has_labels
from rulegen.policy.paired_tests import PairedTest, Weights, delong, mcnemar, squared_errors
from rulegen.policy.rule_changes import RuleChange, rule_changes
from rulegen.report.scores.evaluation import evaluate
from rulegen.report.scores.rule_stats import Rule
from rulegen.report.scores.scored_rows import scored_rows
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import text_of
from rulegen.runtime import Predictions, Predictor

LEVEL = 0.05
"""The level of significance, which the measures share."""


@dataclass(frozen=True, eq=False)
class Swap:
    """The rows that go from one answer and rule to another answer and rule. An ensemble has no rule."""

    old: Any
    new: Any
    old_rule: int | None
    new_rule: int | None
    rows: Array
    """Their positions in the data, from 0."""


@dataclass(frozen=True, eq=False)
class Answers:
    """Both models' answers on the same rows."""

    old: Predictions
    new: Predictions
    changed: Array
    """The positions, from 0, of the rows whose answers differ."""

    def __len__(self) -> int:
        return len(self.old.values)


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What `rulegen diff` finds."""

    old: RuleModel
    new: RuleModel
    rules: list[RuleChange]
    """Empty if either model is an ensemble."""
    answers: Answers | None = None
    tests: tuple[PairedTest, ...] = ()
    learned_from: tuple[str, ...] = ()
    """Those of "old" and "new" that learned from these very rows."""
    notes: tuple[Note, ...] = ()

    @property
    def changed_rows(self) -> Array | None:
        """The positions, from 0, of the rows whose answers differ; None without data."""
        return None if self.answers is None else self.answers.changed

    @property
    def leads(self) -> dict[str, str]:
        """By measure, "old" or "new" where that model leads beyond chance (with Bonferroni's correction)."""
        clear = (test for test in self.tests if test.p_value is not None and test.p_value < LEVEL / len(self.tests))
        return {test.measure: "new" if test.favours_new else "old" for test in clear}

    @property
    def better(self) -> str | None:
        """The model, "old" or "new", that alone leads on some measure. A lead on its own training rows is no proof."""
        leaders = set(self.leads.values())
        return leaders.pop() if len(leaders) == 1 and leaders.isdisjoint(self.learned_from) else None

    @cached_property
    def swaps(self) -> list[Swap]:
        """The changed rows in groups, largest first. Numbers are grouped only if rules give them."""
        if self.answers is None or not len(rows := self.answers.changed):
            return []
        sides, classes = (self.answers.old, self.answers.new), (self.old.schema.classes, self.new.schema.classes)
        if not classes[0] and any(m.is_ensemble or m.members[0].leaves.formulas for m in (self.old, self.new)):
            return []
        keys = [part[rows] for side in sides for part in (side.values, side.rules) if part is not None]
        order = np.lexsort(keys)
        starts = np.flatnonzero(np.any([np.diff(key[order]) != 0 for key in keys], axis=0)) + 1
        swaps = []
        for group in sorted(np.split(rows[order], starts), key=len, reverse=True):
            old, new = (side.values.item(group[0]) for side in sides)
            old_rule, new_rule = (None if side.rules is None else side.rules.item(group[0]) for side in sides)
            old, new = (classes[0][old], classes[1][new]) if classes[0] else (old, new)
            swaps.append(Swap(old, new, old_rule, new_rule, group))
        return swaps

    def to_dict(self) -> dict[str, Any]:
        rules = [{"status": c.status, "old": _record(c.old), "new": _record(c.new)} for c in self.rules]
        if self.answers is None:
            return {"rules": rules}
        return {
            "rules": rules,
            "rows": len(self.answers),
            "changed_rows": (self.answers.changed + 1).tolist(),
            "swaps": [vars(swap) | {"rows": len(swap.rows)} for swap in self.swaps],
            "tests": list(map(asdict, self.tests)),
            "learned_from": list(self.learned_from),
            "better": self.better,
        }

    def __repr__(self) -> str:
        from rulegen.policy.differences_text import diff_lines
        from rulegen.report.render.layout import Page

        return "\n".join(diff_lines(self, Page())).lstrip("\n")


def diff(old: RuleModel, new: RuleModel, table: Table | None = None, weight: Any = None) -> Diff:
    before, after = old.schema.target, new.schema.target
    if before.name.casefold() != after.name.casefold() or before.kind != after.kind:
        first, second = (f"the {target.kind} {target.name!r}" for target in (before, after))
        raise RulegenError(f"The models cannot be compared: one predicts {first}, and the other {second}.")
    by_rule = not old.is_ensemble and not new.is_ensemble
    if table is None and (weight is not None or not by_rule):
        why = "--weight names a column of DATA" if by_rule else "A model that adds up parts is compared by its answers"
        raise RulegenError(f"{why}, so give DATA.")
    rules = rule_changes(old, new) if by_rule else []
    if table is None:
        return Diff(old, new, rules)
    if not len(table):
        raise RulegenError("The data has no rows to compare the models on.")
    encoded = [encode(table, model.schema, model.used) for model in (old, new)]
    was, now = (Predictor(m).predict(e.columns, e.rows) for m, e in zip((old, new), encoded, strict=True))
    differs = _in_new_classes(old, new)[was.values] != now.values if before.values else was.values != now.values
    answers = Answers(was, now, np.flatnonzero(differs if table.is_data is None else differs & (table.is_data != 0)))
    notes = (*table.notes, *encoded[0].notes, *encoded[1].notes)
    if not has_labels(table, after):
        return Diff(old, new, rules, answers, notes=notes)
    datasets = [scored_rows(table, model, weight=weight) for model in (old, new)]
    if len(datasets[0]) != len(datasets[1]):
        raise RulegenError(f"The models take different values of {before.name!r} as missing. Name them with --na.")
    sides = zip(("old", "new"), (old, new), datasets, strict=True)
    learned = tuple(name for name, model, rows in sides if evaluate(model, rows, table=table).on_training_rows)
    notes = tuple(dict.fromkeys((*notes, *datasets[0].notes, *datasets[1].notes)))
    return Diff(old, new, rules, answers, tuple(_tests(old, new, *datasets)), learned, notes)


def _in_new_classes(old: RuleModel, new: RuleModel) -> Array:
    """The position of each of the old model's classes among the new model's, or -1."""
    return np.array([new.schema.target.codes.get(text_of(label), -1) for label in old.schema.classes])


def _tests(old: RuleModel, new: RuleModel, before: Dataset, after: Dataset) -> Iterator[PairedTest]:
    weighted = before if after.weights is None else after
    values = np.ones(len(after)) if weighted.weights is None else weighted.weights
    if not values.any():
        raise RulegenError("Every row that is to be scored has weight zero.")
    values = values if weighted.weights_are_counts else values / values.max()
    design_effect = max(model.provenance.design_effect for model in (old, new))
    weights = Weights(values, design_effect * (values if weighted.weights_are_counts else values**2))
    order = _in_new_classes(old, new).tolist()
    ranks = sorted(order) == [0, 1] and len(new.schema.classes) == 2 and not (old.stale or new.stale)
    was, now = (Predictor(m).predict(d.columns, len(d), proba=ranks) for m, d in ((old, before), (new, after)))
    if not order:
        yield squared_errors(before.y - was.values, after.y - now.values, weights)
        return
    yield mcnemar(was.values == before.y, now.values == after.y, weights)
    known = after.y < 2
    if was.probabilities is not None and now.probabilities is not None and np.bincount(after.y, values, 2)[:2].all():
        scores = was.probabilities[known, order.index(1)], now.probabilities[known, 1]
        yield delong(after.y[known] == 1, *scores, weights.of(known))


def _record(rule: Rule | None) -> dict[str, Any] | None:
    return None if rule is None else dict(rule)
