"""Values, names and comments in a target's spelling. All of a user's text reaches an export through here."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from fractions import Fraction
from typing import Any

from rulegen.errors import RulegenError
from rulegen.rules.schema import Value

EXACT_INTEGERS = 2**53
"""Up to here a float64 holds every integer."""

_COMMENT_MARKS = frozenset(" _-+.,:;()[]<=>%&#@'\"")
"""No backslash, slash, star, question mark, dollar or brace: each can end or rewrite a comment somewhere."""

_LONGEST_NAME = 40


class Literals:
    """Spells what the `[literals]` table of a target describes."""

    def __init__(self, target: str, spelling: Mapping[str, Any]) -> None:
        self._target, self._spelling = target, spelling
        self._escapes = {old: new for old, new in spelling["escapes"].items() if new is not False}
        plain = "[^ -~]" if spelling.get("code_point") or spelling.get("code_unit") or spelling.get("byte") else "(?!)"
        self._special = re.compile("|".join([*map(re.escape, sorted(self._escapes, key=len, reverse=True)), plain]))

    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "literal": self.value,
            "number": self.number,
            "identifier": self.identifier,
            "comment": self.comment,
            "array": self.array,
            "packed": packed,
            "rows": rows,
            "widest": lambda text: max(map(len, text.split("\n"))),
        }

    def value(self, value: Value | float) -> str:
        """A label, category or leaf value, in its own type."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bool):
            return str(self._spelling["true" if value else "false"])
        if isinstance(value, date):
            return str(self._spelling["date"].format(value))
        if isinstance(value, float):
            return self.double(value)
        if abs(value) >= EXACT_INTEGERS and "huge" in self._spelling:
            return str(self._spelling["huge"].format(value))
        if abs(value) > (largest := self._spelling["largest_integer"]):
            raise RulegenError(f"The {self._target} export cannot hold the integer {value}: the limit is {largest:,}.")
        return str(self._spelling["integer" if abs(value) < 2**31 else "long"].format(value))

    def text(self, text: str) -> str:
        spelling = self._spelling
        if spelling.get("refused") and re.search(spelling["refused"], text):
            raise RulegenError(f"The {self._target} export cannot hold the text {text[:60]!r}: {spelling['refusal']}.")
        form = "unusual_text" if "unusual" in spelling and re.search(spelling["unusual"], text) else "text"
        escaped = self._special.sub(lambda found: self._escape(found[0]), text)
        return str(spelling[form].format(escaped, hex=text.encode("utf-8", "surrogatepass").hex()))

    def number(self, number: float) -> str:
        """A number to be used with a float64, as plainly as the target allows."""
        if float(number).is_integer() and abs(number) < 2**31:
            return str(self._spelling["whole"].format(int(number)))
        digits = self._digits(float(number))
        short = math.isfinite(number) and len(digits) < 16 and "e" not in digits
        return digits if short else self.double(number)

    def double(self, number: float) -> str:
        """A number that is itself a float64."""
        if not math.isfinite(number):
            return "-" * (number < 0) + str(self._spelling["nan" if math.isnan(number) else "infinity"])
        digits = self._digits(float(number))
        exponent = "e0" if self._spelling.get("exponent") and "e" not in digits else ""
        return str(self._spelling["double"].format(digits + exponent))

    def day(self, day: date) -> str:
        """A date as the tests compare it."""
        if day < self._spelling.get("first_day", date.min):
            raise RulegenError(f"The {self._target} export has no dates before {self._spelling['first_day']}.")
        return str(self._spelling["day"].format(day))

    def identifier(self, name: str) -> str:
        """Any name, quoted."""
        rules = self._spelling["identifier"]
        size = len(name.encode()) if rules.get("in_bytes") else len(name)
        if size > rules.get("longest", math.inf):
            unit = "bytes" if rules.get("in_bytes") else "characters"
            raise RulegenError(f"{self._target} names have at most {rules['longest']} {unit}. --rename {name!r}.")
        if re.search(rules["refused"], name):
            raise RulegenError(f"{self._target} cannot have the name {name!r}. Give it another with --rename.")
        escapes = {old: new for old, new in rules["escapes"].items() if new is not False}
        return str(rules["quoted"].format(name.translate(str.maketrans(escapes))))

    def is_plain_name(self, name: str) -> bool:
        """Whether a generated name is short and ordinary enough to keep."""
        ordinary = len(name.encode()) <= _LONGEST_NAME and name.isprintable() and name == name.strip()
        return ordinary and not re.search(self._spelling["identifier"]["refused"], name)

    def comment(self, text: object) -> str:
        """Text that stays inside a comment: anything off a short list becomes an underscore."""
        wide = not self._spelling.get("ascii")
        return "".join(c if c in _COMMENT_MARKS or (c.isalnum() and (wide or c.isascii())) else "_" for c in str(text))

    def array(self, values: Iterable[Any]) -> Iterator[str]:
        """Lines of literals, each followed by a comma."""
        return lines((f"{value if type(value) is int else self.value(value)}," for value in values), 110)

    def _escape(self, found: str) -> str:
        spelling = self._spelling
        if found in self._escapes:
            return str(self._escapes[found])
        if found.isprintable() and not spelling.get("ascii"):
            return found
        if spelling.get("byte"):
            return "".join(spelling["byte"].format(byte) for byte in found.encode("utf-8", "surrogatepass"))
        if ord(found) <= 0xFFFF or spelling.get("code_point"):
            pattern = spelling.get("code_unit") if ord(found) <= 0xFFFF else None
            return str((pattern or spelling["code_point"]).format(ord(found)))
        high, low = divmod(ord(found) - 0x10000, 0x400)
        return str(spelling["code_unit"].format(0xD800 + high) + spelling["code_unit"].format(0xDC00 + low))

    def _digits(self, number: float) -> str:
        if self._spelling.get("rounds_twice") and math.isfinite(number) and _near_halfway(number):
            return f"{number:.16e}"
        return repr(number).replace("e+", "e")


def _near_halfway(number: float) -> bool:
    """Whether the shortest decimal is so near halfway between two floats that rounding twice could pick the other."""
    if not 1e-10 < abs(number) < 1e25:
        return number != 0
    gap = abs(number) - math.nextafter(abs(number), 0)
    return abs(Fraction(repr(number)) - Fraction(number)) > gap * 0.499


def lines(words: Iterable[str], width: int) -> Iterator[str]:
    """Words joined by spaces into lines of at most `width`, where they fit."""
    line: list[str] = []
    used = 0
    for word in words:
        if line and used + len(word) > width:
            yield " ".join(line)
            line, used = [], 0
        line.append(word)
        used += len(word) + 1
    if line:
        yield " ".join(line)


def rows(table: Iterable[Iterable[int]], pattern: str, one_a_line: bool) -> Iterable[str]:
    """Lines that hold each row of a table of integers, written through `pattern`."""
    written = (pattern.format(", ".join(map(str, row))) for row in table)
    return written if one_a_line else lines(written, 110)


def packed(numbers: Iterable[float], width: int = 110) -> list[str]:
    """Numbers as lines of text to parse at start-up, which compilers take far faster than a long array."""
    text = " ".join(map(repr, numbers)).replace("inf", "Infinity").replace("nan", "NaN")
    return re.findall(rf"(\S.{{0,{width - 1}}})(?: |$)", text)


class Names:
    """Makes plain identifiers from any text, never the same one twice, in upper or lower case."""

    def __init__(self, style: str = "snake", reserved: str = "", taken: Iterable[str] = ()) -> None:
        self._style, self._reserved = style, re.compile("|".join(reserved.split()))
        self._taken = {name.casefold() for name in taken}
        self._repeats: dict[str, int] = {}

    def new(self, text: str, prefix: str = "") -> str:
        ascii_text = unicodedata.normalize("NFKD", text.replace("ß", "ss")).encode("ascii", "ignore").decode()
        words = re.findall(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+", ascii_text[:_LONGEST_NAME])
        if not words or (words[0].isdigit() and not prefix):
            words.insert(0, "column")
        if self._reserved.fullmatch(prefix + self._styled(words)):
            words.append("value")
        name = first = prefix + self._styled(words)
        while name.casefold() in self._taken or self._reserved.fullmatch(name):
            self._repeats[first] = self._repeats.get(first, 1) + 1
            name = prefix + self._styled([*words, str(self._repeats[first])])
        self._taken.add(name.casefold())
        return name

    def _styled(self, words: list[str]) -> str:
        if self._style == "snake":
            return "_".join(words).lower()
        pascal = "".join(word.capitalize() for word in words)
        return pascal if self._style == "pascal" else pascal[0].lower() + pascal[1:]
