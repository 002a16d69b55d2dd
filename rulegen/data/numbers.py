"""Numbers as people write them: with thousands separators, decimal commas, currency and percent signs."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from rulegen.data.cells import LARGE, Column, cells_of, is_arrow_text, text_array
from rulegen.rules.flat import Array
from rulegen.rules.schema import PLAIN_NUMBER

Readings = tuple[float | None, float | None]
"""A text's value in each of two styles, or None in a style that does not allow it."""

UNREADABLE: Readings = (None, None)

_UNIT = (
    r"(?:US|R|A|C|NZ|HK)?\$|[%¢£¤¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč"
)
_DRESSED = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<before>{_UNIT})? ?(?P<inner>[-+(]?)(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)"
    rf"(?P<power>[eE][-+]?[0-9]+)?(?P<close>\)?) ?(?P<after>{_UNIT})?(?P<end>[-)]?)"
)
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_WITH_POINT = re.compile(rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[, '][0-9]{{3}})+|{_LAKHS})(?:\.[0-9]*)?|\.[0-9]+")
_WITH_COMMA = re.compile(r"(?:[0-9]+|[1-9][0-9]{0,2}(?:[. '][0-9]{3})+)(?:,[0-9]+)?|,[0-9]+")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord(":"))}
_LOOKALIKES = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '") | _FULL_WIDTH
_DROP_GROUPS, _SWAP_MARKS = str.maketrans("", "", ", '"), str.maketrans(",", ".", ". '")
_SIGNS = {"": 1.0, "+": 1.0, "-": -1.0, "()": -1.0}
_LONGEST = 400
_ZERO_LED = re.compile(r"\s*0[0-9]+\s*")


def read_number(text: str) -> Readings:
    """The value with a decimal point, and with a decimal comma."""
    if text.isascii() and text.isdigit():
        return float(text), float(text)
    found = _dressed(text)
    if found is None:
        return (float(text), float(text)) if PLAIN_NUMBER.fullmatch(text) else UNREADABLE
    sign = _SIGNS.get(found["sign"] + found["inner"] + found["close"] + found["end"])
    if sign is None or (found["before"] and found["after"]):
        return UNREADABLE
    digits, power = found["digits"], found["power"] or ""
    return (
        sign * float(digits.translate(_DROP_GROUPS) + power) if _WITH_POINT.fullmatch(digits) else None,
        sign * float(digits.translate(_SWAP_MARKS) + power) if _WITH_COMMA.fullmatch(digits) else None,
    )


def unit_of(text: str) -> str:
    """The currency or percent sign of a number, if it has one."""
    found = _dressed(text)
    return (found["before"] or found["after"] or "") if found else ""


def is_zero_led(cell: object) -> bool:
    """Whether a cell is a code such as 02139, whose zero would be lost in a number."""
    return isinstance(cell, str) and _ZERO_LED.fullmatch(cell) is not None


def _dressed(text: str) -> re.Match[str] | None:
    return (
        _DRESSED.fullmatch(text if text.isascii() else text.translate(_LOOKALIKES)) if len(text) <= _LONGEST else None
    )


def are_plain(texts: Collection[str], prove_point: bool) -> bool:
    """Whether these are plain numbers, and, if asked, one of them shows that a dot is no thousands separator."""
    if not texts or not all(map(PLAIN_NUMBER.fullmatch, texts)):
        return False
    return not prove_point or any(read_number(text)[1] is None for text in texts)


def cast_plain_text(column: Column, gaps: Collection[str], prove_point: bool) -> tuple[Array, list[str]] | None:
    """The quick way through a long text column of many different plain numbers: its values, and the gaps met.

    None if the column is anything else. `prove_point` is as for `are_plain`.
    """
    if len(column) < LARGE or not is_arrow_text(column):
        return None
    sample = {cell.strip(" ") for cell in cells_of(column, slice(256)) if cell is not None}.difference(gaps)
    if len(sample) < 64 or not are_plain(sample, prove_point):
        return None
    import pyarrow.compute as pc

    values = _cast(column)
    if values is not None and (column.null_count or not np.isnan(values).any()):
        return values, []
    trimmed = pc.ascii_trim(column, " ")
    is_gap = pc.is_in(trimmed, text_array(sorted(gaps)))
    values = _cast(pc.if_else(is_gap, None, trimmed))
    return None if values is None else (values, column.filter(is_gap).unique().to_pylist())


def has_zero_led(column: Column) -> bool:
    """Whether a column of Arrow text holds a code such as 02139."""
    import pyarrow.compute as pc

    suspects = column.filter(pc.or_(pc.starts_with(column, "0"), pc.starts_with(column, " ")))
    return bool(pc.any(pc.match_substring_regex(suspects, f"^{_ZERO_LED.pattern}$")).as_py())


def _cast(column: Any) -> Array | None:
    import pyarrow as pa

    try:
        return np.asarray(column.cast(pa.float64()).to_numpy())
    except pa.ArrowInvalid:
        return None
