"""Runs rows through compiled trees. `runtime.program` explains the instructions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulegen.kernels.bits import at
from rulegen.kernels.jit import inline_step, kernel, step

Array = NDArray[Any]

INSTRUCTION = np.dtype([("mask", "i8"), ("bar", "i8"), ("jump", "i4", 2), ("slot", "i8")])
MEMBER = np.dtype([("entry", "i8"), ("scores", "i8"), ("width", "i8"), ("first_output", "i8")])

GAP_LOWEST, GAP_HIGHEST, ONE_HOT, CODE = range(4)
"""How a slot turns a cell into an integer key."""

HIGHEST = 2**63 - 1
BLOCK = 1024


class Program(NamedTuple):
    instructions: Array
    members: Array
    slots: Array
    """Rows of (input, mode)."""
    lookups: Array
    """Rows of (key, jump), sorted by key within each instruction's part."""
    scores: Array


@kernel
def run(program: Program, cells: Array, work: Array, leaves: Array, totals: Array) -> None:
    """Adds each row's scores to `totals`, and leaves its leaf in the last member in `leaves`.

    `cells` is inputs by rows. `work` has a line for each slot's keys and one for the rows still on their way.
    """
    for start in range(0, len(leaves), BLOCK):
        stop = min(start + BLOCK, len(leaves))
        for slot in range(len(program.slots)):
            _make_keys(cells[program.slots[slot, 0], start:stop], program.slots[slot, 1], work[slot])
        for member in program.members:
            _descend(program, member["entry"], work, leaves[start:stop])
            width, first = member["width"], member["first_output"]
            for output in range(width):
                for row in range(start, stop):
                    score = program.scores[at(member["scores"] + leaves[at(row)] * width + output)]
                    totals[at(row), at(first + output)] += score


@step
def _make_keys(cells: Array, mode: int, keys: Array) -> None:
    if mode == ONE_HOT:
        for row in range(len(cells)):
            keys[row] = 1 << (int(cells[row]) + 1)
    elif mode == CODE:
        for row in range(len(cells)):
            keys[row] = int(cells[row]) + 1
    else:
        gap = HIGHEST if mode == GAP_HIGHEST else -HIGHEST
        for row in range(len(cells)):
            key = ordered_bits(np.float64(cells[row] + 0.0).view(np.int64))
            keys[row] = key if cells[row] == cells[row] else gap


@inline_step
def ordered_bits(bits: Any) -> Any:
    """A float64's bits as an integer that sorts as the float does. Add 0.0 first, to turn -0.0 into 0.0."""
    return bits ^ ((bits >> 63) & HIGHEST)


@step
def _descend(program: Program, entry: int, keys: Array, leaves: Array) -> None:
    """Moves every row one instruction at a time, with no branch on the outcome, so that their loads overlap."""
    moving, count = keys[-1], len(leaves) if entry >= 0 else 0
    for row in range(len(leaves)):
        moving[row] = entry * BLOCK + row
        leaves[row] = ~entry
    while count:
        kept = 0
        for i in range(count):
            row, instruction = at(moving[at(i)] % BLOCK), program.instructions[at(moving[at(i)] // BLOCK)]
            if instruction["slot"] >= 0:
                above = (keys[at(instruction["slot"]), row] & instruction["mask"]) > instruction["bar"]
                jump = np.int64(instruction["jump"][at(above)])
            else:
                jump = _look_up(program.lookups, instruction, keys[at(~instruction["slot"]), row])
            leaves[row] = ~jump
            moving[at(kept)] = jump * BLOCK + np.int64(row)
            kept += int(jump >= 0)
        count = kept


@inline_step
def _look_up(lookups: Array, instruction: Any, key: int) -> Any:
    low, size = instruction["mask"], instruction["bar"]
    while size > 1:
        half = size >> 1
        low += half * (lookups[at(low + half), 0] <= key)
        size -= half
    return np.int64(lookups[at(low), 1] if lookups[at(low), 0] == key else instruction["jump"][0])
