"""What the two estimators share: the options as parameters, and scikit-learn's conventions for inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_consistent_length, check_is_fitted, validate_data

from rulegen.arrays import Array
from rulegen.data import DataOptions, Dataset, encode, prepare, read_table
from rulegen.estimators.observations import one_row_per_observation
from rulegen.learn import learn
from rulegen.learn.options import Options, parse_options
from rulegen.learn.registry import DEFAULT_ALGO, LEARNERS
from rulegen.learn.support import support_of, with_leaf_support
from rulegen.model import Model
from rulegen.report.python_results import warn
from rulegen.runtime import Predictions
from rulegen.runtime.leaf_counts import with_leaf_counts

_RENAMED = ("seed", "jobs")
_COLUMN_OPTIONS = ("categorical", "numeric", "ordered", "ignore", "keep", "na", "decimal", "dates", "triage")


class RuleEstimator(BaseEstimator):  # type: ignore[misc]
    """The parameters are the options of `rulegen.fit`; None leaves one at the algorithm's default."""

    model_: Model

    def __init__(
        self,
        algo: str = DEFAULT_ALGO,
        *,
        max_depth: int | None = None,
        min_leaf: int | None = None,
        min_split: int | None = None,
        min_gain: float | None = None,
        max_rules: int | None = None,
        max_features: int | float | str | None = None,
        criterion: str | None = None,
        prune: str | None = None,
        confidence: float | None = None,
        mdl: bool | None = None,
        group: bool | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        trees: int | None = None,
        vote: str | None = None,
        learning_rate: float | None = None,
        max_conditions: int | None = None,
        simplicity: float | None = None,
        points: int | None = None,
        odds: float | None = None,
        pdo: float | None = None,
        cost: Mapping[Any, float] | None = None,
        positive: Any = None,
        order: str | None = None,
        monotone: Mapping[str, str] | None = None,
        round: Mapping[str, float] | None = None,
        start_from: str | None = None,
        root: str | None = None,
        min_precision: float | None = None,
        budget: float | None = None,
        categorical: Sequence[str] | None = None,
        numeric: Sequence[str] | None = None,
        ordered: Mapping[str, Sequence[Any]] | None = None,
        ignore: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        na: Sequence[Any] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        triage: bool = False,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.algo = algo
        self.max_depth = max_depth
        self.min_leaf = min_leaf
        self.min_split = min_split
        self.min_gain = min_gain
        self.max_rules = max_rules
        self.max_features = max_features
        self.criterion = criterion
        self.prune = prune
        self.confidence = confidence
        self.mdl = mdl
        self.group = group
        self.class_weight = class_weight
        self.trees = trees
        self.vote = vote
        self.learning_rate = learning_rate
        self.max_conditions = max_conditions
        self.simplicity = simplicity
        self.points = points
        self.odds = odds
        self.pdo = pdo
        self.cost = cost
        self.positive = positive
        self.order = order
        self.monotone = monotone
        self.round = round
        self.start_from = start_from
        self.root = root
        self.min_precision = min_precision
        self.budget = budget
        self.categorical = categorical
        self.numeric = numeric
        self.ordered = ordered
        self.ignore = ignore
        self.keep = keep
        self.na = na
        self.decimal = decimal
        self.dates = dates
        self.triage = triage
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of the impurity that training removed; zero for one that was set aside."""
        check_is_fitted(self)
        return np.asarray(self.model_.feature_importances.reindex(self._columns, fill_value=0.0))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: str, target: object) -> Dataset:
        """The typed training table. `target` is the name of `y`, if it has one."""
        columns = {name: getattr(self, name) for name in _COLUMN_OPTIONS if getattr(self, name) is not None}
        reading = DataOptions(target=None if target is None else str(target), task=task, **columns)
        X = self._checked(X, reset=True)
        check_consistent_length(X, y)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, y, dtype=np.float64)
        table = read_table(X, reading)
        self._columns = table.names
        flags = self.algo in LEARNERS and LEARNERS[self.algo].flags
        return prepare(table, reading, task == "classification", self._jobs, y=y, weights=weights, flags=flags)

    def _learn(self, dataset: Dataset, by_class: Array | None = None, **changed: Any) -> None:
        """`by_class` holds each class's weight from a `class_weight` that names classes. `changed` replaces options."""
        given = {field.name: getattr(self, field.name) for field in fields(Options) if field.name not in _RENAMED}
        seed = self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        rows = one_row_per_observation(dataset)
        if by_class is not None:
            weights = by_class[rows.y] * (1.0 if rows.weights is None else rows.weights)
            rows, given["class_weight"] = replace(rows, weights=weights), None
        options = parse_options(**given | changed, seed=seed, jobs=self._jobs)
        model = learn(rows, options)
        if rows.y is not dataset.y:  # The counts that the model shows are those of the rows as given.
            model = replace(model, support=support_of(dataset))
            model = with_leaf_counts(model, dataset.columns, len(dataset), options.jobs) if model.points else model
            model = model if model.is_ensemble else with_leaf_support(model, dataset, options.jobs)
        self.model_ = Model(model)

    def _predict(self, X: Any, proba: bool = False) -> Predictions:
        """Columns go by position: scikit-learn has checked that their names, if any, are those of the fit."""
        check_is_fitted(self)
        table = replace(read_table(self._checked(X, reset=False), DataOptions()), names=self._columns)
        encoded = encode(table, self.model_.ast.schema, self.model_.ast.used)
        warn(encoded.unknown_values.notes(("number", "date")))  # Unseen categories are usual in every fold of a search.
        return self.model_.predictor.predict(encoded.columns, encoded.rows, self._jobs, proba)

    @property
    def _jobs(self) -> int | None:
        return self.n_jobs and effective_n_jobs(self.n_jobs)

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame stays as it is, since making it an array would lose its columns' types."""
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        # NumPy would turn the numbers and NaNs in lists that also hold text into text.
        kind = object if isinstance(X, list | tuple) else None
        return validate_data(self, X, reset=reset, dtype=kind, ensure_all_finite=False)
