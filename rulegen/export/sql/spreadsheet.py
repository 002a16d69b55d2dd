"""Lowers a model to a spreadsheet: one formula if it fits a cell, or else helper columns that feed one another."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export.code.raw_text import accents_of
from rulegen.export.conditions import Clause, ConditionWriter
from rulegen.export.forks import Forks
from rulegen.export.inputs import Input, has_numerals, inputs_of
from rulegen.export.options import ExportOptions
from rulegen.export.scoring import provenance
from rulegen.export.sql.columns import Usage, is_padded, spelt_texts
from rulegen.export.sql.dialects import form_of
from rulegen.export.sql.expression import Named
from rulegen.export.sql.letter_case import folded_texts, lowering_for
from rulegen.export.sql.outputs import OutputBuilder
from rulegen.export.targets import Target
from rulegen.rules.flat import Tree
from rulegen.rules.paths import count_rules
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import fold_case

CELL = re.compile(r"\$?[A-Z]{1,3}\$?[1-9][0-9]*")

PLAIN_CONTRACT = "Plain form: each cell must have its training type and spelling, or be blank. Nothing is checked."

_USUAL_MARKERS = ("", "?", "-", "na", "n/a", "nan", "nat", "<na>", "none", "null")
_MOST_ARGUMENTS = 255

_SHORTEST_LEAF = 8
"""A lower bound on the characters that a leaf and its test take in a formula."""

_ROOM_FOR_TESTS = 16
"""Levels of nesting kept for what surrounds a tree and what its tests call."""


class GroupedTests(ConditionWriter):
    """Writes conditions with no more arguments in one AND or OR than a spreadsheet allows."""

    def join(self, operator: str, parts: Sequence[Clause]) -> Clause:
        if len(parts) <= _MOST_ARGUMENTS:
            return super().join(operator, parts)
        groups = (parts[start : start + _MOST_ARGUMENTS] for start in range(0, len(parts), _MOST_ARGUMENTS))
        return self.join(operator, [self.join(operator, group) for group in groups])


class Sheet(OutputBuilder):
    def __init__(self, model: RuleModel, target: Target, options: ExportOptions, layered: bool) -> None:
        # A linear term needs a missing number to be an error value, so it cannot take the cell as it is.
        bare = options.plain and not any(tree.terms for tree in model.members)
        target = form_of(target, "plain") if bare else target
        super().__init__(model, target, inputs_of(model, target, options.rename), layered)
        self.writer = GroupedTests(target, model.schema, self.inputs, self.values)
        self._named, self._read, self._usage = 0, target["read"], Usage(model)
        self._unreadable: list[str] = []
        """Tests for a cell that cannot be read as the model reads it."""
        for position, column in self.inputs.items():
            by_cell = column.feature.name in options.rename and CELL.fullmatch(column.name)
            cell = column.name if by_cell else self.literals.identifier(column.name)
            reading = self._category if column.feature.kind == "category" else self._quantity
            self.values[position] = reading(column, cell, options.plain)
        if layered and not options.plain:
            read = [Named(column.name, self.values[position]) for position, column in self.inputs.items()]
            self.values.update(zip(self.inputs, self.name(read), strict=True))

    def _quantity(self, column: Input, cell: str, plain: bool) -> str:
        value: str = self._read[column.type].format(x=cell)
        if plain:
            return value
        if column.feature.unit == "%":
            raise RulegenError(
                f"A cell that shows 12% holds 0.12, and the model reads {column.name!r} as 12. "
                "Give that column plain numbers such as 12, and export with --plain."
            )
        markers = dict.fromkeys([*_USUAL_MARKERS, *(text.strip(" ").lower() for text in column.feature.missing)])
        words = f"|{'|'.join(markers)}|"
        pieces = (self.literals.text(words[start : start + 250]) for start in range(0, len(words), 250))
        self._unreadable.append(self._read["is_unreadable"].format(x=cell, words="&".join(pieces)))
        return self._unless(value, [f"{value}={marker}" for marker in column.marked], "NA()")

    def _category(self, column: Input, cell: str, plain: bool) -> str:
        """Returns the cell's text, and sets the texts that the column's tests compare it with."""
        feature, patterns = column.feature, self._read
        value: str = patterns.get(column.type, "{x}").format(x=cell)
        if column.type == "text" and has_numerals(feature) and any("." in text for text in feature.codes):
            value = patterns["decimals"].format(x=cell)
        if plain:
            self.inputs[column.position] = replace(column, texts=tuple(map(tuple, spelt_texts(feature))), markers=("",))
            return value
        if column.type == "text" and "true" in feature.codes:
            value = patterns["boolean"].format(x=value)
        own = [text for text in (*feature.codes, *feature.missing) if is_padded(text) or min(text, default=" ") < " "]
        unknown = (Clause(f"NOT(EXACT(TRIM({cell}),TRIM({self.literals.text(text)})))") for text in own)
        self._unreadable.append(self.writer.join("and", [Clause(patterns["is_padded"].format(x=cell)), *unknown]).text)
        self._unreadable += [f"ISNUMBER(FIND({self.literals.text(accent)},{cell}))" for accent in accents_of([feature])]
        if column.trimmed:
            spaces = max(("  " in text) + (" " in text) for text in ("", *feature.codes, *feature.missing))
            value = patterns["trimmed"][spaces].format(x=value)
        else:
            value += '&""'  # In a helper column, a blank cell would become 0.
        if not feature.folded_codes:
            return value
        texts = folded_texts(feature, column.texts)
        compared = [text for code in self._usage.named[column.position] for text in texts[code]]
        lowering = lowering_for(feature.name, compared, self.target)
        # A marker's case counts, so one that has a case is taken out before the rest is lowered.
        cased = [text for text in column.markers if text.lower() != text.upper() or fold_case(text) in compared]
        value = self._unless(value, [f"EXACT({value},{self.literals.text(text)})" for text in cased], '""')
        lowered = tuple(tuple(map(lowering.of_text, own)) for own in texts)
        markers = tuple(text for text in column.markers if text not in cased)
        self.inputs[column.position] = replace(column, texts=lowered, markers=markers)
        return lowering.of_expression(value, self.target, self.literals.text)

    def _unless(self, value: str, marked: list[str], missing: str) -> str:
        return self.choice([(self.writer.join("or", [*map(Clause, marked)]).text, missing)], value) if marked else value

    def refusing(self, outputs: list[Named]) -> list[Named]:
        """Makes each output an error if a cell is unreadable. Inside a test, the error would count as missing."""
        if not self._unreadable:
            return outputs
        if self.layered:
            (count,) = self.layer("checks", [self._sum([f"IF({test},1,0)" for test in self._unreadable])])
            unreadable = f"{count}>0"
        else:
            unreadable = self.writer.join("or", [*map(Clause, self._unreadable)]).text
        arms = [(unreadable, self._read["refuse"])]
        return [output._replace(expression=self.choice(arms, self.term(output.expression))) for output in outputs]

    def name(self, wanted: Sequence[Named]) -> list[str]:
        self._named += len(wanted)
        self.target.check_limit("columns", self._named if self.layered else 0, "columns or more")
        return super().name(wanted)

    def term(self, expression: str) -> str:
        return self._within(expression, self.target.limit("cell") / (self.target.limit("terms") + 2))

    def tree(self, tree: Tree, results: Sequence[str]) -> str:
        """Writes nested IFs from the leaves up. A subtree that grows too long or deep moves to its own column."""
        forks = Forks(tree)
        written = {~leaf: (result, 0) for leaf, result in enumerate(results)}
        for fork in reversed(forks.nodes):
            (yes, yes_depth), (no, no_depth) = written.pop(forks.yes[fork]), written.pop(forks.no[fork])
            parts = self.writer.test(forks.checks(fork), False).text, yes, no
            test, yes, no = (self._within(part, self.target.limit("cell") / 4) for part in parts)
            formula, depth = self.choice([(test, yes)], no), max(yes_depth, no_depth) + 1
            if self.layered and depth >= self.target.limit("nesting") - _ROOM_FOR_TESTS:
                formula, depth = self._within(formula, 0), 0
            written[fork] = formula, depth
        return written[forks.root][0]

    def choice(self, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        for test, result in reversed(arms):
            otherwise = self.patterns["if"].format(test, result, otherwise)
        return otherwise

    def first_equal(self, wanted: str, values: Sequence[str], results: Sequence[str]) -> str:
        most, rest = int(self.target.limit("terms")), results[-1]
        arms = [(f"{value}={wanted}", result) for value, result in zip(values[:-1], results, strict=False)]
        for start in reversed(range(0, len(arms), most)):
            rest = self.choice(arms[start : start + most], self.term(rest))
        return rest

    def among(self, value: str, numbers: Sequence[int]) -> str:
        return self.writer.join("or", [Clause(f"{value}={number}") for number in numbers]).text

    def _within(self, formula: str, length: float) -> str:
        return self.layer("part", [formula])[0] if self.layered and len(formula) > length else formula


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    by_cell = any(CELL.fullmatch(name) for name in options.rename.values())
    # Several outputs share their working through helper columns, which only a table's named columns can have.
    several = (options.proba or options.rule or options.points or bool(options.output_column)) and not by_cell
    if not several and _leaves_in_one_formula(model, options) * _SHORTEST_LEAF <= target.limit("cell"):
        columns = _columns(model, target, options, layered=False)
        if all(len(f) < target.limit("cell") and _nesting(f) <= target.limit("nesting") for _, f, _ in columns):
            return {"model": model, "columns": columns}
    if by_cell:
        raise RulegenError(
            f"The model passes {target.name}'s limit of {target.limit('cell'):,.0f} characters and "
            f"{target.limit('nesting'):.0f} levels in a formula. Export it over named columns, which can use several."
        )
    columns = _columns(model, target, options, layered=True)
    source = " ".join([provenance(model), *([PLAIN_CONTRACT] if options.plain else [])])
    columns.append(Named("_rulegen", target.literals.text(source)))
    for _, formula, _ in columns:
        target.check_limit("cell", len(formula) + 1, "characters in one formula")
        target.check_limit("nesting", _nesting(formula), "levels of nesting")
    return {"model": model, "columns": columns}


def _leaves_in_one_formula(model: RuleModel, options: ExportOptions) -> int:
    """Returns a lower bound on the leaves in a single formula, which repeats each total wherever it is used."""
    totalled = model.is_ensemble or bool(model.members[0].leaves.formulas)
    classes = len(model.schema.classes) if totalled and len(model.schema.classes) > 2 else 1
    return count_rules(model) * classes ** (2 if options.proba else 1)


def _columns(model: RuleModel, target: Target, options: ExportOptions, layered: bool) -> list[Named]:
    sheet = Sheet(model, target, options, layered)
    if (name := options.output_column) is not None:
        used = {column.name.casefold() for column in sheet.inputs.values()}
        if name.casefold() in used or not re.fullmatch(r"[^\W_][\w ]*", name):
            raise RulegenError(f"--output-column takes a new name of letters, digits and spaces, not {name!r}.")
    outputs = sheet.refusing(
        sheet.outputs(options.proba, options.rule, options.points).named(
            model, target, sheet.columns, options.output_column
        )
    )
    return [*outputs, *(column for layer in sheet.layers for column in layer)]


def _nesting(formula: str) -> int:
    depth = deepest = 0
    for token in re.findall(r'"[^"]*"|\[@\[(?:\'.|[^]])*]]|[()]', formula):
        depth += {"(": 1, ")": -1}.get(token, 0)
        deepest = max(deepest, depth)
    return deepest
