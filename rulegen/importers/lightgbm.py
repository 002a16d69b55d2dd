"""Reads LightGBM's text format, and its boosters and estimators by way of it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.source import Input, Source, SourceTree, estimator_classes, lookup, refusal

_REGRESSIONS = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_ZERO = float(np.float32(1e-35))
"""LightGBM takes a number no larger than this for zero (its kZeroThreshold)."""

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
"""The two lowest bits of a node's `decision_type`. The next two say which values are missing."""
_NONE_MISSING, _ZERO_MISSING = 0, 1


def from_object(fitted: Any, data: Any, sparse: str) -> Source:
    """Reads a Booster or an estimator, up to its best iteration, as its own `predict` does."""
    booster = fitted if hasattr(fitted, "model_to_string") else fitted.booster_
    source = from_text(booster.model_to_string(), data)
    # Tiny numbers are not flushed in a CSR matrix, unless a node asks whether they are zero.
    if sparse == "csr" and not any(np.any(tree.zero_is_missing) for tree in source.trees):
        inputs = [Input(given.column) if given.categories is None else given for given in source.inputs]
        source = replace(source, inputs=inputs)
    classes = source.classes if booster is fitted else estimator_classes(fitted, source)
    return replace(source, classes=classes, predict=getattr(fitted, "predict_proba", fitted.predict))


def from_text(text: str, data: Any) -> Source:
    body, ending = text.replace("\r\n", "\n").split("\nend of trees\n")
    header, *trees = map(_fields, re.split(r"\nTree=[0-9]+\n", body))
    objective, *settings = header.get("objective", "custom").split()
    per_round, factor = int(header["num_tree_per_iteration"]), 1.0
    if objective in ("binary", "cross_entropy"):
        classes, factor = 2, float(settings[0].removeprefix("sigmoid:")) if settings else 1.0
    elif objective == "multiclass":
        classes = per_round
    elif objective in _REGRESSIONS and not settings:
        classes = 0
    else:
        raise refusal(f"LightGBM's objective {' '.join([objective, *settings])!r}: rulegen lacks its link function")
    if "average_output" in header:
        factor /= len(trees) // per_round
    scored = [None] if not classes else [1] if per_round == 1 else range(classes)
    members = [_tree(fields, factor, scored[number % per_round]) for number, fields in enumerate(trees)]
    names = header["feature_names"].split(" ")
    unnamed = names == [f"Column_{position}" for position in range(len(names))]
    inputs = _inputs(names, header["feature_infos"].split(" "), ending, data)
    link: Any = "softmax" if classes else "sum"
    base = [0.0] * (classes or 1)
    return Source("lightgbm", None if unnamed else names, len(names), inputs, members, link, range(classes), base)


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _tree(fields: dict[str, str], factor: float, only_class: int | None) -> SourceTree:
    """Reads one tree. LightGBM numbers its leaves apart, as ~0, ~1 and so on; here they follow the splits."""
    if fields.get("is_linear", "0") != "0":
        raise refusal("LightGBM's linear_tree: an ensemble's leaves cannot hold formulas")

    def numbers(key: str, kind: type = np.int64) -> Array:
        return np.array(fields.get(key, "").split(), kind)

    values, kinds, thresholds = numbers("leaf_value", float), numbers("decision_type"), numbers("threshold", float)
    by_set, bounds, words = (kinds & _CATEGORICAL) > 0, numbers("cat_boundaries"), numbers("cat_threshold", np.uint32)
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    left_codes = {}
    for node in np.flatnonzero(by_set).tolist():
        at = int(thresholds[node])
        left_codes[node] = bits[32 * bounds[at] : 32 * bounds[at + 1]].nonzero()[0].tolist()
    # Where training saw no missing value, one counts as zero.
    missing_left = ~by_set & np.where(kinds >> 2 == _NONE_MISSING, thresholds >= 0, (kinds & _DEFAULT_LEFT) > 0)
    children = (np.where(side < 0, len(kinds) + ~side, side) for side in map(numbers, ("left_child", "right_child")))
    left, right = (np.append(side, np.full(len(values), -1)) for side in children)
    splits = numbers("split_feature"), thresholds, missing_left, ~by_set & (kinds >> 2 == _ZERO_MISSING)
    columns, thresholds, missing_left, zeros = (np.append(part, np.zeros(len(values), part.dtype)) for part in splits)
    outputs = np.append(np.zeros(len(kinds)), values)[:, None] * factor
    return SourceTree(left, right, columns, thresholds, missing_left, outputs, left_codes, zeros, only_class)


def _inputs(names: Sequence[str], infos: Sequence[str], ending: str, data: Any) -> list[Input]:
    """One input for each column. Its info is `[least:most]`, its codes joined by colons, or `none` if it is unused."""
    codes = {
        column: [code for code in map(int, info.split(":")) if code >= 0]
        for column, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    named = _pandas_categories(names, codes, ending, data)
    inputs = []
    for column in range(len(names)):
        if column in named:
            inputs.append(Input(column, (lookup(named[column], range(len(named[column])), np.nan),), named[column]))
        elif column in codes:
            inputs.append(Input(column, (lookup(codes[column], codes[column], np.nan),), codes[column]))
        else:
            inputs.append(Input(column, (_flushed_to_zero,)))
    return inputs


def _pandas_categories(names: Sequence[str], codes: dict[int, list[int]], ending: str, data: Any) -> dict[int, Any]:
    """The categories of each column that pandas held as such. LightGBM lists them, but not whose they are."""
    found = re.search(r"^pandas_categorical:(.*)$", ending, re.M)
    lists = json.loads(found[1]) if found else None
    if not lists:
        return {}
    dtypes = data.dtypes.items() if hasattr(data, "iloc") else ()
    in_frame = {str(name).replace(" ", "_") for name, dtype in dtypes if dtype == "category"}
    columns = [column for column, name in enumerate(names) if name in in_frame]
    if len(columns) != len(lists):
        declared = re.search(r"^\[categorical_feature: ([0-9,]+)\]$", ending, re.M)
        columns = sorted({*codes, *(map(int, declared[1].split(",")) if declared else ())})
    named = dict(zip(columns, lists, strict=False))
    if len(columns) != len(lists) or any(max(codes.get(at, ()), default=-1) >= len(named[at]) for at in named):
        raise refusal(
            "this LightGBM model: it does not say which columns its pandas categories belong to, as happens with "
            "ordered ones. Give rulegen.from_model the training frame too"
        )
    return named


def _flushed_to_zero(numbers: Array) -> Array:
    return np.where(np.abs(numbers) <= _ZERO, 0.0, numbers)
