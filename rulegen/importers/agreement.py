"""Checks that an imported model answers a table as its source does."""

import math
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Encoded, Table
from rulegen.data.table import one_line
from rulegen.errors import RulegenError
from rulegen.importers.source import Source, refusal
from rulegen.notes import Note
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictor

TOLERANCE, TOLERATED_TREES = 1e-5, 500
"""How far a probability may be from the source's, or a number as a share of the largest, for up to so many trees.

Each leaf's score is rounded to a millionth, so beyond that the tolerance grows with the square root of their number.
"""


def check_agreement(model: RuleModel, source: Source, data: Any, table: Table, encoded: Encoded) -> list[Note]:
    """Refuses the import unless every row has the source's probabilities or number.

    A label can then differ only where two classes tie, which rounding decides in the source too. That gets a note.
    """
    assert source.predict is not None
    rows = _source_rows(data, table, model)
    try:
        theirs = np.asarray(source.predict(rows), np.float64)
    except (ValueError, TypeError, KeyError) as error:
        raise RulegenError(f"The model itself cannot predict this data: {one_line(error)}.") from None
    classify = bool(model.schema.classes)
    ours = Predictor(model).predict(encoded.columns, encoded.rows, proba=classify)
    tolerance = TOLERANCE * math.sqrt(max(len(model.members) / TOLERATED_TREES, 1))
    if ours.probabilities is None:
        differs, what = ~(np.abs(ours.values - theirs) <= tolerance * np.abs(theirs).max()), "number"
    else:
        theirs = theirs if theirs.ndim == 2 else np.column_stack([1 - theirs, theirs])
        differs, what = ~(np.abs(ours.probabilities - theirs) <= tolerance).all(axis=1), "probability"
    if differs.any():
        raise refusal(f"this model: the {what} would differ from {source.library}'s on {_rows(differs)}")
    if not classify or not (tied := ours.values != theirs.argmax(axis=1)).any():
        return []
    text = f"Two classes tie, to within {tolerance:.0e}, and {source.library} picks the other on {_rows(tied)}."
    return [Note("model", text)]


def _rows(chosen: Array) -> str:
    return f"{chosen.sum():,} of {len(chosen):,} rows, first on row {chosen.argmax() + 1:,}"


def _source_rows(data: Any, table: Table, model: RuleModel) -> Any:
    """The data with only the source's columns, in its order."""
    names = [name for name in model.schema.positions if name in table.positions]
    if hasattr(data, "iloc"):
        return data.iloc[:, [table.positions[name] for name in names]]
    if hasattr(data, "select"):
        return data.select(names)
    if not isinstance(data, np.ndarray):
        raise RulegenError("To be checked against a Python object, the data must be a frame or an array.")
    return data
