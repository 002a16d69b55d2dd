"""Reads the labelled rows on which a fitted model is scored, with their weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Dataset, Table, labelled
from rulegen.data.cells import take
from rulegen.data.copies import is_named_as_count
from rulegen.data.infer.missing_markers import MissingMarkers
from rulegen.data.infer.target import read_weights
from rulegen.data.read.frames import as_column
from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Schema

Trained = tuple[str, bool] | None
"""Training's column of weights and whether it held counts of rows; None if training had no weights."""


class RowWeights(NamedTuple):
    values: Array | None = None
    column: str = ""
    counts: bool = False
    notes: Sequence[Note] = ()


def scored_rows(table: Table, model: RuleModel, also: Sequence[int] = (), weight: Any = None) -> Dataset:
    """Encodes the target, the model's columns and the features in `also`.

    `weight` is a column's name or each row's weight. By default it is the column that training had, if that is here.
    """
    dataset = labelled(table, model.schema, tuple(sorted({*model.used, *also})))
    return _with_weights(dataset, table, weight, trained_weights(model))


def rows_to_compare_on(table: Table, training: Dataset) -> Dataset:
    """Encodes a test table for any model that may be learned from `training`."""
    dataset = labelled(table, training.schema, range(len(training.columns)))
    trained = None if training.weights is None else (training.weight_column, training.weights_are_counts)
    return _with_weights(dataset, table, None, trained)


def trained_weights(model: RuleModel) -> Trained:
    return (model.weighting.column, model.weighting.counts) if model.weighting else None


def _with_weights(dataset: Dataset, table: Table, weight: Any, trained: Trained) -> Dataset:
    """Adds weights to the labelled rows of `table`."""
    found = weights_of(table, weight, trained, dataset)
    return replace(
        dataset,
        weights=found.values,
        weight_column=found.column,
        weights_are_counts=found.counts,
        notes=(*dataset.notes, *found.notes),
    )


def weights_of(table: Table, weight: Any, trained: Trained, kept: Dataset | None = None) -> RowWeights:
    """Reads the weights of a table's rows, or of only the labelled ones that make up `kept`."""
    if weight is None or isinstance(weight, str):
        name, notes = weight_column(table, weight, trained[0] if trained else None)
        if name is None:
            return RowWeights(notes=notes)
        column = table.column(name)
    elif len(column := as_column(weight)) == len(table):
        name = ""
    else:
        raise RulegenError(f"There are {len(column):,} weights for {len(table):,} rows.")
    if kept is not None and len(kept) < len(table):
        column = take(column, labelled_positions(table, kept.schema))
    values = read_weights(table, name or "weights", column, MissingMarkers(table.syntax.options.na))
    return RowWeights(values, name, weights_count_rows(name, bool(trained and trained[1])) and not (values % 1).any())


def weights_count_rows(column: str, trained_on_counts: bool) -> bool:
    """Whether the weights of scored rows are counts. Such rows lack the columns by which training could tell."""
    return trained_on_counts or is_named_as_count(column)


def weight_column(table: Table, asked: str | None, trained: str | None) -> tuple[str | None, list[Note]]:
    """The table's column of weights, if any, and a note if training had weights that these rows lack."""
    if asked is not None:
        return table.require(asked, "for --weight"), []
    if trained is None:
        return None, []
    if trained and (found := table.find(trained)):
        return found, []
    return None, [
        Note("values", "The model learned from weighted rows, but these count alike; --weight names weights.")
    ]


def labelled_positions(table: Table, schema: Schema) -> Array:
    """The positions of the rows that `labelled` keeps."""
    name = table.require(schema.target.name, "to predict")
    place = Feature(f"{name} place", "number")
    pair = replace(table, names=(name, place.name), columns=[table.column(name), np.arange(len(table))])
    return labelled(pair, Schema((place,), schema.target), [0]).columns[0].astype(np.intp)
