"""Parses a block of delimited lines with Arrow, if they are complete rows of equal length."""

from functools import partial

import numpy as np

from rulegen.data.cells import Column
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.read.delimited.sniffing import Dialect


def parse_regular(block: bytes, dialect: Dialect, width: int) -> list[Column] | None:
    """The block's columns as text; None if Arrow refuses the block, or might read it unlike the `csv` module."""
    has_quotes = b'"' in block
    if (has_quotes and dialect.spaced) or dialect.delimiter == " " or _may_hold_long_cell(block):
        return None
    ends_whole = not block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
    parse = partial(_parse, block, dialect.delimiter, width, has_quotes)
    columns = parse(multiline=False) if ends_whole else None
    if has_quotes and (columns is None or len(columns[0]) != count_lines(block)):
        # Some cell may have a line break. Arrow cannot tell that from a quote left open, which would swallow rows.
        columns = parse(multiline=True) if dialect.quotes_are_valid(block) else None
    return columns


def count_lines(block: bytes) -> int:
    return count_byte(block, b"\n") + (not block.endswith(b"\n"))


def count_byte(block: bytes, byte: bytes) -> int:
    """As `block.count(byte)`, but several times as fast."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte))) if byte in block else 0


def _may_hold_long_cell(block: bytes) -> bool:
    step = LONGEST_CELL // 2
    return any(block.find(b"\n", start, start + step) < 0 for start in range(0, len(block) - step, step))


def _parse(block: bytes, delimiter: str, width: int, has_quotes: bool, multiline: bool) -> list[Column] | None:
    import pyarrow as pa
    import pyarrow.csv as arrow_csv

    types = dict.fromkeys(map(str, range(width)), "string")
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(block),
            arrow_csv.ReadOptions(column_names=list(types), block_size=max(1 << 20, 2_000 * width)),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if has_quotes else False,
                newlines_in_values=multiline,
                ignore_empty_lines=width > 1,
            ),
            arrow_csv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)
