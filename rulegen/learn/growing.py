"""Drives the grower: gives it room when it asks, and shares subtrees among threads."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from rulegen.kernels.grow import FINISHED, NEEDS_LISTS, NEEDS_NODES, NEEDS_ROUTES, Queue, grow
from rulegen.kernels.heap import ENTRY, STATE
from rulegen.kernels.partition import room_to_enter
from rulegen.kernels.records import CANDIDATE, DONATED, NO_LIMIT, NODE, Growth, Settings, Table
from rulegen.learn.workspace import lengthened, new_histograms, new_rows, new_search, widest_split, with_longer_lists
from rulegen.rules.flat import Array
from rulegen.threads import cancellable, check_cancelled, thread_count

_SLICE = 20_000_000
"""Cells between looks up from the work: a few hundredths of a second."""
_WORTH_SHARING = 20_000
"""A subtree with fewer cells is grown sooner than it is handed over."""
_STEPS_PER_CELL = 3
_NOBODY = np.zeros(1, np.int64)


def growing_work(table: Table, rows: int) -> float:
    """Roughly the steps in growing a tree, for choosing between plain and compiled kernels."""
    return _STEPS_PER_CELL * rows * max(len(table.columns), 1) * math.log2(rows + 1)


def shares_rows(settings: Settings, table: Table) -> bool:
    """Whether some rows may go down several branches, in pieces."""
    return settings.release8 and bool(table.columns["has_gaps"].any())


@dataclass(frozen=True, eq=False)
class Sprout:
    """Where a tree or subtree starts: its lists, and its root as an array of one node."""

    lists: Array
    root: Array
    totals: Array

    @staticmethod
    def of(lists: Array, classes: int, seed: int) -> "Sprout":
        """The root of a whole tree. The kernels sum up its rows."""
        root = np.zeros(1, NODE)
        root["parent"], root["seed"] = -1, seed
        root["known_stop"] = root["top"] = lists.shape[1]
        return Sprout(lists, root, np.zeros(classes))


class Grower:
    """One thread's work space, for growing any number of trees on tables of one shape."""

    def __init__(self, settings: Settings, table: Table) -> None:
        self.settings = settings
        self.rows = new_rows(settings, table)
        self.histograms = new_histograms(settings, table)
        self.search = new_search(settings, table.columns, len(table.by_row))
        self.trace = np.zeros((0, len(table.columns)), CANDIDATE)
        """Each node's candidates in the last tree, if the settings ask for them."""
        self._last: Growth | None = None
        self._recycled: Growth | None = None

    def grow(
        self,
        table: Table,
        sprout: Sprout,
        pause: Callable[[Array, Growth, Queue], None] | None = None,
        idle: Array = _NOBODY,
    ) -> Growth:
        """Reorders the sprout's lists. Now and then, and soon if a thread is `idle`, shows `pause` the tree so far."""
        settings, size = self.settings, int(sprout.root["known_stop"][0] - sprout.root["known_start"][0])
        state = np.zeros(1, STATE)
        widest = widest_split(table.columns)
        state["open"] = state["nodes"] = state["leaves"] = 1
        state["top"], state["widest"] = sprout.root["top"], widest
        room = min(size // 4, 2 * settings.max_leaves, 1 << 14) + widest + 1
        tree, self._recycled = self._recycled or _new_growth(room, settings.classes), None
        room = len(tree.nodes)
        tree.nodes[:1], tree.totals[0] = sprout.root, sprout.totals
        trace = np.zeros((room if settings.trace_depth else 0, len(table.columns)), CANDIDATE)
        queue, rows = Queue(np.zeros(room, ENTRY), state, idle, trace), self.rows._replace(lists=sprout.lists)
        self.histograms.in_use[:] = False

        run = grow.sized(growing_work(table, size))
        while (status := run(settings, table, rows, self.histograms, self.search, tree, queue, _SLICE)) != FINISHED:
            check_cancelled()
            if status == NEEDS_NODES:
                # Fresh memory is slow, so guess the final size from the share of the rows that are in leaves.
                room = int(len(tree.nodes) * min(1.2 * size / (state["settled"][0] + 1), 8)) + widest
                tree = Growth(lengthened(tree.nodes, room), lengthened(tree.totals, room), tree.routes)
                trace = lengthened(trace, room) if settings.trace_depth else trace
                queue = Queue(lengthened(queue.heap, room), state, idle, trace)
            elif status == NEEDS_ROUTES:
                tree = tree._replace(routes=lengthened(tree.routes, len(tree.routes) + widest))
            elif status == NEEDS_LISTS:
                rows = with_longer_lists(rows, room_to_enter(tree.nodes[queue.heap["node"][0]]))
            elif pause:
                pause(rows.lists, tree, queue)
        nodes, self.trace, self._last = state["nodes"][0], trace, tree
        return Growth(tree.nodes[:nodes], tree.totals[:nodes], tree.routes[: state["routes"][0]])

    def recycle(self) -> None:
        """Lets the next tree overwrite the last, since fresh memory is slow to come by."""
        self._recycled = self._last


def _new_growth(room: int, classes: int) -> Growth:
    return Growth(np.zeros(room, NODE), np.zeros((room, classes)), np.zeros(4 * room, np.int64))


def grow_tree(
    settings: Settings, table: Table, sprout: Sprout, jobs: int | None, done: Callable[[float], None]
) -> Growth:
    """One tree, the same on any number of threads. `done` is told the share of the rows that are in leaves."""
    threads = thread_count(jobs)
    if settings.max_leaves < NO_LIMIT or sprout.lists.shape[1] * len(table.columns) < 4 * _WORTH_SHARING:
        threads = 1
    return _Team(settings, table, threads, done).grow(sprout)


class _Team:
    """Whenever a thread is idle, the next to pause gives away its largest unopened node."""

    def __init__(self, settings: Settings, table: Table, threads: int, done: Callable[[float], None]) -> None:
        self.settings, self.table, self.threads, self.done = settings, table, threads, done
        self.lock = threading.Lock()
        self.idle = np.array([threads - 1], np.int64)
        self.idle_growers: list[Grower] = []
        self.gifts: list[tuple[int, int, Future[Growth]]] = []
        """For each part after the first: the part that it came from, its node there, and its result."""
        self.start: Callable[[tuple[int, Sprout]], Future[Growth]]
        self.states: dict[int, Array] = {}

    def grow(self, sprout: Sprout) -> Growth:
        with ThreadPoolExecutor(self.threads) as pool, cancellable(self._grow_part) as task:
            self.start = lambda numbered: pool.submit(task, numbered)
            parts = [self._grow_part((0, sprout))]
            parts.extend(future.result() for _, _, future in self.gifts)  # The list grows while its parts do.
        return _graft(parts, [(donor, node) for donor, node, _ in self.gifts])

    def _grow_part(self, numbered: tuple[int, Sprout]) -> Growth:
        part, sprout = numbered
        with self.lock:
            grower = self.idle_growers.pop() if self.idle_growers else Grower(self.settings, self.table)

        def pause(lists: Array, tree: Growth, queue: Queue) -> None:
            self.states[part] = queue.state
            if self.idle[0] > 0:
                self._give_away(part, lists, tree, queue)
            self.done(sum(int(state["settled"][0]) for state in list(self.states.values())) / len(self.table.by_row))

        tree = grower.grow(self.table, sprout, pause, self.idle)
        with self.lock:
            self.idle_growers.append(grower)
            self.idle += 1
        return tree

    def _give_away(self, part: int, lists: Array, tree: Growth, queue: Queue) -> None:
        waiting, nodes = queue.heap["node"][: queue.state["open"][0]], tree.nodes
        waiting = waiting[nodes["state"][waiting] != DONATED]
        cells = (nodes["known_stop"][waiting] - nodes["known_start"][waiting]) * len(self.table.columns)
        if len(waiting) < 2 or cells.max() < _WORTH_SHARING:
            return
        # Never one whose rows a waiting sibling needs taken out of its histogram: that sibling is at least as large,
        # and it has the histogram.
        index = int(waiting[np.lexsort([nodes["histogram"][waiting], cells])[-1]])
        root = nodes[index : index + 1].copy()
        root["histogram"] = root["debit"] = 0
        if shares_rows(self.settings, self.table):
            lists = _own_lists(lists, root[0])
        with self.lock:
            self.idle -= 1
            nodes["state"][index] = DONATED
            sprout = Sprout(lists, root, tree.totals[index].copy())
            self.gifts.append((part, index, self.start((len(self.gifts) + 1, sprout))))


def _own_lists(lists: Array, node: np.void) -> Array:
    """Copies a node's rows out. Fractional rows need free space in the lists, which threads cannot share."""
    known, shared = lists[:, node["known_start"] : node["known_stop"]], lists[:, node["gap_start"] : node["gap_stop"]]
    node["known_start"], node["known_stop"], node["gap_start"] = 0, known.shape[1], known.shape[1]
    node["gap_stop"] = node["top"] = known.shape[1] + shared.shape[1]
    return np.concatenate([known, shared], axis=1)


def _graft(parts: list[Growth], origins: list[tuple[int, int]]) -> Growth:
    """Joins the parts, each root taking the place of the node that was given away."""
    if not origins:
        return parts[0]
    (nodes, totals, routes), first_node = _joined(parts)
    for root, (donor, node) in zip(first_node[1:], origins, strict=False):
        place = first_node[donor] + node
        nodes["parent"][root] = nodes["parent"][place]
        nodes[place], totals[place] = nodes[root], totals[root]
        nodes["parent"][nodes["first"][root] :][: nodes["arity"][root]] = place
        nodes["arity"][root] = 0
    return Growth(nodes, totals, routes)


def _joined(parts: list[Growth]) -> tuple[Growth, Array]:
    """Several trees in one set of arrays, and where their roots are."""
    sizes, routes = np.array([(len(part.nodes), len(part.routes)) for part in parts]).T
    roots = np.cumsum(sizes) - sizes
    nodes = np.concatenate([part.nodes.view(np.uint8) for part in parts]).view(NODE)  # Records join slowly.
    node_shift, route_shift = np.repeat(roots.astype(np.int32), sizes), np.repeat(np.cumsum(routes) - routes, sizes)
    for field in "first", "parent":
        nodes[field] += node_shift
    for field in "routes_start", "routes_stop":
        nodes[field] += route_shift
    totals = np.concatenate([part.totals for part in parts])
    return Growth(nodes, totals, np.concatenate([part.routes for part in parts])), roots
