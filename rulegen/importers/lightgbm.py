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
    if sparse == "csr" and not any(tree.zero_is_missing for tree in source.trees):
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

    def integers(key: str) -> list[int]:
        return list(map(int, fields.get(key, "").split()))

    values, kinds = list(map(float, fields["leaf_value"].split())), integers("decision_type")
    thresholds, splits = list(map(float, fields.get("threshold", "").split())), len(kinds)
    left, right = (
        [child if child >= 0 else splits + ~child for child in integers(key)] + [-1] * len(values)
        for key in ("left_child", "right_child")
    )
    bounds, words = integers("cat_boundaries"), np.array(integers("cat_threshold"), "<u4")
    missing_left, left_codes = [], {}
    for node, (kind, threshold) in enumerate(zip(kinds, thresholds, strict=True)):
        if kind & _CATEGORICAL:
            bitset = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            left_codes[node] = np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little")).tolist()
            missing_left.append(False)
        else:  # Where training saw no missing value, one counts as zero.
            missing_left.append(threshold >= 0 if kind >> 2 == _NONE_MISSING else bool(kind & _DEFAULT_LEFT))
    zeros = frozenset(node for node, kind in enumerate(kinds) if kind >> 2 == _ZERO_MISSING and node not in left_codes)
    outputs = np.array([0.0] * splits + values)[:, None] * factor
    columns = integers("split_feature")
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
