"""Writes many boosted trees as one function, for a language in which a call costs as much as walking a small tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulegen.export.conditions import ConditionWriter
from rulegen.export.forks import Forks
from rulegen.export.inputs import Input
from rulegen.export.scoring import Scoring
from rulegen.export.targets import Target
from rulegen.rules.binary_forks import BinaryForks
from rulegen.rules.rule_model import RuleModel

_TREES_IN_A_FUNCTION = 50
_MOST_FORKS_DEEP = 100
"""A parser nests each `else if` in the one before it, so a far longer chain would overflow its stack."""


@dataclass(frozen=True)
class TreeSum:
    """A generated function that adds up some trees' scores. Templates use it as they do a `Function`."""

    number: int
    parameters: list[Input]
    adds_to: int
    body: str


def can_be_summed(model: RuleModel, target: Target) -> bool:
    """Whether the target asks for such functions, and each tree is shallow and gives one number."""
    return "sum" in target["large_statements"] and all(
        (tree.only_class is not None or not model.schema.classes) and BinaryForks(tree).depth() <= _MOST_FORKS_DEEP
        for tree in model.members
    )


def tree_sums(model: RuleModel, target: Target, scoring: Scoring, writer: ConditionWriter) -> list[TreeSum]:
    by_total: dict[int, list[int]] = {}
    for member, tree in enumerate(model.members):
        by_total.setdefault(tree.only_class or 0, []).append(member)
    patterns = target["statements"] | target["large_statements"]
    sums: list[TreeSum] = []
    for total, own in by_total.items():
        for start in range(0, len(own), _TREES_IN_A_FUNCTION):
            members = own[start : start + _TREES_IN_A_FUNCTION]
            used = RuleModel(model.schema, tuple(model.members[member] for member in members), model.link).used
            lines = _lines(model, members, target, scoring, writer)
            body = "\n".join(patterns["indent"] * (patterns["level"] + level) + line for level, line in lines)
            sums.append(TreeSum(len(sums) + 1, [writer.inputs[at] for at in used], total, body))
    return sums


def _lines(
    model: RuleModel, members: Sequence[int], target: Target, scoring: Scoring, writer: ConditionWriter
) -> Iterator[tuple[int, str]]:
    """Yields each line of a body with its level of indentation."""
    patterns = target["large_statements"]["sum"]
    spell = target.literals.number if scoring.classes else target.literals.double
    yield 0, patterns["start"].format(spell(0))
    for member in members:
        yield 0, patterns["tree"].format(member + 1)
        scores, opens = scoring.scores[member][:, 0].tolist(), True
        for _, level, checks, negated, leaf in Forks(model.members[member]).steps():
            adding = "" if leaf is None else patterns["add"].format(spell(scores[leaf]))
            if checks:
                opening = patterns["if" if opens else "else_if"].format(writer.test(checks, negated).text)
            else:
                opening = "" if opens else patterns["else"]
            yield level, f"{opening} {adding}".strip()
            opens = leaf is None
    yield 0, patterns["end"]
