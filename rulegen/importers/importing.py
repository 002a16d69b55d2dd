"""The steps of an import: read the source, convert it, and count and check it on the user's rows."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rulegen.data import DataOptions, Dataset, Encoded, Table, encode, labelled, read_table
from rulegen.data.table import listed, one_line
from rulegen.errors import RulegenError
from rulegen.importers import lightgbm, sklearn_trees, xgboost
from rulegen.importers.agreement import check_agreement
from rulegen.importers.imported_schema import schema_of
from rulegen.importers.members import convert
from rulegen.importers.sklearn_steps import from_pipeline, name_of
from rulegen.importers.source import Source, refusal
from rulegen.learn.support import with_leaf_support
from rulegen.model import Model
from rulegen.notes import Note
from rulegen.policy.profile import with_profile
from rulegen.report.python_results import warn
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.rules.validate import validate
from rulegen.runtime import Predictor
from rulegen.runtime.leaf_counts import with_leaf_counts


def from_model(
    fitted: Any, data: Any = None, *, target: str | None = None, classes: Sequence[Any] | None = None
) -> Model:
    """Converts a tree model of LightGBM, XGBoost or scikit-learn, or the path of a LightGBM or XGBoost file.

    Given `data`, it counts each leaf's rows, and refuses if a Python object answers any of them differently.
    `target` names the predicted column, and `classes` gives the labels, in order, of a model that only numbers them.
    """
    notes: list[Note] = []
    model = import_model(fitted, data, DataOptions(target=target), classes, notes.extend)
    warn(notes, depth=3)
    return Model(model)


def import_model(
    fitted: Any, data: Any, reading: DataOptions, classes: Sequence[Any] | None, tell: Callable[[Sequence[Note]], None]
) -> RuleModel:
    """Does the work of `from_model`. `tell` gets the notes on the data."""
    is_file = isinstance(fitted, str | os.PathLike)
    source = _read_file(Path(fitted), data) if is_file else _read_object(fitted, data)
    table = None if data is None else _read_data(data, reading, source)
    try:
        model = convert(source, schema_of(source, table, reading.target, classes))
    except (IndexError, ValueError) as error:
        if not is_file or isinstance(error, RulegenError):
            raise
        raise refusal(f"{os.fspath(fitted)}: it is damaged, and its lists differ in length") from None
    validate(model)
    if table is None:
        return model
    encoded = encode(table, model.schema, model.used)
    tell([*table.notes, *encoded.notes])
    if source.predict:
        tell(check_agreement(model, source, data, table, encoded))
    if classes is not None and model.schema.target.name in table.positions:
        tell(_order_notes(model, table))
    rows = Dataset(model.schema, tuple(encoded.columns), np.zeros(encoded.rows))
    return with_profile(_counted(model, table, encoded), rows)


def _read_object(fitted: Any, data: Any, sparse: str = "") -> Source:
    if name_of(fitted) == "Pipeline":
        return from_pipeline(fitted, lambda estimator, sparse: _read_object(estimator, data, sparse))
    library, name = type(fitted).__module__.partition(".")[0], type(fitted).__name__
    if library == "sklearn":
        return sklearn_trees.from_object(fitted)
    if library not in ("lightgbm", "xgboost") or not hasattr(fitted, "predict"):
        raise refusal(f"a {name}: it is no tree model of LightGBM, XGBoost or scikit-learn")
    if hasattr(fitted, "__sklearn_is_fitted__") and not fitted.__sklearn_is_fitted__():
        raise refusal(f"this {name}: it is not fitted")
    return lightgbm.from_object(fitted, data, sparse) if library == "lightgbm" else xgboost.from_object(fitted, sparse)


def _read_file(path: Path, data: Any) -> Source:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise refusal(f"{path}: {error.strerror or error}") from None
    is_lightgbm = content.startswith((b"tree\n", b"tree\r\n"))
    if not is_lightgbm and not (content.lstrip().startswith(b"{") and b'"learner"' in content):
        raise refusal(
            f"{path}: it is neither LightGBM's text nor XGBoost's JSON, as their save_model writes. "
            "A pickle is never opened; load it yourself and call rulegen.from_model"
        )
    try:
        return lightgbm.from_text(content.decode(), data) if is_lightgbm else xgboost.from_text(content.decode())
    except RulegenError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError) as error:
        raise refusal(f"{path}: it is damaged or cut short ({one_line(error)})") from None


def _read_data(data: Any, reading: DataOptions, source: Source) -> Table:
    """Reads the rows. The columns of an array take the source's names, if it has any."""
    features = tuple(Feature(str(name), "number") for name in source.names or ())
    named = Schema(features, Feature("", "number")) if features and isinstance(data, np.ndarray) else None
    table = read_table(data, reading, named)
    if not len(table):
        raise RulegenError("The table has no rows.")
    return table


def _order_notes(model: RuleModel, table: Table) -> list[Note]:
    """Warns if the model does worse than guessing, as it does when its labels were given in the wrong order."""
    rows, count = labelled(table, model.schema, model.used), len(model.schema.classes)
    accuracy = float(np.mean(Predictor(model).predict(rows.columns, len(rows)).values == rows.y))
    text = f"It is right on only {accuracy:.0%} of these rows. Check that --classes is in the order of 0, 1 and so on."
    return [Note("model", text)] if accuracy < 1 / count and rows.y.max() < count else []


def _counted(model: RuleModel, table: Table, encoded: Encoded) -> RuleModel:
    """The model with the rows that reach each leaf. A single tree's counts are by class, so they need the target.

    The model's own `support` stays empty, since these need not be the rows that it learned from.
    """
    schema = model.schema
    if schema.target.name in table.positions:
        dataset = labelled(table, schema, model.used)
        if schema.classes and dataset.y.max() == len(schema.classes):
            raise RulegenError(
                f"{schema.target.name!r} has labels besides the model's own: {listed(map(repr, schema.classes))}. "
                "Give the model's labels in its own order, with --classes."
            )
        if not model.is_ensemble:
            return with_leaf_support(model, dataset, None)
    return with_leaf_counts(model, encoded.columns, encoded.rows) if model.is_ensemble else model
