"""Why a row got its answer: the rule that fired with the row's own values, or an ensemble's largest contributions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulegen.rules.ast import Condition, Linear, Missing, Range
from rulegen.rules.flat import Array
from rulegen.rules.interpret import holds, value_of
from rulegen.rules.model import RuleModel
from rulegen.rules.paths import Path, columns_of, is_first_match, paths
from rulegen.rules.schema import Unseen, Value, read_cell
from rulegen.rules.wording import Wording, amount_words, term_words, value_words
from rulegen.runtime import Predictions

if TYPE_CHECKING:
    from rulegen.report.contributions import Shap

Row = Mapping[str, Any]

TOP_CONTRIBUTIONS = 3
_MOST_VALUES = 8
_MOST_REMEMBERED = 100_000
_SHAP_CELLS = 1 << 22
"""Contributions are worked out for as many rows at a time as fill this many floats."""


@dataclass(frozen=True)
class Explanation:
    prediction: Value | float
    reason: str
    rule: int | None = None
    """The id of the rule that fired; None for an ensemble."""
    probability: float | None = None
    contributions: Mapping[str, float] = field(default_factory=dict)
    """For an ensemble, each column's SHAP value towards the prediction, largest first."""

    def __str__(self) -> str:
        if self.probability is None and isinstance(self.prediction, float):
            return f"Predicted {amount_words(self.prediction)}. {self.reason}"
        return f"Predicted {value_words(self.prediction)} (probability {self.probability:.2f}). {self.reason}"


class Explainer:
    """Rows are as `rulegen.data.plain_rows` gives them; `columns` and `answers` are theirs, encoded and predicted."""

    def __init__(self, model: RuleModel) -> None:
        self.model = model

    def reasons(self, rows: Sequence[Row], columns: Sequence[Array], answers: Predictions) -> list[str]:
        if answers.rules is not None:
            return self._rules.reasons(rows, answers.rules)
        return self._largest_effects(rows, self.contributions(columns, answers.values))

    def explanations(self, rows: Sequence[Row], columns: Sequence[Array], answers: Predictions) -> list[Explanation]:
        schema, values, nothing = self.model.schema, answers.values.tolist(), [None] * len(rows)
        predictions = [schema.classes[value] for value in values] if schema.classes else values
        chances = answers.probabilities
        sure = nothing if chances is None else chances[np.arange(len(rows)), answers.values].tolist()
        if answers.rules is not None:
            reasons = self._rules.reasons(rows, answers.rules)
            return list(map(Explanation, predictions, reasons, answers.rules.tolist(), sure))
        parts = self.contributions(columns, answers.values)
        named = (
            dict(sorted(zip(schema.positions, row, strict=True), key=lambda item: -abs(item[1])))
            for row in parts.tolist()
        )
        return list(map(Explanation, predictions, self._largest_effects(rows, parts), nothing, sure, named))

    def contributions(self, columns: Sequence[Array], towards: Array) -> Array:
        """Rows by features: each column's SHAP value for the class `towards` of each row, or for its number."""
        schema, count = self.model.schema, len(towards)
        outputs = towards if schema.classes else np.zeros(count, int)
        step = max(_SHAP_CELLS // max(len(schema.features) * max(len(schema.classes), 1), 1), 1)
        parts = np.empty((count, len(schema.features)))
        for start in range(0, count, step):
            rows = slice(start, min(start + step, count))
            values = self._shap.values([column[rows] for column in columns], rows.stop - start)
            parts[rows] = self._contrasted(values)[np.arange(len(values)), :, outputs[rows]]
        return parts

    def base(self, output: int) -> float:
        """What the contributions towards a class, or a number, start from: the average training row's answer."""
        return float(self._contrasted(self._shap.base)[output])

    def _contrasted(self, values: Array) -> Array:
        """Only differences between logits mean anything, so each class's is set against the mean of the others."""
        classes = values.shape[-1]
        if self.model.link != "softmax" or classes < 2:
            return values
        return np.asarray((values - values.mean(axis=-1, keepdims=True)) * (classes / (classes - 1)))

    @cached_property
    def _rules(self) -> "_RuleReasons":
        return _RuleReasons(self.model)

    @cached_property
    def _shap(self) -> "Shap":
        from rulegen.report.contributions import Shap

        return Shap(self.model)

    def _largest_effects(self, rows: Sequence[Row], contributions: Array) -> list[str]:
        features = self.model.schema.features
        unit = {"softmax": "the log-odds", "share": "the probability"}.get(self.model.link, "the prediction")
        top = np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :TOP_CONTRIBUTIONS]
        sizes = np.take_along_axis(contributions, top, axis=1)
        reasons = []
        for row, positions, parts in zip(rows, top.tolist(), sizes.tolist(), strict=True):
            moved = [(features[position], part) for position, part in zip(positions, parts, strict=True) if part]
            facts = (
                f"{_cell_words(f.name, read_cell(f, row[f.name]), row)} ({'+' * (part > 0)}{amount_words(part, 2)})"
                for f, part in moved
            )
            reasons.append(f"Largest effects on {unit}: {'; '.join(facts) or 'none'}.")
        return reasons


class _RuleReasons:
    """Words the rule that fired, for a single tree or list."""

    def __init__(self, model: RuleModel) -> None:
        self.schema = model.schema
        self.wording = Wording(model.schema, most_values=_MOST_VALUES)
        self.rules = list(paths(model))
        self.first_match = is_first_match(model)
        self.features = [model.schema.features[position] for position in model.used]
        self._clauses: dict[tuple[int, Any], str] = {}

    def reasons(self, rows: Sequence[Row], rules: Array) -> list[str]:
        return [self._reason(row, self.rules[rule - 1]) for row, rule in zip(rows, rules.tolist(), strict=True)]

    def _reason(self, row: Row, rule: Path) -> str:
        clauses = [self._remembered(condition, row) for condition in rule.conditions]
        if not clauses:
            clauses = ["no earlier rule applies" if self.first_match else "the model gives every row this answer"]
        if self.first_match:
            clauses += self._passed_over(row, rule.leaf.id)
        return f"Rule {rule.leaf.id}: {'; '.join(clauses)}."

    def _remembered(self, condition: Condition, row: Row) -> str:
        """Cells repeat, so each is put into words once. `self.rules` keeps the conditions, and so their ids, alive."""
        key = id(condition), tuple([row[name] for name in columns_of(condition)])
        if key not in self._clauses:
            if len(self._clauses) >= _MOST_REMEMBERED:
                self._clauses.clear()
            self._clauses[key] = self._clause(condition, row)
        return self._clauses[key]

    def _clause(self, condition: Condition, row: Row) -> str:
        values = {name: read_cell(self.schema.feature(name), row[name]) for name in columns_of(condition)}
        if isinstance(condition, Range) and isinstance(condition.term, Linear):
            total, name = value_of(condition.term, values), term_words(condition.term)
            if total is None:
                return f"{name} is missing, which goes with {_bounds(condition)}"
            inputs = ", ".join(_cell_words(column, value, row) for column, value in values.items())
            return f"{name} is {total:.12g} ({_bounds(condition)}), as {inputs}"
        ((name, value),) = values.items()
        fact = _cell_words(name, value, row)
        if isinstance(condition, Missing):
            return fact + " (not missing)" * condition.negated
        if value is None or isinstance(value, Unseen):
            stated = self.wording.usual(condition)
            return f"{fact}, which goes with {stated}" if stated else fact
        if isinstance(condition, Range):
            return f"{fact} ({_bounds(condition)})"
        values_named, negated = self.wording.shorter_side(condition)
        if len(values_named) == 1:
            return f"{fact} (not {value_words(values_named[0])})" if negated else fact
        return f"{fact} ({'none' if negated else 'one'} of {self.wording.listed(values_named)})"

    def _passed_over(self, row: Row, fired: int) -> Iterator[str]:
        """Earlier rules that failed only for want of a value, or because it was never seen."""
        values = {feature.name: read_cell(feature, row[feature.name]) for feature in self.features}
        unknown = {name for name, value in values.items() if value is None or isinstance(value, Unseen)}
        for rule in self.rules[: fired - 1] if unknown else ():
            failed = [set(columns_of(test)) & unknown for test in rule.conditions if not holds(test, values)]
            if failed and all(failed):
                facts = " and ".join(_cell_words(name, values[name], row) for name in sorted(set().union(*failed)))
                yield f"rule {rule.leaf.id} was passed over because {facts}"


def _cell_words(name: str, value: Value | float | Unseen | None, row: Row) -> str:
    if isinstance(value, Unseen):
        return f"{value_words(name)} is {value_words(row[name])}, not seen in training"
    return f"{value_words(name)} is {'missing' if value is None else value_words(value)}"


def _bounds(condition: Range) -> str:
    dated = isinstance(condition.low or condition.high, date)
    words = ("after", "on or before") if dated else ("above", "at most")
    ends = zip(words, (condition.low, condition.high), strict=True)
    return " and ".join(f"{word} {value_words(end)}" for word, end in ends if end is not None)
