"""Lowers a model for targets that people read rather than run: pseudocode, drawings and users' own templates."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export.inputs import inputs_of
from rulegen.export.options import ExportOptions
from rulegen.export.scoring import provenance, scoring_of, summary
from rulegen.export.targets import Target
from rulegen.rules.ast import Decision, Leaf, Node, Output, Scores, Test
from rulegen.rules.display.outline import depth_within, outline
from rulegen.rules.display.wording import (
    STAR_NOTE,
    Wording,
    amount_words,
    counted,
    number_words,
    outcome_words,
    value_words,
)
from rulegen.rules.paths import is_first_match, paths
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Value

_NODES_DRAWN = 200
_VALUES_DRAWN = 8
_SHARES_NAMED = 4
_BRANCH_WIDTH = 28


@dataclass(frozen=True)
class Line:
    """One line of pseudocode: `if`, `else if`, `else`, or a leaf."""

    depth: int
    keyword: str
    text: str = ""
    leaf: Leaf | None = None


@dataclass(frozen=True)
class Box:
    """One node of a drawing."""

    id: int
    parent: int | None
    branch: str
    """The test that leads here."""
    lines: list[str]
    shares: list[float]
    """Each class's share of the node's rows, where the model has them."""
    leaf: bool
    folded: bool

    @property
    def branch_lines(self) -> list[str]:
        return textwrap.wrap(self.branch, _BRANCH_WIDTH, break_on_hyphens=False)

    @property
    def starred(self) -> bool:
        return self.branch.endswith("*")


@dataclass(frozen=True)
class Rule:
    id: int
    tests: tuple[Test, ...]
    when: str
    outcome: str
    """`when` and `outcome` are the rule's tests and its outcome, in words."""
    prediction: Value | float | None
    """The label or number predicted; None where the leaf has a formula, or only adds to an ensemble's totals."""
    leaf: Leaf


@dataclass(frozen=True)
class Member:
    """One tree as rules, pseudocode lines or boxes to draw. Each view is built only if the template uses it."""

    model: RuleModel
    number: int
    depth: int | None

    @property
    def first_match(self) -> bool:
        return is_first_match(self.model, self.number - 1)

    @property
    def rules(self) -> list[Rule]:
        wording, rules = Wording(self.model.schema), []
        for path in paths(self.model, self.number - 1):
            leaf, when = path.leaf, wording.rule(path.conditions)
            outcome = self._outcome(leaf.output)
            rules.append(Rule(leaf.id, path.conditions, when, outcome, self._prediction(leaf.output), leaf))
        return rules

    @property
    def lines(self) -> Iterator[Line]:
        wording = Wording(self.model.schema)
        stack: list[Line | tuple[int, Node]] = [(0, self.model.root(self.number - 1))]
        while stack:
            entry = stack.pop()
            if isinstance(entry, Line):
                yield entry
                continue
            depth, node = entry
            if isinstance(node, Leaf):
                yield Line(depth, "", self._outcome(node.output), node)
                continue
            chain: list[Line | tuple[int, Node]] = []
            while isinstance(node, Decision):
                for test, child in node.branches:
                    chain += Line(depth, "else if" if chain else "if", wording.test(test)), (depth + 1, child)
                node = node.otherwise
            stack += reversed([*chain, Line(depth, "else"), (depth + 1, node)])

    @property
    def boxes(self) -> list[Box]:
        model, member = self.model, self.number - 1
        depth = depth_within(model.members[member], _NODES_DRAWN) if self.depth is None else self.depth
        boxes: list[Box] = []
        ancestors: list[int] = []
        for number, branch in enumerate(outline(model, Wording(model.schema, True, _VALUES_DRAWN), member, depth)):
            node = branch.node
            del ancestors[branch.depth :]
            shares = self._shares(node)
            lines = [*self._title(node, branch.folded), *self._figures(node, shares)] or [" "]
            parent = ancestors[-1] if ancestors else None
            boxes.append(Box(number, parent, branch.label, lines, shares, isinstance(node, Leaf), bool(branch.folded)))
            ancestors.append(number)
        return boxes

    def _prediction(self, output: Output) -> Value | float | None:
        if self.model.is_ensemble:
            return None
        if isinstance(output, Scores):
            return self.model.schema.classes[output.label]
        return output if isinstance(output, float) else None

    def _outcome(self, output: Output) -> str:
        """Describes a leaf's output exactly, unlike a drawing, which rounds it."""
        if isinstance(output, float):
            return number_words(output)
        if self.model.points or not (isinstance(output, Scores) and self.model.is_ensemble):
            return outcome_words(self.model, output, self.number - 1)
        classes = self.model.schema.classes[self.model.members[self.number - 1].only_class or 0 :]
        return ", ".join(
            f"{score} to {value_words(label)}" for score, label in zip(output.values, classes, strict=False)
        )

    def _shares(self, node: Node) -> list[float]:
        counts = node.support.counts
        if not counts and self.model.link == "share" and isinstance(node, Leaf) and isinstance(node.output, Scores):
            counts = node.output.values
        total = sum(counts)
        return [count / total for count in counts] if total else []

    def _title(self, node: Node, folded: int) -> list[str]:
        if isinstance(node, Leaf):
            outcome = outcome_words(self.model, node.output, self.number - 1)
            return [outcome if self.model.is_ensemble else f"{node.id}: {outcome}"]
        return [f"{counted(folded, 'rule')} folded"] if folded else []

    def _figures(self, node: Node, shares: list[float]) -> list[str]:
        support, classes = node.support, self.model.schema.classes
        largest = sorted((c for c, share in enumerate(shares) if share), key=lambda c: -shares[c])[:_SHARES_NAMED]
        figures = [f"{value_words(classes[c])} {shares[c]:.0%}" for c in largest]
        if support.mean is not None and not (isinstance(node, Leaf) and isinstance(node.output, float)):
            figures.append(f"mean {amount_words(support.mean)}")
        if self.model.weighting:
            figures[-1:] = [f"{figure} unweighted" for figure in figures[-1:]]
        if not self.model.members[self.number - 1].leaves.rows.any():  # Edited, or imported without data.
            return figures if shares and not self.model.stale else []
        return [counted(support.rows, "row"), *figures]


def _card_boxes(model: RuleModel) -> list[Box]:
    """A scorecard as one drawing: the base, with a branch to the points of each rule."""
    scoring, wording = scoring_of(model), Wording(model.schema, True, _VALUES_DRAWN)
    starts = [f"{start} for {value_words(label)}" for start, label in zip(scoring.base, scoring.classes, strict=False)]
    starts = starts if scoring.scored is None else [starts[scoring.scored], f"predicted from {scoring.cutoff} up"]
    boxes = [Box(0, None, "", ["base", *(starts or [number_words(scoring.base[0])])], [], False, False)]
    for member in range(len(model.members)):
        for path in list(paths(model, member))[:-1]:
            lines = [outcome_words(model, path.leaf.output, member), counted(path.leaf.support.rows, "row")]
            boxes.append(Box(len(boxes), 0, wording.rule(path.conditions), lines, [], True, False))
    return boxes


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    count = len(model.members)
    if (options.tree or 1) > count:
        raise RulegenError(f"There is no tree {options.tree}: the model has {count:,}.")
    numbers = [options.tree] if options.tree else range(1, count + 1)
    whole_card = model.points is not None and not options.tree
    target.check_ensemble(1 if whole_card else len(numbers))
    return {
        "model": model,
        "name": options.name or target["name"],
        "summary": summary(model),
        "provenance": provenance(model),
        "inputs": list(inputs_of(model, target, options.rename).values()),
        "scoring": scoring_of(model),
        "trees": [Member(model, number, options.depth) for number in numbers],
        "card": _card_boxes(model) if whole_card else [],
        "words": value_words,
        "star_note": STAR_NOTE,
    }
