"""Encodes each column once, as the ranks that the grower counts and sorts."""

from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.data.dataset import Dataset
from rulegen.data.infer.preparing import THREADED_ROWS
from rulegen.errors import RulegenError
from rulegen.kernels.compiler.vectors import LANES
from rulegen.kernels.split.histograms import MOST_BINS
from rulegen.kernels.tree.ranks import (
    HASH_SLOTS,
    MOST_COUNTED,
    bin_values,
    finish_sort,
    make_sort_keys,
    number_few_values,
    rank_sorted,
    take_rows,
    transpose,
)
from rulegen.kernels.tree.tree_state import CLASS_MASK, COLUMN, INDEX_BITS, INDEX_MASK, RANK_SHIFT, WHOLE, Table
from rulegen.learn.quantiles import quantile_bins
from rulegen.rules.schema import Feature, Schema
from rulegen.threads import thread_map

_THREADED_SORT_ROWS = 10_000
"""Even sorting a shorter column spends its time in Python, where threads only get in each other's way."""
_MOST_BINNED_CLASSES = 32
"""With more classes, each might span only a few bins of a column, so numbers keep all their ranks."""
_RARE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Bounds:
    """The least and greatest value that each rank stands for; rank `r` of column `c` is at `first[c] + r`."""

    first: Array
    lows: Array
    highs: Array


@dataclass(frozen=True, eq=False)
class Ranked:
    table: Table
    """The ranks, without the target or the rows' statistics, which each fit supplies."""
    lists: Array
    """Every row's words, laid out as `Rows.lists`."""
    bounds: Bounds

    def lists_of(self, chosen: Array) -> Array:
        """New lists of the rows marked in `chosen`."""
        taken = np.empty(len(self.lists) * np.count_nonzero(chosen) + 1, np.int64)
        take_rows.sized(self.lists.size)(self.lists, chosen, taken)
        return taken[:-1].reshape(len(self.lists), -1)


@dataclass(frozen=True, eq=False)
class _Coded:
    """The ranks of a column that needed no sort: categories, a few distinct numbers, or quantile bins."""

    ranks: Array
    levels: int
    lows: Array
    highs: Array


def rank_table(
    dataset: Dataset, jobs: int | None, bins: int | None = None, classes: int | None = None, histograms: bool = True
) -> Ranked:
    """Ranks every column. `classes=1` drops labels.

    With `bins`, a column with more values is cut at its quantiles, and at both ends of each rare class's range.
    """
    rows, features = len(dataset), dataset.schema.features
    classes = classes or max(len(dataset.schema.classes), 1)
    if rows > INDEX_MASK or classes > CLASS_MASK + 1:
        raise RulegenError(f"A model in memory takes at most {INDEX_MASK:,} rows and {CLASS_MASK + 1:,} classes.")
    labels = dataset.y if classes > 1 else np.zeros(rows, np.int32)
    work = rows * len(features)
    jobs = jobs if rows >= _THREADED_SORT_ROWS else 1
    bins = bins if len(dataset.schema.classes) <= _MOST_BINNED_CLASSES else None
    rare = _rare_classes(dataset) if bins else []
    few = thread_map(
        lambda j: _rank_few(features[j], dataset.columns[j], bins, rare, work),
        range(len(features)),
        jobs if bins or rows >= THREADED_ROWS else 1,
    )
    levels = np.array([column.levels if column else rows for column in few], np.int64)
    counted = np.array([bool(column) for column in few], bool) & (levels <= MOST_COUNTED)
    bins_per_rank = classes if histograms else 0
    counted &= (levels + 1) * bins_per_rank <= MOST_BINS
    counted &= np.cumsum((levels + 1) * bins_per_rank * counted) <= INDEX_MASK  # A word must have room for its bin.
    position = np.where(counted, np.cumsum(counted), np.cumsum(~counted)) - 1

    by_column = np.empty((np.count_nonzero(counted), rows), np.uint8)
    ranks = np.zeros((len(features) - len(by_column), rows), np.int32)
    lists = np.empty((1 + len(ranks), rows), np.int64)
    np.left_shift(labels, INDEX_BITS, out=lists[0], dtype=np.int64)
    lists[0] |= np.arange(WHOLE << RANK_SHIFT, (WHOLE << RANK_SHIFT) + rows)
    first = offsets(levels + 1)
    lows = np.zeros(first[-1])
    bounds = Bounds(first, lows, np.zeros(first[-1]) if bins else lows)

    def place(j: int) -> bool:
        column, part, values = few[j], slice(first[j], first[j + 1]), dataset.columns[j]
        if column is None:
            levels[j] = _rank_many(values, labels, ranks[position[j]], lists[1 + position[j]], lows[part], work)
            return bool(lists[1 + position[j], 0] >> RANK_SHIFT == 0)
        bounds.lows[part], bounds.highs[part] = column.lows, column.highs
        (by_column if counted[j] else ranks)[position[j]] = column.ranks
        if not counted[j]:
            lists[1 + position[j]] = np.sort(lists[0] + (column.ranks.astype(np.int64) - WHOLE << RANK_SHIFT))
        return not column.ranks.min()

    has_missing = thread_map(place, range(len(features)), jobs if len(ranks) > 1 else 1)
    columns = describe_columns(dataset.schema, levels, rows)
    columns["counted"], columns["position"], columns["has_missing"] = counted, position, has_missing
    by_row = np.zeros((rows, -(-len(by_column) // LANES) * LANES), np.uint8)
    transpose.sized(work)(by_column, by_row)
    table = Table(columns, by_row, by_column, ranks, _number_bins(columns, bins_per_rank), np.zeros(0), np.ones(1))
    return Ranked(table, lists, bounds)


def describe_columns(schema: Schema, levels: Array, rows: int) -> Array:
    """The COLUMN records that the split search reads, for columns with these numbers of ranks."""
    columns = np.zeros(len(levels), COLUMN)
    nominal = np.array([feature.kind == "category" and not feature.ordered for feature in schema.features], bool)
    crowded = nominal & (levels >= 0.3 * rows)
    routes = np.where(nominal, levels + 1, 0)
    columns["levels"], columns["nominal"], columns["crowded"] = levels, nominal, crowded & ~crowded.all()
    columns["first_route"] = np.cumsum(routes) - routes
    return columns


def set_directions(columns: Array, ways: Array) -> None:
    """Marks the monotone ones among these COLUMN records. They are cut in order, even a category of 0 and 1."""
    columns["direction"] = ways
    columns["nominal"] &= ways == 0


def _number_bins(columns: Array, classes: int) -> Array:
    """Gives each counted column its part of a histogram, and each bin its word."""
    sizes = np.where(columns["counted"], (columns["levels"] + 1) * classes, 0)
    columns["first_bin"] = np.cumsum(sizes) - sizes
    bins = np.arange(sizes.sum())
    rank, label = np.divmod(bins - np.repeat(columns["first_bin"], sizes), classes)
    return np.asarray(rank << RANK_SHIFT | label << INDEX_BITS | bins)


def _rare_classes(dataset: Dataset) -> list[Array]:
    """The rows of each class that is so small that quantile bins might blur where it lies."""
    if not dataset.schema.classes:
        return []
    counts = np.bincount(dataset.y)
    return [np.flatnonzero(dataset.y == label) for label in np.flatnonzero(counts < _RARE_SHARE * len(dataset))]


def _rank_few(feature: Feature, values: Array, bins: int | None, rare: list[Array], work: int) -> _Coded | None:
    if feature.kind == "category":
        levels = len(feature.values)
        positions = np.arange(-1.0, levels)
        ranks = np.add(values, 1, dtype=np.uint8 if levels <= MOST_COUNTED else np.int32, casting="unsafe")
        return _Coded(ranks, levels, positions, positions)
    values = _read_only(values)
    codes, distinct = np.empty(len(values), np.uint8), np.full(MOST_COUNTED + 1, -np.inf)
    found = number_few_values.sized(work)(values, np.zeros(HASH_SLOTS, np.uint8), distinct, codes)
    if found < 0 or found > (bins or found):
        return _bin(values, bins, rare, work) if bins else None
    order = np.argsort(distinct[: found + 1], kind="stable")
    return _Coded(np.argsort(order).astype(np.uint8).take(codes), found, distinct[order], distinct[order])


def _bin(values: Array, bins: int, rare: list[Array], work: int) -> _Coded:
    ascending, codes = np.sort(values), np.empty(len(values), np.uint8)
    least = [np.fmin.reduce(values[rows], initial=np.inf) for rows in rare]
    greatest = [np.fmax.reduce(values[rows], initial=-np.inf) for rows in rare]
    with np.errstate(over="ignore", under="ignore"):
        cuts = np.append(np.nextafter(least, -np.inf), greatest)
    lows, highs = quantile_bins(ascending[: ascending.searchsorted(np.nan)], bins - len(cuts), cuts)
    padded = np.pad(highs, (1, MOST_COUNTED - len(highs)), constant_values=np.inf)  # Rank 0 is the missing value.
    bin_values.sized(work)(values, padded, codes)
    return _Coded(codes, len(highs), np.append(np.inf, lows), padded[: len(highs) + 1])


def _rank_many(values: Array, labels: Array, ranks: Array, words: Array, distinct: Array, work: int) -> int:
    """Fills in a column's ranks, sorted words and distinct values, and returns how many of those there are."""
    values, mask = _read_only(values), (1 << len(values).bit_length()) - 1
    make_sort_keys.sized(work)(values, mask, words)
    words.sort()  # Three times as fast as sorting positions by value.
    if not finish_sort.sized(work)(values, mask, words):
        words[:] = np.roll(np.argsort(values), np.count_nonzero(np.isnan(values)))
    return rank_sorted.sized(work)(values, mask, _read_only(labels), ranks, words, distinct)


def _read_only(values: Array) -> Array:
    """A read-only view. pandas hands out read-only arrays, and numba would compile once for each kind."""
    view = values.view()
    view.flags.writeable = False
    return view
