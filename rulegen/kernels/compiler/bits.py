"""Bit tricks and random numbers that give the same results compiled and plain."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rulegen.kernels.compiler.jit import inline_step, native

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def _trailing_zeros() -> Callable[..., Any]:
    from numba.cpython.unsafe.numbers import trailing_zeros

    return lambda word: np.int64(trailing_zeros(word))


def _popcount() -> Callable[..., Any]:
    from numba.extending import intrinsic

    def typed(context: Any, word: Any) -> Any:
        return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])

    ctpop = intrinsic(typed)
    return lambda word: np.int64(ctpop(word))


def _opaque() -> Callable[..., Any]:
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)  # An empty piece of assembly that claims to change it.
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [builder.zext(arguments[0], word)], False)

    hide = intrinsic(lambda context, flag: (types.int64(types.boolean), generate))
    return lambda flag: hide(flag)


@native(_opaque)
def branchless_int(flag: Any) -> int:
    """Converts an unpredictable truth value to 0 or 1. With `int`, the compiler would make a branch of it."""
    return int(flag)


@native(_trailing_zeros)
def lowest_bit(word: Any) -> int:
    """The position of the lowest set bit of a word that is not zero."""
    return (int(word) & -int(word)).bit_length() - 1


@native(_popcount)
def popcount(word: Any) -> int:
    """The number of set bits in a 64-bit word."""
    return (int(word) & 0xFFFF_FFFF_FFFF_FFFF).bit_count()


@native(lambda: lambda index: np.uint64(index))
def unsigned(index: Any) -> int:
    """Marks an index as not negative, which spares numba's check for counting from the end."""
    return int(index)


@native(lambda: lambda first, second: np.int64(np.uint64(first) * np.uint64(second)))
def wrapping_product(first: Any, second: Any) -> int:
    """The last 64 bits of a product, as a signed integer."""
    return (int(first) * int(second) - LOWEST) % 2**64 + LOWEST


@inline_step
def ordered_bits(bits: Any) -> Any:
    """A float64's bits as an integer that sorts as the float does. Add 0.0 first, to turn -0.0 into 0.0."""
    return bits ^ ((bits >> 63) & HIGHEST)


@inline_step
def mix(seed: int, salt: int) -> int:
    """Hashes a seed and a salt to a pseudo-random number below 2**32. No product overflows 63 bits."""
    state = (seed + (salt + 1) * 0x3C6EF35F) & 0xFFFF_FFFF
    state = ((state ^ (state >> 16)) * 0x21F0AAAD) & 0xFFFF_FFFF
    state = ((state ^ (state >> 15)) * 0x735A2D97) & 0xFFFF_FFFF
    return state ^ (state >> 15)
