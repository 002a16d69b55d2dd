"""What a model knows of its columns, and how a raw cell becomes a value."""

import math
import re
import string
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Integral
from typing import Any, Literal

Value = str | int | bool | date
"""A category or a class label. All values of one column have one type."""

Kind = Literal["number", "date", "category"]

EPOCH = date(1970, 1, 1)
"""Arrays hold a date as the number of days since this date."""
FIRST_DAY, LAST_DAY = (date.min - EPOCH).days, (date.max - EPOCH).days
POSIX_FIRST_YEAR = 1969
"""POSIX reads two-digit years as 1969 to 2068."""

PLAIN_NUMBER = re.compile(r" *[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity) *", re.I | re.A)
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_WORD = re.compile(r"(?<!\w)[^\W\d_]{3}|^(?:no|ok|on|ja|s[ií]|да)$")
_CODE = re.compile(r"[^\s0-9]*+[0-9]\S*+")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class Feature:
    """One column: an input of the model, or its target."""

    name: str
    kind: Kind
    values: tuple[Value, ...] = ()
    """The categories or classes. Sorted, unless `ordered` gives them their own order. Arrays hold their positions."""
    spellings: tuple[tuple[str, int], ...] = ()
    """Other texts that training saw for a value, each with the value's position: `("yes", 1)` for `Yes`."""
    missing: tuple[str, ...] = ()
    """Texts that mean missing, besides the empty one. One that is a number, such as -999, also matches that number."""
    ordered: bool = False
    """Whether the categories are ordinal, so that a split keeps neighbours together."""
    whole: bool = False
    """Whether every training value was a whole number, in which case thresholds are whole too."""
    style: str = ""
    """How the training file wrote these numbers or dates, if not plainly. Only the file reader uses it."""
    unit: str = ""
    """What the training file wrote beside its numbers, such as $, % or kg. A cell with another unit is refused."""
    first_year: int = POSIX_FIRST_YEAR
    """The start of the hundred years in which a date with a two-digit year falls."""
    complete: bool = False
    """Whether every training row had a value, so that a table in which none has one is a mistake."""
    partial: bool = False
    """Whether some of what training saw is withheld, so that a category which is not listed may not be new."""
    any_case: bool | None = None
    """Whether categories match in any letter case. It is set only where `values`, being partial, would mislead."""

    @cached_property
    def codes(self) -> dict[str, int]:
        """Maps every text that stands for a category to that category's position in `values`."""
        codes = {text: code for code, value in enumerate(self.values) for text in _usual_texts(value)}
        codes = {text.strip(" "): code for text, code in self.spellings} | codes | dict(self.spellings)
        booleans = _boolean_codes(self.values).items()
        return codes | {text: code for text, code in booleans if text not in codes and text not in self.missing}

    @cached_property
    def folded_codes(self) -> dict[str, int]:
        """As `codes`, for texts passed through `fold_case`. A cell that `codes` lacks is looked up here.

        It is empty, so that case counts, if no category is a word or if two differ only in case.
        """
        words = (isinstance(value, str) and is_word(value.casefold()) for value in self.values)
        if not (any(words) if self.any_case is None else self.any_case):
            return {}
        folded: dict[str, int] = {}
        for text, code in self.codes.items():
            for cased in (text,) if text.isascii() else (text, text.lower(), text.upper(), text.title()):
                if folded.setdefault(fold_case(cased), code) != code:
                    return {}
        return folded

    @cached_property
    def trims(self) -> bool:
        """Whether spaces around a cell are ignored. Only in a model edited by hand do they tell values apart."""
        return all(self.codes.get(text.strip(" ")) == code for text, code in self.codes.items()) and all(
            text.strip(" ") in ("", *self.missing) for text in self.missing
        )

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The markers in `missing` that are numbers."""
        return tuple(sorted({float(text) for text in self.missing if PLAIN_NUMBER.fullmatch(text)}))

    def with_missing_markers(self, markers: tuple[str, ...]) -> "Feature":
        """Returns a copy of the feature in which these texts, or those given for it as COL=TEXT, mean missing too."""
        if not markers:
            return self
        own = column_markers(markers, self.name)
        return replace(self, missing=(*self.missing, *markers, *own.values()), complete=self.complete and not own)


@dataclass(frozen=True)
class Schema:
    """The columns of a model. The target is a category for classification and a number for regression."""

    features: tuple[Feature, ...]
    target: Feature
    set_aside: tuple[tuple[str, str], ...] = ()
    """Columns that training did not use, each with the reason."""
    table: str = "data"
    """The training table's name, which exported SQL selects from by default."""
    header: tuple[str, ...] = ()
    """The training table's column names if it had no header row, which later headerless tables are given."""

    @cached_property
    def positions(self) -> dict[str, int]:
        return {feature.name: position for position, feature in enumerate(self.features)}

    @property
    def classes(self) -> tuple[Value, ...]:
        """The labels, in the order that settles ties; empty for regression."""
        return self.target.values

    def feature(self, name: str) -> Feature:
        return self.features[self.positions[name]]


class Unseen:
    """A category that training never saw: present, but named by no list."""


def read_cell(feature: Feature, cell: Any) -> Value | float | Unseen | None:
    """Converts a raw cell to its value, or None if missing. Exports and the batch encoder must agree with this."""
    if is_null(cell) or (isinstance(cell, str) and (cell == "" or cell in feature.missing)):
        return None
    match feature.kind:
        case "number":
            number = _read_number(cell)
            return None if number in feature.missing_numbers else number
        case "date":
            return _read_date(cell)
        case "category":
            text = _category_text(feature, cell)
            if not text or text in feature.missing:
                return None
            code = feature.codes[text] if text in feature.codes else feature.folded_codes.get(fold_case(text))
            return Unseen() if code is None else feature.values[code]


def column_markers(markers: tuple[str, ...], name: str) -> dict[str, str]:
    """Maps each missing-value marker that is given for this column alone, as COL=TEXT, to its text."""
    start = len(name) + 1
    return {marker: marker[start:] for marker in markers if marker[:start].lower() == f"{name}=".lower()}


def fold_case(text: str) -> str:
    """Lowers A to Z and nothing else, which C and SQLite can do too."""
    return text.translate(_ASCII_LOWER)


def is_word(lowered: str) -> bool:
    """Whether a category is a word, whose letter case means nothing, and not a code such as `a` or `x7Qz`."""
    return bool(_WORD.search(lowered)) and not _CODE.fullmatch(lowered)


def is_null(cell: Any) -> bool:
    """Whether a cell is None, or a library's NaN, NaT or NA, none of which equals itself."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA has no truth value.
        return True
    except ValueError:  # Nor has an array.
        return False


def text_of(cell: object) -> str:
    """Returns the text by which a cell is looked up among categories: 3, 3.0 and "3" are one value."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime):
        return cell.date().isoformat()
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, Integral) or (isinstance(cell, float) and math.isfinite(cell) and cell.is_integer()):
        return str(int(cell))
    return str(cell)


def _category_text(feature: Feature, cell: object) -> str:
    if isinstance(cell, Decimal) and feature.values and isinstance(feature.values[0], int):
        # Only among integers, since texts such as 1.50 and 3.00 may be categories as they stand.
        cell = int(cell) if cell.is_finite() and cell.adjusted() < 19 and cell == int(cell) else cell
    text = text_of(cell)
    return text.strip(" ") if text != text.strip(" ") and feature.trims else text


def _usual_texts(value: Value) -> tuple[str, ...]:
    """Lists the texts that engines and files write for a typed value, such as SQLite's 1 for true, or 3.0 for 3."""
    text = text_of(value)
    if isinstance(value, bool):
        return text, text.title(), text.upper(), str(int(value))
    return (text, f"{text}.0") if isinstance(value, int) else (text,)


def _boolean_codes(values: tuple[Value, ...]) -> dict[str, int]:
    """Maps "true" and "false" to the codes of Yes and No, or t and f, which DuckDB's CSV reader makes booleans."""
    words = {value.lower(): code for code, value in enumerate(values) if isinstance(value, str) and len(value) < 4}
    for yes, no in (("yes", "no"), ("t", "f")):
        if yes in words and no in words:
            return {"true": words[yes], "false": words[no]}
    return {}


def _read_number(cell: Any) -> float | None:
    if isinstance(cell, str) and not PLAIN_NUMBER.fullmatch(cell):
        return None
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf
    except (TypeError, ValueError):
        return None


def _read_date(cell: object) -> date | None:
    if isinstance(cell, date):
        return cell.date() if isinstance(cell, datetime) else cell
    found = ISO_DATE.match(str(cell).lstrip(" "))
    try:
        return date.fromisoformat(found[0]) if found else None
    except ValueError:
        return None
