"""C4.5's fractional rows: a row with a missing value goes down every branch, with a share of its weight."""

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import branchless_int, mix, unsigned
from rulegen.kernels.compiler.jit import inline_step, step
from rulegen.kernels.tree.children import add_rows
from rulegen.kernels.tree.tree_state import INDEX_MASK, RANK_SHIFT, WHOLE, Record, Rows, Settings, Table, rank_in

MIN_FRACTION = 1e-3
"""A smaller fraction of a row is dropped. Fractions would multiply without bound where many values are missing."""


@inline_step
def room_to_enter(node: Record) -> int:
    """How long the lists must be for `enter`."""
    shared = node["missing_stop"] - node["missing_start"]
    return int(node["top"] + shared + node["known_stop"] - node["known_start"]) if shared else 0


@step
def enter(settings: Settings, table: Table, rows: Rows, node: Record, totals: Array) -> None:
    """Joins the node's own rows with its fraction of each shared row, in the lists' free space."""
    node["start"], node["stop"] = node["known_start"], node["known_stop"]
    if node["depth"] == 0:  # No parent has summed them up.
        add_rows(settings, table, rows.lists[0, node["start"] : node["stop"]], node, totals)
    if node["missing_start"] == node["missing_stop"] or node["share"] < MIN_FRACTION:
        return
    own, top = node["known_stop"] - node["known_start"], node["top"]
    joined, size = rows.lists[0, top:], own
    for i in range(own):
        joined[unsigned(i)] = rows.lists[0, unsigned(node["known_start"] + i)]
    for word in rows.lists[0, node["missing_start"] : node["missing_stop"]]:
        units = _sampled(settings, node, word & INDEX_MASK, int(rank_in(word) * node["share"] + 0.5))
        joined[unsigned(size)] = word + ((units - rank_in(word)) << RANK_SHIFT)
        kept = branchless_int(units >= MIN_FRACTION * WHOLE)
        rows.side[unsigned(word & INDEX_MASK)] = kept
        size += kept
    for words in rows.lists[1:]:
        known = words[node["known_start"] : node["known_stop"]]
        shared = words[node["missing_start"] : node["missing_stop"]]
        _merge(known, rows.spare[: _copy_kept(shared, rows.side, rows.spare)], words[top:])
    node["fractional"], node["start"], node["stop"], node["top"] = True, top, top + size, top + size
    add_rows(settings, table, joined[own:size], node, totals)


@inline_step
def _sampled(settings: Settings, node: Record, row: int, units: int) -> int:
    """Rounds a fraction under `settings.sampled_below` up to that or down to zero, at random and without bias."""
    least = int(settings.sampled_below * WHOLE)
    drawn = (mix(node["seed"], row) * least) >> 32
    return max(units, least) * branchless_int(drawn < units)


@inline_step
def _copy_kept(words: Array, kept: Array, copied: Array) -> int:
    size = 0
    for word in words:
        copied[unsigned(size)] = word
        size += int(kept[unsigned(word & INDEX_MASK)])
    return size


@inline_step
def _merge(known: Array, shared: Array, merged: Array) -> None:
    """Merges two sorted lists of words, with no branch on which comes next."""
    i = j = 0
    while i < len(known) and j < len(shared):
        first, second = known[unsigned(i)], shared[unsigned(j)]
        merged[unsigned(i + j)], taken = min(first, second), branchless_int(first < second)
        i, j = i + taken, j + 1 - taken
    rest = known[i:] if i < len(known) else shared[j:]
    for k in range(len(rest)):
        merged[unsigned(i + j + k)] = rest[k]
