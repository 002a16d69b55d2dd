"""Turns columns into ranks."""

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import HIGHEST, branchless_int, ordered_bits, unsigned
from rulegen.kernels.compiler.jit import kernel
from rulegen.kernels.tree.tree_state import INDEX_BITS, INDEX_MASK, RANK_SHIFT

MOST_COUNTED = 255
HASH_SLOTS = 4096


@kernel
def number_few_values(values: Array, slots: Array, distinct: Array, codes: Array) -> int:
    """Numbers the distinct values from 1 as they come, missing as 0. Returns how many, or -1 if too many."""
    found = 0
    for row in range(len(values)):
        value = values[row] + 0.0
        if value != value:
            codes[row] = 0
            continue
        bits = int(np.float64(value).view(np.int64))
        slot = ((((bits >> 32) ^ bits) & 0xFFFF_FFFF) * 0x4F1B_BCDD >> 24) % HASH_SLOTS
        while slots[unsigned(slot)] and distinct[slots[unsigned(slot)]] != value:
            slot = (slot + 1) % HASH_SLOTS
        if not slots[unsigned(slot)]:
            if found == MOST_COUNTED:
                return -1
            found += 1
            slots[unsigned(slot)], distinct[found] = found, value
        codes[row] = slots[unsigned(slot)]
    return found


@kernel
def bin_values(values: Array, highs: Array, codes: Array) -> None:
    """Gives each value the first bin whose greatest is not below it, and missing 0. `highs` is padded with infinity.

    The binary searches of many rows advance together, so that none waits for its own last step.
    """
    for start in range(0, len(values), 512):
        part, below = values[start : start + 512], codes[start : start + 512]
        for i in range(len(part)):
            below[i] = 0
        for bit in range(7, -1, -1):
            for i in range(len(part)):
                below[i] += branchless_int(highs[unsigned(int(below[i]) + (1 << bit))] < part[i]) << bit
        for i in range(len(part)):
            below[i] += int(part[i] == part[i])


@kernel
def make_sort_keys(values: Array, mask: int, keys: Array) -> None:
    """Makes integers that sort nearly as the values do, missing first. The bits of `mask` hold the row instead."""
    for row in range(len(values)):
        bits = ordered_bits(np.float64(values[row] + 0.0).view(np.int64)) if values[row] == values[row] else -HIGHEST
        keys[row] = bits & ~mask | row


@kernel
def finish_sort(values: Array, mask: int, keys: Array) -> bool:
    """Puts in order the sorted keys that differed only in the lost bits. Gives up if they are very many."""
    moves = len(keys)
    for i in range(1, len(keys)):
        key, j = keys[i], i
        while (
            j
            and 0 <= key ^ keys[unsigned(j - 1)] <= mask
            and values[unsigned(keys[unsigned(j - 1)] & mask)] > values[unsigned(key & mask)]
        ):
            keys[unsigned(j)], j, moves = keys[unsigned(j - 1)], j - 1, moves - 1
        keys[unsigned(j)] = key
        if moves < 0:
            return False
    return True


@kernel
def rank_sorted(values: Array, mask: int, labels: Array, ranks: Array, words: Array, distinct: Array) -> int:
    """Ranks the rows that `words` lists by value, missing first, and packs them as words. Returns the top rank."""
    for i in range(len(words)):  # This loop only reads the rows, so that its cache misses overlap.
        row = words[i] & mask
        distinct[unsigned(i + 1)], words[i] = values[unsigned(row)], int(labels[unsigned(row)]) << INDEX_BITS | row
    rank, last = 0, np.nan
    for i in range(len(words)):
        value = distinct[unsigned(i + 1)]
        rank += branchless_int((value != last) & (value == value))
        last = distinct[unsigned(rank)] = value
        ranks[unsigned(words[i] & INDEX_MASK)] = rank
        words[i] |= rank << RANK_SHIFT
    return rank


@kernel
def transpose(columns: Array, by_row: Array) -> None:
    for start in range(0, len(by_row), 256):
        for column in range(len(columns)):
            for row in range(start, min(start + 256, len(by_row))):
                by_row[unsigned(row), unsigned(column)] = columns[unsigned(column), unsigned(row)]


@kernel
def take_rows(lists: Array, chosen: Array, taken: Array) -> None:
    """Copies the words of the chosen rows, in order. `taken` is flat, with room for one more word."""
    size = 0
    for words in lists:
        for word in words:
            taken[unsigned(size)] = word
            size += int(chosen[unsigned(word & INDEX_MASK)])
