"""Decides how SQL reads each column that a model uses, with only the steps that the model and the table need."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from rulegen.database import ColumnKind
from rulegen.errors import RulegenError
from rulegen.export.code.raw_text import accents_of, is_irregular
from rulegen.export.inputs import Input, category_texts, has_numerals, value_type
from rulegen.export.literals import EXACT_INTEGERS
from rulegen.export.scoring import is_small
from rulegen.export.sql.dialects import Dialect
from rulegen.export.sql.letter_case import folded_texts, lowering_for
from rulegen.rules import flat
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import PLAIN_NUMBER, Feature, Unseen, fold_case, read_cell, text_of

_FEW_MARKERS = 3

_PLAIN_KINDS = {
    "number": ("integer", "double", "decimal", "other"),
    "integer": ("integer", "double", "decimal", "other"),
    "boolean": ("boolean", "integer", "other"),
    "date": ("date", "other"),
    "day": ("date", "other"),
    "text": ("text", "other"),
}
"""For each training type, the kinds of column that the plain form may be right for."""


@dataclass(frozen=True)
class Reading:
    expression: str
    """The column's value, which is NULL if it is missing."""
    literals: tuple[tuple[str, ...], ...] = ()
    """For each category, the literals that the value may equal."""
    is_text: bool = False
    padded_literals: tuple[str, ...] = ()
    """The literals of the categories that start or end with odd white space, as one that a model has may."""
    tells_missing: bool = True
    """Whether some test treats a missing category otherwise than an unseen one."""
    remarks: tuple[str, ...] = ()
    """The keys of the dialect's `[remarks]` that explain the expression."""


class Usage:
    """What a model's tests ask of each column, by its position in the schema."""

    def __init__(self, model: RuleModel) -> None:
        self.named: dict[int, set[int]] = {position: set() for position in model.used}
        """The categories that some test names."""
        self.tells_missing: set[int] = set()
        """The columns in which some test treats a missing value otherwise than an unseen one."""
        self.needs_double: set[int] = set()
        """The columns for which integer arithmetic or comparison could give another answer."""
        for tree in model.members:
            tests = tree.conditions
            pairs = np.unique(np.stack([tests.column.repeat(np.diff(tests.code_start)), tests.codes]), axis=1)
            for position, code in pairs.T.tolist():
                self.named[position].add(code)
            takes_missing = tests.or_missing | (tests.kind == flat.MISSING)
            differs = takes_missing != np.isin(tests.kind, (flat.NOT_IN, flat.PRESENT))
            self.tells_missing.update(tests.column[differs & (tests.kind != flat.LINEAR)].tolist())
            ends = np.abs([tests.low, tests.high])
            huge = (np.isfinite(ends) & (ends >= EXACT_INTEGERS)).any(axis=0) & (tests.kind == flat.RANGE)
            self.needs_double.update(tests.column[huge].tolist())
            self.needs_double.update(model.schema.positions[w.column] for term in tree.terms for w in term.weights)


class ColumnReader:
    """Reads columns of unknown type, or of the `kinds` that a table has. Unless `strict`, nothing stops a query."""

    def __init__(self, model: RuleModel, dialect: Dialect, kinds: Mapping[str, ColumnKind], strict: bool) -> None:
        self._dialect, self._kinds, self._strict, self._usage = dialect, kinds, strict, Usage(model)
        self._target, self._patterns = dialect.target, dialect.target["read"]
        self._quick = not is_small(model)

    def plain(self, column: Input, cell: str) -> Reading:
        """Takes the column as it is: of the training type, spelt as in training, and NULL where missing."""
        feature, literal = column.feature, self._dialect.literal
        kind = self._kinds.get(column.name, "other")
        self._check_kind(column, kind)
        if kind not in _PLAIN_KINDS[value_type(feature)]:
            raise RulegenError(f"Column {column.name!r} is of type {kind}, unlike in training. Export without --plain.")
        if value_type(feature) != "text":
            return Reading(cell, tuple((literal(value),) for value in feature.values))
        texts, suffix = spelt_texts(feature), ""
        if self._target["ignores_case"] and (feature.partial or _has_look_alikes(feature)):
            text = self._dialect.filled("untrimmed", text=self._dialect.filled("cast_to_text", x=cell))
            cell, suffix = self._dialect.exact(text), self._patterns["untrimmed_suffix"]
        return Reading(cell, tuple(tuple(literal(text + suffix) for text in own) for own in texts))

    def guarded(self, column: Input, cell: str) -> Reading:
        dialect, feature, kind = self._dialect, column.feature, self._kinds.get(column.name, "other")
        self._check_kind(column, kind)
        if feature.kind == "category":
            return self._typed_category(feature, cell, kind) or self._category(column, cell, kind == "text")
        if not self._strict:
            return Reading(dialect.read(cell, feature))
        if feature.kind == "number" and kind in ("integer", "double", "decimal"):
            if kind == "integer" and column.position not in self._usage.needs_double:
                return Reading(_unless(cell, [self._target.literals.number(n) for n in feature.missing_numbers]))
            double = cell if kind == "double" else self._target["expressions"]["real"].format(cell)
            return Reading(dialect.unmarked(double, feature))
        if feature.kind == "date" and kind in ("date", "timestamp") and "typed_date" in self._patterns:
            return Reading(dialect.unmarked(dialect.filled("typed_date", x=cell), feature))
        quick = self._quick and feature.kind == "number" and kind != "text"
        remarks = (feature.kind, "quick") if quick else (feature.kind,)
        return Reading(dialect.quantity(cell, feature, kind == "text", quick), remarks=(*remarks, "any_type"))

    def _check_kind(self, column: Input, kind: ColumnKind) -> None:
        """Refuses a column whose type has lost what the model needs to know."""
        wanted = value_type(column.feature)
        if kind == "zoned":
            raise RulegenError(
                f"Column {column.name!r} has a time zone, so its day depends on the session. Cast it to a date first."
            )
        dated, numeric = kind in ("date", "timestamp", "time"), kind in ("integer", "double", "decimal")
        respelt = wanted == "text" and (dated or (numeric and any(self._respellings(column))))
        if respelt or (wanted == "number" and dated) or (wanted in ("date", "day") and (numeric or kind == "time")):
            needed = {"text": "text", "number": "numbers"}.get(wanted, "dates")
            raise RulegenError(f"Column {column.name!r} is of type {kind}, and the model needs {needed}. Load it so.")

    def _typed_category(self, feature: Feature, cell: str, kind: ColumnKind) -> Reading | None:
        literal = self._dialect.literal
        if kind == "integer" and value_type(feature) == "integer":
            markers = [text for text in feature.missing if re.fullmatch("0|-?[1-9][0-9]*", text)]
            return Reading(_unless(cell, markers), tuple((literal(value),) for value in feature.values))
        read = {flag: read_cell(feature, flag) for flag in (False, True)}
        if kind == "boolean" and None not in read.values():
            flags = ([flag for flag in read if read[flag] == value] for value in feature.values)
            return Reading(cell, tuple(tuple(map(literal, own)) for own in flags))
        return None

    def _category(self, column: Input, cell: str, holds_text: bool) -> Reading:
        dialect, feature = self._dialect, column.feature
        as_floats = self._target["cells"] == "cast" and column.type != "text" and not holds_text
        found, markers = category_texts(feature, cast=as_floats)
        texts = [[text for text in own if text == text.strip(" ") or not feature.trims] for own in found]
        markers = tuple(text for text in markers if text == text.strip(" ") or not feature.trims)
        suffix = "" if feature.trims else self._patterns["untrimmed_suffix"]
        text = dialect.as_text(cell, True) if holds_text else dialect.category(cell, feature)
        read = dialect.filled("trimmed" if feature.trims else "untrimmed", text=text)
        read = dialect.exact(dialect.filled("quick_text", text=text, read=read) if self._quick else read)

        if feature.folded_codes:
            texts = folded_texts(feature, texts)
        compared = [text for code in self._usage.named[column.position] for text in texts[code]]
        if column.position not in self._usage.tells_missing:  # Most markers can then pass for unseen categories.
            confusable = compared if feature.folded_codes else ()
            markers = tuple(text for text in markers if fold_case(text) in confusable or is_padded(text))
        read = _unless(read, [dialect.literal(text + suffix) for text in markers])
        lowering = lowering_for(feature.name, compared if feature.folded_codes else (), self._target)
        read = lowering.of_expression(read, self._target, dialect.character)
        literals = tuple(tuple(dialect.literal(lowering.of_text(text) + suffix) for text in own) for own in texts)

        if self._strict and (doubts := list(self._doubts(column, cell, holds_text))):
            raw = dialect.as_text(cell, holds_text)
            message = dialect.literal(f"Clean {feature.name[:100]}: ")
            read = dialect.filled("unless_doubtful", when=" OR ".join(doubts), message=message, text=raw, read=read)
        known = (text for own in texts for text in own)
        padded = tuple(dialect.literal(lowering.of_text(text) + suffix) for text in known if is_padded(text))
        steps = {
            "category": True,
            "masks": lowering.lowers and lowering.replacements,
            "any_type": not holds_text,
            "boolean": not holds_text and "true" in feature.codes and not has_numerals(feature),
        }
        remarks = tuple(key for key, taken in steps.items() if taken)
        return Reading(read, literals, True, padded, column.position in self._usage.tells_missing, remarks)

    def _doubts(self, column: Input, cell: str, holds_text: bool) -> Iterator[str]:
        """Yields tests for a cell that may or may not stand for a category, depending on how the table was loaded."""
        dialect, patterns = self._dialect, self._patterns
        text = dialect.as_text(cell, holds_text)
        for accent in accents_of([column.feature]):  # The library joins a separate accent to its letter.
            exact = dialect.exact(dialect.filled("untrimmed", text=text))
            yield dialect.filled("replace", text=exact, old=dialect.character(accent), new="''") + f" <> {exact}"
        if holds_text:
            return
        if respelt := list(dict.fromkeys(self._respellings(column))):
            yield f"{text} IN ({dialect.listed(respelt)})"
        if doubt := patterns.get(f"doubtful_{column.type}"):
            yield doubt.format(x=cell, text=text, is_dated=dialect.filled("is_dated", x=cell, text=text))
        may_be_text = cell.startswith('"') and self._target["quoted_name_may_be_text"]
        if may_be_text and isinstance(read_cell(column.feature, column.name), Unseen):
            yield f"{text} = {dialect.literal(column.name)}"

    def _respellings(self, column: Input) -> Iterator[str]:
        """Yields what a loader that guesses types makes of the named categories, such as 08:15:00 of 08:15."""
        feature, spellings = column.feature, []
        for code in sorted(self._usage.named[column.position]) if value_type(feature) == "text" else ():
            text = text_of(feature.values[code])
            if re.fullmatch(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?", text):
                spellings.append(":".join(part.zfill(2) for part in [*text.split(":"), "0"][:3]))
            elif PLAIN_NUMBER.fullmatch(text):
                number = float(text)
                spellings += [
                    text_of(number),
                    *([repr(number), "NaN", "nan"] if self._target["cells"] == "cast" else []),
                ]
        yield from (text for text in spellings if isinstance(read_cell(feature, text), Unseen))


def is_padded(text: str) -> bool:
    """Whether a text, once its spaces are trimmed, still starts or ends with white space or a control character."""
    return is_irregular(text.strip(" "), "")


def spelt_texts(feature: Feature) -> list[list[str]]:
    """Returns, for each category, the spellings that training saw."""
    texts = [[text_of(value)] for value in feature.values]
    for text, code in feature.spellings:
        texts[code].append(text)
    return texts


def _has_look_alikes(feature: Feature) -> bool:
    """Whether a collation that ignores case, accents or punctuation could take one category or code for another."""
    is_cased = any(isinstance(value, str) and value.lower() != value.upper() for value in feature.values)
    if (is_cased and not feature.folded_codes) or not feature.trims:
        return True
    seen: dict[str, int] = {}
    for text, code in feature.codes.items():
        bare = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
        if seen.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", bare), code) != code:
            return value_type(feature) == "text"
    return False


def _unless(value: str, markers: list[str]) -> str:
    """Wraps a value so that it is NULL where it equals one of the literals."""
    if len(markers) > _FEW_MARKERS:
        return f"CASE WHEN {value} NOT IN ({', '.join(markers)}) THEN {value} END"
    for marker in markers:
        value = f"NULLIF({value}, {marker})"
    return value
