"""Turns columns into ranks, and finished trees into reading order."""

import numpy as np

from rulegen.kernels.bits import at
from rulegen.kernels.jit import kernel
from rulegen.kernels.records import INDEX_BITS, INDEX_MASK, RANK_SHIFT, Array

MOST_COUNTED = 255
HASH_SLOTS = 4096


@kernel
def number_few_values(values: Array, slots: Array, distinct: Array, codes: Array) -> int:
    """Numbers the distinct values from 1 as they come, gaps as 0. Returns how many, or -1 if there are too many."""
    found = 0
    for row in range(len(values)):
        value = values[row] + 0.0
        if value != value:
            codes[row] = 0
            continue
        bits = int(np.float64(value).view(np.int64))
        slot = ((((bits >> 32) ^ bits) & 0xFFFF_FFFF) * 0x4F1B_BCDD >> 24) % HASH_SLOTS
        while slots[at(slot)] and distinct[slots[at(slot)]] != value:
            slot = (slot + 1) % HASH_SLOTS
        if not slots[at(slot)]:
            if found == MOST_COUNTED:
                return -1
            found += 1
            slots[at(slot)], distinct[found] = found, value
        codes[row] = slots[at(slot)]
    return found


@kernel
def bin_values(values: Array, tops: Array, codes: Array, lows: Array, highs: Array) -> None:
    """Gives each value the first bin whose top is not below it, and notes each bin's least and greatest value.

    `tops` has 256 entries, padded with infinity. Bins count from 1.
    """
    for row in range(len(values)):
        value, below = values[row], 0
        for half in (128, 64, 32, 16, 8, 4, 2, 1):
            below += half * int(tops[at(below + half - 1)] < value)
        code = at(below + 1 if value == value else 0)
        codes[row], lows[code], highs[code] = code, min(lows[code], value), max(highs[code], value)


@kernel
def rank_sorted(values: Array, order: Array, labels: Array, ranks: Array, words: Array, distinct: Array) -> int:
    """Ranks the rows that `order` lists by value, and lists them as words. Returns the highest rank."""
    rank, last = 0, np.nan
    for i in range(len(order)):
        row = order[i]
        rank += int(values[at(row)] != last)
        last = distinct[at(rank)] = values[at(row)]
        ranks[at(row)] = rank
        words[i] = rank << RANK_SHIFT | int(labels[at(row)]) << INDEX_BITS | row
    return rank


@kernel
def transpose(columns: Array, by_row: Array) -> None:
    for start in range(0, len(by_row), 256):
        for column in range(len(columns)):
            for row in range(start, min(start + 256, len(by_row))):
                by_row[at(row), at(column)] = columns[at(column), at(row)]


@kernel
def take_rows(lists: Array, chosen: Array, taken: Array) -> None:
    """Copies the words of the chosen rows, in order. `taken` is flat, with room for one more word."""
    size = 0
    for words in lists:
        for word in words:
            taken[at(size)] = word
            size += int(chosen[at(word & INDEX_MASK)])


@kernel
def reading_order(nodes: Array, roots: Array, skipped: Array, order: Array, end: Array, stack: Array) -> int:
    """Lists the nodes under each root in preorder, the heaviest child last, and where each subtree ends."""
    size, pending = 0, len(roots)
    for i in range(pending):
        stack[i] = roots[pending - 1 - i]
    while pending:
        pending -= 1
        index = stack[pending]
        if index < 0:
            end[~index] = size
            continue
        order[size], stack[pending] = index, ~size
        size, pending = size + 1, pending + 1
        first, arity = nodes[index]["first"], nodes[index]["arity"]
        heaviest = first + nodes[index]["heaviest"]
        stack[pending] = heaviest
        pending += int(arity > 0)
        for child in range(first + arity - 1, first - 1, -1):
            stack[pending] = child
            pending += int(child != heaviest and not skipped[child])
    return size
