"""Gives parsed rule text its meaning under a table's schema: names become columns, and words values."""

import math
import os
from dataclasses import dataclass, replace
from datetime import date, timedelta

from rulegen.errors import RulegenError, did_you_mean
from rulegen.files import FilePath
from rulegen.notes import Note, listed
from rulegen.rules.ast import All, Column, Condition, In, Missing, Range, Test
from rulegen.rules.display.wording import Wording, harmless
from rulegen.rules.file.document import load
from rulegen.rules.file.rule_syntax import (
    Word,
    WrittenCondition,
    WrittenPolicy,
    WrittenRule,
    excerpt,
    parse_rules,
    read_rules,
)
from rulegen.rules.file.rule_text import rule_text
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import ISO_DATE, PLAIN_NUMBER, Feature, Schema, Unseen, Value, read_cell, text_of

_MOST_SEARCHED = 1_000


@dataclass(frozen=True)
class BoundRules:
    schema: Schema
    """The schema that was given, with any categories that only the rules name added after the others."""
    tests: tuple[Test, ...]
    answers: tuple[Value | float | None, ...]
    """The class or number of each rule, and last that of the default rule. None leaves it to the data."""
    notes: tuple[Note, ...] = ()


def is_rule_text(path: FilePath) -> bool:
    """Whether a file is to be read as rule text, and not as a model file."""
    return os.path.splitext(path)[1].lower() in (".rules", ".txt")


def load_rules(path: FilePath, schema: Schema) -> BoundRules:
    """The rules of a file of rule text, or of a model file, under the schema of a training table."""
    return bind(read_rules(path) if is_rule_text(path) else written_form(load(path), os.fspath(path)), schema)


def written_form(model: RuleModel, name: str) -> WrittenPolicy:
    """A model's rules as parsed text. Its categories count as quoted, since they cannot be typing errors."""
    policy = parse_rules(rule_text(model), name)

    def quoted(condition: WrittenCondition) -> WrittenCondition:
        return replace(condition, members=tuple(Word(word.text, True) for word in condition.members))

    rules = (
        WrittenRule(f"{name}, rule {number}", tuple(map(quoted, rule.conditions)), rule.answer)
        for number, rule in enumerate(policy.rules, 1)
    )
    markers = tuple(replace(line, place=name) for line in policy.markers)
    return replace(policy, rules=tuple(rules), target_place=name, markers=markers)


def bind(policy: WrittenPolicy, schema: Schema) -> BoundRules:
    target = schema.target
    if policy.target is not None and policy.target.casefold() != target.name.casefold():
        raise RulegenError(
            f"{policy.target_place}: the rules predict {excerpt(policy.target)}, but the target is {target.name!r}."
        )
    binder, tests, answers = _Binder(schema), list[Test](), []
    for line in policy.markers:
        binder.place = line.place
        binder.check_markers(line.conditions[0])
    for rule in policy.rules:
        binder.place = rule.place
        if conditions := tuple(map(binder.condition, rule.conditions)):
            tests.append(All(conditions) if conditions[1:] else conditions[0])
        answers.append(rule.answer and binder.answer(rule.answer))
    schema = replace(schema, features=tuple(binder.features.values()))
    return BoundRules(schema, tuple(tests), tuple(answers), tuple(binder.notes))


class _Binder:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.features = schema, {feature.name: feature for feature in schema.features}
        self.place, self.notes = "", list[Note]()

    def fault(self, problem: str) -> RulegenError:
        return RulegenError(harmless(f"{self.place}: {problem}"))

    def feature(self, name: str) -> Feature:
        if name in self.features:
            return self.features[name]
        if name == self.schema.target.name:
            raise self.fault(f"{name!r} is the target, so no rule can test it.")
        if reason := dict(self.schema.set_aside).get(name):
            raise self.fault(f"the column {name!r} was set aside ({reason}). --keep uses a column anyway.")
        alike = [feature for known, feature in self.features.items() if known.casefold() == name.casefold()]
        if len(alike) == 1:
            return alike[0]
        hint = did_you_mean(name[:100], [*self.features, *dict(self.schema.set_aside)])
        if not hint and PLAIN_NUMBER.fullmatch(name):
            hint = " Put the column first, as in `Age > 21`."
        raise self.fault(f"there is no column {excerpt(name)}.{hint or f' There are {listed(self.features)}.'}")

    def check_markers(self, written: WrittenCondition) -> None:
        feature = self.feature(written.column.text)
        for text, _ in written.members:
            if isinstance(read_cell(feature, text), Unseen):
                feature = self.features[feature.name] = replace(feature, missing=(*feature.missing, text))
            elif read_cell(feature, text) is not None:
                marker = f"{feature.name}={text}"
                raise self.fault(
                    f"the rules take {excerpt(text)} in {feature.name!r} as missing. Pass --na {marker!r}."
                )

    def answer(self, word: Word) -> Value | float:
        target = self.schema.target
        if not target.values:
            return self.number(target, word)
        label = read_cell(target, word.text)
        if label is None or isinstance(label, Unseen):
            hint = _nearest(word, target) or f" It has {listed(map(text_of, target.values))}."
            raise self.fault(f"{excerpt(word.text)} is not a class of {target.name!r}.{hint}")
        return label

    def number(self, feature: Feature, word: Word) -> float:
        if not PLAIN_NUMBER.fullmatch(word.text) or not math.isfinite(number := float(word.text)):
            raise self.fault(
                f"{feature.name!r} holds numbers, and {excerpt(word.text)} is not one. Write it plainly, as in 1250.5."
            )
        return number

    def day(self, feature: Feature, word: Word) -> date:
        day = read_cell(Feature("", "date"), word.text) if ISO_DATE.fullmatch(word.text) else None
        if not isinstance(day, date) or day == date.min:
            raise self.fault(
                f"{feature.name!r} holds dates, and {excerpt(word.text)} is not one. Write it as in 2024-12-31."
            )
        return day

    def condition(self, written: WrittenCondition) -> Condition:
        feature = self.feature(written.column.text)
        if not written.members and not written.bounds:
            return Missing(feature.name, written.negated)
        if feature.kind != "category":
            return self.range(feature, written)
        values = self.categories(feature, written.members) if written.members else self.levels(feature, written)
        feature, negated = self.features[feature.name], written.negated
        if written.or_unseen and not negated:
            values, negated = set(feature.values) - values, True
        if not values:
            raise self.fault(f"the test of {feature.name!r} holds for {'every' if negated else 'no'} value.")
        return In(
            feature.name, tuple(value for value in feature.values if value in values), negated, written.or_missing
        )

    def range(self, feature: Feature, written: WrittenCondition) -> Range:
        """Tests are `low < x <= high`, so `<` and `>=` move their end down to the value before it."""
        if written.negated or written.members[1:]:
            raise self.fault(
                f"{feature.name!r} holds {feature.kind}s, which take <, <=, =, >= or >. "
                "To list its values, pass --categorical with its name."
            )
        bounds = written.bounds or ((">=", written.members[0]), ("<=", written.members[0]))
        ends: dict[str, float | date] = {}
        stepped = False
        for operator, word in bounds:
            end = self.day(feature, word) if feature.kind == "date" else self.number(feature, word)
            if operator in ("<", ">="):
                if isinstance(end, date):
                    end -= timedelta(1)
                elif feature.whole and end.is_integer() and abs(end) < 2**53:
                    end, stepped = end - 1, True
                elif math.isinf(end := math.nextafter(end, -math.inf)):
                    raise self.fault(f"no number is below {word.text}.")
            ends[operator[0]] = end
        if len(ends) == 2 and ends[">"] >= ends["<"]:  # type: ignore[operator]
            raise self.fault(f"no value of {feature.name!r} lies in that range. Put the lower end first.")
        test = Range(Column(feature.name), ends.get(">"), ends.get("<"), written.or_missing)
        if stepped:
            words = Wording(self.schema).usual(test)
            self.notes.append(Note("file", f"{self.place}: read as {words}, since the column holds whole numbers."))
        return test

    def levels(self, feature: Feature, written: WrittenCondition) -> set[Value]:
        """The categories that meet inequalities, by the order of an ordered column or of numbered categories."""
        ranks: dict[Value, float]
        if numbered := bool(feature.values) and all(type(value) is int for value in feature.values):
            ranks = {value: float(text_of(value)) for value in feature.values}
        elif feature.ordered:
            ranks = {value: rank for rank, value in enumerate(feature.values)}
        else:
            raise self.fault(
                f"{feature.name!r} holds categories with no order, which take =, != or in. "
                "--ordered gives them one, and --numeric reads them as numbers."
            )
        values = set(ranks)
        for operator, word in written.bounds:
            end = self.number(feature, word) if numbered else ranks[self.categories(feature, (Word(word.text),)).pop()]
            values = {
                v for v in values if ("=" in operator if ranks[v] == end else (ranks[v] < end) == ("<" in operator))
            }
        return values

    def categories(self, feature: Feature, words: tuple[Word, ...]) -> set[Value]:
        """A value that the table lacks is a typing error, unless it is quoted or is a rare one among known ones."""
        found = [read_cell(feature, word.text) for word in words]
        values = {value for value in found if isinstance(value, Value)}
        some_known = bool(values)
        for word, value in zip(words, found, strict=True):
            if value is None:
                raise self.fault(f"{excerpt(word.text)} means a missing value. Write `{feature.name} is missing`.")
            if not isinstance(value, Unseen):
                continue
            new, hint = _as_category(feature, word.text), _nearest(word, feature)
            if new is None or not (word.quoted or (some_known and not hint)):
                hint = hint or f" It has {listed(map(text_of, feature.values)) or 'no values'}."
                quoting = " Put it in quotes if it is right." * (new is not None)
                raise self.fault(f"no row has {excerpt(word.text)} in {feature.name!r}.{hint}{quoting}")
            if new not in feature.values:
                feature = self.features[feature.name] = replace(feature, values=(*feature.values, new))
                absent = f"{self.place}: no row has {excerpt(word.text)} in {feature.name!r}.{hint}"
                self.notes.append(Note("file", absent))
            values.add(new)
        return values


def _nearest(word: Word, feature: Feature) -> str:
    return did_you_mean(word.text[:100], map(text_of, feature.values[:_MOST_SEARCHED]))


def _as_category(feature: Feature, text: str) -> Value | None:
    """The text as a value of the type that the column's categories have, or None if it is no such value."""
    kind = type(feature.values[0]) if feature.values else str
    if kind is bool:
        return {"true": True, "false": False}.get(text.lower())
    try:
        value = date.fromisoformat(text) if kind is date else int(text) if kind is int else text.strip(" ")
    except ValueError:
        return None
    return None if isinstance(value, int) and abs(value) >= 2**63 else value
