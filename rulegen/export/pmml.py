"""Lowers a model to the fields, predicates and segments of a PMML 4.4 document."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple

import numpy as np

from rulegen.errors import RulegenError
from rulegen.export.inputs import inputs_of
from rulegen.export.options import ExportOptions
from rulegen.export.pmml_inputs import input_of, shared_patterns
from rulegen.export.scoring import Scoring, provenance, scoring_of, summary
from rulegen.export.targets import Target
from rulegen.rules.ast import (
    LINEAR_LIMIT,
    Column,
    Condition,
    Decision,
    Formula,
    In,
    Leaf,
    Linear,
    Missing,
    Node,
    Scores,
    Test,
    conditions_of,
)
from rulegen.rules.display.wording import round_number_above
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.rules.schema import text_of

_ARRAY_ITEM = re.compile(r"[^\W_]([\w ().,+/:%-]*[\w().%+])?|-[0-9.]+")
"""Matches text that needs no escape in an Array. Engines disagree on escapes there, but not in an attribute."""


class Predicate(NamedTuple):
    """A comparison of `field` with `values`, or the `and` or `or` of `parts`. `operator` is PMML's name for it."""

    operator: str
    field: str = ""
    values: tuple[str | float, ...] = ()
    parts: tuple["Predicate", ...] = ()


class Line(NamedTuple):
    """A Node in document order. `closes` lists the depths of the Nodes that end after it."""

    depth: int
    predicate: Predicate
    leaf: Leaf | None
    closes: range


@dataclass
class Tree:
    lines: list[Line] = field(default_factory=list)
    fields: dict[str, None] = field(default_factory=dict)
    """The derived fields that its predicates read, as an ordered set."""


@dataclass(frozen=True)
class Total:
    """How one class's score, or a regression's value, is found, and the names of the fields that hold it."""

    name: str
    margin: str
    """The field that holds the total less the highest of all the classes' totals."""
    summed: str
    """The field that holds the sum of `trees`."""
    constant: float
    trees: list[tuple[Tree, list[float]]]
    """The trees that add to it, each with its leaves' scores."""
    formulas: list[tuple[int, Linear]]
    """In a tree with linear leaves, each rule's id and formula."""
    remainder: bool
    """Whether it is `constant` less the other classes' sums, which saves writing a forest once more."""
    head_start: int
    """What is added to it when the label is chosen."""


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    document, scoring = _Document(model, target, options.rename), scoring_of(model)
    labels, name = [text_of(label) for label in scoring.classes], document.new_name
    trees = [document.tree(model.root(member)) for member in range(len(model.members))]
    target.check_limit("nesting", max(line.depth for tree in trees for line in tree.lines), "levels of nodes")
    inputs, formulas = list(document.inputs.values()), bool(model.members[0].leaves.formulas)
    functions = {step.function for column in inputs for steps in (column.steps, *column.checks) for step in steps}
    functions |= {"trim", "refuse"} if inputs else set()
    weights = (weight for tree in model.members for term in tree.terms for weight in term.weights)
    functions |= {"weighted" if weight.fallback is None else "weightedOr" for weight in weights}
    short_integers = all(isinstance(label, int) and abs(label) < 2**31 for label in scoring.classes)
    return {
        "model": model,
        "name": options.name or target["name"],
        "summary": summary(model),
        "provenance": provenance(model),
        "scoring": scoring,
        "labels": labels,
        "label_type": (scoring.label_type if short_integers else "string") if labels else "double",
        "inputs": inputs,
        "derived": {column.feature.name: column.derived for column in inputs},
        "functions": functions,
        "check": document.check,
        "needs_a_field": needs_a_field(model),
        "terms": document.terms,
        "trees": trees,
        "formulas": formulas,
        "totals": list(_totals(model, scoring, trees, document)) if formulas or scoring.ensemble else [],
        "outputs": {output: name(output) for output in ("prediction", "rule", "leaf", "highest", "divisor")},
        "probabilities": [name(f"probability_{label}") for label in labels if not model.stale],
        "target_field": document.target_field,
        "shares": lambda scores: _shares(scores, model.link),
        **shared_patterns(),
        "linear_limit": LINEAR_LIMIT,
    }


def needs_a_field(model: RuleModel) -> bool:
    """Whether a record with no field at all is an error, as a sign of wrong names: PMML cannot tell absent from null.

    It is if the model reads several columns, and training never saw one of them missing.
    """

    def never_missing(profile: object) -> bool:
        match profile:
            case {"rows": [*_, 0]}:
                return True
        return False

    return len(model.used) > 1 and any(never_missing(model.profile.get(f.name)) for f in model.used_features)


class _Document:
    """Names the fields of one document, and writes tests as predicates over them."""

    def __init__(self, model: RuleModel, target: Target, rename: Mapping[str, str]) -> None:
        columns = inputs_of(model, target, rename).values()
        self._taken: set[str] = set()
        for column in columns:
            if not column.name or self.new_name(column.name) != column.name:
                raise RulegenError(f"A PMML field needs a name of its own, not {column.name!r}. Use --rename.")
        self.target_field = self.new_name(model.schema.target.name or "target")
        self.inputs = {
            column.feature.name: input_of(column.feature, column.name, self.new_name(f"value({column.name})"))
            for column in columns
        }
        self.check = self.new_name("unreadable cells")
        self.terms: dict[Linear, str] = {}

    def new_name(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self._taken:
            name = f"{wanted}_{(number := number + 1)}"
        self._taken.add(name)
        return name

    def tree(self, root: Node) -> Tree:
        """Lists a tree's Nodes. PMML takes the first child whose predicate is true, as a Decision does."""
        # Reading the check at the root makes an engine that derives fields only on demand derive that one too.
        entry = Predicate("equal", self.check, (0,)) if self.inputs else Predicate("True")
        tree, stack = Tree(), [(0, entry, root)]
        while stack:
            depth, predicate, node = stack.pop()
            tree.fields |= dict.fromkeys(_fields(predicate))
            if isinstance(node, Leaf):
                tree.lines.append(Line(depth, predicate, node, range(depth, (stack[-1][0] if stack else 0) - 1, -1)))
                continue
            tree.lines.append(Line(depth, predicate, None, range(0)))
            children = []
            while isinstance(node, Decision):
                children += [(depth + 1, self._test(test), child) for test, child in node.branches]
                node = node.otherwise
            stack += reversed([*children, (depth + 1, Predicate("True"), node)])
        return tree

    def _test(self, test: Test) -> Predicate:
        return _joined("and", map(self._condition, conditions_of(test)))

    def _condition(self, test: Condition) -> Predicate:
        """A comparison with a missing value is unknown in PMML. Nothing negates one, so it acts as false."""
        if isinstance(test, Missing):
            return Predicate("isNotMissing" if test.negated else "isMissing", self.inputs[test.column].derived)
        if isinstance(test, In):
            column = self.inputs[test.column]
            name, texts = column.derived, [text for value in test.values for text in column.texts[text_of(value)]]
            present = _membership(name, texts, test.negated)
        else:
            name = self.inputs[test.term.name].derived if isinstance(test.term, Column) else self._term(test.term)
            ends = (test.low, "greaterThan", "greaterOrEqual"), (test.high, "lessOrEqual", "lessThan")
            present = _joined("and", (_comparison(name, end, *ways) for end, *ways in ends if end is not None))
        return _joined("or", [present, Predicate("isMissing", name)]) if test.or_missing else present

    def _term(self, term: Linear) -> str:
        if term not in self.terms:
            self.terms[term] = self.new_name(f"weighted sum {len(self.terms) + 1}")
        return self.terms[term]


def _membership(name: str, texts: list[str], negated: bool) -> Predicate:
    listed = [text for text in texts if _ARRAY_ITEM.fullmatch(text)]
    if not texts:
        return Predicate("isNotMissing", name) if negated else Predicate("False")
    parts = [Predicate("isNotIn" if negated else "isIn", name, tuple(listed))] if len(listed) > 1 else []
    single = [text for text in texts if not (parts and _ARRAY_ITEM.fullmatch(text))]
    parts += [Predicate("notEqual" if negated else "equal", name, (text,)) for text in single]
    return _joined("and" if negated else "or", parts)


def _joined(operator: str, predicates: Iterable[Predicate]) -> Predicate:
    parts = tuple(part for whole in predicates for part in (whole.parts if whole.operator == operator else [whole]))
    return parts[0] if len(parts) == 1 else Predicate(operator, parts=parts)


def _fields(predicate: Predicate) -> list[str]:
    return [predicate.field] if predicate.field else [name for part in predicate.parts for name in _fields(part)]


def _comparison(field: str, end: float | date, operator: str, operator_above: str) -> Predicate:
    """Compares a field with a threshold, or with the round number just above it. A date is the number YYYYMMDD."""
    if isinstance(end, date):
        return Predicate(operator, field, (end.year * 10_000 + end.month * 100 + end.day,))
    above = round_number_above(end)
    return Predicate(operator, field, (end,)) if above is None else Predicate(operator_above, field, (above,))


def _shares(scores: Scores, link: str) -> list[float]:
    highest = max(scores.values)
    weights = [math.exp((score - highest) / SCALE) if link == "softmax" else score for score in scores.values]
    return [weight / sum(weights) for weight in weights]


def _totals(model: RuleModel, scoring: Scoring, trees: list[Tree], document: _Document) -> Iterator[Total]:
    """Yields each class's total. PMML's own voting averages rounded shares, and leaves ties to the engine."""
    leaf_sums = [np.unique(scores.sum(axis=1)) for scores in scoring.scores]
    fixed_sum = scoring.link == "share" and scoring.width > 1 and all(len(sums) == 1 for sums in leaf_sums)
    leaves = [line.leaf for line in trees[0].lines if line.leaf]
    for at, label in enumerate(map(text_of, scoring.classes or (document.target_field,))):
        remainder = fixed_sum and at == 0
        constant = scoring.base[at] + (sum(int(sums[0]) for sums in leaf_sums) if remainder else 0)
        added = [
            (tree, scores[:, at - (member.only_class or 0)].tolist())
            for tree, member, scores in zip(trees, model.members, scoring.scores, strict=True)
            if scoring.ensemble and member.only_class in (None, at) and not remainder
            if not (scoring.scorecard and scoring.width > 2) or scores[:, at].any() or not model.used
        ]
        formulas = [(leaf.id, leaf.output.terms[at]) for leaf in leaves if isinstance(leaf.output, Formula)]
        name, margin, summed = (document.new_name(f"{word}({label})") for word in ("total", "margin", "trees"))
        head_start = scoring.head_starts[at] if scoring.head_starts else 0
        yield Total(name, margin, summed, constant, added, formulas, remainder, head_start)
