"""A tree as two-way forks, and an order for writing them that keeps nesting shallow."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rulegen.rules import flat
from rulegen.rules.ast import Linear
from rulegen.rules.binary_forks import BinaryForks
from rulegen.rules.flat import Tree

_READABLE_NESTING = 4
"""Up to this nesting, branches keep the model's own order."""


class Check(NamedTuple):
    """One condition of the flat arrays. Equal conditions compare equal, so each is spelt once."""

    kind: int
    subject: int | Linear
    """A feature's position, or a linear term."""
    low: float
    high: float
    or_missing: bool
    codes: tuple[int, ...]


class Step(NamedTuple):
    """One line of nested code: `if checks` or, where there are no checks, the `else` that ends a block."""

    fork: int
    depth: int
    checks: tuple[Check, ...]
    negated: bool
    leaf: int | None
    """The leaf whose answer the line returns; None if the line opens a block."""


class Forks:
    """`BinaryForks` as lists, for writing code: `yes[fork]` and `no[fork]` are each another fork, or `~leaf`."""

    def __init__(self, tree: Tree) -> None:
        forks, by_node = BinaryForks(tree), np.zeros((2, len(tree.end)), np.int64)
        by_node[:, forks.nodes] = forks.sides
        self.tree, self.root = tree, forks.root
        self.nodes: list[int] = forks.nodes.tolist()
        self.yes: list[int] = by_node[0].tolist()
        self.no: list[int] = by_node[1].tolist()
        self._start: list[int] = tree.test_start.tolist()

    def checks(self, fork: int) -> tuple[Check, ...]:
        """The conditions that must all hold for a row to take the fork's `yes` side."""
        return self._checks[self._start[fork] : self._start[fork + 1]]

    def steps(self, negates: Callable[[int], bool] = lambda _: False, room: int = _READABLE_NESTING) -> Iterator[Step]:
        """The tree as chains of `if`. Where a branch would nest deeper than `room`, its test is negated and the rest is
        nested instead, so that nesting grows with the logarithm of the leaves at most.

        The test of a fork for which `negates` holds is negated too, if there is room.
        """
        needs = self._nesting_needs()
        room = max(needs.get(self.root, 0), room)
        stack = [(self.root, 0)]
        while stack:
            at, depth = stack.pop()
            if at < 0:
                yield Step(at, depth, (), False, ~at)
                continue
            first, rest = self.yes[at], self.no[at]
            negated = depth + needs.get(first, 0) >= room or (depth + needs.get(rest, 0) < room and negates(at))
            if negated:
                first, rest = rest, first
            yield Step(at, depth, self.checks(at), negated, ~first if first < 0 else None)
            stack.append((rest, depth))
            if first >= 0:
                stack.append((first, depth + 1))

    def _nesting_needs(self) -> dict[int, int]:
        """The least nesting that each fork can be written in: its Strahler number."""
        needs: dict[int, int] = {}
        for fork in reversed(self.nodes):
            yes, no = needs.get(self.yes[fork], 0), needs.get(self.no[fork], 0)
            needs[fork] = yes + 1 if yes == no else max(yes, no)
        return needs

    @cached_property
    def _checks(self) -> tuple[Check, ...]:
        conditions = self.tree.conditions
        kinds, subjects = conditions.kind.tolist(), conditions.column.tolist()
        for position in np.flatnonzero(conditions.kind == flat.LINEAR):
            subjects[position] = conditions.terms[subjects[position]]
        codes, start = tuple(conditions.codes.tolist()), conditions.code_start.tolist()
        sets = map(codes.__getitem__, map(slice, start, start[1:]))
        ends = conditions.low.tolist(), conditions.high.tolist(), conditions.or_missing.tolist()
        return tuple(map(Check._make, zip(kinds, subjects, *ends, sets, strict=True)))
