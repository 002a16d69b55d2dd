"""Formats tests, values and outcomes for people. What is printed is what is executed, and users' text stays text."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import filterfalse

from rulegen.rules.ast import All, Column, Formula, In, Missing, Output, Range, Scores, Term, Test
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.rules.schema import Schema, Value, text_of

STAR_NOTE = "* or missing, or a category not seen in training"
FALLBACK_NOTE = "(x or 3) is the column x, or 3 where it is missing"
BRIEF_VALUES = 8
"""The most categories to list from one set in a brief display."""

_NEEDS_QUOTES = re.compile(r'^$|^\s|\s$|\s\s|[,{}"*]|\s(and|or)\s|\(or\s|^\.\.\.')
"""Matches a value that, without quotes, could be misread as part of the rule around it."""


def harmless(text: str) -> str:
    """Escapes control and invisible characters, so that the text cannot control a terminal or end a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number_words(number: float) -> str:
    """Formats a number as the shortest decimal that parses back to exactly the same float."""
    return repr(float(number)).removesuffix(".0")


def value_words(value: Value | float) -> str:
    """Formats a category, label, column name or threshold, in quotes only where it could be misread without them."""
    if isinstance(value, float):
        return number_words(value)
    text = text_of(value)
    if text.isprintable() and not _NEEDS_QUOTES.search(text):
        return text
    return '"' + harmless(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def amount_words(amount: float, digits: int = 4) -> str:
    """Rounds a measured figure to `digits` significant digits, or to a whole number if that has more."""
    return f"{amount:,.0f}" if 10 ** (digits - 1) <= abs(amount) < 1e15 else f"{amount:.{digits}g}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listing(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def term_words(term: Term) -> str:
    """Formats a column's name, or a weighted sum with its fallbacks in the notation that FALLBACK_NOTE explains."""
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
    """Describes what a leaf predicts or, in a boosted model, what it adds to the total."""
    classes, only_class = model.schema.classes, model.members[member].only_class
    match output:
        case Formula(terms) if classes:
            logits = (f"{value_words(c)}: {term_words(t)}" for c, t in zip(classes, terms, strict=True))
            return f"highest of {{{', '.join(logits)}}}"
        case Formula(terms):
            return term_words(terms[0])
        case Scores(values) if model.points:
            given = zip(values, classes[only_class or 0 :], strict=False)
            return ", ".join(f"{n / model.points.unit:+.0f} for {value_words(c)}" for n, c in given if n) or "no points"
        case float(amount) if model.points:
            return "+" * (amount > 0) + number_words(amount)
        case Scores(values) if only_class is not None:
            return f"{values[0] / SCALE:+.4g} for {value_words(classes[only_class])}"
        case Scores(values, label):
            return value_words(classes[values.index(max(values)) if model.is_ensemble else label])
        case amount:
            return "+" * (model.is_ensemble and model.link == "sum" and amount > 0) + amount_words(amount)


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
        """Joins tests with "and". No tests give the empty string."""
        return " and ".join(map(self.test, tests))

    def test(self, test: Test) -> str:
        if isinstance(test, All):
            return self.rule(test.tests)
        if isinstance(test, Missing):
            return f"{value_words(test.column)} is {'not ' * test.negated}missing"
        unseen = isinstance(test, In) and self._shown_as_complement(test)
        also = " or ".join(["missing"] * test.or_missing + ["unseen"] * unseen)
        usual = self.usual(test)
        if not usual:
            name = value_words(test.column) if isinstance(test, In) else term_words(test.term)
            return f"{name} is {also}" if also else f"{name} in {{}}"
        if self.star and test.or_missing and (isinstance(test, Range) or test.negated):
            return f"{usual}*"
        return f"{usual} (or {also})" if also else usual

    def usual(self, test: In | Range) -> str:
        """Describes a test for values that are neither missing nor unseen; empty if it passes no known category."""
        if isinstance(test, Range):
            return _range(test)
        values, negated = self.shorter_side(test)
        if len(values) == 1:
            return f"{value_words(test.column)} {'!=' if negated else '='} {value_words(values[0])}"
        return f"{value_words(test.column)} {'not ' * negated}in {self.listed(values)}" if values or negated else ""

    def shorter_side(self, test: In) -> tuple[tuple[Value, ...], bool]:
        """Returns the categories to list for a set test, and whether they are the ones that fail it.

        A long "none of these" is shown as its complement, the categories that pass, as a textbook draws a last branch.
        """
        if not self._shown_as_complement(test):
            return test.values, test.negated
        return tuple(filterfalse(set(test.values).__contains__, self.schema.feature(test.column).values)), False

    def _shown_as_complement(self, test: In) -> bool:
        feature = self.schema.feature(test.column)
        return test.negated and not feature.partial and 0 < len(feature.values) <= 2 * len(test.values)

    def listed(self, values: tuple[Value, ...]) -> str:
        most = self.most_values
        shown = values if most is None or len(values) <= most + 1 else values[:most]
        more = f", ... {len(values) - len(shown):,} more" if len(shown) < len(values) else ""
        return f"{{{', '.join(map(value_words, shown))}{more}}}"


def _range(test: Range) -> str:
    name, low, high = term_words(test.term), test.low, test.high
    if low is None:
        return name if high is None else "{} {} {}".format(name, *_end(high, "<=", "<"))
    if high is None:
        return "{} {} {}".format(name, *_end(low, ">", ">="))
    (after, least), (before, most) = _end(low, "<", "<="), _end(high, "<=", "<")
    if least == most and after == before:
        return f"{name} = {most}"
    return f"{least} {after} {name} {before} {most}"


def _end(end: float | date, operator: str, operator_above: str) -> tuple[str, str]:
    above = round_number_above(end)
    return (operator, value_words(end)) if above is None else (operator_above, number_words(above))


def bounds_in_words(test: Range, above: str) -> list[str]:
    """Each end of a range in words, such as "at most 3". `above` is the word for "more than" a number."""
    if test.low is not None and test.high is not None and round_number_above(test.low) == test.high:
        return [f"exactly {value_words(test.high)}"]
    dated, bounds = isinstance(test.low or test.high, date), []
    ends = (test.low, "after", above, "at least"), (test.high, "on or before", "at most", "below")
    for end, of_date, usual, of_round in ends:
        if end is not None and (next_round := round_number_above(end)) is not None:
            bounds.append(f"{of_round} {value_words(next_round)}")
        elif end is not None:
            bounds.append(f"{of_date if dated else usual} {value_words(end)}")
    return bounds


def round_number_above(end: float | date) -> float | None:
    """The next float above a threshold, if that is a shorter decimal: `x <= 0.49999999999999994` is `x < 0.5`."""
    if not isinstance(end, float):
        return None
    above = math.nextafter(end, math.inf) + 0.0  # Adding 0 turns -0 into 0.
    is_round = math.isfinite(above) and float(f"{above:.15g}") == above
    return above if is_round and len(repr(above)) < len(repr(end)) else None
