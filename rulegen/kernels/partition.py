"""Moves a node's rows to its children, keeping every list in order."""

import math

from rulegen.kernels.bits import at, coin, mix
from rulegen.kernels.impurity import mass_of
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.records import (
    BRANCH_MASK,
    INDEX_MASK,
    RANK_SHIFT,
    WAITING,
    WHOLE,
    Array,
    Cells,
    Growth,
    Record,
    Rows,
    Settings,
    Table,
    class_in,
    rank_in,
)

DUST = 1e-3
"""A smaller piece of a row is dropped. Pieces would otherwise multiply without bound on a table full of gaps."""


@inline_step
def rank_of(table: Table, column: int, row: int) -> int:
    line = at(table.columns[column]["line"])
    return int(table.counted[line, at(row)]) if table.columns[column]["counted"] else int(table.ranks[line, at(row)])


@inline_step
def branch_of(node: Record, routes: Array, rank: int) -> int:
    """The branch that a rank takes, or -1 for a gap that has none of its own."""
    if rank == 0:
        return int(node["gap_branch"])
    if node["routes_start"] == node["routes_stop"]:
        return int(2 * rank > node["low"] + node["high"])
    branch = route_of(node, routes, rank)
    return branch if branch >= 0 else _default_branch(node)


@inline_step
def route_of(node: Record, routes: Array, rank: int) -> int:
    """The branch that a split of categories chose for a rank, or -1 if no row brought it there."""
    low, size = node["routes_start"], node["routes_stop"] - node["routes_start"]
    if 0 < rank <= size and routes[at(low + rank - 1)] >> 32 == rank:  # Usually every category is there.
        low, size = low + rank - 1, 1
    while size > 1:
        half = size >> 1
        low += half * coin(routes[at(low + half)] >> 32 <= rank)
        size -= half
    return int(routes[at(low)] & BRANCH_MASK) if routes[at(low)] >> 32 == rank else -1


@inline_step
def _default_branch(node: Record) -> int:
    return int(node["rest_branch"] if node["rest_branch"] >= 0 else node["heaviest"])


@inline_step
def whole_rows(settings: Settings, table: Table, words: Array) -> Cells:
    return Cells(words, table.mass, INDEX_MASK if settings.width > 1 else 0, settings.width)


@inline_step
def on_grid(mass: float, pieces: int) -> float:
    """`mass` times `pieces / WHOLE`, rounded up to the grid."""
    return math.ceil(mass * pieces) / WHOLE


@step
def tally(settings: Settings, table: Table, words: Array, node: Record, totals: Array) -> None:
    """Adds these rows to the node's sums."""
    cells, fractional = whole_rows(settings, table, words), node["fractional"]
    count = weight = squares = first_class = 0.0
    for word in words:
        word_count, word_weight, word_value = mass_of(cells, word)
        if fractional:
            word_count, word_weight = on_grid(word_count, rank_in(word)), on_grid(word_weight, rank_in(word))
            word_value = word_weight
        count += word_count
        weight += word_weight
        if settings.width == 4:
            squares += cells.mass[at((word & INDEX_MASK) * 4 + 3)]
        if settings.classes <= 2:  # A sum in a register is much quicker than one in memory.
            first_class += word_value * (1 - class_in(word))
        else:
            totals[at(class_in(word))] += word_value
    totals[0] += first_class
    if settings.classes == 2:
        totals[1] += weight - first_class
    node["count"] += count
    node["weight"] += weight
    node["squares"] += squares


@step
def deal(settings: Settings, table: Table, rows: Rows, tree: Growth, parent: int) -> int:
    """Hands the node's rows to its children and sums them up. Returns the child with the most rows.

    Rows that C4.5 shares out are left after the others, for each child to take in when it is entered.
    """
    node, offsets = tree.nodes[parent], rows.offsets
    partition(settings, table, rows, node, tree.routes)
    arity, first, largest = node["arity"], node["first"], 0
    for branch in range(arity):
        child = tree.nodes[first + branch]
        child["parent"], child["depth"], child["state"] = parent, node["depth"] + 1, WAITING
        child["known_start"], child["known_stop"] = offsets[branch], offsets[branch + 1]
        child["gap_start"], child["gap_stop"], child["top"] = offsets[arity], node["stop"], node["top"]
        child["constant"], child["seed"] = node["constant"], mix(node["seed"], 2**20 + branch)
        child["fractional"], child["histogram"], child["debit"] = node["fractional"], 0, 0
        child["count"] = child["weight"] = child["squares"] = 0.0
        for label in range(settings.classes):
            tree.totals[first + branch, label] = 0.0
        if offsets[branch + 1] - offsets[branch] > offsets[largest + 1] - offsets[largest]:
            largest = branch

    # The largest child is what the others leave.
    remainder, totals = tree.nodes[first + largest], tree.totals[first + largest]
    for branch in range(arity):
        if branch == largest:
            tally(settings, table, rows.lists[0, offsets[arity] : node["stop"]], remainder, totals)
            continue
        child, words = tree.nodes[first + branch], rows.lists[0, offsets[branch] : offsets[branch + 1]]
        tally(settings, table, words, child, tree.totals[first + branch])
    for label in range(settings.classes):
        others = 0.0
        for sibling in range(first, first + arity):
            others += tree.totals[sibling, label]
        totals[label] = tree.totals[parent, label] - others
    count, weight, squares = node["count"], node["weight"], node["squares"]
    for child in tree.nodes[first : first + arity]:
        count, weight, squares = count - child["count"], weight - child["weight"], squares - child["squares"]
    remainder["count"], remainder["weight"], remainder["squares"] = count, weight, squares
    weigh_branches(tree.nodes, node)
    return int(first + largest)


@inline_step
def weigh_branches(nodes: Array, node: Record) -> None:
    """Sets each child's share, and the heaviest branch: the last of equals."""
    children, known, heaviest = nodes[node["first"] : node["first"] + node["arity"]], 0.0, 0
    for branch in range(len(children)):
        known += children[branch]["weight"]
        if children[branch]["weight"] >= children[heaviest]["weight"]:
            heaviest = branch
    for child in children:
        child["share"] = child["weight"] / known if known else 0.0
    node["heaviest"] = heaviest


@step
def partition(settings: Settings, table: Table, rows: Rows, node: Record, routes: Array) -> None:
    """Groups each list by branch, shared rows last, and leaves where each group starts in `rows.offsets`."""
    column, unplaced = table.columns[node["column"]], node["arity"] if settings.release8 else node["heaviest"]
    gap_branch = node["gap_branch"] if node["gap_branch"] >= 0 else unplaced
    two_way = node["arity"] == 2 and (gap_branch < 2 or not column["has_gaps"])
    keys = rows.side
    if column["counted"]:
        # A few scattered rows are nearer in `by_row`, which counting has just read.
        scattered = node["stop"] - node["start"] < len(table.by_row) >> 6
        keys = table.by_row[:, column["line"]] if scattered else table.counted[column["line"]]
        _spell_out(node, routes, gap_branch, rows.branch_of_rank[: column["levels"] + 1])
    if not (two_way and column["counted"]):
        _find_branches(table, rows, node, routes, keys, gap_branch)
    if two_way:
        _partition_in_two(table, rows, node, keys)
    else:
        _partition_in_many(rows, node)


@inline_step
def _find_branches(table: Table, rows: Rows, node: Record, routes: Array, keys: Array, gap_branch: int) -> None:
    """Fills `rows.branches`. These loops do nothing else, so that their cache misses overlap."""
    column, words, branches = table.columns[node["column"]], rows.lists[0, node["start"] : node["stop"]], rows.branches
    if column["counted"]:
        for i in range(len(words)):
            branches[i] = rows.branch_of_rank[keys[at(words[i] & INDEX_MASK)]]
        return
    for i in range(len(words)):
        branches[i] = table.ranks[at(column["line"]), at(words[i] & INDEX_MASK)]
    if column["nominal"] and column["levels"] < 32 * len(words):
        _spell_out(node, routes, gap_branch, rows.branch_of_rank[: column["levels"] + 1])
        for i in range(len(words)):
            branches[i] = rows.branch_of_rank[at(branches[i])]
    else:
        for i in range(len(words)):
            branches[i] = branch_of(node, routes, int(branches[i])) if branches[i] else gap_branch


@inline_step
def _partition_in_two(table: Table, rows: Rows, node: Record, keys: Array) -> None:
    """`keys` are the ranks of a counted column, or else space for each row's side."""
    start, stop, counted = node["start"], node["stop"], table.columns[node["column"]]["counted"]
    if not counted:
        rows.branch_of_rank[0], rows.branch_of_rank[1] = 0, 1
        for i in range(stop - start):
            keys[at(rows.lists[0, at(start + i)] & INDEX_MASK)] = rows.branches[i]
    left = 0
    for line in range(len(rows.lists)):
        left = _split_in_two(rows.lists[line, start:stop], keys, rows.branch_of_rank, rows.spare)
    rows.offsets[0], rows.offsets[1], rows.offsets[2] = start, start + left, stop


@inline_step
def _partition_in_many(rows: Rows, node: Record) -> None:
    start, stop, offsets = node["start"], node["stop"], rows.offsets[: node["arity"] + 2]
    _find_offsets(rows.branches[: stop - start], offsets)
    for i in range(stop - start if len(rows.lists) > 1 else 0):
        rows.branch_of_row[at(rows.lists[0, at(start + i)] & INDEX_MASK)] = rows.branches[i]
    for line in range(len(rows.lists)):
        words = rows.lists[line, start:stop]
        for i in range(len(words) if line else 0):
            rows.branches[i] = rows.branch_of_row[at(words[i] & INDEX_MASK)]
        _split_in_many(words, rows.branches, offsets[:-1], rows.spare)
    for group in range(len(offsets)):
        offsets[group] += start


@inline_step
def _find_offsets(branches: Array, offsets: Array) -> None:
    for group in range(len(offsets)):
        offsets[group] = 0
    for i in range(len(branches)):
        offsets[at(branches[i] + 1)] += 1
    for group in range(len(offsets) - 1):
        offsets[group + 1] += offsets[group]


@inline_step
def pass_down(settings: Settings, table: Table, rows: Rows, tree: Growth, node: Record) -> None:
    """Moves the node's rows to its children, and leaves the tree's sums as they are."""
    partition(settings, table, rows, node, tree.routes)
    for branch in range(node["arity"]):
        child = tree.nodes[node["first"] + branch]
        child["start"], child["stop"] = rows.offsets[branch], rows.offsets[branch + 1]


@inline_step
def _spell_out(node: Record, routes: Array, gap_branch: int, branch_of_rank: Array) -> None:
    """`branch_of` for every rank."""
    middle, rest = (node["low"] + node["high"]) // 2, _default_branch(node)
    is_cut = node["routes_start"] == node["routes_stop"]
    for rank in range(len(branch_of_rank)):
        branch_of_rank[rank] = int(rank > middle) if is_cut else rest
    for route in routes[node["routes_start"] : node["routes_stop"]]:
        branch_of_rank[at(route >> 32)] = route & BRANCH_MASK
    branch_of_rank[0] = gap_branch


@step
def _split_in_two(words: Array, keys: Array, branch_of_key: Array, spare: Array) -> int:
    """Each word is written to both sides and only one advances, which leaves no branch to mispredict."""
    right = 0
    for i in range(len(words)):
        word = words[at(i)]
        words[at(i - right)] = spare[at(right)] = word
        right += int(branch_of_key[keys[at(word & INDEX_MASK)]])
    left = len(words) - right
    for i in range(right):
        words[at(left + i)] = spare[at(i)]
    return left


@inline_step
def _split_in_many(words: Array, branches: Array, offsets: Array, spare: Array) -> None:
    for i in range(len(words)):
        group = at(branches[i])
        place = offsets[group]
        offsets[group], spare[at(place)] = place + 1, words[i]
    for i in range(len(words)):
        words[at(i)] = spare[at(i)]
    for group in range(len(offsets) - 1, 0, -1):  # Each has moved on to the next one's start.
        offsets[group] = offsets[group - 1]
    offsets[0] = 0


@inline_step
def room_to_enter(node: Record) -> int:
    """How long the lists must be for `enter`."""
    shared = node["gap_stop"] - node["gap_start"]
    return int(node["top"] + shared + node["known_stop"] - node["known_start"]) if shared else 0


@step
def enter(settings: Settings, table: Table, rows: Rows, node: Record, totals: Array) -> None:
    """Joins the node's own rows with its piece of each shared row, in the lists' free space."""
    node["start"], node["stop"] = node["known_start"], node["known_stop"]
    if node["depth"] == 0:  # No parent has summed them up.
        tally(settings, table, rows.lists[0, node["start"] : node["stop"]], node, totals)
    if node["gap_start"] == node["gap_stop"] or node["share"] < DUST:
        return
    own, top = node["known_stop"] - node["known_start"], node["top"]
    joined, size = rows.lists[0, top:], own
    for i in range(own):
        joined[at(i)] = rows.lists[0, at(node["known_start"] + i)]
    for word in rows.lists[0, node["gap_start"] : node["gap_stop"]]:
        pieces = int(rank_in(word) * node["share"] + 0.5)
        joined[at(size)] = word + ((pieces - rank_in(word)) << RANK_SHIFT)
        kept = int(pieces >= DUST * WHOLE)
        rows.side[at(word & INDEX_MASK)] = kept
        size += kept
    for words in rows.lists[1:]:
        known, shared = words[node["known_start"] : node["known_stop"]], words[node["gap_start"] : node["gap_stop"]]
        _merge(known, shared, rows.side, words[top:])
    node["fractional"], node["start"], node["stop"], node["top"] = True, top, top + size, top + size
    tally(settings, table, joined[own:size], node, totals)


@inline_step
def _merge(known: Array, shared: Array, kept: Array, merged: Array) -> None:
    taken = size = 0
    for word in shared:
        while taken < len(known) and known[at(taken)] < word:
            merged[at(size)] = known[at(taken)]
            taken, size = taken + 1, size + 1
        merged[at(size)] = word
        size += int(kept[at(word & INDEX_MASK)])
    for i in range(len(known) - taken):
        merged[at(size + i)] = known[at(taken + i)]
