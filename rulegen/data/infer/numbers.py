"""Numbers as people write them: with thousands separators, decimal commas, currency and percent signs."""

import re

from rulegen.rules.schema import PLAIN_NUMBER

Readings = tuple[float | None, float | None]
"""A text's value in each of two styles, or None in a style that does not allow it."""

UNREADABLE: Readings = (None, None)

_UNIT = (
    r"(?:US|R|A|C|NZ|HK)?\$|[%¢£¤¥\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč"
)
_NUMBER_PARTS = re.compile(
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
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "kr.": "kr"}
_LONGEST = 400
LEADING_ZERO = re.compile(r"\s*0[0-9]+\s*")


def read_number(text: str) -> Readings:
    """Parses a text twice: with a point as the decimal mark, and with a comma."""
    if text.isascii() and text.isdigit():
        return float(text), float(text)
    found = _number_parts(text)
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


def is_number(text: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(text)) or read_number(text) != UNREADABLE  # The first is the quick test.


def unit_of(text: str) -> str:
    """The currency or percent sign of a number, if it has one."""
    found = _number_parts(text)
    unit = (found["before"] or found["after"] or "") if found else ""
    return _CURRENCY_SIGNS.get(unit, unit)


def has_leading_zero(cell: object) -> bool:
    """Whether a cell is a code such as 02139, whose zero would be lost in a number."""
    return isinstance(cell, str) and LEADING_ZERO.fullmatch(cell) is not None


def _number_parts(text: str) -> re.Match[str] | None:
    return (
        _NUMBER_PARTS.fullmatch(text if text.isascii() else text.translate(_LOOKALIKES))
        if len(text) <= _LONGEST
        else None
    )
