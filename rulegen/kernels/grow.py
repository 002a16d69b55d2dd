"""The one grower. It works through a queue of open nodes in short slices, between which Python may step in."""

from typing import NamedTuple

import numpy as np

from rulegen.kernels.bits import at, mix
from rulegen.kernels.choose import assess, first_floor, open_node, pick
from rulegen.kernels.histograms import (
    Histograms,
    clear,
    count_few_rows,
    count_rows,
    filled_cells,
    subtract,
    take_histogram,
)
from rulegen.kernels.jit import inline_step, kernel, section
from rulegen.kernels.partition import deal, enter, on_grid, room_to_enter, whole_rows
from rulegen.kernels.records import (
    CHOSEN,
    CONSTANT,
    DONATED,
    INDEX_MASK,
    SQUARED_ERROR,
    UNTRIED,
    WAITING,
    Array,
    Cells,
    Growth,
    Record,
    Rows,
    Search,
    Settings,
    Table,
    rank_in,
)

FINISHED, PAUSED, NEEDS_NODES, NEEDS_ROUTES, NEEDS_LISTS = range(5)
NO_LIMIT = 2**31

ENTRY = np.dtype([("priority", "f8"), ("node", "i8")])
STATE = np.dtype([(name, "i8") for name in ("open", "nodes", "routes", "leaves", "top", "settled", "widest", "cells")])
"""Counts of queued nodes, of what is used of each array, and of rows in leaves; the most branches that one split can
have; and the cells in a histogram."""

REMEMBERED_COLUMNS = 62


class Queue(NamedTuple):
    heap: Array
    state: Array
    trace: Array
    """Nodes by columns: the candidates of each node, when tracing."""


@kernel
def grow(
    settings: Settings,
    table: Table,
    rows: Rows,
    histograms: Histograms,
    search: Search,
    tree: Growth,
    queue: Queue,
    budget: int,
) -> int:
    """Grows until done, out of room, or through about `budget` cells.

    Depth first, smallest child first; with a limit on leaves, the open node with the highest gain goes first.
    """
    state, best_first = queue.state[0], settings.max_leaves < NO_LIMIT
    while state["open"]:
        index = queue.heap[0]["node"]
        node = tree.nodes[index]
        if best_first:
            node["top"] = state["top"]
        status = _obstacle(rows, tree, state, node, budget)
        if status != FINISHED:
            return status
        pop(queue.heap, state)
        most = settings.max_leaves - state["leaves"] + 1
        fresh = node["state"] == WAITING
        if fresh:
            enter(settings, table, rows, node, tree.totals[index])
            state["top"] = node["top"]
        if node["state"] != DONATED and (fresh or node["arity"] > most):
            budget -= (node["stop"] - node["start"] + 20) * len(table.columns)
            _choose_split(settings, table, rows, histograms, search, tree, queue, index, most)
            if best_first and node["column"] >= 0:
                push(queue.heap, state, index, node["gain"])
                continue
        if node["state"] == DONATED or node["column"] < 0:
            histograms.in_use[node["histogram"]] = False
            state["settled"] += 0 if node["state"] == DONATED else node["known_stop"] - node["known_start"]
        else:
            _split(settings, table, rows, histograms, tree, queue, index)
    return FINISHED


@section
def _obstacle(rows: Rows, tree: Growth, state: Record, node: Record, budget: int) -> int:
    if budget <= 0:
        return PAUSED
    if state["nodes"] + state["widest"] > len(tree.nodes):
        return NEEDS_NODES
    if state["routes"] + state["widest"] > len(tree.routes):
        return NEEDS_ROUTES
    return NEEDS_LISTS if room_to_enter(node) > rows.lists.shape[1] else FINISHED


@section
def _choose_split(
    settings: Settings,
    table: Table,
    rows: Rows,
    histograms: Histograms,
    search: Search,
    tree: Growth,
    queue: Queue,
    index: int,
    most: int,
) -> None:
    """Produces each column's counts at the node and hands them to the chooser."""
    node, columns, state = tree.nodes[index], table.columns, queue.state[0]
    words = rows.lists[0, node["start"] : node["stop"]]
    node["state"], node["column"], node["arity"], node["heaviest"] = CHOSEN, -1, 0, 0
    searching = open_node(settings, search, node, tree.totals[index]) and most > 1 and _varies(table, words)
    if not (searching or (node["debit"] and most > 1)):
        return
    own = _weigh(settings, table, rows, node, words)
    inherited, large = node["histogram"] > 0, _is_large(table, state, len(words))
    if large and searching and not inherited and settings.max_features >= len(columns):
        node["histogram"] = take_histogram(histograms)
    histogram = histograms.pool[node["histogram"]]
    # A histogram that others rely on needs every column, even once a perfect split has ended the search.
    complete = large or inherited or node["debit"] > 0

    floor, tried, useful = first_floor(settings, node), 0, 0
    available = list_columns(search, node, len(columns))
    while tried < available and useful < settings.max_features:
        stop = min(tried + settings.max_features - useful, available)
        batch = draw_columns(search.tried[:available], tried, stop, node["seed"], columns, histograms.batch)
        if large and not inherited:
            count_rows(settings, table.by_row, own, histograms.batch[:batch], histogram)
        for column in search.tried[tried:stop]:
            search.candidates[column]["state"], counted = UNTRIED, columns[column]["counted"]
            useful += 1
            if not (searching or complete):
                continue
            if not counted:
                cells = Cells(rows.lists[1 + columns[column]["line"], node["start"] : node["stop"]], own.mass, own.mask)
            elif large or inherited:
                cells = filled_cells(settings, table, columns[column], histogram, histograms.words)
            else:
                cells = count_few_rows(settings, table, columns[column], own, histograms)
            if searching:
                floor = assess(settings, search, node, columns, column, cells, floor, most)
                searching = floor < node["impurity"] or settings.criterion == SQUARED_ERROR
            if search.candidates[column]["state"] == CONSTANT:
                useful -= 1
                node["constant"] |= int(column < REMEMBERED_COLUMNS and not settings.trace_depth) << (column & 63)
            if counted and node["debit"]:
                subtract(cells, settings.width, histograms.pool[node["debit"]])
            if counted and not node["histogram"]:
                clear(cells, settings.width)
        tried = stop
    node["debit"] = 0
    state["routes"] = pick(settings, search, node, columns, tried, tree.routes, state["routes"])
    if node["depth"] < settings.trace_depth:
        for column in search.tried[:tried]:
            queue.trace[index, column] = search.candidates[column]


@inline_step
def _varies(table: Table, words: Array) -> bool:
    """Whether the regression targets, if there are any, differ. Sums of squares are too rough to tell."""
    if not len(table.target):
        return True
    for word in words:  # noqa: SIM110 (numba has no generators)
        if table.target[at(word & INDEX_MASK)] != table.target[at(words[0] & INDEX_MASK)]:
            return True
    return False


@inline_step
def _weigh(settings: Settings, table: Table, rows: Rows, node: Record, words: Array) -> Cells:
    """The node's rows, with masses that the sorted lists can look up too."""
    whole = whole_rows(settings, table, words)
    if not node["fractional"]:
        return whole
    for word in words:
        for i in range(settings.width):
            mass = whole.mass[at((word & whole.mask) * settings.width + i)]
            rows.mass[at((word & INDEX_MASK) * settings.width + i)] = on_grid(mass, rank_in(word))
    return Cells(words, rows.mass, INDEX_MASK)


@inline_step
def _is_large(table: Table, state: Record, size: int) -> bool:
    """Whether counting these rows costs more than a pass over a whole histogram."""
    return bool(2 * size * len(table.counted) > state["cells"])


@inline_step
def list_columns(search: Search, node: Record, columns: int) -> int:
    available = 0
    for column in range(columns):
        search.tried[available] = column
        available += 1 if column >= REMEMBERED_COLUMNS else 1 - ((node["constant"] >> column) & 1)
    return available


@inline_step
def draw_columns(order: Array, start: int, stop: int, seed: int, columns: Array, batch: Array) -> int:
    """Fills `order[start:stop]` at random, unless that is all of them, and lists the counted ones in `batch`."""
    size = 0
    for place in range(start, stop):
        if stop - start < len(order):
            other = place + ((mix(seed, place) * (len(order) - place)) >> 32)
            order[place], order[other] = order[other], order[place]
        column = columns[order[place]]
        batch[size, 0], batch[size, 1] = column["line"], column["first_cell"]
        size += int(column["counted"])
    return size


@section
def _split(
    settings: Settings, table: Table, rows: Rows, histograms: Histograms, tree: Growth, queue: Queue, index: int
) -> None:
    """Makes the children and queues them. The largest goes last, with what the others leave of the histogram."""
    node, state = tree.nodes[index], queue.state[0]
    node["first"] = state["nodes"]
    state["nodes"] += node["arity"]
    state["leaves"] += node["arity"] - 1
    largest = deal(settings, table, rows, tree, index)
    heir = tree.nodes[largest]
    inherits = (
        node["histogram"] > 0
        and heir["gap_start"] == heir["gap_stop"]
        and heir["depth"] < settings.max_depth
        and _is_large(table, state, heir["known_stop"] - heir["known_start"])
    )
    histograms.in_use[node["histogram"]] = inherits
    handed_on = heir["histogram"] = node["histogram"] if inherits else 0
    for child in range(node["first"], state["nodes"]):
        tree.nodes[child]["debit"] = 0 if child == largest else handed_on
        # Unopened nodes outrank any gain, and the newest go first.
        push(queue.heap, state, child, 1e290 * (node["first"] if child == largest else child + 1))


@inline_step
def push(heap: Array, state: Record, node: int, priority: float) -> None:
    place = state["open"]
    state["open"] += 1
    while place and heap[(place - 1) >> 1]["priority"] < priority:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place]["priority"], heap[place]["node"] = priority, node


@inline_step
def pop(heap: Array, state: Record) -> None:
    state["open"] -= 1
    size, place = state["open"], 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += int(child + 1 < size and heap[child + 1]["priority"] > heap[child]["priority"])
        if heap[child]["priority"] <= heap[size]["priority"]:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = heap[size]
