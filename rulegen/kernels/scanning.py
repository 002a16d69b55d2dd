"""Splits regular lines of CSV and, in the same pass, parses their numbers and numbers their distinct texts.

Text is read eight bytes at a time, through `words`, a view in which word `i` starts at byte `i`. So most cells cost no
loop, and no branch that depends on their length. Only the compiled form is used: the arithmetic wraps round.
"""

from typing import Any, NamedTuple

import numpy as np

from rulegen.kernels.bits import at, lowest_bit
from rulegen.kernels.jit import inline_step, kernel

Array = Any

SKIPPED, NUMBERS, TEXTS = range(3)
"""What is done with a column. One that outgrows its work space becomes SKIPPED."""

PADDING = 16
"""Readable bytes needed after the last line feed."""

_LINE_FEED, _RETURN, _QUOTE, _MINUS, _POINT, _ZERO = b'\n\r"-.0'
_EACH_BYTE = np.uint64(0x0101_0101_0101_0101)
_HIGH_BITS = np.uint64(0x8080_8080_8080_8080)
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)
_SCATTER = np.uint64(0x9E37_79B9_7F4A_7C15)
_TENS = np.array([10**power for power in range(19)], np.int64)
_EXACT_TENS = np.array([float(10**power) for power in range(23)])
_MOST_PROBES = 64


class Lines(NamedTuple):
    text: Array
    words: Array
    rows: int
    delimiter: int
    longest_cell: int


class Cells(NamedTuple):
    """Where the cells go. `place` gives each column's row in `numbers`, or in `codes` and the Vocabulary."""

    modes: Array
    place: Array
    numbers: Array
    codes: Array
    first_row: int
    odd: Array
    """Column, row, start and end of each cell that is no simple decimal, and is left to the caller."""


class Vocabulary(NamedTuple):
    """The distinct texts of each column of TEXTS, in a hash table with open addressing.

    The columns are interleaved: in separate tables, one text in many columns would fight for one line of the cache.
    """

    slots: Array
    """By slot and column, a text's code plus one, or zero. The slots are a power of two."""
    entries: Array
    """By code and column, where the text first appeared, its length and its first word."""
    sizes: Array


@kernel
def count_lines(text: Array) -> int:
    """The line feeds before the padding, or -1 if a carriage return alone ends some line."""
    count, lone_returns = 0, 0
    for block in range(0, len(text) - PADDING, 128):
        # Sums that fit in a byte let the compiler take a whole vector of bytes at each step.
        feeds, returns = np.uint8(0), np.uint8(0)
        for position in range(at(block), at(min(block + 128, len(text) - PADDING))):
            feeds = np.uint8(feeds + (text[position] == _LINE_FEED))
            returns = np.uint8(returns | ((text[position] == _RETURN) & (text[position + at(1)] != _LINE_FEED)))
        count, lone_returns = count + int(feeds), lone_returns + int(returns)
    return -1 if lone_returns else count


@kernel
def scan_lines(lines: Lines, cells: Cells, vocabulary: Vocabulary) -> int:
    """Returns the number of odd cells, or -1 if some line is not one row of simply quoted cells."""
    text, last, position, odd = lines.text, len(cells.modes) - 1, 0, 0
    for row in range(cells.first_row, cells.first_row + lines.rows):
        for column in range(last + 1):
            start, end, stop = _next_cell(lines, position, column == last)
            if (
                text[at(stop)] != (_LINE_FEED if column == last else lines.delimiter)
                or end - start > lines.longest_cell
            ):
                return -1
            position, mode, place = stop + 1, cells.modes[at(column)], at(cells.place[at(column)])
            if mode == TEXTS:
                code = _code(lines.words, start, end - start, vocabulary, place)
                cells.codes[place, at(row)] = code
                if code < 0:
                    cells.modes[column] = SKIPPED
            elif mode == NUMBERS:
                number = _decimal(lines, start, end)
                cells.numbers[place, at(row)] = number
                if number != number and end > start:
                    odd = _set_aside(cells, odd, column, row, start, end)
    return odd


@inline_step
def _set_aside(cells: Cells, odd: int, column: int, row: int, start: int, end: int) -> int:
    if odd == len(cells.odd):
        cells.modes[column] = SKIPPED
        return odd
    cells.odd[odd, 0], cells.odd[odd, 1], cells.odd[odd, 2], cells.odd[odd, 3] = column, row, start, end
    return odd + 1


@inline_step
def _next_cell(lines: Lines, start: int, is_last: bool) -> tuple[int, int, int]:
    """Where a cell's text starts and ends, and where its delimiter should be."""
    text = lines.text
    if text[at(start)] != _QUOTE:
        stop = _find(lines.words, start, lines.delimiter)
        return start, stop - (is_last and stop > start and text[at(stop - 1)] == _RETURN), stop
    end = _find(lines.words, start + 1, _QUOTE)
    if text[at(end)] != _QUOTE:
        return start, end, start
    return start + 1, end, end + 1 + (is_last and text[at(end + 1)] == _RETURN)


@inline_step
def _find(words: Array, position: int, byte: int) -> int:
    """The next place of a byte or of a line feed."""
    while True:
        word = words[at(position)]
        found = _first_match(word, byte) | _first_match(word, _LINE_FEED)
        if found:
            return position + (lowest_bit(found) >> 3)
        position += 8


@inline_step
def _first_match(word: Any, byte: int) -> Any:
    """A word whose lowest set bit is in the first byte that matches: only a zero byte borrows when one is taken."""
    difference = word ^ (_EACH_BYTE * np.uint64(byte))
    return (difference - _EACH_BYTE) & ~difference & _HIGH_BITS


@inline_step
def _part(words: Array, start: int, length: int) -> Any:
    return words[at(start)] & _FIRST_BYTES[at(min(length, 8))]


@inline_step
def _code(words: Array, start: int, length: int, vocabulary: Vocabulary, place: int) -> int:
    """The text's code, a new one if need be, or -1 if there is no room."""
    slots, entries, head = vocabulary.slots, vocabulary.entries, _part(words, start, length)
    tail = words[at(start + length - 8)] * _SCATTER if length > 8 else np.uint64(0)
    slot = np.int64(((head ^ tail) * _SCATTER) >> np.uint64(48))
    for _ in range(_MOST_PROBES):
        slot &= len(slots) - 1
        code: int = slots[at(slot), place] - 1
        if code < 0:
            code = vocabulary.sizes[place]
            if code == len(entries):
                break
            entries[code, place, 0], entries[code, place, 1], entries[code, place, 2] = start, length, np.int64(head)
            slots[slot, place] = vocabulary.sizes[place] = code + 1
            return code
        alike = entries[at(code), place, 2] == np.int64(head) and entries[at(code), place, 1] == length
        if alike and (length <= 8 or _same_rest(words, entries[at(code), place, 0], start, length)):
            return code
        slot += 1
    return -1


@inline_step
def _same_rest(words: Array, first: int, second: int, length: int) -> bool:
    """Whether two texts of more than eight bytes agree after those. The last word compared may overlap the others."""
    for offset in range(8, length - 8, 8):
        if words[at(first + offset)] != words[at(second + offset)]:
            return False
    same: bool = words[at(first + length - 8)] == words[at(second + length - 8)]
    return same


@inline_step
def _decimal(lines: Lines, start: int, end: int) -> float:
    """The value of a cell such as -12.5; NaN for any other, a code such as 007, or an integer too long for a float."""
    text = lines.text
    negative = text[at(start)] == _MINUS
    first = start + negative
    digits, point = _digits(lines.words, first, 0)
    # One test of the length, since a branch on the first digit would be mispredicted half the time.
    if at(point - first - 1) >= at(1 + 14 * (text[at(first)] != _ZERO)):
        return np.nan
    if point == end:
        return float(digits) * (1 - 2 * negative)
    digits, stop = _digits(lines.words, point + 1, digits)
    if text[at(point)] != _POINT or stop != end or digits < 0 or stop - point > len(_EXACT_TENS):
        return np.nan
    return _quotient(digits, _EXACT_TENS[at(stop - point - 1)]) * (1 - 2 * negative)


@inline_step
def _digits(words: Array, position: int, value: int) -> tuple[int, int]:
    """`value` with a run of digits appended, or -1 once it has 19 of them; and where the run ends."""
    while True:
        word = words[at(position)] ^ (_EACH_BYTE * np.uint64(_ZERO))
        others = ((word + _EACH_BYTE * np.uint64(128 - 10)) | word) & _HIGH_BITS
        count = lowest_bit(others) >> 3 if others else 8
        if value < 0 or value >= _TENS[at(18 - count)]:
            return -1, position + count
        # Shifted to the top of the word, the digits are joined in pairs, then fours, then all eight.
        word = (word << np.uint64(32 - 4 * count)) << np.uint64(32 - 4 * count)
        word = (word * np.uint64(10) + (word >> np.uint64(8))) & np.uint64(0x00FF_00FF_00FF_00FF)
        word = (word * np.uint64(100) + (word >> np.uint64(16))) & np.uint64(0x0000_FFFF_0000_FFFF)
        word = (word * np.uint64(10_000) + (word >> np.uint64(32))) & np.uint64(0xFFFF_FFFF)
        value, position = value * _TENS[at(count)] + np.int64(word), position + count
        if count < 8:
            return value, position


@inline_step
def _quotient(digits: int, ten_power: float) -> float:
    """The float nearest to `digits / ten_power`, or NaN if that is too close to call."""
    rounded = float(digits)
    quotient = rounded / ten_power
    if digits < 2**53:  # Both are exact, so the division rounds once.
        return quotient
    product, error = _exact_product(quotient, ten_power)
    correction = ((rounded - product) - error + float(digits - np.int64(rounded))) / ten_power
    nearest = quotient + correction * (1 - 1e-9)
    return nearest if nearest == quotient + correction * (1 + 1e-9) else np.nan


@inline_step
def _exact_product(a: float, b: float) -> tuple[float, float]:
    """Dekker's product: the rounded result, and what rounding lost."""
    a_high, b_high = _high_half(a), _high_half(b)
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@inline_step
def _high_half(value: float) -> float:
    scaled = value * (2.0**27 + 1)
    return scaled - (scaled - value)
