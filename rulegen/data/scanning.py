"""The quick way through a large, regular CSV file: straight from its bytes to numbers and codes, on every core."""

import mmap
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from rulegen.data.cells import Column, Levels, code_type
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.numbers import is_zero_led
from rulegen.kernels.scanning import NUMBERS, PADDING, SKIPPED, TEXTS, Cells, Lines, Vocabulary, count_lines, scan_lines
from rulegen.rules.flat import Array
from rulegen.rules.schema import PLAIN_NUMBER
from rulegen.threads import thread_count, thread_map

_LARGEST_PIECE = 1 << 27
_BYTES_PER_ODD_CELL = 2_000


@dataclass(frozen=True, eq=False)
class _Piece:
    """Whole lines, and what scanning them found."""

    text: Array
    rows: slice
    modes: Array
    odd: Array
    vocabulary: Vocabulary

    def cell(self, start: int, end: int) -> str:
        return self.text[start:end].tobytes().decode()


def scan_file(file: mmap.mmap, start: int, delimiter: str, width: int, numeric: Collection[int]) -> list[Column] | None:
    """The columns of the lines from `start` on, or None if some line is irregular.

    A column is None if it has too many different texts, or is among the `numeric` and holds something else.
    """
    texts = _cut(file, start)
    counts = thread_map(count_lines.compiled, texts, None)
    bounds = np.cumsum([0, *counts]).tolist()
    if min(counts) < 0 or bounds[-1] * width > len(file):  # There must be a delimiter for each cell.
        return None
    is_numeric = np.isin(np.arange(width), list(numeric))
    place = np.where(is_numeric, np.cumsum(is_numeric), np.cumsum(~is_numeric)) - 1
    numbers, codes = np.empty((len(numeric), bounds[-1])), np.empty((width - len(numeric), bounds[-1]), np.int16)

    def scan(piece: int) -> _Piece | None:
        text, modes = texts[piece], np.where(is_numeric, NUMBERS, TEXTS)
        words: Array = np.ndarray(len(text) - 7, np.uint64, text.data, strides=(1,))
        odd = np.empty((len(text) // _BYTES_PER_ODD_CELL + 256, 4), np.int64)
        vocabulary = _empty_vocabulary(len(codes))
        lines = Lines(text, words, counts[piece], ord(delimiter), LONGEST_CELL)
        found = scan_lines.compiled(lines, Cells(modes, place, numbers, codes, bounds[piece], odd), vocabulary)
        return None if found < 0 else _Piece(text, slice(*bounds[piece : piece + 2]), modes, odd[:found], vocabulary)

    pieces = [piece for piece in thread_map(scan, range(len(texts)), None) if piece]
    if len(pieces) < len(texts):
        return None
    skipped = np.any([piece.modes == SKIPPED for piece in pieces], axis=0)
    for piece in pieces:
        _read_odd_cells(piece, numbers, place, skipped)
    return [
        None if skipped[column] else numbers[row] if is_numeric[column] else _joined_levels(pieces, row, codes[row])
        for column, row in enumerate(place.tolist())
    ]


def _cut(file: mmap.mmap, start: int) -> list[Array]:
    """Runs of whole lines, each followed by PADDING bytes. The last is a copy, as a file ends with none."""
    last = max(file.rfind(b"\n", start, max(len(file) - 4_096, 0)) + 1, start)
    count = max(thread_count(None), (last - start) // _LARGEST_PIECE + 1)
    cuts = sorted(
        {
            start,
            last,
            *(file.find(b"\n", start + (last - start) * k // count, last) + 1 or last for k in range(1, count)),
        }
    )
    texts = [np.frombuffer(file, np.uint8, end - begin + PADDING, begin) for begin, end in pairwise(cuts)]
    ending = file[last:].rstrip(b"\r\n")
    return [*texts, np.frombuffer(ending + b"\n" * bool(ending) + bytes(PADDING), np.uint8)]


def _empty_vocabulary(columns: int) -> Vocabulary:
    slots = 1 << 16 if columns <= 100 else 1 << 10 if columns <= 5_000 else 1 << 6
    room = slots // 2 - 1
    return Vocabulary(
        np.zeros((slots, columns), np.int16), np.empty((room, columns, 3), np.int64), np.zeros(columns, np.int64)
    )


def _read_odd_cells(piece: _Piece, numbers: Array, place: Array, skipped: Array) -> None:
    """Fills in numbers such as 1e-05, and gives up on a column that holds anything else."""
    for column, row, start, end in piece.odd.tolist():
        if not skipped[column]:
            cell = piece.cell(start, end)
            skipped[column] = not PLAIN_NUMBER.fullmatch(cell) or is_zero_led(cell) or cell.lstrip("-").isdigit()
            numbers[place[column], row] = np.nan if skipped[column] else float(cell)


def _joined_levels(pieces: list[_Piece], place: int, codes: Array) -> Levels:
    positions: dict[str, int] = {}
    parts: list[tuple[Levels, Any]] = []
    for piece in pieces:
        spans = piece.vocabulary.entries[: piece.vocabulary.sizes[place], place, :2].tolist()
        cells = [piece.cell(start, start + length) for start, length in spans]
        shared = [positions.setdefault(cell, len(positions)) for cell in cells]
        parts.append((Levels(cells, codes[piece.rows].astype(code_type(len(cells)))), shared))
    joined = np.concatenate([levels.recode(shared) for levels, shared in parts], dtype=code_type(len(positions)))
    return Levels(list(positions), joined)
