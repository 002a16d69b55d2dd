"""Reads XGBoost's JSON format, and its boosters and estimators by way of it."""

import json
import math
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.source import (
    STORED_ZERO,
    Input,
    Source,
    SourceTree,
    as_float32,
    estimator_classes,
    lookup,
    refusal,
)
from rulegen.rules.schema import is_null

_REGRESSIONS = ("squarederror", "linear", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")


def from_object(fitted: Any, sparse: str) -> Source:
    """Reads a Booster or an estimator. As in their own `predict`, only an estimator stops at its best iteration."""
    if not hasattr(fitted, "get_booster"):
        source = _read(json.loads(fitted.save_raw("json"))["learner"], stops_early=False)
        return replace(source, predict=partial(_booster_answers, fitted, len(source.classes)))
    if not is_null(fitted.missing):
        raise refusal(f"XGBoost's missing={fitted.missing!r}: only NaN can stand for a missing value")
    source = _read(json.loads(fitted.get_booster().save_raw("json"))["learner"], stops_early=True)
    source = _of_sparse_matrix(source) if sparse else source
    predict = getattr(fitted, "predict_proba", fitted.predict)
    return replace(source, classes=estimator_classes(fitted, source), predict=predict)


def from_text(text: str) -> Source:
    """Reads a file as the kind of object that saved it would."""
    learner = json.loads(text)["learner"]
    return _read(learner, stops_early="scikit_learn" in learner["attributes"])


def _of_sparse_matrix(source: Source) -> Source:
    """The model as it answers a sparse matrix: XGBoost takes each zero that the matrix leaves out for missing."""

    def cast(cells: Array) -> Array:
        numbers = as_float32(cells)
        return np.where(numbers == 0, np.sign(cells) * STORED_ZERO, numbers)

    inputs = [
        Input(given.column, (cast,))
        if given.categories is None
        else replace(given, steps=(lambda codes: np.where(codes == 0, np.nan, codes), *given.steps))
        for given in source.inputs
    ]
    trees = [replace(tree, zero_is_missing=True) for tree in source.trees]
    return replace(source, inputs=inputs, trees=trees)


def _booster_answers(booster: Any, classes: int, data: Any) -> Array:
    matrix = sys.modules["xgboost"].DMatrix(data, enable_categorical=True)
    answers: Array = booster.predict(matrix, output_margin=bool(classes)).astype(np.float64)
    if not classes:
        return answers
    # Margins are asked for because multi:softmax gives no probabilities.
    logits = answers if answers.ndim == 2 else np.column_stack([np.zeros(len(answers)), answers])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _read(learner: dict[str, Any], stops_early: bool) -> Source:
    booster, settings = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] not in ("gbtree", "dart"):
        raise refusal(f"XGBoost's booster {booster['name']!r}: it has no trees")
    if int(settings.get("num_target", 1)) > 1:
        raise refusal("an XGBoost model of several targets")
    model, objective = booster.get("gbtree", booster)["model"], learner["objective"]["name"]
    base = np.array(settings["base_score"].strip("[]").split(","), np.float32).tolist()
    groups: list[Any] = model["tree_info"]
    if objective == "binary:logistic":
        classes, base, groups = 2, [0.0, math.log(base[0] / (1 - base[0]))], [1] * len(groups)
    elif objective in ("multi:softprob", "multi:softmax"):
        classes = int(settings["num_class"])
        base = np.broadcast_to(base, classes).tolist()
    elif objective.removeprefix("reg:") in _REGRESSIONS:
        classes, groups = 0, [None] * len(groups)
    else:
        raise refusal(f"XGBoost's objective {objective!r}: rulegen lacks its link function")
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(groups)
    trees = [_tree(*parts) for parts in zip(model["trees"], weights, groups, strict=True)]
    if stops_early and "best_iteration" in learner["attributes"]:
        rounds = int(learner["attributes"]["best_iteration"]) + 1
        per_round = int(model["gbtree_model_param"]["num_parallel_tree"]) * max(int(settings["num_class"]), 1)
        trees = trees[: rounds * per_round]
    width, names = int(settings["num_feature"]), learner.get("feature_names") or None
    kinds = learner.get("feature_types") or ["float"] * width
    inputs = [
        _category_input(column, names, model, trees) if kind == "c" else Input(column, (as_float32,))
        for column, kind in enumerate(kinds)
    ]
    return Source("xgboost", names, width, inputs, trees, "softmax" if classes else "sum", range(classes), base)


def _tree(tree: dict[str, Any], weight: float, only_class: int | None) -> SourceTree:
    if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
        raise refusal("XGBoost's multi_strategy 'multi_output_tree'")
    left, right, columns = (
        np.array(tree[key], np.int64) for key in ("left_children", "right_children", "split_indices")
    )
    missing_left = np.array(tree["default_left"], bool)
    numbers = np.array(tree["split_conditions"], np.float32)  # A split's threshold, or a leaf's value.
    sets = zip(*(tree.get(f"categories_{key}", ()) for key in ("nodes", "segments", "sizes")), strict=True)
    left_codes = {node: tree["categories"][start : start + size] for node, start, size in sets}
    at = list(left_codes)  # XGBoost sends the listed categories to the right, so the sides change places.
    left[at], right[at], missing_left[at] = right[at], left[at], ~missing_left[at]
    at_most = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost tests with <, in float32.
    outputs = numbers.astype(np.float64)[:, None] * weight
    return SourceTree(left, right, columns, at_most, missing_left, outputs, left_codes, only_class=only_class)


def _category_input(column: int, names: list[str] | None, model: dict[str, Any], trees: list[SourceTree]) -> Input:
    """The input for a column of categories. An unseen one is in no node's set, and is not missing."""
    listed = model.get("cats", {}).get("enc")
    if names is None and not listed:  # Fitted on an array, whose cells are the codes themselves.
        sets = (codes for tree in trees for node, codes in tree.left_codes.items() if tree.input[node] == column)
        values: list[Any] = sorted({0, *(code for codes in sets for code in codes)})
        return Input(column, (lookup([*values, None], [*values, np.nan], -1),), values)
    name = names[column] if names else column
    if not listed:
        raise refusal(f"the categories of {name!r}: the model lacks their names, which XGBoost keeps from 3.1 on")
    values = listed[column]["values"]
    if "offsets" in listed[column]:
        if not all(0 <= byte < 128 for byte in values):
            raise refusal(f"the categories of {name!r}: XGBoost cuts short the names that are not ASCII")
        values = [bytes(values[start:stop]).decode() for start, stop in pairwise(listed[column]["offsets"])]
    return Input(column, (lookup([*values, None], [*range(len(values)), np.nan], -1),), values)
