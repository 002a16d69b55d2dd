"""Folds the steps of a scikit-learn Pipeline into each input's function of its raw column."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.source import STORED_ZERO, Input, Source, lookup, refusal
from rulegen.rules.schema import is_null


def name_of(step: Any) -> str:
    """A step's class name. One from outside scikit-learn gets its module too, so that it never passes for theirs."""
    kind = type(step)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else f"{kind.__module__}.{kind.__name__}"


def from_pipeline(pipeline: Any, read_estimator: Callable[[Any, str], Source]) -> Source:
    """Reads a Pipeline. `read_estimator` reads its last step, given the sparse format that reaches it, if any."""
    steps, last = [], pipeline
    while name_of(last) == "Pipeline":
        steps += [step for _, step in last.steps[:-1] if step not in (None, "passthrough")]
        last = last.steps[-1][1]
    source = read_estimator(last, "")
    if not steps:
        return source
    # A step that does not know its width is one that `_folded` refuses, or else one that changes nothing.
    width = getattr(steps[0], "n_features_in_", source.width)
    outputs = [Input(column) for column in range(width)]
    for step in steps:
        outputs = _folded(step, outputs)
    if len(outputs) != source.width:
        raise refusal(f"this Pipeline: its steps give {len(outputs):,} columns, and its last takes {source.width:,}")
    if outputs[0].sparse:
        source = read_estimator(last, outputs[0].sparse)
    inputs = [_with_categories(outputs[own.column], own.categories, last).then(*own.steps) for own in source.inputs]
    names = list(getattr(steps[0], "feature_names_in_", ())) or None
    predict = pipeline.predict_proba if source.classes else pipeline.predict
    return replace(source, names=names, width=width, inputs=inputs, predict=predict)


def _with_categories(given: Input, categories: Sequence[Any] | None, step: Any) -> Input:
    """The input of a step that takes these categories. They are the raw column's, unless an earlier step encoded it."""
    if categories is None or given.categories is not None:
        return given
    if not all(isinstance(earlier, _Filling) for earlier in given.steps):
        raise refusal(f"this {type(step).__name__}: it takes numbers that an earlier step computed for categories")
    return replace(given, categories=categories)


def _folded(step: Any, inputs: list[Input]) -> list[Input]:
    """The inputs that come out of a step, in its order."""
    name = name_of(step)
    if step in (None, "passthrough") or (name == "FunctionTransformer" and step.func is None):
        return inputs
    if name not in _STEPS:
        raise refusal(f"the step {name}: only {', '.join(_STEPS)} can be folded into tests")
    if name != "Pipeline" and not hasattr(step, "n_features_in_"):
        raise refusal(f"this {name}: it is not fitted")
    return _STEPS[name](step, inputs)


def _pipeline(pipeline: Any, inputs: list[Input]) -> list[Input]:
    for _, step in pipeline.steps:
        inputs = _folded(step, inputs)
    return inputs


def _by_column(transformer: Any, inputs: list[Input]) -> list[Input]:
    if transformer.transformer_weights:
        raise refusal("a ColumnTransformer with transformer_weights")
    outputs = []
    for name, step, _ in transformer.transformers_:
        if step != "drop" and (columns := transformer._transformer_to_input_indices[name]):
            outputs += _folded(step, [inputs[column] for column in columns])
    return [replace(given, sparse="csr" * transformer.sparse_output_) for given in outputs]


def _imputed(imputer: Any, inputs: list[Input]) -> list[Input]:
    if not is_null(imputer.missing_values):
        raise refusal(f"a SimpleImputer with missing_values={imputer.missing_values!r}")
    # A column that was empty in training has no statistic, and is dropped.
    kept = [at for at, fill in enumerate(imputer.statistics_) if not is_null(fill)]
    fills = imputer.statistics_[kept].astype(getattr(imputer, "_fill_dtype", imputer.statistics_.dtype))
    fills = fills.tolist()
    if inputs[0].sparse:
        inputs, fills = [replace(given, sparse="csc") for given in inputs], [fill or STORED_ZERO for fill in fills]
    outputs = [inputs[at].then(_Filling(fill)) for at, fill in zip(kept, fills, strict=True)]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    return outputs + [inputs[at].then(lambda cells: (cells != cells).astype(np.float64)) for at in flagged]


class _Filling:
    """Replaces missing cells. It is the one step that may come before an encoder, since it keeps categories whole."""

    def __init__(self, fill: Any) -> None:
        self.fill = fill

    def __call__(self, cells: Array) -> Array:
        return np.where(cells != cells, self.fill, cells)


def _scaled(scaler: Any, inputs: list[Input]) -> list[Input]:
    return [given.then(partial(_scale, scaler, at, given.sparse)) for at, given in enumerate(inputs)]


def _scale(scaler: Any, at: int, sparse: str, cells: Array) -> Array:
    """Does a scaler's own operations in its own order, so that they round alike."""
    numbers, name = cells.astype(np.float64), name_of(scaler)
    if name == "MinMaxScaler":
        numbers = numbers * scaler.scale_[at] + scaler.min_[at]
    else:
        if getattr(scaler, "with_mean", False):
            numbers = numbers - scaler.mean_[at]
        if getattr(scaler, "with_centering", False):
            numbers = numbers - scaler.center_[at]
        if scaler.scale_ is not None:
            numbers = numbers * (1 / scaler.scale_[at]) if sparse else numbers / scaler.scale_[at]
    if sparse:
        numbers = np.where(numbers == 0, np.sign(cells) * STORED_ZERO, numbers)
    if getattr(scaler, "clip", False):
        numbers = np.clip(numbers, *getattr(scaler, "feature_range", (-1, 1)))
    return numbers


def encoded(encoder: Any, inputs: list[Input]) -> list[Input]:
    """The inputs that come out of an OrdinalEncoder or a OneHotEncoder."""
    outputs = []
    for at, given in enumerate(inputs):
        categories = encoder.categories_[at].tolist()
        nulls = sum(map(is_null, categories))
        if nulls + any(isinstance(step, _Filling) for step in given.steps) > 1:
            raise refusal(f"this {name_of(encoder)}: it tells None from NaN, and rulegen reads both as missing")
        given = _with_categories(given, categories, encoder)
        given = replace(given, sparse="csr" * getattr(encoder, "sparse_output", False))
        infrequent = getattr(encoder, "infrequent_categories_", [None] * len(inputs))[at]
        rare = [] if infrequent is None else infrequent.tolist()
        coding = _ordinal if name_of(encoder) == "OrdinalEncoder" else _one_hot
        outputs += [given.then(lookup(categories, *column)) for column in coding(encoder, at, categories, rare)]
    return outputs


def _groups(categories: list[Any], rare: list[Any]) -> Array:
    """Numbers the categories in order, with the infrequent ones together at the end."""
    keys = {None if is_null(value) else value for value in rare}
    is_rare = np.array([(None if is_null(value) else value) in keys for value in categories], bool)
    return np.where(is_rare, np.count_nonzero(~is_rare), np.cumsum(~is_rare) - 1)


def _ordinal(encoder: Any, at: int, categories: list[Any], rare: list[Any]) -> list[tuple[Any, float]]:
    """The one output column, as each category's number and that of an unknown one."""
    has_nan = categories[-1] != categories[-1]  # NaN comes last, and has a number of its own. None does not.
    numbers = [*_groups(categories[:-1] if has_nan else categories, rare), *[encoder.encoded_missing_value] * has_nan]
    return [(numbers, encoder.unknown_value if encoder.handle_unknown == "use_encoded_value" else np.nan)]


def _one_hot(encoder: Any, at: int, categories: list[Any], rare: list[Any]) -> list[tuple[Any, float]]:
    """Each output column, as each category's 0 or 1 and that of an unknown one."""
    groups = _groups(categories, rare)
    dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[at]
    unknown = groups.max() if rare and encoder.handle_unknown in ("infrequent_if_exist", "warn") else None
    kept = (group for group in range(groups.max() + 1) if dropped is None or group != groups[dropped])
    return [(groups == group, float(group == unknown)) for group in kept]


_STEPS: dict[str, Callable[[Any, list[Input]], list[Input]]] = {
    "Pipeline": _pipeline,
    "ColumnTransformer": _by_column,
    "SimpleImputer": _imputed,
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder"), encoded),
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"), _scaled),
}
