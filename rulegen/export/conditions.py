"""Writes tests and linear terms as expressions, from a target's `[tests]` patterns.

Languages differ in what a comparison makes of a missing value, so each test is completed with an explicit check
exactly where the language's own answer is not the model's.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

from rulegen.errors import RulegenError
from rulegen.export.forks import Check
from rulegen.export.inputs import FIRST_CODE, MISSING_CODE, Input
from rulegen.export.targets import Target
from rulegen.rules import flat
from rulegen.rules.ast import Linear, Weight
from rulegen.rules.display.wording import round_number_above
from rulegen.rules.schema import EPOCH, Schema


class Clause(NamedTuple):
    text: str
    joined_by: str = ""
    """The text's outermost operator, `and` or `or`, if any. It then needs brackets inside the other one."""


class ConditionWriter:
    """Writes a model's conditions in one target's syntax. `values` has the expression for each input."""

    def __init__(self, target: Target, schema: Schema, inputs: Mapping[int, Input], values: Mapping[int, str]) -> None:
        self._patterns, self._literals = target["tests"], target.literals
        self._schema, self.inputs, self._values = schema, inputs, values
        self._written: dict[tuple[tuple[Check, ...], bool], Clause] = {}
        self.used: set[str] = set()
        """The patterns used so far, for templates that add a helper: `gap` (a missing test), `text`, `folded`."""

    def test(self, checks: tuple[Check, ...], negated: bool) -> Clause:
        """Writes the test that all the checks hold or, if negated, that at least one fails."""
        clause = self._written.get((checks, negated))
        if clause is None:
            parts = [self._check(check, negated) for check in checks]
            clause = self._written[checks, negated] = self.join("or" if negated else "and", parts)
        return clause

    def join(self, operator: str, parts: Sequence[Clause]) -> Clause:
        if len(parts) == 1:
            return parts[0]
        texts = [part.text if part.joined_by in ("", operator) else f"({part.text})" for part in parts]
        return Clause(self._listed(operator, texts), "" if f"{operator}_call" in self._patterns else operator)

    def linear(self, term: Linear) -> str:
        """Writes a linear term as a sum in the interpreter's order, so that it rounds the same way."""
        parts = [self._weighted(weight) for weight in term.weights]
        if term.intercept or not parts:
            parts.insert(0, self._literals.double(term.intercept))
        if "plus_call" in self._patterns:
            return self._listed("plus", parts) if len(parts) > 1 else parts[0]
        return parts[0] + "".join(f" - {part[1:]}" if part[0] == "-" else f" + {part}" for part in parts[1:])

    def _listed(self, operator: str, texts: Iterable[str]) -> str:
        return str(self._patterns.get(f"{operator}_call", "{}").format(self._patterns[operator].join(texts)))

    def _weighted(self, weight: Weight) -> str:
        pattern = self._patterns["weighted" if weight.fallback is None else "weighted_or"]
        value = self._values[self._schema.positions[weight.column]]
        fallback = "" if weight.fallback is None else self._literals.number(weight.fallback)
        return str(pattern.format(factor=self._literals.number(weight.factor), x=value, fallback=fallback))

    def _check(self, check: Check, negated: bool) -> Clause:
        or_missing = (check.kind == flat.MISSING or check.or_missing) != negated
        if isinstance(check.subject, Linear):
            return self._range(self.linear(check.subject), "number", check, negated, or_missing)
        column, x = self.inputs[check.subject], self._values[check.subject]
        if check.kind == flat.RANGE:
            return self._range(x, column.held, check, negated, or_missing)
        excluding = (check.kind in (flat.NOT_IN, flat.PRESENT)) != negated
        if column.held == "bit":
            codes = [code + FIRST_CODE for code in check.codes] + [MISSING_CODE] * (or_missing != excluding)
            pattern = self._patterns["bit_none_of" if excluding else "bit_one_of"]
            return Clause(pattern.format(x=x, mask=sum(1 << code for code in codes)))
        if column.held == "text":
            # Missing-value markers are texts like any other, so they join the list.
            texts = [text for code in check.codes for text in column.texts[code]]
            texts += column.markers if or_missing != excluding else ()
            held = "folded" if column.folded and "folded_equals" in self._patterns else "text"
            listed = self._in_set(x, held, [self._literals.text(text) for text in texts], excluding)
            return self._completed(listed, x, or_missing and not self._patterns["null"], or_missing)
        if not check.codes and or_missing != excluding:
            return self._is_missing(x, or_missing)
        numbers = [self._literals.number(int(str(column.feature.values[code]))) for code in check.codes]
        holds_on_missing = excluding and not self._patterns["null"]
        return self._completed(self._in_set(x, "number", numbers, excluding), x, holds_on_missing, or_missing)

    def _in_set(self, x: str, held: str, values: list[str], excluding: bool) -> Clause:
        patterns, name = self._patterns, "none_of" if excluding else "one_of"
        if not values:
            return Clause(patterns["always" if excluding else "never"])
        if len(values) > 1 and (pattern := patterns.get(f"{held}_{name}") or patterns.get(name)):
            self.used.add(f"{held}_set")
            return Clause(pattern.format(x=x, values=patterns["comma"].join(values)))
        self.used.add(held)
        name = "differs" if excluding else "equals"
        pattern = patterns.get(f"{held}_{name}") or patterns[name]
        return self.join("and" if excluding else "or", [Clause(pattern.format(x=x, value=value)) for value in values])

    def _range(self, x: str, held: str, check: Check, negated: bool, or_missing: bool) -> Clause:
        # A spreadsheet's `equals` compares text, and a target that fixes its operators may mean it for codes alone.
        has_equals = "{less}" in self._patterns["at_most"] and "digits" not in self._patterns
        if has_equals and held == "number" and round_number_above(check.low) == check.high:
            equal = self._in_set(x, held, [self._literals.number(check.high)], negated)
            return self._completed(equal, x, negated and not self._patterns["null"], or_missing)
        ends = [("above", "at_most", check.low), ("at_most", "above", check.high)]
        bounds = [(opposite if negated else name, end) for name, opposite, end in ends if math.isfinite(end)]
        suffix = "_or_missing" if or_missing and self._patterns.get("above_or_missing") else ""
        parts = [self._comparison(self._patterns[name + suffix], x, end, held) for name, end in bounds]
        return self._completed(self.join("or" if negated else "and", parts), x, bool(suffix), or_missing)

    def _comparison(self, pattern: str, x: str, end: float, held: str) -> Clause:
        """Fills a pattern for `<=` or `>`. One that leaves its operator open gets `< 0.5` for the float below 0.5."""
        is_open = held != "date" and ("{less}" in pattern or "{greater}" in pattern)
        if is_open and (above := round_number_above(end)) is not None:
            return Clause(pattern.format(x=x, less="<", greater=">=", bound=self._bound(above, held)))
        return Clause(pattern.format(x=x, less="<=", greater=">", bound=self._bound(end, held)))

    def _bound(self, end: float, held: str) -> str:
        if held == "date":
            return self._literals.day(EPOCH + timedelta(end))
        if digits := self._patterns.get("digits"):
            # A spreadsheet takes numbers that differ only in their last digit for equal, and has no subnormal ones.
            if 0 < float(f"{end:.12g}") - end < 4e-15 * abs(end) or 0 < abs(end) < sys.float_info.min:
                raise RulegenError(f"A spreadsheet keeps {digits} digits, too few for the threshold {end!r}.")
            # Where values have few digits, the next such value down divides them exactly as the threshold does.
            end = float(Context(digits, ROUND_FLOOR).create_decimal(repr(end)))
        return self._literals.number(end)

    def _completed(self, clause: Clause, x: str, holds_on_missing: bool, or_missing: bool) -> Clause:
        if holds_on_missing == or_missing:
            return clause
        return self.join("or" if or_missing else "and", [clause, self._is_missing(x, or_missing)])

    def _is_missing(self, x: str, missing: bool) -> Clause:
        self.used.add("gap")
        pattern = self._patterns["missing" if missing else "present"]
        return Clause(pattern.format(x=x, bracketed=f"({x})" if " " in x else x))
