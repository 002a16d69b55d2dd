"""The one query of each level: the trees so far send each row to a slot, and the engine counts the cells there.

The engine's work is a step in a hash table for each row and group. So columns with few ranks are *packed*: they are
counted together under one integer key, and summed apart afterwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rulegen.export.sql import expressions
from rulegen.kernels.records import SQUARED_ERROR, Settings
from rulegen.learn.assemble import Assembler, Outline
from rulegen.learn.ranking import Bounds
from rulegen.rules.flat import Array
from rulegen.rules.model import RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.warehouse.cells import Counts, Layout
from rulegen.warehouse.engines import Engine
from rulegen.warehouse.masses import Masses
from rulegen.warehouse.saplings import Sapling, Soil

_MOST_GROUPS = 1 << 18
"""Packing stops where the hash table would outgrow the processor's cache,"""
_ROWS_PER_GROUP = 8
"""or the result would be nearly as long as the rows."""


@dataclass(frozen=True, eq=False)
class Plot:
    """A tree and its rows."""

    sapling: Sapling
    held_out: str | None = None
    """Holds for the rows that are counted apart, since it must not learn from them."""


class Counter:
    def __init__(self, engine: Engine, ranked: str, masses: Masses, soil: Soil) -> None:
        self.engine, self.ranked, self.masses, self.layout = engine, ranked, masses, soil.layout
        self._schema = _schema_of_ranks(soil.columns)
        ranks = np.concatenate([np.zeros(0), *(np.arange(levels + 1.0) for levels in soil.layout.levels)])
        self._assembler = Assembler(self._schema, Bounds(soil.layout.first // soil.layout.classes, ranks, ranks))

    def count(self, plots: Sequence[Plot], condition: str) -> list[tuple[Counts, Counts]]:
        """For each plot, the cells that it asks for: of its own rows, and of those held out."""
        requests = [request for plot in plots if (request := plot.sapling.request)]
        starts = np.cumsum([0, *(2 * request.size for request in requests)]).tolist()
        used = sum(
            len(np.unique(r.slots)) * (2 if plot.held_out else 1) for plot, r in zip(plots, requests, strict=True)
        )
        rows = sum(p.sapling.growth.nodes["count"][r.nodes].sum() for p, r in zip(plots, requests, strict=True))
        groups = min((rows or self.masses.rows) / _ROWS_PER_GROUP, _MOST_GROUPS)
        packing = _Packing(self.layout, groups / max(used * self.layout.classes, 1))

        slots = [self._slot(plot, start) for plot, start in zip(plots, starts, strict=False)]
        found = self.engine.fetch(self._query(slots, packing, condition))
        keys, *sums = (column.to_numpy() for column in found.columns)
        mass = np.column_stack(sums).astype(np.float64)
        slot, label, packed = packing.unravel(keys)

        def counts(start: int, stop: int, held: int) -> Counts:
            own = np.flatnonzero((start <= slot) & (slot < stop) & (slot & 1 == held))
            return packing.summed_apart((slot[own] - start) >> 1, label[own], packed[own], mass[own])

        return [(counts(start, stop, 0), counts(start, stop, 1)) for start, stop in pairwise(starts)]

    def _query(self, slots: Sequence[str], packing: "_Packing", condition: str) -> str:
        engine, classes = self.engine, self.layout.classes
        masses = [f"m{line}" for line in range(len(self.masses.values))]
        weighed = [f"{value} AS {name}" for value, name in zip(self.masses.values, masses, strict=True)]
        routed = f"SELECT t.*, {engine.each(slots)} AS slot FROM {self.ranked} AS t WHERE {condition}"
        group = f"(CAST(slot AS BIGINT) * {classes} + {'y - 1' if classes > 1 else '0'}) * {packing.size}"
        keyed = ", ".join([f"{group} AS base", f"{engine.each(packing.keys())} AS packed", *weighed])
        return (
            f"SELECT {', '.join(['base + packed AS k', 'count(*) AS n', *(f'sum({m}) AS {m}' for m in masses)])} "
            f"FROM (SELECT {keyed} FROM ({routed}) AS t WHERE slot >= 0) AS t GROUP BY 1"
        )

    def _slot(self, plot: Plot, start: int) -> str:
        """A row's slot times two, plus one if it is held out; negative if it is not to be counted."""
        request, grown = plot.sapling.request, plot.sapling.growth
        assert request is not None
        nodes = grown.nodes.copy()
        above, climbing = np.zeros(len(nodes), bool), request.nodes
        while len(climbing := np.unique(nodes["parent"][climbing[climbing > 0]])):
            above[climbing] = True
        nodes["arity"][~above] = 0
        # Held-out rows may have a rank between a cut's two, and must go the way that the kernels send them.
        narrow_cuts(nodes, np.ones(len(nodes), bool))
        # As for regression, the assembler then keeps every branch, even one that would predict what another does.
        outline = self._assembler.outline(
            Settings(criterion=SQUARED_ERROR), grown._replace(nodes=nodes, totals=grown.totals.copy())
        )
        numbers = np.full(len(nodes), -2)
        numbers[request.nodes] = start + 2 * request.slots
        slot = self._exported(outline, numbers[outline.leaves])
        return f"{slot} + CASE WHEN {plot.held_out} THEN 1 ELSE 0 END" if plot.held_out else slot

    def _exported(self, outline: Outline, numbers: Array) -> str:
        """The SQL export of a classifier of ranks whose leaves have these numbers as their labels."""
        classes, labels = np.unique(numbers, return_inverse=True)
        tree = outline.tree(np.ones((len(labels), 1), np.int32), np.zeros(len(labels)))
        tree = replace(tree, leaves=replace(tree.leaves, labels=labels.astype(np.int32)))
        schema = replace(self._schema, target=Feature("slot", "category", tuple(classes.tolist())))
        clean = {name: name for name in schema.positions}
        return expressions(RuleModel(schema, (tree,), "share"), self.engine.dialect, clean=clean).prediction


def narrow_cuts(nodes: Array, chosen: Array) -> None:
    """Where these nodes cut across ranks that none of their rows has, moves the cut to the middle of them."""
    cuts = chosen & (nodes["low"] > 0)
    nodes["low"][cuts] = (nodes["low"][cuts] + nodes["high"][cuts]) // 2
    nodes["high"][cuts] = nodes["low"][cuts] + 1


def _schema_of_ranks(columns: Array) -> Schema:
    features = (
        Feature(f"r{place}", "category", tuple(range(1, column["levels"] + 1)))
        if column["nominal"]
        else Feature(f"r{place}", "number", whole=True)
        for place, column in enumerate(columns)
    )
    return Schema(tuple(features), Feature("slot", "number"))


class _Packing:
    """Columns in as few packs as keep the combinations of ranks, over all packs, within `room`."""

    def __init__(self, layout: Layout, room: float) -> None:
        self.layout, self.radix = layout, (layout.levels + 1).tolist()
        largest = 1 << max(int(room).bit_length() - 1, 0)
        self.packs, self.sizes = self._packed(largest)
        while largest > 1 and sum(self.sizes) > room:
            largest //= 2
            self.packs, self.sizes = self._packed(largest)
        self.first = np.cumsum([0, *self.sizes])
        self.size = int(self.first[-1])

    def _packed(self, largest: int) -> tuple[list[list[int]], list[int]]:
        """First fit, the columns with most ranks first."""
        packs: list[list[int]] = []
        sizes = np.zeros(len(self.radix), np.int64)
        for column in np.argsort(-self.layout.levels, kind="stable").tolist():
            place = int(np.argmax(sizes * self.radix[column] <= largest))
            if place == len(packs):
                packs.append([])
            packs[place].append(column)
            sizes[place] = max(sizes[place], 1) * self.radix[column]
        return packs or [[]], sizes[: len(packs)].tolist() or [1]

    def keys(self) -> list[str]:
        keys = []
        for pack, first in zip(self.packs, self.first.tolist(), strict=False):
            terms, unit = [str(first)], 1
            for column in pack:
                terms.append(f"COALESCE(CAST(r{column} AS INTEGER), 0) * {unit}")
                unit *= self.radix[column]
            keys.append(" + ".join(terms))
        return keys

    def unravel(self, keys: Array) -> tuple[Array, Array, Array]:
        """Each key's slot, class and place among the packs."""
        group, packed = np.divmod(keys, self.size)
        slot, label = np.divmod(group, self.layout.classes)
        return slot, label, packed

    def summed_apart(self, slot: Array, label: Array, packed: Array, mass: Array) -> Counts:
        layout, order = self.layout, np.argsort(packed)
        ends = np.searchsorted(packed[order], self.first)
        base, parts = slot * layout.span + label, []
        for place, pack in enumerate(self.packs):
            groups = order[ends[place] : ends[place + 1]]
            own_base, own_mass, rest = base[groups], mass[groups], packed[groups] - self.first[place]
            for column in pack:
                rest, rank = np.divmod(rest, self.radix[column])
                parts.append((own_base + layout.first[column] + rank * layout.classes, own_mass))
            if place == 0:
                parts.append((own_base + layout.first[-1], own_mass))
        return Counts.summed(layout, parts)
