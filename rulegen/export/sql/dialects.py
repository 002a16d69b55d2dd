"""Writes one SQL dialect's identifiers and literals, and the expressions that read a raw column as the model does."""

import re
import unicodedata

from rulegen.errors import RulegenError
from rulegen.export.inputs import has_numerals, marked_values, value_type
from rulegen.export.targets import Settings, Target, find_target
from rulegen.rules.schema import PLAIN_NUMBER, Feature, Value

BREAK = "\0"
"""Stands for a new line until the indentation is known. A real one may be inside a literal, which must not change."""


class Dialect:
    def __init__(self, dialect: str | Target) -> None:
        self.target = find_target("sql", dialect) if isinstance(dialect, str) else dialect

    def identifier(self, name: str) -> str:
        return self.target.literals.identifier(name)

    def table(self, dotted: str) -> str:
        """Quotes each part of `schema.table`. A part that holds a dot must be given in double quotes."""
        if not re.fullmatch(r'("[^"]+"|[^."]+)(\.("[^"]+"|[^."]+))*', dotted):
            raise RulegenError(f"{dotted!r} is not a table's name.")
        return ".".join(self.identifier(part.strip('"')) for part in re.findall(r'"[^"]+"|[^."]+', dotted))

    def literal(self, value: Value | float) -> str:
        return self.target.literals.value(value)

    def character(self, text: str) -> str:
        """Writes a character by its code if it is invisible or looks like another, as the Kelvin sign does.

        A dialect that spells characters in hexadecimal does so for all beyond ASCII.
        """
        pattern = self.target["read"]["character"]
        if not pattern or len(text) != 1 or not "\x7f" < text < "\uffff":
            return self.literal(text)
        coded = "{hex}" in pattern or unicodedata.combining(text) or not unicodedata.is_normalized("NFC", text)
        return str(pattern.format(code=ord(text), hex=text.encode().hex())) if coded else self.literal(text)

    def listed(self, texts: list[str]) -> str:
        return ", ".join(map(self.literal, texts))

    def read(self, column: str, feature: Feature, trimmed: bool = False) -> str:
        """Writes SQL that never fails: a double or date (NULL if missing or unreadable), or a category's exact text."""
        if feature.kind == "category":
            text = self.category(column, feature)
            read = self.exact(self.filled("trimmed" if trimmed and feature.trims else "untrimmed", text=text))
        else:
            name = f"tolerant_{feature.kind}"
            pattern = name if name in self.target["read"] else feature.kind
            read = self.unmarked(self.filled(pattern, **self._parts(column, feature)), feature)
        return read.replace(BREAK, "\n")

    def category(self, column: str, feature: Feature) -> str:
        """Writes SQL for the text by which the library looks up a cell of any type."""
        text, kind, patterns = self.filled("cast_to_text", x=column), value_type(feature), self.target["read"]
        parts = {"x": column, "text": text}
        tests = {name: self.filled(name, **parts) for name in ("is_text", "is_dated")}
        if kind == "day":
            return self.filled("day", **parts, **tests, trimmed=self.filled("trimmed", text=text))
        if kind == "integer":
            return self.filled("integers", **parts, **tests)
        if has_numerals(feature):
            return self.filled("numerals", **parts, **tests)
        return self.filled("booleans", **parts, **tests) if "true" in feature.codes and "booleans" in patterns else text

    def as_text(self, column: str, holds_text: bool) -> str:
        return self.filled("text_column" if holds_text else "cast_to_text", x=column)

    def exact(self, text: str) -> str:
        return self.filled("text", x=text, text=text)

    def quantity(self, column: str, feature: Feature, holds_text: bool, quick: bool) -> str:
        """Writes SQL that reads a number or a date, gives NULL if it is missing, and stops if it is unreadable."""
        parts, patterns = self._parts(column, feature, holds_text), self.target["read"]
        name = "text_number" if holds_text and feature.kind == "number" and "text_number" in patterns else feature.kind
        wanted = "numbers" if feature.kind == "number" else "dates without a time zone"
        message, trimmed = f"Convert {feature.name[:100]} to {wanted}: ", parts["trimmed"]
        missing = self.listed(self._missing_texts(feature))
        stop = self.refusal(f"{trimmed} NOT IN ({missing})", message, trimmed, feature.kind)
        read = self.filled(name, **parts, missing=missing, message=self.literal(message.removesuffix(": ")))
        read = read.replace(" IN ('') THEN NULL", " = '' THEN NULL").replace(" NOT IN ('') AND", " <> '' AND")
        if "{missing}" not in patterns[name]:
            read = self.filled("or_stop", read=read, stop=stop)
        if quick:
            read = self.filled("quick_number", x=column, read=read)
        if feature.style == "comma":  # The dot of 1.234 may mark thousands.
            when = f"{trimmed} LIKE '%.___' AND {parts['is_text']}"
            read = f"COALESCE({self.refusal(when, message, trimmed, 'number')},{BREAK}  {read})"
        lists_nan = "{missing}" in patterns[name] and "nan" in self.target["missing_words"][feature.kind]
        return self.unmarked(read, feature, may_be_nan=quick or not lists_nan)

    def unmarked(self, value: str, feature: Feature, may_be_nan: bool = True) -> str:
        """Wraps a number or a date so that NaN and markers such as -999 are NULL."""
        for marker in marked_values(feature, self.target.literals):
            value = f"NULLIF({value}, {marker})"
        return self.filled("without_nan", x=value) if feature.kind == "number" and may_be_nan else value

    def refusal(self, when: str, message: str, text: str, kind: str) -> str:
        """Writes SQL that stops the query with the message and the cell's text if `when` holds, and is else NULL."""
        parts = {"message": self.literal(message), "type": self.target["types"][kind]}
        return self.filled("refuse", when=when, text=text, read="NULL", **parts)

    def _missing_texts(self, feature: Feature) -> list[str]:
        """Lists the texts that an export takes for a missing number or date. It stops at any other."""
        own = (text.strip(" ") for text in feature.missing)
        words = [text for text in own if feature.kind == "date" or not PLAIN_NUMBER.fullmatch(text)]
        return list(dict.fromkeys(["", *words, *self.target["missing_words"][feature.kind]]))

    def filled(self, pattern: str, **parts: str) -> str:
        return str(self.target["read"][pattern].strip().replace("\n", BREAK).format(**parts))

    def _parts(self, column: str, feature: Feature, holds_text: bool = False) -> dict[str, str]:
        text = self.as_text(column, holds_text)
        trimmed = self.filled("trimmed", text=text)
        parts = {"x": column, "text": trimmed if feature.kind == "date" else text}
        return parts | {"trimmed": trimmed, "is_text": self.filled("is_text", **parts)}


def form_of(target: Target, form: str) -> Target:
    """Returns the target with the settings of one of its tables, such as `[plain]`, in place of its usual ones."""
    changed = {table: Settings(target[table] | own) for table, own in target[form].items()}
    return Target(target.name, Settings(target.settings | changed), target.folders)
