"""The quick way through a long text column of many different numbers: Arrow casts them all at once."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from rulegen.data.arrow_arrays import text_array
from rulegen.data.cells import Column, cells_of, is_arrow_text
from rulegen.data.numbers import ZERO_LED, read_number
from rulegen.data.styles import NUMBERS, doubts_points, settle
from rulegen.data.table import Table
from rulegen.rules.flat import Array
from rulegen.rules.schema import PLAIN_NUMBER

_WITH_COMMA = re.compile(r"-?[0-9]+(,[0-9]+)?")


class Cast(NamedTuple):
    values: Array
    gaps: list[str]
    """Those that were met."""
    style: str


def are_plain(table: Table, sample: Collection[str], trained: str | None) -> bool:
    """Whether these are plain numbers, in a column where a dot is surely no thousands separator."""
    if not sample or table.syntax.options.decimal == "comma" or not all(map(PLAIN_NUMBER.fullmatch, sample)):
        return False
    return not doubts_points(table, trained) or any(read_number(text)[1] is None for text in sample)


def cast_text(table: Table, name: str, column: Column, gaps: Collection[str], trained: str | None) -> Cast | None:
    """None unless every cell is a gap or a number with at most a decimal mark. `trained` is as for `settle`."""
    if not is_arrow_text(column) or len(column) < 256:
        return None
    sample = sorted({cell.strip(" ") for cell in cells_of(column, slice(128)) if cell is not None}.difference(gaps))
    if len(sample) < 24:
        return None
    import pyarrow.compute as pc

    style = "" if are_plain(table, sample, trained) else "comma"
    if style and not _has_only_decimal_commas(table, name, column, sample, trained):
        return None
    pointed = pc.replace_substring(column, ",", ".") if style else column
    values = _cast(pointed)
    if values is not None and (column.null_count or not np.isnan(values).any()):
        return Cast(values, [], style)
    trimmed = pc.ascii_trim(pointed, " ")
    is_gap = pc.is_in(trimmed, text_array(sorted(gaps)))
    values = _cast(pc.if_else(is_gap, None, trimmed))
    return None if values is None else Cast(values, column.filter(is_gap).unique().to_pylist(), style)


def has_zero_led(column: Column) -> bool:
    """Whether a column of Arrow text holds a code such as 02139."""
    import pyarrow.compute as pc

    suspects = column.filter(pc.or_(pc.starts_with(column, "0"), pc.starts_with(column, " ")))
    return bool(pc.any(pc.match_substring_regex(suspects, f"^{ZERO_LED.pattern}$")).as_py())


def _has_only_decimal_commas(table: Table, name: str, column: Column, sample: list[str], trained: str | None) -> bool:
    import pyarrow.compute as pc

    if (table.syntax.in_memory and trained == "") or not all(map(_WITH_COMMA.fullmatch, sample)):
        return False
    readings = list(map(read_number, sample))
    if all(with_point is not None for with_point, _ in readings) or pc.any(pc.match_substring(column, ".")).as_py():
        return False
    return NUMBERS.styles[settle(table, name, NUMBERS, sample, readings, trained)] == "comma"


def _cast(column: Any) -> Array | None:
    import pyarrow as pa

    try:
        return np.asarray(column.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None
