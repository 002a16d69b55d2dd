"""The training distribution of each used column, which a model keeps so that new rows can be checked against it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Dataset
from rulegen.data.infer.preparing import THREADED_ROWS
from rulegen.errors import RulegenError
from rulegen.learn.decimals import magnitude, round_to
from rulegen.rules.file.fields import Fields
from rulegen.rules.privacy import shareable
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import FIRST_DAY, LAST_DAY, Feature, text_of
from rulegen.threads import thread_map

_MOST_BINS, _LEAST_BIN_ROWS = 10, 10
_MOST_CATEGORIES = 20
MISSING_BIN, UNSEEN_BIN = -1, -2


@dataclass(frozen=True, eq=False)
class Bins:
    """How a column's values are counted. The last two bins hold the unseen and the missing values.

    Before them a number or date has a bin up to each of `edges` and one above the last. A category has a bin for each
    of `codes` and one for the other values, which takes the unseen ones too if the model does not list all that it saw.
    """

    feature: Feature
    edges: tuple[float, ...] = ()
    codes: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.edges) + len(self.codes) + 3

    @property
    def by_code(self) -> Array:
        """The bin of each category, then of an unseen one, and last of a missing value."""
        bins = np.full(len(self.feature.values) + 2, len(self.codes))
        bins[list(self.codes)] = np.arange(len(self.codes))
        bins[-2:] = len(self.codes) + (not self.feature.partial), len(self) - 1
        return bins

    def totals(self, values: Array, weights: Array | None) -> Array:
        """The rows, or their weight, in each bin."""
        if self.feature.kind == "category":
            return np.bincount(self.by_code[values], weights, len(self))
        bins = np.isnan(values) * np.uint8(len(self) - 1)
        for edge in self.edges:
            bins += values > edge
        return np.bincount(bins, weights, len(self))


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    bins: Bins
    rows: Array
    """The training rows in each bin. Weights are scaled to add up to the effective number of rows."""
    group_size: float = 1.0
    """How many rows are worth one independent row, if rows come in groups such as a customer's."""


def with_profile(model: RuleModel, dataset: Dataset, jobs: int | None = 1) -> RuleModel:
    """Records the distributions of these rows. Only categories that a saved model lists anyway are named."""
    weights, grouping = dataset.weights, {}
    if weights is not None:
        weights = weights / weights.max()
        weights *= evidence(len(dataset), dataset.weights, dataset.weights_are_counts) / weights.sum()
    if dataset.groups is not None:
        sizes = np.unique(dataset.groups, return_counts=True)[1].astype(float)
        grouping["group_size"] = round(float(sizes @ sizes) / len(dataset), 2)

    def record_of(feature: Feature) -> dict[str, Any]:
        position = dataset.schema.positions[feature.name]
        values, seen = dataset.columns[position], dataset.schema.features[position]
        if feature.kind == "category":
            bins, totals = _count_categories(feature, seen, values, weights)
            record: dict[str, Any] = {"values": [text_of(feature.values[code]) for code in bins.codes]}
        else:
            bins, totals = _count_numbers(feature, values, weights)
            record = {"edges": list(map(_short, bins.edges))}
        return record | {"rows": [_short(round(float(total), 3)) for total in totals]} | grouping

    features = shareable(model).used_features
    records = thread_map(record_of, features, jobs if len(dataset) >= THREADED_ROWS else 1)
    return replace(model, profile={feature.name: record for feature, record in zip(features, records, strict=True)})


def _count_categories(feature: Feature, seen: Feature, values: Array, weights: Array | None) -> tuple[Bins, Array]:
    """The bins of the commonest categories, and their totals. `values` are codes of the feature `seen`."""
    unseen, places = len(feature.values), np.add(values, 1, dtype=np.intp)
    codes = np.array([-1, *(feature.codes.get(text_of(value), unseen) for value in seen.values), unseen])
    counts = np.bincount(places, minlength=len(codes))
    rows = np.bincount(codes + 1, counts, unseen + 2)[1:-1]
    bins = Bins(feature, codes=tuple(np.sort(np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES]).tolist()))
    return bins, bins.totals(codes, counts) if weights is None else bins.totals(codes[places], weights)


def _count_numbers(feature: Feature, values: Array, weights: Array | None) -> tuple[Bins, Array]:
    """The bins between a column's quantiles, and their totals."""
    ordered = np.sort(values)
    finite = ordered[ordered.searchsorted(-np.inf, "right") : ordered.searchsorted(np.inf)]
    bins = Bins(feature, edges=tuple(_edges(finite, feature.kind == "date").tolist()))
    if weights is not None:
        return bins, bins.totals(values, weights)
    ends = ordered.searchsorted([*bins.edges, np.inf, np.inf, np.nan], "right")  # No number is in the unseen bin.
    return bins, np.diff(ends, prepend=0)


def evidence(rows: int, weights: Array | None, counts: bool) -> float:
    """Kish's effective sample size, or the total of weights that count rows."""
    if weights is None or counts:
        return float(rows if weights is None else weights.sum())
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def read_profile(model: RuleModel) -> dict[str, ColumnProfile]:
    """The profile of each used column that has one. Those of an older file, or that an edit brought in, do not."""
    try:
        return {f.name: _read_column(f, model.profile[f.name]) for f in model.used_features if f.name in model.profile}
    except RulegenError as error:
        raise RulegenError(f"The model file is damaged: {error} Delete that entry, or refit the model.") from None


def _read_column(feature: Feature, given: Any) -> ColumnProfile:
    fields = Fields(given, f'the "profile" of {feature.name!r}', ("edges", "values", "rows", "group_size"))
    if feature.kind == "category":
        bins = Bins(feature, codes=tuple(feature.codes.get(text, -1) for text in fields.texts("values")))
    else:
        bins = Bins(feature, edges=tuple(fields.numbers("edges").tolist()))
    totals, edges = fields.numbers("rows", len(bins)), np.array(bins.edges)
    possible = (edges >= FIRST_DAY) & (edges <= LAST_DAY) if feature.kind == "date" else np.isfinite(edges)
    if -1 in bins.codes or len(edges) > _MOST_BINS or not possible.all() or (np.diff(edges) <= 0).any():
        raise fields.fault("the bins do not fit the column")
    group_size = fields.number("group_size", 1.0)
    if not (((totals >= 0) & (totals < 1e18)).all() and totals.any()) or group_size < 1:
        raise fields.fault("a number of rows is impossible")
    return ColumnProfile(bins, totals, group_size)


def _edges(ordered: Array, dated: bool) -> Array:
    """Deciles, or fewer quantiles of a small table, each with only the digits that tell it from its neighbours."""
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.empty(0)
    bins = min(max(len(ordered) // _LEAST_BIN_ROWS, 2), _MOST_BINS)
    below_top = ordered[np.searchsorted(ordered, ordered[-1]) - 1]  # An edge at the largest value would part nothing.
    edges = np.unique(np.minimum(ordered[np.arange(1, bins) * len(ordered) // bins], below_top))
    with np.errstate(over="ignore"):
        gaps = np.diff([*edges, ordered[-1]]).clip(max=1e308)
    gaps[1:] = np.minimum(gaps[1:], gaps[:-1])
    if len(edges) == 1 and edges[0]:
        gaps = np.minimum(gaps, np.abs(edges))
    exponents = magnitude(gaps)
    edges = np.unique(round_to(edges, np.maximum(exponents, 0) if dated else exponents))
    return np.asarray(edges.clip(FIRST_DAY, LAST_DAY) if dated else edges[np.isfinite(edges)])


def _short(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number
