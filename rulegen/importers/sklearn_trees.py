"""Reads scikit-learn's trees, forests and boosters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.importers.sklearn_steps import encoded, name_of
from rulegen.importers.source import Input, Source, SourceTree, as_float32, refusal

_LOGIT_FACTORS = {"log_loss": 1.0, "exponential": 2.0}
_REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")


def from_object(estimator: Any) -> Source:
    family = name_of(estimator).removesuffix("Classifier").removesuffix("Regressor")
    if family not in _READERS:
        raise refusal(f"a {name_of(estimator)}: it is none of scikit-learn's trees, forests and gradient boosters")
    if not hasattr(estimator, "n_features_in_"):
        raise refusal(f"this {name_of(estimator)}: it is not fitted")
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise refusal(f"a {name_of(estimator)} of several targets")
    width, classes = estimator.n_features_in_, list(getattr(estimator, "classes_", ()))
    names = list(getattr(estimator, "feature_names_in_", ())) or None
    blank = Source("scikit-learn", names, width, [Input(column) for column in range(width)], (), "sum", classes)
    return replace(_READERS[family](estimator, blank), predict=getattr(estimator, "predict_proba", estimator.predict))


def _forest(estimator: Any, source: Source) -> Source:
    """Reads a forest, or one tree."""
    members = getattr(estimator, "estimators_", [estimator])
    trees = []
    for member in members:
        values = member.tree_.value[:, 0, :]
        trees.append(_tree(member.tree_, values / values.sum(axis=1, keepdims=True) if source.classes else values))
    inputs = [given.then(as_float32) for given in source.inputs]
    return replace(source, inputs=inputs, trees=trees, link="share" if source.classes else "mean")


def _gradient_boosting(estimator: Any, source: Source) -> Source:
    if estimator.init not in (None, "zero"):
        raise refusal(f"a {name_of(estimator)} with init={name_of(estimator.init)}")
    factor = _factor(estimator)
    trees = [
        _tree(member.tree_, member.tree_.value[:, 0, :] * (estimator.learning_rate * factor), only_class)
        for members in estimator.estimators_
        for member, only_class in zip(members, _scored_classes(source), strict=True)
    ]
    start = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))
    return _boosted(source, [given.then(as_float32) for given in source.inputs], trees, start * factor)


def _histogram_boosting(estimator: Any, source: Source) -> Source:
    _factor(estimator)
    inputs = list(source.inputs)
    if estimator.is_categorical_ is not None:  # It numbers the categories itself, and moves those columns first.
        pairs = list(zip(inputs, estimator.is_categorical_, strict=True))
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        inputs = encoded(encoder, [given for given, is_category in pairs if is_category])
        inputs += [given for given, is_category in pairs if not is_category]
    trees = [
        _histogram_tree(member, only_class)
        for members in estimator._predictors
        for member, only_class in zip(members, _scored_classes(source), strict=True)
    ]
    return _boosted(source, inputs, trees, estimator._baseline_prediction)


def _factor(estimator: Any) -> float:
    """What turns a booster's totals into logits or numbers. It refuses a loss that needs another link function."""
    if estimator.loss not in (*_LOGIT_FACTORS, *_REGRESSION_LOSSES):
        raise refusal(f"the loss {estimator.loss!r} of {name_of(estimator)}: rulegen lacks its link function")
    return _LOGIT_FACTORS.get(estimator.loss, 1.0)


def _scored_classes(source: Source) -> Sequence[int | None]:
    """The class that each tree of a boosting round adds to. Of two classes, only the second has trees."""
    return [1] if len(source.classes) == 2 else range(len(source.classes)) or [None]


def _boosted(source: Source, inputs: list[Input], trees: list[SourceTree], start: Array) -> Source:
    base = [0.0] * (len(source.classes) == 2) + start.ravel().tolist()
    return replace(source, inputs=inputs, trees=trees, link="softmax" if source.classes else "sum", base=base)


def _tree(tree: Any, outputs: Array, only_class: int | None = None) -> SourceTree:
    splits = tree.children_left, tree.children_right, tree.feature, tree.threshold, tree.missing_go_to_left != 0
    return SourceTree(*splits, outputs, only_class=only_class)


def _histogram_tree(predictor: Any, only_class: int | None) -> SourceTree:
    nodes = predictor.nodes
    bits = np.unpackbits(predictor.raw_left_cat_bitsets.astype("<u4").view(np.uint8), axis=1, bitorder="little")
    by_set = np.flatnonzero(nodes["is_categorical"] & (nodes["is_leaf"] == 0)).tolist()
    return SourceTree(
        np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        nodes["right"],
        nodes["feature_idx"],
        nodes["num_threshold"],
        nodes["missing_go_to_left"] != 0,
        nodes["value"][:, None],
        {node: np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist() for node in by_set},
        only_class=only_class,
    )


_READERS = {
    **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _forest),
    "GradientBoosting": _gradient_boosting,
    "HistGradientBoosting": _histogram_boosting,
}
