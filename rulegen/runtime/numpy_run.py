"""Runs a program with NumPy alone. For a few thousand rows that is done before numba could load, let alone compile."""

from collections.abc import Sequence

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import LOWEST, ordered_bits
from rulegen.kernels.predict.traverse import CODE, ONE_HOT, Program


def run_with_numpy(program: Program, inputs: Sequence[Array], totals: Array) -> Array:
    """Adds each row's scores to `totals` and returns its leaf in the last tree, as `kernels.predict.traverse.run` does.

    Every row in every tree moves on by one instruction at a time.
    """
    rows, code = len(totals), program.instructions
    keys = np.array([_slot_keys(values, mode) for values, mode in zip(inputs, program.slots, strict=True)], np.int64)
    places = np.repeat(program.members["entry"], rows)
    moving = np.flatnonzero(places >= 0)
    while len(moving):
        instructions = code.take(places[moving])
        slots, searching = instructions["slot"], instructions["slot"] < 0
        key = keys[np.where(searching, ~slots, slots), moving % rows]
        above = key * instructions["factor"] > instructions["threshold"]
        jumps = np.where(above, instructions["jump"][:, 1], instructions["jump"][:, 0])
        if searching.any():
            jumps[searching] = _look_up(program.lookups, instructions[searching], key[searching])
        places[moving] = jumps
        moving = moving[jumps >= 0]
    leaves = ~places.reshape(len(program.members), rows)
    for member, reached in zip(program.members, leaves, strict=True):
        outputs = np.arange(member["width"])
        scores = program.scores[member["scores"] + reached[:, None] * member["width"] + outputs]
        totals[:, member["first_output"] + outputs] += scores
    return np.asarray(leaves[-1], np.int32)


def _slot_keys(values: Array, mode: int) -> Array:
    if mode in (CODE, ONE_HOT):
        codes = values.astype(np.int64) + 1
        return codes if mode == CODE else np.left_shift(1, 62 - codes)
    ordered = ordered_bits((np.asarray(values, np.float64) + 0.0).view(np.int64))
    return np.where(np.isnan(values), LOWEST, ordered)


def _look_up(lookups: Array, instructions: Array, keys: Array) -> Array:
    """The jump of each of these binary searches for its key."""
    low, size = instructions["factor"], instructions["threshold"]
    while (half := size >> 1).any():
        low, size = low + half * (lookups[low + half, 0] <= keys), size - half
    return np.where(lookups[low, 0] == keys, lookups[low, 1], instructions["jump"][:, 0])
