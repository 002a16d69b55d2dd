"""Another library's model in a form common to all of them, which each library's reader produces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.errors import RulegenError
from rulegen.rules.rule_model import Link
from rulegen.rules.schema import is_null

Transform = Callable[[Array], Array]

STORED_ZERO = 1e-200
"""Stands for a zero that a sparse matrix stores, unlike those that it leaves out. In float32 it is zero too."""


@dataclass(frozen=True, eq=False)
class Input:
    """One number that the source's trees test, as a function of one raw column."""

    column: int
    steps: tuple[Transform, ...] = ()
    """The functions that the cells pass through, with NaN for missing. On numbers, none may ever decrease."""
    categories: Sequence[Any] | None = None
    """The column's categories, or None if it holds numbers."""
    sparse: str = ""
    """The format, csr or csc, of the sparse matrix in which the number arrives, if it does. That leaves zeros out."""

    def then(self, *steps: Transform) -> "Input":
        return replace(self, steps=(*self.steps, *steps))

    def of(self, cells: Array) -> Array:
        """The number that the trees see for each cell."""
        with np.errstate(over="ignore"):
            for step in self.steps:
                cells = step(cells)
        return np.asarray(cells, np.float64)


@dataclass(frozen=True, eq=False)
class SourceTree:
    """A binary tree as arrays with an entry for each node. Node 0 is the root."""

    left: Array
    """Each node's left child; negative for a leaf."""
    right: Array
    input: Array
    threshold: Array
    """A row goes left if its input is at most this."""
    missing_left: Array
    outputs: Array
    """One row a node: its number, its logit, or each class's probability."""
    left_codes: Mapping[int, Sequence[int]] = field(default_factory=dict)
    """For each node that splits by a set and not by its threshold, the values of the input that go left."""
    zero_is_missing: Array | bool = False
    """Whether zero goes the way of a missing value, at each node or at all of them."""
    only_class: int | None = None


@dataclass(frozen=True, eq=False)
class Source:
    library: str
    names: Sequence[str] | None
    """The raw columns' names, if the model knows them."""
    width: int
    inputs: Sequence[Input]
    trees: Sequence[SourceTree]
    link: Link
    classes: Sequence[Any] = ()
    base: Sequence[float] = ()
    """The initial logit of each class, or the initial number."""
    predict: Callable[[Any], Array] | None = None
    """The library's own probabilities or numbers for a table. A model read from a file has none."""


def refusal(what: str) -> RulegenError:
    return RulegenError(f"Cannot import {what}.")


def as_float32(cells: Array) -> Array:
    return cells.astype(np.float64).astype(np.float32)


def lookup(keys: Sequence[Any], numbers: Any, unknown: float) -> Transform:
    """Makes the function that gives each key's number. A key of None or NaN stands for a missing value."""
    table = {None if is_null(key) else key: number for key, number in zip(keys, numbers, strict=True)}
    return lambda cells: np.array([table.get(None if is_null(cell) else cell, unknown) for cell in cells], np.float64)


def estimator_classes(estimator: Any, source: Source) -> Sequence[Any]:
    """The labels of a scikit-learn style estimator around a booster, which itself only numbers its classes."""
    labels = list(getattr(estimator, "classes_", ()))
    if len(labels) != len(source.classes):
        raise refusal(f"this {type(estimator).__name__}: its objective does not suit its {len(labels)} classes")
    return labels
