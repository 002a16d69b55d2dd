"""Looks up the ranks of rows, and the branch of a split that each rank takes."""

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import branchless_int, unsigned
from rulegen.kernels.compiler.jit import inline_step
from rulegen.kernels.compiler.vectors import prefetch
from rulegen.kernels.tree.tree_state import BRANCH_MASK, INDEX_MASK, Record, Table


@inline_step
def rank_of(table: Table, column: int, row: int) -> int:
    position = unsigned(table.columns[column]["position"])
    if table.columns[column]["counted"]:
        return int(table.counted[position, unsigned(row)])
    return int(table.ranks[position, unsigned(row)])


@inline_step
def prefetch_rank(table: Table, column: int, row: int) -> None:
    """Starts to fetch what `rank_of` would read."""
    place = table.columns[column]["position"] * len(table.by_row) + row
    if table.columns[column]["counted"]:
        prefetch(table.counted, place)
    else:
        prefetch(table.ranks, place)


@inline_step
def is_scattered(table: Table, node: Record) -> bool:
    """Whether the node's rows are so few that a column's ranks are nearer in `by_row`, beside those just read."""
    return bool(node["stop"] - node["start"] < len(table.by_row) >> 6)


@inline_step
def read_ranks(table: Table, node: Record, column: Record, words: Array, ranks: Array) -> None:
    """Reads these rows' ranks in one column. The loops do nothing else, so that their cache misses overlap."""
    position = column["position"]
    if column["counted"]:
        source = table.by_row[:, position] if is_scattered(table, node) else table.counted[position]
        for i in range(len(words)):
            ranks[i] = source[unsigned(words[i] & INDEX_MASK)]
    else:
        for i in range(len(words)):
            ranks[i] = table.ranks[unsigned(position), unsigned(words[i] & INDEX_MASK)]


@inline_step
def branch_of(node: Record, routes: Array, rank: int) -> int:
    """The branch that a rank takes, or -1 for a missing value that has none of its own."""
    if rank == 0:
        return int(node["missing_branch"])
    if node["routes_start"] == node["routes_stop"]:
        return branchless_int(2 * rank > node["low"] + node["high"])
    branch = route_of(node, routes, rank)
    return branch if branch >= 0 else default_branch(node)


@inline_step
def route_of(node: Record, routes: Array, rank: int) -> int:
    """The branch that a split of categories chose for a rank, or -1 if no row brought it there."""
    low, size = node["routes_start"], node["routes_stop"] - node["routes_start"]
    if 0 < rank <= size and routes[unsigned(low + rank - 1)] >> 32 == rank:  # Usually every category is there.
        low, size = low + rank - 1, 1
    while size > 1:
        half = size >> 1
        low += half * branchless_int(routes[unsigned(low + half)] >> 32 <= rank)
        size -= half
    return int(routes[unsigned(low)] & BRANCH_MASK) if routes[unsigned(low)] >> 32 == rank else -1


@inline_step
def default_branch(node: Record) -> int:
    """The branch for a category that no row brought to a split."""
    return int(node["rest_branch"] if node["rest_branch"] >= 0 else node["heaviest"])


@inline_step
def list_branches(node: Record, routes: Array, missing_branch: int, branch_of_rank: Array) -> None:
    """Fills a lookup table with the result of `branch_of` for every rank."""
    middle, rest = (node["low"] + node["high"]) // 2, default_branch(node)
    is_cut = node["routes_start"] == node["routes_stop"]
    for rank in range(len(branch_of_rank)):
        branch_of_rank[rank] = int(rank > middle) if is_cut else rest
    for route in routes[node["routes_start"] : node["routes_stop"]]:
        branch_of_rank[unsigned(route >> 32)] = route & BRANCH_MASK
    branch_of_rank[0] = missing_branch
