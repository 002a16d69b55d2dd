"""The scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from rulegen.arrays import Array
from rulegen.errors import RulegenError
from rulegen.estimators.base import RuleEstimator
from rulegen.report.python_results import warn
from rulegen.rules.schema import Feature, text_of


class RuleClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """Any of rulegen's algorithms as a classifier, for arrays or for frames with text and missing values.

    The parameters are the options of `rulegen.fit`, with `random_state` for the seed and `n_jobs` for the threads.
    After fitting, `model_` is the `rulegen.Model`, which prints, explains, saves and exports the rules.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        labels = validate_data(self, y=y)
        codes, classes = pd.factorize(labels, sort=True)  # Hashing is much quicker than sorting every row.
        if (codes < 0).any():
            raise RulegenError("y has missing labels.")
        check_classification_targets(labels if labels.dtype.kind in "fc" else classes[:20])
        target = pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(classes.tolist()))
        dataset = self._prepare(X, target, sample_weight, "classification", getattr(y, "name", None))
        if len(dataset) < len(codes) or len(dataset.schema.classes) < len(classes):
            raise RulegenError(
                "y has labels that mean missing, such as '' or '?', or that differ only in case or padding."
            )
        # The model sorts the labels as it spells them, which need not be as NumPy does.
        class_of = np.empty(len(classes), np.intp)
        class_of[dataset.y] = codes
        found, named = np.asarray(classes, labels.dtype), isinstance(self.class_weight, dict)
        by_class = compute_sample_weight(self.class_weight, found)[class_of] if named else None
        self._learn(dataset, by_class, **self._for_present_classes(dataset.schema.target))
        self.classes_, self._class_of = found, class_of
        return self

    def _for_present_classes(self, target: Feature) -> dict[str, Any]:
        """The options that name classes, less what they say of a class that these rows lack, as a fold may."""
        changed: dict[str, Any] = {"positive": None} if len(target.values) == 1 else {}
        if isinstance(self.cost, Mapping):
            absent = [label for label in self.cost if target.codes.get(text_of(label)) is None]
            warn(f"cost names {label!r}, which is not in y." for label in absent)
            changed["cost"] = {label: cost for label, cost in self.cost.items() if label not in absent}
        return changed

    def predict(self, X: Any) -> Array:
        positions = self._predict(X).values
        return np.asarray(self.classes_[self._class_of][positions])

    def predict_proba(self, X: Any) -> Array:
        """Rows by `classes_`."""
        probabilities = np.asarray(self._predict(X, proba=True).probabilities)
        return probabilities[:, np.argsort(self._class_of)]
