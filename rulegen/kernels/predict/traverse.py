"""Runs rows through compiled trees. `runtime.program` explains the instructions."""

from typing import Any, NamedTuple

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import LOWEST, branchless_int, ordered_bits, unsigned, wrapping_product
from rulegen.kernels.compiler.jit import inline_step, kernel, step
from rulegen.kernels.compiler.vectors import add_floats, prefetch

INSTRUCTION = np.dtype([("factor", "i8"), ("threshold", "i8"), ("jump", "i4", 2), ("slot", "i8")])
MEMBER = np.dtype([(name, "i8") for name in ("entry", "length", "scores", "width", "first_output")])

NUMBER, ONE_HOT, CODE = range(3)
"""The ways of turning an input value into an integer key."""

BLOCK_BITS = 15
BLOCK = 1 << BLOCK_BITS
"""The most rows that go down a tree together."""
_SMALLEST_GROUP = 24
"""Fewer rows than this at one instruction do not repay the cost of visiting it."""
_AHEAD = 24
"""What a row needs from a large tree is prefetched this many rows before its turn."""


class Work(NamedTuple):
    keys: Array
    """The integer key of each slot for each row of a block."""
    rows: Array
    """Two arrays of row numbers: one partitioned into groups that wait at the same instruction, and one spare."""
    groups: Array
    """A stack of the waiting groups, each as (instruction, start, stop)."""
    singles: Array
    """`instruction << BLOCK_BITS | row` for each row whose group became too small, and which goes on singly."""


class Program(NamedTuple):
    instructions: Array
    members: Array
    slots: Array
    """For each input, its way of making keys."""
    lookups: Array
    """The (key, jump) pairs of the binary searches, sorted by key within each instruction's part."""
    scores: Array


@kernel
def run(program: Program, inputs: Array, work: Work, leaves: Array, totals: Array) -> None:
    """Runs one block of rows, whose values `inputs` holds as inputs by rows.

    Adds each row's scores to `totals`, and writes its leaf in the last tree to `leaves`.
    """
    for slot in range(len(program.slots)):
        _make_keys(inputs[slot, : len(leaves)], program.slots[slot], work.keys[slot])
    for member in program.members:
        if member["length"] < 8 * len(leaves):  # Reading a tree in order is far quicker than as the rows come.
            for place in range(member["entry"], member["entry"] + member["length"], 2):
                work.singles[0] = program.instructions[unsigned(place)]["slot"]  # A mere prefetch is often dropped.
        _walk(program, work, _partition_groups(program.instructions, member["entry"], work, leaves), leaves)
        _add_scores(program.scores[member["scores"] :], member["width"], leaves, totals, member["first_output"])


@inline_step
def _add_scores(scores: Array, width: int, leaves: Array, totals: Array, first: int) -> None:
    if width == 1:
        for row in range(len(leaves)):
            totals[row, unsigned(first)] += scores[unsigned(leaves[row])]
    elif width == 2:
        for row in range(len(leaves)):
            add_floats(2, totals[row], 0, scores, 2 * int(leaves[row]))
    elif width:
        for row in range(len(leaves)):
            prefetch(scores, int(leaves[unsigned(min(row + _AHEAD, len(leaves) - 1))]) * width)
            for output in range(width):
                totals[row, output] += scores[unsigned(int(leaves[row]) * width + output)]


@step
def _make_keys(inputs: Array, mode: int, keys: Array) -> None:
    if mode == ONE_HOT:
        for row in range(len(inputs)):
            keys[row] = 1 << (61 - int(inputs[row]))
    elif mode == CODE:
        for row in range(len(inputs)):
            keys[row] = int(inputs[row]) + 1
    else:
        for row in range(len(inputs)):
            key = ordered_bits(np.float64(inputs[row] + 0.0).view(np.int64))
            keys[row] = key if inputs[row] == inputs[row] else LOWEST


@step
def _partition_groups(instructions: Array, entry: int, work: Work, leaves: Array) -> int:
    """Near the root, partitions all the rows at an instruction at once. Returns how many rows must go on singly."""
    rows, spare, groups = work.rows[0], work.rows[1], work.groups
    for row in range(len(leaves)):
        rows[row] = row
    place, start, stop, pending, singles = entry, 0, len(leaves), 0, 0
    while True:
        if place < 0:
            for i in range(start, stop):
                leaves[rows[unsigned(i)]] = ~place
        elif stop - start < _SMALLEST_GROUP or instructions[unsigned(place)]["slot"] < 0:
            for i in range(start, stop):
                work.singles[unsigned(singles + i - start)] = place << BLOCK_BITS | int(rows[unsigned(i)])
            singles += stop - start
        else:
            instruction = instructions[unsigned(place)]
            prefetch(instructions, max(instruction["jump"][0], instruction["jump"][1], 0))
            keys = work.keys[unsigned(instruction["slot"])]
            middle = start + _partition(rows[start:stop], keys, instruction["factor"], instruction["threshold"], spare)
            groups[pending, 0], groups[pending, 1], groups[pending, 2] = instruction["jump"][1], middle, stop
            pending += int(middle < stop)
            place, stop = int(np.int64(instruction["jump"][0])), middle
            continue
        if pending == 0:
            return singles
        pending -= 1
        place, start, stop = groups[pending, 0], groups[pending, 1], groups[pending, 2]


@inline_step
def _partition(rows: Array, keys: Array, factor: int, threshold: int, spare: Array) -> int:
    """Moves the rows above the threshold to the end, with no branch on the outcome. Returns how many are not."""
    above = 0
    for i in range(len(rows)):
        row = rows[i]
        rows[unsigned(i - above)] = spare[unsigned(above)] = row
        above += int(wrapping_product(keys[row], factor) > threshold)
    below = len(rows) - above
    for i in range(above):
        rows[unsigned(below + i)] = spare[i]
    return below


@step
def _walk(program: Program, work: Work, count: int, leaves: Array) -> None:
    """Moves the single rows on by one instruction each in turn, without branches, so that their loads overlap."""
    moving, keys, instructions = work.singles, work.keys, program.instructions
    while count:
        for i in range(count):
            if i + 2 * _AHEAD < count:  # First a row's instruction, and once that has come, its key.
                prefetch(instructions, moving[unsigned(i + 2 * _AHEAD)] >> BLOCK_BITS)
                soon = moving[unsigned(i + _AHEAD)]
                slot = instructions[unsigned(soon >> BLOCK_BITS)]["slot"]
                prefetch(keys, max(slot, ~slot) * keys.shape[1] + (soon & (BLOCK - 1)))
            row, instruction = moving[i] & (BLOCK - 1), instructions[unsigned(moving[i] >> BLOCK_BITS)]
            if instruction["slot"] >= 0:
                key = wrapping_product(keys[unsigned(instruction["slot"]), unsigned(row)], instruction["factor"])
                jump = np.int64(instruction["jump"][unsigned(branchless_int(key > instruction["threshold"]))])
            else:
                jump = _look_up(program.lookups, instruction, keys[unsigned(~instruction["slot"]), unsigned(row)])
            moving[i] = jump << BLOCK_BITS | row
        kept = 0
        for i in range(count):
            single = moving[unsigned(kept)] = moving[i]
            leaves[unsigned(single & (BLOCK - 1))] = ~(single >> BLOCK_BITS)
            kept += int(single >= 0)
        count = kept


@inline_step
def _look_up(lookups: Array, instruction: Any, key: int) -> Any:
    low, size = instruction["factor"], instruction["threshold"]
    while size > 1:
        half = size >> 1
        low += half * branchless_int(lookups[unsigned(low + half), 0] <= key)
        size -= half
    return np.int64(lookups[unsigned(low), 1] if lookups[unsigned(low), 0] == key else instruction["jump"][0])
