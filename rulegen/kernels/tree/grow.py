"""Grows a tree of any algorithm. It works through a queue of open nodes in slices, between which Python may step in."""

from typing import NamedTuple

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import unsigned
from rulegen.kernels.compiler.jit import inline_step, kernel
from rulegen.kernels.split.choose import open_node, pick
from rulegen.kernels.split.count_columns import (
    choose_columns,
    deserves_histogram,
    try_columns,
    update_histograms,
    weigh_rows,
)
from rulegen.kernels.split.histograms import Histograms
from rulegen.kernels.split.random_splits import route_categories, try_random_cuts
from rulegen.kernels.tree.children import make_children
from rulegen.kernels.tree.fractional_rows import enter, room_to_enter
from rulegen.kernels.tree.heap import pop_node, push_children, push_chosen
from rulegen.kernels.tree.tree_state import (
    CHOSEN,
    DONATED,
    INDEX_MASK,
    NO_LIMIT,
    WAITING,
    Growth,
    Record,
    Rows,
    Search,
    Settings,
    Table,
)

FINISHED, PAUSED, NEEDS_NODES, NEEDS_ROUTES, NEEDS_LISTS = range(5)


class Queue(NamedTuple):
    heap: Array
    state: Array
    budget: Array
    """The values (rows times columns) to process before pausing. Another thread may lower it at any time."""
    trace: Array
    """Nodes by columns: the candidates of each node, when tracing."""


@kernel
def grow(
    settings: Settings, table: Table, rows: Rows, histograms: Histograms, search: Search, tree: Growth, queue: Queue
) -> int:
    """Grows until done, out of room, or through the budget, in the order that `heap` describes."""
    state, best_first, spent = queue.state[0], settings.max_leaves < NO_LIMIT, 0
    while state["open"]:
        index = queue.heap[0]["node"]
        node = tree.nodes[index]
        if best_first:
            node["top"] = state["top"]
        if spent >= queue.budget[0]:
            return PAUSED
        status = _shortage(rows, tree, state, node)
        if status != FINISHED:
            return status
        if node["state"] == WAITING:
            enter(settings, table, rows, node, tree.totals[index])
            state["top"] = node["top"]
        if pop_node(settings, queue.heap, state, node):
            spent += (node["stop"] - node["start"] + 20) * len(table.columns)
            _choose_split(settings, table, rows, histograms, search, tree, queue, index)
            if best_first and node["column"] >= 0:
                push_chosen(queue.heap, state, tree.nodes, index)
                continue
        if node["state"] == DONATED or node["column"] < 0:
            histograms.in_use[node["histogram"]] = False
            state["settled"] += 0 if node["state"] == DONATED else node["known_stop"] - node["known_start"]
        else:
            _split(settings, table, rows, histograms, tree, queue, index)
    return FINISHED


@inline_step
def _shortage(rows: Rows, tree: Growth, state: Record, node: Record) -> int:
    if state["nodes"] + state["widest"] > len(tree.nodes):
        return NEEDS_NODES
    if state["routes"] + state["widest"] > len(tree.routes):
        return NEEDS_ROUTES
    return NEEDS_LISTS if room_to_enter(node) > rows.lists.shape[1] else FINISHED


@inline_step
def _choose_split(
    settings: Settings,
    table: Table,
    rows: Rows,
    histograms: Histograms,
    search: Search,
    tree: Growth,
    queue: Queue,
    index: int,
) -> None:
    """Gives the node its best split, or column -1."""
    node, state = tree.nodes[index], queue.state[0]
    node["state"], node["column"], node["arity"], node["heaviest"] = CHOSEN, -1, 0, 0
    splittable = open_node(settings, search, node, tree.totals[index])
    if node["max_arity"] < 2 or not (splittable or node["subtract_from"]):
        return
    own = weigh_rows(settings, table, rows, node)
    splittable = splittable and _varies(table, own.words)
    update_histograms(settings, table, histograms, node, own, splittable)
    if not splittable:
        return
    if settings.random_cuts:
        tried = try_random_cuts(settings, table, rows, search, node, own)
    else:
        tried = choose_columns(settings, table, rows, search, node)
        tried = try_columns(settings, table, rows, histograms, search, node, own, tried)
    state["routes"] = pick(settings, search, node, tried, tree.routes, state["routes"])
    if settings.random_cuts:
        state["routes"] = route_categories(settings, table, rows, search, node, own, tree.routes)
    if node["depth"] < settings.trace_depth:
        for column in search.tried[:tried]:
            queue.trace[index, column] = search.candidates[column]


@inline_step
def _varies(table: Table, words: Array) -> bool:
    """Whether the regression targets, if there are any, differ. Sums of squares are too rough to tell."""
    if not len(table.target):
        return True
    for word in words:
        if table.target[unsigned(word & INDEX_MASK)] != table.target[unsigned(words[0] & INDEX_MASK)]:
            return True
    return False


@inline_step
def _split(
    settings: Settings, table: Table, rows: Rows, histograms: Histograms, tree: Growth, queue: Queue, index: int
) -> None:
    """Makes the children and queues them. The largest goes last, and gets its histogram by subtraction."""
    node, state = tree.nodes[index], queue.state[0]
    node["first"] = state["nodes"]
    state["nodes"] += node["arity"]
    histogram = histograms.pool[node["histogram"]]
    largest = make_children(settings, table, rows, tree, index, histogram if node["histogram"] else histogram[:0])
    largest_child = tree.nodes[largest]
    size = largest_child["known_stop"] - largest_child["known_start"]
    inherits = (
        node["histogram"] > 0
        and largest_child["missing_start"] == largest_child["missing_stop"]
        and largest_child["depth"] < settings.max_depth
        and 2 * size >= node["stop"] - node["start"]
        and deserves_histogram(settings, table, size)
    )
    histograms.in_use[node["histogram"]] = inherits
    handed_on = largest_child["histogram"] = node["histogram"] if inherits else 0
    for child in range(node["first"], state["nodes"]):
        tree.nodes[child]["subtract_from"] = 0 if child == largest else handed_on
    push_children(queue.heap, state, node, largest)
