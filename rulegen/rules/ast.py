"""The rule AST: frozen dataclasses in closed unions. `interpret` defines what they mean.

A tree may be thousands of levels deep, so nothing recurses on nodes, and nodes compare by identity.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from rulegen.rules.schema import Value

LINEAR_LIMIT = 1e150
"""A linear term treats a larger input (so infinity too) as missing, and has no larger weight: it cannot overflow."""


@dataclass(frozen=True, slots=True)
class Column:
    """The value of a number or date column."""

    name: str


@dataclass(frozen=True, slots=True)
class Weight:
    """`factor * column`. Without its input it uses `fallback`, or, having none, makes the whole term missing."""

    column: str
    factor: float
    fallback: float | None = None


@dataclass(frozen=True, slots=True)
class Linear:
    """The intercept plus each weighted number column, added in that order in float64."""

    weights: tuple[Weight, ...]
    intercept: float = 0.0


Term = Column | Linear


@dataclass(frozen=True, slots=True)
class In:
    """The category is one of `values`; or, negated, is present and none of them, which an unseen value is."""

    column: str
    values: tuple[Value, ...]
    negated: bool = False
    or_missing: bool = False


@dataclass(frozen=True, slots=True)
class Range:
    """`low < term <= high`. None leaves an end open; at least one end is given."""

    term: Term
    low: float | date | None = None
    high: float | date | None = None
    or_missing: bool = False


@dataclass(frozen=True, slots=True)
class Missing:
    column: str
    negated: bool = False


Condition = In | Range | Missing


@dataclass(frozen=True, slots=True)
class All:
    tests: tuple[Condition, ...]


Test = Condition | All


@dataclass(frozen=True, slots=True)
class Scores:
    """Integer class scores: one per class, or just one in a member that scores a single class.

    `label` is the position of the class that the leaf predicts when its tree is the whole model. It is the first
    highest score unless costs, or a person, decided otherwise. Ensembles add the scores and ignore it.
    """

    values: tuple[int, ...]
    label: int = 0


@dataclass(frozen=True, slots=True)
class Formula:
    """A linear leaf: one term for regression, or each class's logit. Every weight has a fallback."""

    terms: tuple[Linear, ...]


Output = Scores | float | Formula


@dataclass(frozen=True, slots=True)
class Support:
    """The training rows that reach a node, as plain counts. Members of an ensemble keep only `rows`."""

    rows: int = 0
    counts: tuple[int, ...] = ()
    """Rows of each class."""
    mean: float | None = None
    deviation: float | None = None
    """The regression target's mean and its standard deviation over those rows."""


@dataclass(frozen=True, slots=True)
class Leaf:
    id: int
    """The rule number: leaves count from 1 in reading order."""
    output: Output
    support: Support = Support()


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Decision:
    """Takes the first branch whose test holds, else `otherwise`: a binary cut, a multiway split or a rule list."""

    branches: tuple[tuple[Test, "Node"], ...]
    otherwise: "Node"
    support: Support = Support()


Node = Leaf | Decision


def conditions_of(test: Test) -> tuple[Condition, ...]:
    return test.tests if isinstance(test, All) else (test,)


def walk(root: Node) -> Iterator[tuple[int, Test | None, Node]]:
    """Each node in reading order, with its depth and the test that leads to it (None for root and `otherwise`)."""
    stack: list[tuple[int, Test | None, Node]] = [(0, None, root)]
    while stack:
        depth, _, node = entry = stack.pop()
        yield entry
        if isinstance(node, Decision):
            stack.append((depth + 1, None, node.otherwise))
            stack.extend((depth + 1, test, child) for test, child in reversed(node.branches))
