"""Computes the model's answers for raw rows, and compares an export's answers with them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.errors import RulegenError
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import EPOCH, Feature, Unseen, read_cell, text_of
from rulegen.runtime import Predictions, Predictor
from rulegen.verify.rows import REMEMBERED, Rows, column_of, each_cell, zipped

TOLERANCE = 1e-9
"""The relative tolerance for probabilities and regression values. Labels and rule ids must be equal."""

_NEGLIGIBLE = 1e-13
"""The absolute tolerance, as a share of the largest leaf value, for sums that cancel and are added in another order."""

_PLAIN_TYPES = frozenset({type(None), str, int, float, bool, date})


class NotChecked(Exception):
    """Raised when an export cannot be checked, as when its toolchain is absent. The message says why."""


@dataclass(frozen=True)
class Stop:
    """Stands for the answer on a row where the export stopped with an error."""

    reason: str


@dataclass(frozen=True)
class Case:
    """An export, and the rows to run it on."""

    model: RuleModel
    code: str
    rows: Sequence[Row]
    name: str = ""
    """The name of the export's function, class or package."""
    rename: Mapping[str, str] | None = None
    keys: Sequence[tuple[int, Mapping[str, str]]] = ()
    """If given, splits the rows into runs, each with its length and the keys that it has in place of the export's."""

    def column(self, feature: Feature) -> str:
        return (self.rename or {}).get(feature.name, feature.name)


class Reference:
    """Gives the reference answers for exports, from the batch runtime that `rulegen predict` uses."""

    def __init__(self, model: RuleModel) -> None:
        self.model, self._predictor = model, Predictor(model)
        leaves = (np.abs(tree.leaves.scores).max(initial=0) for tree in model.members)
        self._absolute_tolerance = 1e-300 if model.schema.classes else _NEGLIGIBLE * float(max(leaves))

    def predictions(self, rows: Sequence[Row]) -> Predictions:
        return self._predictions(self._columns(rows), len(rows))

    def answers(self, rows: Sequence[Row]) -> list[Answer]:
        return self.encoded_answers(self._columns(rows), len(rows))

    def encoded_answers(self, columns: Sequence[Array], rows: int) -> list[Answer]:
        found, classes = self._predictions(columns, rows), self.model.schema.classes
        values = [classes[at] for at in found.values.tolist()] if classes else found.values.tolist()
        shares = zipped(() if found.probabilities is None else found.probabilities.T.tolist(), rows)
        shared = lru_cache(REMEMBERED)(Answer)  # The rows of one rule have one answer.
        return list(map(shared, values, shares, [None] * rows if found.rules is None else found.rules.tolist()))

    def agrees(self, expected: Answer, got: Answer) -> bool:
        """Whether an export's answer matches the model's. Probabilities and the rule id count only if it has them."""
        if got == expected:
            return True
        if got.rule is not None and got.rule != expected.rule:
            return False
        shares = expected.probabilities if got.probabilities else ()
        if len(shares) != len(got.probabilities) or not all(map(self._close, shares, got.probabilities)):
            return False
        if not self.model.schema.classes:
            return self._close(expected.prediction, got.prediction)
        # SQLite and MySQL have no booleans, and few languages have dates.
        label = got.prediction.date() if isinstance(got.prediction, datetime) else got.prediction
        return label == expected.prediction or (
            isinstance(expected.prediction, date) and label == str(expected.prediction)
        )

    def _columns(self, rows: Sequence[Row]) -> list[Array]:
        features, used = self.model.schema.features, set(self.model.used)
        return [_encoded(f, column_of(rows, f.name) if at in used else ()) for at, f in enumerate(features)]

    def _predictions(self, columns: Sequence[Array], rows: int) -> Predictions:
        return self._predictor.predict(columns, rows, proba=bool(self.model.schema.classes))

    def _close(self, expected: Any, got: Any) -> bool:
        return isinstance(got, int | float | Decimal) and math.isclose(
            expected, got, rel_tol=TOLERANCE, abs_tol=self._absolute_tolerance
        )


def answer_of(model: RuleModel, outputs: Sequence[Any]) -> Answer:
    """Builds an Answer from an export's output columns: the prediction, any probabilities, then any rule id."""
    if not outputs:
        raise RulegenError("It adds no column to the table.")
    prediction, *rest = outputs
    classes = len(model.schema.classes)
    has_rule = len(rest) > classes or (len(rest) == 1 and (classes > 1 or isinstance(rest[0], int)))
    rule = (rest.pop() or 0) if has_rule and not model.is_ensemble else None
    return Answer(prediction, tuple(rest), rule)


def plain_cell(feature: Feature, cell: Any) -> Any:
    """Converts a cell to None, text, a number, a boolean or a date, without changing what the model reads."""
    if type(cell) in _PLAIN_TYPES:
        return cell
    value = read_cell(feature, cell)
    return text_of(cell) if isinstance(value, Unseen) else value


def plain_columns(model: RuleModel, rows: Sequence[Row]) -> Rows:
    """Converts each used cell by `plain_cell`. A column that is plain already is shared, not copied."""

    def plain(feature: Feature) -> Sequence[Any]:
        cells = column_of(rows, feature.name)
        return cells if _PLAIN_TYPES.issuperset(map(type, cells)) else [plain_cell(feature, cell) for cell in cells]

    return Rows({feature.name: plain(feature) for feature in model.used_features}, len(rows))


def _encoded(feature: Feature, cells: Sequence[Any]) -> Array:
    values = each_cell(partial(read_cell, feature), cells)
    if feature.kind != "category":
        return np.array([(value - EPOCH).days if isinstance(value, date) else value for value in values], float)
    codes: dict[object, int] = {None: -1, **{value: code for code, value in enumerate(feature.values)}}
    return np.array([codes.get(value, len(feature.values)) for value in values], np.int32)
