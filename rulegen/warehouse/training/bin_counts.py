"""The counts that come back from an engine: one histogram bin for each node, column, rank and class that has rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.kernels.split.engine_counts import EngineCounts
from rulegen.kernels.tree.tree_state import INDEX_BITS, RANK_SHIFT


@dataclass(frozen=True, eq=False)
class Layout:
    """Numbers the bins of one node by column, rank and class. After the columns come the node's own totals."""

    levels: Array
    classes: int

    @cached_property
    def first(self) -> Array:
        """Where each column's bins begin, and then the totals."""
        return offsets((self.levels + 1) * self.classes).astype(np.int64)

    @property
    def span(self) -> int:
        return int(self.first[-1]) + self.classes


@dataclass(frozen=True, eq=False)
class Counts:
    """The filled bins of several nodes, each of which has a *slot* from 0 up."""

    layout: Layout
    keys: Array
    """`slot * span + bin` for each filled bin, ascending."""
    stats: Array
    """Each bin's sufficient statistics, as `Settings.width` describes."""

    @staticmethod
    def summed(layout: Layout, parts: Sequence[tuple[Array, Array]]) -> "Counts":
        """Adds up pairs of keys and statistics, in which a key may come many times."""
        keys, place = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
        parts_by_stat = (np.concatenate([stats[:, stat] for _, stats in parts]) for stat in range(parts[0][1].shape[1]))
        stats = np.column_stack([np.bincount(place, stat, len(keys)) for stat in parts_by_stat]).astype(
            np.float64, copy=False
        )
        filled = stats[:, 0] != 0
        return Counts(layout, keys[filled], stats[filled])

    def moved(self, slots: Array, sign: float = 1.0) -> tuple[Array, Array]:
        """The keys and statistics with each slot renamed as `slots` says; those renamed -1 are dropped."""
        slot, bin_index = np.divmod(self.keys, self.layout.span)
        kept = slots[slot] >= 0
        return slots[slot[kept]] * self.layout.span + bin_index[kept], sign * self.stats[kept]

    def only(self, slot: int) -> "Counts":
        """One slot's bins, as slot 0."""
        start, stop = np.searchsorted(self.keys, np.array([slot, slot + 1]) * self.layout.span)
        return Counts(self.layout, self.keys[start:stop] - slot * self.layout.span, self.stats[start:stop].copy())

    def totals(self, slots: int) -> Array:
        """The nodes' own totals, as an array of slots by classes by statistics."""
        slot, bin_index = np.divmod(self.keys, self.layout.span)
        own = bin_index >= self.layout.first[-1]
        totals = np.zeros((slots, self.layout.classes, self.stats.shape[1]))
        totals[slot[own], bin_index[own] - self.layout.first[-1]] = self.stats[own]
        return totals

    def engine_counts(self, nodes: Array) -> EngineCounts:
        """The counts in the form that the kernels take, given each slot's node."""
        layout, bin_index = self.layout, self.keys % self.layout.span
        bin_index -= layout.first[np.searchsorted(layout.first, bin_index, "right") - 1]
        rank, label = np.divmod(bin_index, layout.classes)
        words = rank << RANK_SHIFT | label << INDEX_BITS | np.arange(len(bin_index))
        starts = np.searchsorted(self.keys, np.arange(len(nodes))[:, None] * layout.span + layout.first)
        return EngineCounts(nodes.astype(np.int64), starts, words, self.stats.ravel())
