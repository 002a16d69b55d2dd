"""Writes the WHEN that stops SQL at a category with white space other than spaces around it, such as a tab.

`predict` strips that space and the interpreter does not, so an export gives neither answer.
"""

import re

from rulegen.export.literals import lines
from rulegen.export.sql.columns import Reading
from rulegen.export.sql.dialects import BREAK, Dialect
from rulegen.export.sql.expression import groups_of
from rulegen.rules.schema import Feature

_MESSAGE = "Trim the text"
_WIDTH = 100

_FEW_COLUMNS = 3
"""Up to this many columns are tested one by one, even where the dialect can test a list."""

_MOST_KNOWN = 64
"""The most texts that a quick test lists."""

_TYPE_OF_LITERAL = {"E?'": "text", "TRUE|FALSE": "boolean", "DATE": "date", "": "integer"}
"""The type that an error must have beside a literal that starts so. An integer suits any number."""


class PaddingCheck:
    """Collects the columns to check. `blanks` names the dialect's constant of that name, if a layer holds it."""

    def __init__(self, dialect: Dialect, blanks: str = "", quick: bool = False) -> None:
        self._dialect, self._patterns, self._named, self._quick = dialect, dialect.target["read"], blanks, quick
        self._blanks = blanks or self._patterns["blanks"]
        self._tests: dict[str, str] = {}

    def add(self, text: str, feature: Feature, reading: Reading, unseen: str = "") -> None:
        """Adds a column, given the SQL for its text and perhaps a quick test that no rule names its category."""
        dialect, trimmed = self._dialect, text
        if not feature.trims:
            mark = self._patterns["untrimmed_suffix"]
            bare = dialect.filled("replace", text=text, old=dialect.literal(mark), new="''") if mark else text
            trimmed = dialect.filled("trimmed", text=bare)
        known = [literal for own in reading.literals for literal in own]
        tests = [unseen] if unseen else []
        if self._quick and not unseen and 0 < len(known) <= _MOST_KNOWN:
            tests.append(dialect.filled("may_be_padded", x=text, known=", ".join(known), blanks=self._blanks))
        if reading.padded_literals:
            tests.append(f"{text} NOT IN ({', '.join(reading.padded_literals)})")
        tests.append(self._is_padded(trimmed))
        self._tests[text] = f"({' AND '.join(tests)})" if tests[1:] else tests[0]

    def arm(self, result: str) -> str:
        """Writes the WHEN for a CASE that has this literal among its results, or nothing if no column needs it."""
        if not self._tests:
            return ""
        dialect, when = self._dialect, self._any_padded()
        kind = next(kind for start, kind in _TYPE_OF_LITERAL.items() if re.match(start, result))
        return dialect.filled(
            "text_stop_arm" if kind == "text" and self._patterns["text_stop_arm"] else "stop_arm",
            when=when,
            message=dialect.literal(_MESSAGE),
            unknown=self._named or f"COALESCE({next(iter(self._tests))}, '')",
            type=dialect.target["types"][kind],
            refusal=dialect.refusal(when, _MESSAGE, "''", "text"),
        )

    def _any_padded(self) -> str:
        texts, tests, most = list(self._tests), list(self._tests.values()), int(self._dialect.target.limit("terms"))
        alike = tests == list(map(self._is_padded, texts))
        if alike and _FEW_COLUMNS < len(texts) <= most and self._patterns["any_padded"]:
            parts = {"rows": f"({'), ('.join(texts)})", "texts": ", ".join(texts), "test": self._is_padded("x")}
            return self._dialect.filled("any_padded", **parts)
        while len(tests) > most:
            tests = [f"({' OR '.join(group)})" for group in groups_of(tests, most)]
        return f"{BREAK}    ".join(lines([tests[0], *(f"OR {test}" for test in tests[1:])], _WIDTH))

    def _is_padded(self, text: str) -> str:
        return self._dialect.filled("is_padded", x=text, blanks=self._blanks)
