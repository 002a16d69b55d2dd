"""Tests, values and outcomes in words. What is printed is what is executed, and users' text stays text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from rulegen.rules.ast import All, Column, Formula, In, Linear, Missing, Output, Range, Scores, Term, Test
from rulegen.rules.model import SCALE, RuleModel
from rulegen.rules.schema import Schema, Value, text_of

STAR_NOTE = "* or missing, or a category not seen in training"

_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|\s\s|[,{}"*]|\s(and|or)\s|\(or\s|^\.\.\.')
"""Text that could be misread as part of the sentence round it."""


def harmless(text: str) -> str:
    """The text with control and invisible characters spelt out, so that it cannot steer a terminal or end a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number_words(number: float) -> str:
    """The shortest decimal that reads back as exactly this number."""
    return repr(float(number)).removesuffix(".0")


def value_words(value: Value | float) -> str:
    """A category, label, column name or threshold; in quotes only where it could be misread without them."""
    if isinstance(value, float):
        return number_words(value)
    text = text_of(value)
    if text.isprintable() and not _NEEDS_QUOTES.search(text):
        return text
    return '"' + harmless(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def amount_words(amount: float) -> str:
    """A measured figure, rounded for reading: four significant digits, or all of its whole ones."""
    return f"{amount:,.0f}" if 999.95 <= abs(amount) < 1e15 else f"{amount:.4g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def term_words(term: Term) -> str:
    """A column, or a weighted sum. `(x or 3)` stands for x, or for 3 where x is missing."""
    if isinstance(term, Column):
        return value_words(term.name)
    parts: list[tuple[float, str]] = []
    for weight in term.weights:
        name = value_words(weight.column)
        name = name if weight.fallback is None else f"({name} or {number_words(weight.fallback)})"
        size = abs(weight.factor)
        parts.append((weight.factor, name if size == 1 else f"{number_words(size)}*{name}"))
    if term.intercept or not parts:
        parts.insert(0, (term.intercept, number_words(abs(term.intercept))))
    (sign, first), *rest = parts
    return "-" * (sign < 0) + first + "".join(f" {'-' if sign < 0 else '+'} {text}" for sign, text in rest)


def outcome_words(model: RuleModel, output: Output, member: int = 0) -> str:
    """What a leaf predicts or, in a boosted model, what it adds."""
    classes, only_class = model.schema.classes, model.members[member].only_class
    match output:
        case Formula(terms) if classes:
            logits = (f"{value_words(c)}: {term_words(t)}" for c, t in zip(classes, terms, strict=True))
            return f"highest of {{{', '.join(logits)}}}"
        case Formula(terms):
            return term_words(terms[0])
        case Scores(values) if only_class is not None:
            return f"{values[0] / SCALE:+.4g} for {value_words(classes[only_class])}"
        case Scores(values, label):
            return value_words(classes[values.index(max(values)) if model.is_ensemble else label])
        case amount:
            return amount_words(amount)


@dataclass(frozen=True)
class Wording:
    """Puts tests into words.

    With `star`, a test that also takes every missing and unseen value ends in `*`, which STAR_NOTE explains, instead
    of saying so each time. `most_values` cuts longer sets short and says how many values are left out.
    """

    schema: Schema
    star: bool = False
    most_values: int | None = None

    def rule(self, tests: Iterable[Test]) -> str:
        """Tests that must all hold; empty if there are none."""
        return " and ".join(map(self.test, tests))

    def test(self, test: Test) -> str:
        match test:
            case All(tests):
                return self.rule(tests)
            case Missing(column, negated):
                return f"{value_words(column)} is {'not ' * negated}missing"
            case Range(term, low, high, or_missing):
                return _range(term, low, high) + (self._catch_all(" (or missing)") if or_missing else "")
            case In():
                return self._membership(test)

    def _catch_all(self, in_full: str) -> str:
        return "*" if self.star else in_full

    def _membership(self, test: In) -> str:
        name, known = value_words(test.column), self.schema.feature(test.column).values
        if not test.negated:
            if not test.values:
                return f"{name} is missing" if test.or_missing else f"{name} in {{}}"
            return f"{name} {self._among(test.values, '=', 'in')}" + " (or missing)" * test.or_missing
        if 2 * len(test.values) < len(known) or not known:
            gaps = self._catch_all(" (or missing)") if test.or_missing else ""
            return f"{name} {self._among(test.values, '!=', 'not in')}{gaps}"
        # Naming the categories that do pass is shorter, and is how a textbook draws the last branch.
        excluded = set(test.values)
        rest = tuple(value for value in known if value not in excluded)
        if not rest:
            return f"{name} is {'missing or ' * test.or_missing}unseen"
        others = self._catch_all(" (or missing or unseen)") if test.or_missing else " (or unseen)"
        return f"{name} {self._among(rest, '=', 'in')}{others}"

    def _among(self, values: tuple[Value, ...], one: str, many: str) -> str:
        if len(values) == 1:
            return f"{one} {value_words(values[0])}"
        most = self.most_values
        shown = values if most is None or len(values) <= most + 1 else values[:most]
        more = f", ... {len(values) - len(shown):,} more" if len(shown) < len(values) else ""
        return f"{many} {{{', '.join(map(value_words, shown))}{more}}}"


def _range(term: Column | Linear, low: float | date | None, high: float | date | None) -> str:
    name = term_words(term)
    if low is not None and high is not None:
        return f"{value_words(low)} < {name} <= {value_words(high)}"
    if high is not None:
        return f"{name} <= {value_words(high)}"
    return name if low is None else f"{name} > {value_words(low)}"
