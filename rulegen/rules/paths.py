"""Derives each leaf's rule: the conditions on the path to it, merged so that a column has at most one.

A tree's rules are exact: every row, even with missing or unseen values, meets the conditions of exactly one rule.
Where that cannot be said in one condition per column, as in a rule list, the rules are *first-match*: each has only
the tests of its own branches, and the first rule that holds is the one that applies.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rulegen.arrays import Array, offsets
from rulegen.rules import flat
from rulegen.rules.ast import Column, Condition, Decision, In, Leaf, Missing, Node, Range, Term, Test, conditions_of
from rulegen.rules.display.folding import fold_around
from rulegen.rules.rule_model import RuleModel


@dataclass(frozen=True, slots=True)
class Path:
    conditions: tuple[Condition, ...]
    leaf: Leaf


def is_first_match(model: RuleModel, member: int = 0) -> bool:
    """Whether the order of a member's rules matters."""
    tree = model.members[member]
    if len(tree.end) == 1:
        return False
    two_ended = np.isfinite(tree.conditions.low) & np.isfinite(tree.conditions.high)
    if model.rule_list or model.points or two_ended.any() or np.diff(tree.test_start).max() > 1:
        return True
    # From here each branch has one condition, so a branch and its next sibling must be about the same term.
    terms, tested = _term_numbers(tree), np.diff(tree.test_start) > 0
    branches = np.flatnonzero(tested)
    branches = branches[tested[tree.end[branches]]]
    return bool((terms[tree.test_start[branches]] != terms[tree.test_start[tree.end[branches]]]).any())


def paths(model: RuleModel, member: int = 0, ids: Array | None = None) -> Iterator[Path]:
    """Yields one member's rules, or only those with these ids, in the order of their ids."""
    exact = not is_first_match(model, member)
    if ids is None:
        return _paths(model.root(member), exact)
    part, wanted = fold_around(model.members[member], model.schema, ids), set(ids.tolist())
    numbered = ((part.ids[path.leaf.id - 1], path) for path in _paths(part.root, exact))
    return (Path(path.conditions, replace(path.leaf, id=number)) for number, path in numbered if number in wanted)


def _paths(root: Node, exact: bool) -> Iterator[Path]:
    stack: list[tuple[Node, Mapping[Term, Condition], Test | None]] = [(root, {}, None)]
    while stack:
        node, above, test = stack.pop()
        merged = dict(above)
        for condition in conditions_of(test) if test else ():
            term = term_of(condition)
            merged[term] = _conjunction(merged[term], condition) if term in merged else condition
        if isinstance(node, Leaf):
            yield Path(tuple(merged.values()), node)
        else:
            stack.extend((child, merged, test) for test, child in reversed(children(node, exact)))


def children(decision: Decision, exact: bool) -> list[tuple[Test | None, Node]]:
    """Pairs each child with its test: made mutually exclusive if `exact`, else as written (None for `otherwise`)."""
    if not exact:
        return [*decision.branches, (None, decision.otherwise)]
    conditions = exclusive([conditions_of(test)[0] for test, _ in decision.branches])
    return list(zip(conditions, [*(child for _, child in decision.branches), decision.otherwise], strict=True))


def count_rules(model: RuleModel) -> int:
    """Counts the leaves. In a scorecard, each member's last leaf gives no points and is no rule."""
    return sum(tree.n_leaves - bool(model.points) for tree in model.members)


def count_conditions(model: RuleModel) -> int:
    """Counts the merged conditions of all rules. A set, or a range with two ends, is one condition."""
    return sum(
        sum(len(path.conditions) for path in paths(model, member))
        if is_first_match(model, member)
        else _count_exact(tree)
        for member, tree in enumerate(model.members)
    )


def term_of(condition: Condition) -> Term:
    return condition.term if isinstance(condition, Range) else Column(condition.column)


def columns_of(condition: Condition) -> tuple[str, ...]:
    term = term_of(condition)
    return (term.name,) if isinstance(term, Column) else tuple(weight.column for weight in term.weights)


def _count_exact(tree: flat.Tree) -> int:
    """Counts merged conditions without building rules: the topmost decision on a term adds one to each leaf below."""
    is_leaf = tree.is_leaf
    decisions = np.flatnonzero(~is_leaf)
    terms = _term_numbers(tree)[tree.test_start[decisions + 1]]
    order = np.argsort(terms, kind="stable")
    decisions, shifts = decisions[order], terms[order] * (len(is_leaf) + 1)
    covered_until = np.maximum.accumulate(np.append(-1, shifts + tree.end[decisions]))[:-1]
    topmost = decisions[shifts + decisions >= covered_until]
    leaves_before = offsets(is_leaf)
    return int((leaves_before[tree.end[topmost]] - leaves_before[topmost]).sum())


def _term_numbers(tree: flat.Tree) -> NDArray[np.int64]:
    """Numbers the conditions so that those on the same column or linear term share a number."""
    conditions = tree.conditions
    numbers = conditions.column.astype(np.int64) + len(conditions.terms)
    if conditions.terms:
        last = {term: position for position, term in enumerate(conditions.terms)}
        linear = conditions.kind == flat.LINEAR
        numbers[linear] = [last[conditions.terms[position]] for position in conditions.column[linear]]
    return numbers


def exclusive(tests: list[Condition]) -> list[Condition]:
    """Makes first-match tests on one term mutually exclusive, and appends the test for the rows that none takes."""
    lists = [test for test in tests if isinstance(test, In) and not test.negated]
    values = tuple(value for test in lists for value in test.values)
    taking_missing = sum(test.or_missing for test in lists)
    if len(lists) == len(tests) and len(set(values)) == len(values) and taking_missing <= 1:
        # Already disjoint. The general way would take quadratic time on a split with thousands of branches.
        return [*tests, In(lists[0].column, values, True, not taking_missing)]
    narrowed, rest = tests[:1], _negated(tests[0])
    for test in tests[1:]:
        narrowed.append(_conjunction(rest, test))
        rest = _conjunction(rest, _negated(test))
    return [*narrowed, rest]


def _negated(condition: Condition) -> Condition:
    match condition:
        case Missing(column, negated):
            return Missing(column, not negated)
        case In(column, values, negated, or_missing):
            return In(column, values, not negated, not or_missing)
        case Range(term, low, high, or_missing):  # one end is open
            return Range(term, high, low, not or_missing)


def _conjunction(first: Condition, second: Condition) -> Condition:
    """Returns the conjunction of two conditions on the same term, as a single condition."""
    a, b = _as_set(first), _as_set(second)
    or_missing = a.or_missing and b.or_missing
    merged: In | Range
    if isinstance(a, Range) and isinstance(b, Range):
        lows, highs = [r.low for r in (a, b) if r.low is not None], [r.high for r in (a, b) if r.high is not None]
        merged = Range(a.term, max(lows, default=None), min(highs, default=None))
    elif isinstance(a, In) and isinstance(b, In):
        merged = _intersection(a, b)
    else:  # a range with "is present", which leaves it as it is, or with "is missing", which leaves no value
        listed, ranged = (a, b) if isinstance(a, In) else (b, a)
        merged = ranged if isinstance(listed, In) and listed.negated else listed
    if isinstance(merged, In) and not merged.values and merged.negated != or_missing:
        return Missing(merged.column, merged.negated)
    return replace(merged, or_missing=or_missing)


def _as_set(condition: Condition) -> In | Range:
    if isinstance(condition, Missing):
        return In(condition.column, (), condition.negated, not condition.negated)
    return condition


def _intersection(a: In, b: In) -> In:
    if a.negated and b.negated:
        return In(a.column, tuple(dict.fromkeys(a.values + b.values)), True)
    listed, other = (b, a) if a.negated else (a, b)
    members = set(other.values)
    return In(a.column, tuple(value for value in listed.values if (value in members) != other.negated))
