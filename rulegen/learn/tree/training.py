"""A dataset made ready for the grower."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.data.infer.column_types import is_missing
from rulegen.errors import RulegenError
from rulegen.kernels.tree.tree_state import SUBSETS, Settings, Table
from rulegen.learn.options import Options
from rulegen.learn.positive import positive_class
from rulegen.learn.row_order import content_order
from rulegen.learn.steering.requirements import check_steering
from rulegen.learn.sufficient_statistics import Scaling, row_statistics, row_weights
from rulegen.learn.tree.assemble import Assembler
from rulegen.learn.tree.isotonic import tree_directions
from rulegen.learn.tree.ranking import Ranked, rank_table, set_directions
from rulegen.learn.tree.settings import tree_settings

_MANY_INCOMPLETE_ROWS = 10_000
"""From this many rows with a missing value on, C4.5 samples its small fractional rows, which take most of its time."""
_SAMPLED_BELOW = 0.2
"""Fractions below this, divided by the number of classes, are sampled. Many classes need finer weights."""


@dataclass(frozen=True, eq=False)
class Training:
    dataset: Dataset
    """The rows that have any weight."""
    settings: Settings
    ranked: Ranked
    assembler: Assembler
    scaling: Scaling
    target: Array
    """The scaled regression target; empty for classes."""
    stats: Array

    @cached_property
    def table(self) -> Table:
        return self.ranked.table._replace(target=self.target, stats=self.stats.ravel())

    def counts_rows(self, whole: Dataset) -> bool:
        """Whether a leaf's totals count the rows of `whole` that reach it: none is weighted, left out or fractional."""
        return self.settings.width == 1 and len(self.dataset) == len(whole) and self.settings.categories == SUBSETS


def rows_with_weight(dataset: Dataset, options: Options) -> tuple[Dataset, Array | None]:
    """The rows whose weight is not zero, and their weights."""
    weights = row_weights(dataset, options)
    if weights is None or weights.all():
        return dataset, weights
    return dataset.take(np.flatnonzero(weights)), weights[weights > 0]


def _has_many_incomplete_rows(dataset: Dataset) -> bool:
    incomplete = np.zeros(len(dataset), bool)
    for feature, column in zip(dataset.schema.features, dataset.columns, strict=True):
        if not feature.complete:
            incomplete |= is_missing(column)
    return bool(np.count_nonzero(incomplete) >= _MANY_INCOMPLETE_ROWS)


def prepare_training(
    dataset: Dataset, options: Options, base: Settings | None = None, bins: int | None = None
) -> Training:
    if options.round:  # Only a trace comes here without passing `learn_steered`, which does the rounding.
        raise RulegenError("--trace cannot show the working under --round. Leave one of them out.")
    check_steering(dataset.schema, options)
    dataset, weights = rows_with_weight(dataset, options)
    schema = dataset.schema
    scaling = Scaling() if schema.classes else Scaling.of(dataset.y)
    target = None if schema.classes else scaling.scaled(dataset.y)
    stats = row_statistics(len(dataset), weights, target)
    settings = tree_settings(options, schema, len(dataset), stats.shape[1], scaling, base)
    if settings.c45 and _has_many_incomplete_rows(dataset):
        # The draws go by a row's position, which must not depend on the order of the file.
        order = content_order(dataset)
        dataset, stats = dataset.take(order), stats if weights is None else stats[order]
        settings = settings._replace(sampled_below=_SAMPLED_BELOW / settings.classes)
    ranked = rank_table(dataset, options.jobs, bins, histograms=not settings.random_cuts)
    if options.monotone:
        set_directions(ranked.table.columns, tree_directions(schema, options, positive_class(dataset, options)))
    if settings.random_cuts:
        ranked.lists[0].sort()  # By class.
    assembler = Assembler(schema, ranked.bounds)
    return Training(dataset, settings, ranked, assembler, scaling, np.zeros(0) if target is None else target, stats)
