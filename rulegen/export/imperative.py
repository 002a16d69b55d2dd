"""The lowering for languages with statements: a function of `if` and `return` for each tree, or else tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulegen.export.conditions import Speller
from rulegen.export.forks import Forks
from rulegen.export.inputs import FIRST_CODE, Input, inputs_of
from rulegen.export.options import ExportOptions
from rulegen.export.scoring import Scoring, scoring_of, summary
from rulegen.export.tables import tabulate
from rulegen.export.targets import Target
from rulegen.rules import flat
from rulegen.rules.ast import Linear
from rulegen.rules.flat import Tree
from rulegen.rules.model import RuleModel
from rulegen.rules.paths import count_rules

_FEW_LEAVES = 40


@dataclass(frozen=True)
class Function:
    number: int
    parameters: list[Input]
    body: str
    adds_to: int | None
    """The one total that it returns a score for; None if it returns a score for each."""


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    name = options.name or target["name"]
    target = target.named(name)
    inputs, scoring = inputs_of(model, target, options.rename), scoring_of(model)
    target.check_limit("columns", len(inputs), "columns")
    tabled = not _fits_branches(model, target)
    if model.is_ensemble and not tabled and not _is_small(model):
        inputs = {position: _as_bit(column, target) for position, column in inputs.items()}
    speller = Speller(target, model.schema, inputs, {position: column.variable for position, column in inputs.items()})
    writer = _Writer(model, target, scoring, inputs, speller)
    gaps = {position for tree in model.members for position in _tested_for_gaps(tree)}
    return {
        "model": model,
        "name": name,
        "named": options.name is not None,
        "summary": summary(model),
        "inputs": list(inputs.values()),
        "types": {column.type for column in inputs.values()},
        "compared_as_given": [] if tabled else [c for c in inputs.values() if _needs_no_reading(c, gaps)],
        "linear": any(term.weights for tree in model.members for term in _terms(tree)),
        "small": _is_small(model),
        "scoring": scoring,
        "rule_scores": scoring.scores[0].tolist() if scoring.outcome == "label" and not scoring.ensemble else [],
        "functions": [] if tabled else [writer.function(member) for member in range(len(model.members))],
        "tables": tabulate(model, scoring, inputs) if tabled else None,
        "spelt": speller.used,
    }


def _as_bit(column: Input, target: Target) -> Input:
    """Where comparing text at every test would be slow."""
    fits = column.held == "text" and len(column.texts) + FIRST_CODE <= target["limits"].get("bits", 0)
    return replace(column, held="bit") if fits else column


def _is_small(model: RuleModel) -> bool:
    return count_rules(model) <= _FEW_LEAVES


def _terms(tree: Tree) -> list[Linear]:
    return [*tree.conditions.terms, *(term for formula in tree.leaves.formulas for term in formula.terms)]


def _fits_branches(model: RuleModel, target: Target) -> bool:
    """Whether the target's compiler is comfortable with the model as `if` statements."""
    sizes = [
        len(tree.conditions.kind)
        + len(tree.conditions.codes)
        + sum(len(term.weights) + 1 for term in _terms(tree))
        + tree.leaves.scores.size
        for tree in model.members
    ]
    largest_set = max(np.diff(tree.conditions.code_start).max(initial=0) for tree in model.members)
    longest_test = max(np.diff(tree.test_start).max() for tree in model.members)
    longest_sum = max((len(term.weights) for tree in model.members for term in _terms(tree)), default=0)
    arguments = max(len(model.schema.classes), len(model.used) if model.is_ensemble else 0, longest_sum, longest_test)
    return bool(
        max(sizes) <= target.limit("function")
        and sum(sizes) + len(sizes) <= target.limit("ensemble" if model.is_ensemble else "function")
        and largest_set <= target.limit("set")
        and arguments <= target.limit("arguments")
    )


def _tested_for_gaps(tree: Tree) -> list[int]:
    """The features with a test that tells a gap from a value that is merely not listed."""
    tests = tree.conditions
    indifferent = np.where(tests.or_missing, tests.kind == flat.NOT_IN, tests.kind == flat.IN)
    return list(tests.column[~indifferent & (tests.kind != flat.LINEAR)].tolist())


def _needs_no_reading(column: Input, gaps: set[int]) -> bool:
    return column.type == "text" and column.position not in gaps and column.words_only


@dataclass(frozen=True)
class _Writer:
    model: RuleModel
    target: Target
    scoring: Scoring
    inputs: dict[int, Input]
    speller: Speller

    def function(self, member: int) -> Function:
        tree = self.model.members[member]
        used = RuleModel(self.model.schema, (tree,), self.model.link).used
        adds_to = tree.only_class if self.scoring.classes else 0
        body = self._body(tree, self._results(member, adds_to is not None))
        return Function(member + 1, [self.inputs[position] for position in used], body, adds_to)

    def _results(self, member: int, scalar: bool) -> list[str]:
        """What each leaf returns."""
        leaves, literals, patterns = self.model.members[member].leaves, self.target.literals, self.target["statements"]
        if self.scoring.outcome == "label" and not self.scoring.ensemble:
            labels = [literals.value(label) for label in self.scoring.classes]
            results = [labels[label] for label in leaves.labels.tolist()]
        else:
            spell = literals.number if self.scoring.classes else literals.double
            outputs = [list(map(self.speller.linear, formula.terms)) for formula in leaves.formulas]
            outputs = outputs or [list(map(spell, scores)) for scores in self.scoring.scores[member].tolist()]
            results = [parts[0] if scalar else self._vector(parts) for parts in outputs]
        if self.scoring.ensemble:
            return results
        return [patterns["fired"].format(outcome=result, rule=rule) for rule, result in enumerate(results, 1)]

    def _vector(self, parts: list[str]) -> str:
        patterns = self.target["statements"]
        pattern = patterns.get("vector_of_one") if len(parts) == 1 else None
        return str((pattern or patterns["vector"]).format(", ".join(parts)))

    def _body(self, tree: Tree, results: list[str]) -> str:
        patterns = self.target["statements"] | ({} if _is_small(self.model) else self.target["large_statements"])
        opening, ending, returning, indent = (patterns[name] for name in ("if", "end", "return", "indent"))
        in_one_line = patterns.get("if_return")
        lines: list[str] = []
        for depth, checks, negated, leaf in Forks(tree).steps():
            level = patterns["level"] + depth
            if checks:
                test = self.speller.test(checks, negated).text
                if in_one_line and leaf is not None:
                    lines.append(indent * level + in_one_line.format(test, results[leaf]))
                    continue
                lines.append(indent * level + opening.format(test))
                level += 1
            if leaf is None:
                continue
            last = level == patterns["level"]
            lines.append(
                indent * level + (patterns.get("last", returning) if last else returning).format(results[leaf])
            )
            if ending and not last:
                lines.append(indent * (level - 1) + ending)
        return "\n".join(lines)
