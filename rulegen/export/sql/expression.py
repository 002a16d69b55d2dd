"""The parts from which expression languages (SQL and spreadsheets) build a model: named values, sums and lookups.

A value that is used more than once is named in a *layer*, which later layers refer to. Where the target has no way
to name values, the same steps give one long expression.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rulegen.export.conditions import Clause, ConditionWriter
from rulegen.export.inputs import Input
from rulegen.export.literals import Names
from rulegen.export.targets import Target
from rulegen.rules.flat import Tree
from rulegen.rules.rule_model import RuleModel

PAIRWISE = 4
"""The maximum of up to this many values is found by comparing them pairwise."""

_FEW_RULES = 32
"""A value is looked up among this many rule ids one by one. More are first split into ranges."""


class Named(NamedTuple):
    name: str
    expression: str
    type: str = "number"
    """The expression's type, number or text, for the engines that must be told."""


class ExpressionBuilder(ABC):
    """Builds expressions and their layers. Subclasses say how a tree and a conditional are written."""

    def __init__(self, model: RuleModel, target: Target, inputs: Mapping[int, Input], layered: bool) -> None:
        self.model, self.target, self.inputs, self.layered = model, target, dict(inputs), layered
        self.patterns, self.literals = target["expressions"], target.literals
        self.columns = [*(column.name for column in inputs.values()), *table_columns(model)]
        self.layers: list[list[Named]] = []
        self.values: dict[int, str] = {}
        self.writer = ConditionWriter(target, model.schema, self.inputs, self.values)
        self._names = Names(reserved=self.patterns.get("reserved", ""), taken=self.columns)

    @abstractmethod
    def tree(self, tree: Tree, results: Sequence[str]) -> str:
        """Writes an expression that gives the result of the leaf that a row reaches."""

    @abstractmethod
    def choice(self, arms: Sequence[tuple[str, str]], otherwise: str) -> str:
        """Writes an expression that gives the result of the first arm whose test holds."""

    @abstractmethod
    def first_equal(self, wanted: str, values: Sequence[str], results: Sequence[str]) -> str:
        """Writes an expression that gives the result for the first value equal to `wanted`; one always is."""

    @abstractmethod
    def among(self, value: str, numbers: Sequence[int]) -> str:
        """Writes the test that an integer is one of these."""

    def term(self, expression: str) -> str:
        """Prepares an expression to be one operand of many. A spreadsheet moves a long one to its own column."""
        return expression

    def layer(self, hint: str, expressions: Sequence[str], kind: str = "number") -> list[str]:
        """Names the expressions in a new layer, and returns the references that later expressions use for them."""
        hints = [f"{hint} {number}" for number in range(1, len(expressions) + 1)] if len(expressions) > 1 else [hint]
        return self.name([Named(*parts, kind) for parts in zip(hints, expressions, strict=True)])

    def name(self, wanted: Sequence[Named]) -> list[str]:
        if not self.layered or not wanted:
            return [f"({column.expression})" for column in wanted]
        self.layers.append([column._replace(name=self._new_name(column.name)) for column in wanted])
        return [self.patterns["reference"].format(column.name) for column in self.layers[-1]]

    def _new_name(self, hint: str) -> str:
        """Makes a free name that starts with an underscore, and is otherwise the hint itself if that is one word."""
        name = self._names.new(hint.lower() if hint.isalpha() else hint, "_")
        return f"_{hint}" if hint.isascii() and name == f"_{hint.lower()}" else name

    def _looked_up(self, rule: str, results: Sequence[str], first: int = 1) -> str:
        """Writes an expression that gives each rule's result, where the first result is that of rule `first`."""
        if len(results) > _FEW_RULES:
            return self._looked_up_among_many(rule, results, first)
        rules: dict[str, list[int]] = {}
        for number, result in enumerate(results, first):
            rules.setdefault(result, []).append(number)
        arms = [(self.among(rule, ids), self.term(result)) for result, ids in rules.items() if result != results[-1]]
        return self.choice(arms, results[-1]) if arms else results[-1]

    def _looked_up_among_many(self, rule: str, results: Sequence[str], first: int) -> str:
        size = max(_FEW_RULES, math.ceil(len(results) / _FEW_RULES))
        starts = range(0, len(results), size)
        *parts, last = (self.term(self._looked_up(rule, results[at : at + size], first + at)) for at in starts)
        return self.choice([(f"{rule} < {first + at}", part) for at, part in zip(starts[1:], parts, strict=True)], last)

    def _sum(self, parts: list[str], first: str = "{}") -> str:
        """Writes a sum in groups, since engines limit a chain. `first` widens each first term against overflow."""
        most = int(self.target.limit("terms"))
        while len(parts) > most:
            parts, first = [f"({self._sum(group, first)})" for group in groups_of(parts, most)], "{}"
        return self._listed("plus", [first.format(parts[0]), *parts[1:]]) if len(parts) > 1 else parts[0]

    def _listed(self, operator: str, parts: Sequence[str]) -> str:
        if len(parts) == 1:
            return parts[0]
        joined = self.patterns[operator].join(map(self.term, parts))
        return str(self.patterns.get(f"{operator}_call", "{}").format(joined))

    def _first_highest(self, values: Sequence[str], results: Sequence[str]) -> str:
        arms = [
            (self.writer.join("and", [Clause(f"{value} >= {later}") for later in values[at + 1 :]]).text, results[at])
            for at, value in enumerate(values[:-1])
        ]
        return self.choice(arms, results[-1]) if arms else results[0]

    def _greatest(self, values: list[str]) -> str:
        native = self.patterns["greatest"]
        while len(values) > 1:
            groups = groups_of(values, int(self.target.limit("terms")) if native else PAIRWISE)
            tops = [self._listed("greatest", g) if native else self._first_highest(g, g) for g in groups]
            values = self.layer("top", tops)
        return values[0]


def table_columns(model: RuleModel) -> list[str]:
    """Lists the training table's column names, which generated names must avoid."""
    schema = model.schema
    return [*schema.positions, *(name for name, _ in schema.set_aside), schema.target.name]


def groups_of(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
