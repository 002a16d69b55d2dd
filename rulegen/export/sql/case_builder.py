"""Builds a model's SQL expressions: the reading of each column, and a chained CASE for each tree."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

import numpy as np

from rulegen.database import ColumnKind
from rulegen.export.conditions import Clause, ConditionWriter
from rulegen.export.forks import Check, Forks, Step
from rulegen.export.inputs import FIRST_CODE, MISSING_CODE, UNSEEN_CODE, Input
from rulegen.export.scoring import is_small
from rulegen.export.sql.columns import ColumnReader, Reading
from rulegen.export.sql.dialects import BREAK, Dialect
from rulegen.export.sql.expression import Named, groups_of
from rulegen.export.sql.outputs import OutputBuilder
from rulegen.export.sql.padding import PaddingCheck
from rulegen.export.targets import Target
from rulegen.rules import flat
from rulegen.rules.flat import Tree
from rulegen.rules.paths import count_rules
from rulegen.rules.rule_model import RuleModel

_SHORT_LINE = 100

_SHALLOW = 3
"""An ensemble whose trees have this many leaves at most, on average, reads as a sum and is laid out as one."""

_NESTING_COST = 8
"""The characters of test that are worth a nested CASE. It is longer than that, but faster than an OR."""


class CategoryTests(ConditionWriter):
    """Writes conditions on categories that are NULL where missing, and that may be of any SQL type."""

    def __init__(self, query: "CaseBuilder") -> None:
        super().__init__(query.target, query.model.schema, query.inputs, query.values)
        self._query = query

    def _check(self, check: Check, negated: bool) -> Clause:
        if not isinstance(check.subject, int) or self.inputs[check.subject].held not in ("text", "bit"):
            return super()._check(check, negated)
        patterns, x = self._patterns, self._query.values[check.subject]
        or_missing = (check.kind == flat.MISSING or check.or_missing) != negated
        excluding = (check.kind in (flat.NOT_IN, flat.PRESENT)) != negated
        if self.inputs[check.subject].held == "bit":
            if len(check.codes) != 1 or or_missing != excluding:
                return super()._check(check, negated)
            bit = 1 << check.codes[0] + FIRST_CODE  # Engines compare faster than they mask.
            return Clause(patterns["differs" if excluding else "equals"].format(x=x, value=bit))
        values = [value for code in check.codes for value in self._query.readings[check.subject].literals[code]]
        if not values:
            outcomes = ("never", "missing"), ("present", "always")
            return Clause(patterns[outcomes[excluding][or_missing]].format(x=x))
        name = (("equals", "differs"), ("one_of", "none_of"))[len(values) > 1][excluding]
        listed = Clause(patterns[name].format(x=x, value=values[0], values=patterns["comma"].join(values)))
        return self.join("or", [listed, Clause(patterns["missing"].format(x=x))]) if or_missing else listed


class CaseBuilder(OutputBuilder):
    """Builds a model's SQL expressions, with CASE for trees and conditionals."""

    def __init__(self, model: RuleModel, target: Target, inputs: Mapping[int, Input], layered: bool) -> None:
        super().__init__(model, target, inputs, layered)
        self.writer = CategoryTests(self)
        self.readings: dict[int, Reading] = {}
        self.reads_in_layer = False
        """Whether the first layer is the one that reads the columns."""
        self.remarks = False
        """Whether the rules may hold a comment, which needs its line break to be kept."""
        self._padding = PaddingCheck(Dialect(target))
        self._checker = next(filter(_decides, model.members), None)
        """The tree whose first WHEN is the padding check. Every output depends on it."""
        self._compact = is_compact(model)
        self._large_tree = not (model.is_ensemble or model.rule_list or is_small(model))

    def read(self, prefix: str, kinds: Mapping[str, ColumnKind], plain: bool = False, strict: bool = True) -> None:
        """Sets the SQL that stands for each input: the column itself, or else a layer's column that has read it."""
        dialect, hoisted = Dialect(self.target), {}
        reader = ColumnReader(self.model, dialect, kinds, strict)
        for position, column in self.inputs.items():
            cell = prefix + dialect.identifier(column.name)
            self.readings[position] = reading = (reader.plain if plain else reader.guarded)(column, cell)
            self.values[position] = reading.expression
            if self.layered and not plain and reading.expression != cell:
                hoisted[position] = Named(self._hint(position), reading.expression, column.held)
        checked = [at for at, reading in self.readings.items() if reading.is_text and strict]
        blanks = self.target["read"]["blanks"]
        constants = [Named("pad", blanks, "text")] if checked and hoisted and blanks else []
        names = self.name([*hoisted.values(), *constants])
        self.values.update(zip(hoisted, names, strict=False))
        texts = {at: self.values[at] for at in checked}
        self.reads_in_layer = bool(hoisted)
        room = 4 * len(hoisted) < self.target.limit("columns")
        large = not (is_small(self.model) or self.model.points)
        if self.model.is_ensemble and large and room:
            self._hold_as_bits([position for position in hoisted if self.readings[position].is_text])
        self._padding = PaddingCheck(dialect, names[-1] if constants else "", large)
        for at, text in texts.items():
            unseen = f"{self.values[at]} = {1 << UNSEEN_CODE}" if self.inputs[at].held == "bit" else ""
            self._padding.add(text, self.inputs[at].feature, self.readings[at], unseen)

    def _hint(self, position: int, is_bit: bool = False) -> str:
        """Returns what to name a column's value after: its own name, or in a compact query a letter or two."""
        if not self._compact:
            return self.inputs[position].name + " bit" * is_bit
        rounds, letter = divmod(list(self.inputs).index(position), len(ascii_lowercase))
        return f"{ascii_lowercase[letter]}{rounds or ''}{'b' * is_bit}"

    def _hold_as_bits(self, positions: list[int]) -> None:
        """Represents each category as one bit of a word, where the dialect can, so that it is looked up only once."""
        most = self.target["limits"].get("bits", 0) - FIRST_CODE
        coded = [at for at in positions if len(self.readings[at].literals) <= most]
        names = self.name([Named(self._hint(at, is_bit=True), self._bit(at)) for at in coded])
        self.values.update(zip(coded, names, strict=True))
        self.inputs.update({at: replace(self.inputs[at], held="bit") for at in coded})

    def _bit(self, position: int) -> str:
        """Writes a CASE from a category to its bit. Seldom-listed values, usually the commonest, are tried first."""
        listed: Counter[int] = Counter()
        for tests in (tree.conditions for tree in self.model.members):
            listed.update(tests.codes[(tests.column == position).repeat(np.diff(tests.code_start))].tolist())
        literals, codes = self.readings[position].literals, sorted(listed, key=lambda code: (listed[code], code))
        arms = [(literal, str(1 << code + FIRST_CODE)) for code in codes for literal in literals[code]]
        value = self.values[position]
        other = f"CASE WHEN {value} IS NULL THEN {1 << MISSING_CODE} ELSE {1 << UNSEEN_CODE} END"
        other = other if self.readings[position].tells_missing else str(1 << UNSEEN_CODE)
        lookup = _case(f"CASE {value}", arms, other) if arms else other
        return _one_line(lookup.split(BREAK)) if self._compact else lookup

    def tree(self, tree: Tree, results: Sequence[str]) -> str:
        if tree.n_leaves == 1:
            return results[0]
        deepest = self.target.limit("nesting") - 1
        steps: list[str] = []
        guards: list[Clause] = []  # The tests of blocks that are too deep for a CASE of their own.
        pair = self.patterns.get("pair")
        arms: list[tuple[str, str]] = []  # The latest WHENs, as far back as no other step comes between.
        for _, depth, checks, negated, leaf in self._steps(Forks(tree)):
            indent = "  " * (depth - len(guards) + 1)
            tests = [*guards, self.writer.test(checks, negated)] if checks else guards
            if leaf is None and depth >= deepest:
                guards = tests
            elif tests:
                arms.append((self.writer.join("and", tests).text, "CASE" if leaf is None else results[leaf]))
                steps.append(f"{indent}WHEN {' THEN '.join(arms[-1])}")
                guards = guards if checks else guards[:-1]
            elif leaf is not None and pair and arms[1:] and arms[-2][1] == "CASE":  # A nested CASE of one WHEN.
                arms[-2:] = [(arms[-2][0], pair.format(*arms[-1], results[leaf]))]
                steps[-2:] = [f"{indent[2:]}WHEN {' THEN '.join(arms[-1])}"]
            elif leaf is not None:
                steps += f"{indent}ELSE {results[leaf]}", f"{indent[2:]}END"
                arms.clear()
        if tree is self._checker and (arm := self._padding.arm(results[0])):
            remark = [f"  -- {self.target['remarks']['padding']}"] * self.remarks
            opening = BREAK.join(["CASE", *remark, f"  {arm}", ""])
            return opening + ("  " + _one_line(steps) if self._compact else BREAK.join(steps))
        brief = self.model.is_ensemble and tree.n_leaves == 2 and sum(map(len, steps)) < _SHORT_LINE
        return _one_line(["CASE", *steps]) if brief or self._compact else BREAK.join(["CASE", *steps])

    def _steps(self, forks: Forks) -> Iterator[Step]:
        """Orders a tree's tests as printed or, in a large model, so that few need IS NULL or a CASE of their own."""

        def length(fork: int, negated: bool) -> int:
            nests = (forks.no if negated else forks.yes)[fork] >= 0
            return len(self.writer.test(forks.checks(fork), negated).text) + _NESTING_COST * nests

        def negates(fork: int) -> bool:
            return length(fork, True) < length(fork, False)

        if self._compact:
            return forks.steps(negates, int(self.target.limit("nesting")) // 2)
        return forks.steps(negates) if self._large_tree else forks.steps()

    def _looked_up_among_many(self, rule: str, results: Sequence[str], first: int) -> str:
        """Indexes a list of the results, ten to a line, where the dialect has lists and the results are constants."""
        if not self.patterns.get("nth") or self.model.members[0].leaves.formulas:
            return super()._looked_up_among_many(rule, results, first)
        rows = f",{BREAK}  ".join(map(", ".join, groups_of(list(results), 10)))
        return str(self.patterns["nth"].format(values=f"{BREAK}  {rows}{BREAK}", place=rule))

    def choice(self, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        return _case("CASE", arms, otherwise)

    def first_equal(self, wanted: str, values: Sequence[str], results: Sequence[str]) -> str:
        return _case(f"CASE {wanted}", list(zip(values[:-1], results, strict=False)), results[-1])

    def among(self, value: str, numbers: Sequence[int]) -> str:
        return f"{value} IN ({', '.join(map(str, numbers))})" if numbers[1:] else f"{value} = {numbers[0]}"


def is_compact(model: RuleModel) -> bool:
    """Whether a model is an ensemble too large to be read, so that only the size and speed of its SQL count."""
    trees = len(model.members)
    return trees > 1 and not (is_small(model) or model.points) and count_rules(model) > _SHALLOW * trees


def _decides(tree: Tree) -> bool:
    """Whether a tree's result depends on the row, so that no output can leave it out."""
    return tree.n_leaves > 1 and bool(tree.only_class is None or tree.leaves.scores.any())


def _one_line(steps: Sequence[str]) -> str:
    return " ".join(step.lstrip(" ") for step in steps)


def _case(opening: str, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
    lines = [f"WHEN {_inset(test, 2)} THEN {result}" for test, result in arms]
    return _inset(BREAK.join([opening, *lines, f"ELSE {otherwise}"]), 2) + f"{BREAK}END"


def _inset(text: str, spaces: int) -> str:
    return text.replace(BREAK, BREAK + " " * spaces)
