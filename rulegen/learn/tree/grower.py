"""Drives the grower: runs it in slices, and gives it room when it asks."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.tree.fractional_rows import room_to_enter
from rulegen.kernels.tree.grow import FINISHED, NEEDS_LISTS, NEEDS_NODES, NEEDS_ROUTES, Queue, grow
from rulegen.kernels.tree.heap import ENTRY, STATE
from rulegen.kernels.tree.tree_state import CANDIDATE, NODE, Growth, Settings, Table
from rulegen.learn.tree.workspace import (
    lengthened,
    new_histograms,
    new_rows,
    new_search,
    widest_split,
    with_longer_lists,
)
from rulegen.threads import check_cancelled

SLICE = 20_000_000
"""The values (rows times columns) that the kernel processes between pauses: a few hundredths of a second."""
_STEPS_PER_VALUE = 3


def growing_work(table: Table, rows: int) -> float:
    """Roughly the steps in growing a tree, for choosing between plain and compiled kernels."""
    return _STEPS_PER_VALUE * rows * max(len(table.columns), 1) * math.log2(rows + 1)


def shares_rows(settings: Settings, table: Table) -> bool:
    """Whether the tree may have fractional rows, which go down several branches."""
    return settings.c45 and bool(table.columns["has_missing"].any())


@dataclass(frozen=True, eq=False)
class SubtreeTask:
    """Where a tree or subtree starts: its lists, and its root as an array of one node."""

    lists: Array
    root: Array
    totals: Array

    @staticmethod
    def of(lists: Array, classes: int, seed: int) -> "SubtreeTask":
        """The root of a whole tree. The kernels sum up its rows."""
        root = np.zeros(1, NODE)
        root["parent"], root["seed"] = -1, seed
        root["known_stop"] = root["top"] = lists.shape[1]
        return SubtreeTask(lists, root, np.zeros(classes))


class Grower:
    """One thread's work space, for growing any number of trees on tables of one shape."""

    def __init__(self, settings: Settings, table: Table) -> None:
        self.settings = settings
        self.rows = new_rows(settings, table)
        self.histograms = new_histograms(settings, table)
        self.search = new_search(settings, table.columns, len(table.by_row))
        self.trace = np.zeros((0, len(table.columns)), CANDIDATE)
        """Each node's candidates in the last tree, if the settings ask for them."""
        self.traced_lists = self.rows.lists
        """The lists as the last traced tree left them."""
        self._last: Growth | None = None
        self._recycled: Growth | None = None

    def grow(
        self,
        table: Table,
        task: SubtreeTask,
        pause: Callable[[Array, Growth, Queue], None] | None = None,
        budget: Array | None = None,
    ) -> Growth:
        """Grows the task's tree, reordering its lists. After each `budget[0]` values, calls `pause` with the state."""
        settings, size = self.settings, int(task.root["known_stop"][0] - task.root["known_start"][0])
        state = np.zeros(1, STATE)
        widest = widest_split(table.columns)
        state["open"] = state["nodes"] = state["leaves"] = 1
        state["top"], state["widest"] = task.root["top"], widest
        room = min(size // 4 + 64, 2 * settings.max_leaves, 1 << 14) + widest + 1
        tree, self._recycled = self._recycled or _new_growth(room, settings.classes), None
        room = len(tree.nodes)
        tree.nodes[:1], tree.totals[0] = task.root, task.totals
        trace = np.zeros((room if settings.trace_depth else 0, len(table.columns)), CANDIDATE)
        budget = np.array([SLICE], np.int64) if budget is None else budget
        queue, rows = Queue(np.zeros(room, ENTRY), state, budget, trace), self.rows._replace(lists=task.lists)
        self.histograms.in_use[:] = False

        run = grow.sized(growing_work(table, size))
        while (status := run(settings, table, rows, self.histograms, self.search, tree, queue)) != FINISHED:
            check_cancelled()
            if status == NEEDS_NODES:
                # Fresh memory is slow, so guess the final size from the share of the rows that are in leaves.
                room = int(len(tree.nodes) * min(1.2 * size / (state["settled"][0] + 1), 8)) + widest
                tree = Growth(lengthened(tree.nodes, room), lengthened(tree.totals, room), tree.routes)
                trace = lengthened(trace, room) if settings.trace_depth else trace
                queue = Queue(lengthened(queue.heap, room), state, budget, trace)
            elif status == NEEDS_ROUTES:
                tree = tree._replace(routes=lengthened(tree.routes, len(tree.routes) + widest))
            elif status == NEEDS_LISTS:
                rows = with_longer_lists(rows, room_to_enter(tree.nodes[queue.heap["node"][0]]))
            elif pause:
                pause(rows.lists, tree, queue)
        nodes, self.trace, self._last = state["nodes"][0], trace, tree
        if settings.trace_depth:
            self.traced_lists = rows.lists
        grown = Growth(tree.nodes[:nodes], tree.totals[:nodes], tree.routes[: state["routes"][0]])
        # A view would keep all the room that a small tree did not need.
        return Growth(*(part.copy() for part in grown)) if 8 * nodes < len(tree.nodes) else grown

    def recycle(self) -> None:
        """Lets the next tree overwrite the last, since fresh memory is slow to come by."""
        self._recycled = self._last


def _new_growth(room: int, classes: int) -> Growth:
    return Growth(np.zeros(room, NODE), np.zeros((room, classes)), np.zeros(4 * room, np.int64))
