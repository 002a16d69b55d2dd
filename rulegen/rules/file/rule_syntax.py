"""Parses rule text into words, without knowing the columns. `rule_binding` then gives the words their meaning.

file      = {"predict" name ["(number)" | "(classes)"] | "missing" condition | rule} ["otherwise" answer]
rule      = "if" condition {"and" condition} "then" answer
condition = name "is" ["not"] "missing" | comparison ["*" | "(or missing)" | "(or unseen)" | "(or missing or unseen)"]
comparison = name operator value | value "<" name "<=" value | name ["not"] "in" "{" value {"," value} "}"
"""

import codecs
import os
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from rulegen.errors import RulegenError, did_you_mean
from rulegen.files import FilePath
from rulegen.rules.display.wording import harmless

TASKS = {"number": "regression", "classes": "classification"}
"""The word that may follow the target's name in brackets, and the task that it stands for."""


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_QUOTED = _pattern(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")
_ESCAPE = re.compile(r"""\\(?:[\\"'nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|(.))""")
_SPACES = _pattern(r"\s*")
_STARTS = _pattern(r"(predict|missing|if|otherwise|else|always)(?![\w-])")
_OPERATOR = _pattern(r"<=|>=|!=|<>|==|=<|=>|[<>=≤≥≠]|(?:not\s+in|in)(?=\s*\{)|is(?=\s)")
_SAME_OPERATOR = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "=<": "<=", "≥": ">=", "=>": ">="}
_FLIPPED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ALSO = _pattern(r"\*|\(or\s+(missing\s+or\s+unseen|missing|unseen)\s*\)")
_TASK = _pattern(r"\((number|classes)\)")
_JOINS = r"(?<!\S)(?:(?:and|or|then)(?!\S)|#)|\(or\s|\*|$"

# Where a word without quotes ends.
NAME_END = _pattern(rf"!=|[<>=≤≥≠{{]|(?<!\S)(?:(?:not\s+)?in\s*\{{|is\s)|{_JOINS}")
VALUE_END = _pattern(_JOINS)
MEMBER_END = _pattern(r"[,}]|$")
ANSWER_END = _pattern(r"(?<!\S)#|$")
TARGET_END = _pattern(r"\((?:number|classes)\)|(?<!\S)#|$")


class Word(NamedTuple):
    text: str
    quoted: bool = False


@dataclass(frozen=True)
class WrittenCondition:
    column: Word
    members: tuple[Word, ...] = ()
    """The values of a test for equality or membership."""
    bounds: tuple[tuple[str, Word], ...] = ()
    """Each inequality as its operator and value, with the column on the left. A test for missing has neither."""
    negated: bool = False
    or_missing: bool = False
    or_unseen: bool = False


@dataclass(frozen=True)
class WrittenRule:
    place: str
    """Where the rule stands, for messages: "policy.rules, line 3"."""
    conditions: tuple[WrittenCondition, ...]
    """The conditions, of which the default rule has none."""
    answer: Word | None
    """The answer, or None for `?`, which leaves it to the data."""


@dataclass(frozen=True)
class WrittenPolicy:
    rules: tuple[WrittenRule, ...]
    """The rules in order. The last is always the default rule."""
    target: str | None = None
    target_place: str = ""
    task: str | None = None
    markers: tuple[WrittenRule, ...] = ()
    """The `missing` lines, each as one condition that lists the cells which mean missing."""


def read_rules(path: FilePath) -> WrittenPolicy:
    name = os.fspath(path)
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return parse_rules(stream.read(), name)
    except OSError as error:
        raise RulegenError(f"Cannot read {name}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise RulegenError(f"Cannot read {name}: rule text must be saved as UTF-8.") from None


def parse_rules(text: str, name: str = "the rules") -> WrittenPolicy:
    policy, rules = WrittenPolicy(()), list[WrittenRule]()
    for number, content in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = _Line(content, f"{name}, line {number}")
        if line.ended:
            continue
        start = line.start()
        if start == "predict":
            if policy.target is not None:
                raise line.fault("the target is named twice. Keep one `predict` line.")
            target, task = line.word(TARGET_END, "the target's name"), line.take(_TASK)
            policy = replace(policy, target=target.text, target_place=line.place, task=task and TASKS[task[1].lower()])
        elif start == "missing":
            listed = line.condition()
            if listed != WrittenCondition(listed.column, listed.members) or not listed.members:
                raise line.fault("this line must list cells, as in `missing Age in {-1, 999}`.")
            policy = replace(policy, markers=(*policy.markers, WrittenRule(line.place, (listed,), None)))
        elif rules and not rules[-1].conditions:
            raise line.fault("no row gets past the `otherwise` above. Make that the last line.")
        else:
            rules.append(line.rule(default=start != "if"))
        if not line.ended:
            raise line.expected("the end of the line")
    if not rules:
        raise RulegenError(f"There are no rules in {name}. Write one a line, as in `if Age <= 21 then bad`.")
    default = [WrittenRule(name, (), None)] if rules[-1].conditions else []
    return replace(policy, rules=(*rules, *default))


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


class _Line:
    """A recursive-descent parser of one line."""

    def __init__(self, text: str, place: str) -> None:
        self.text, self.place, self.at = text.strip(), place, 0

    @property
    def ended(self) -> bool:
        return self.text[self.at : self.at + 1] in ("", "#")

    def fault(self, problem: str) -> RulegenError:
        return RulegenError(harmless(f"{self.place}: {problem}"))

    def expected(self, what: str, hint: str = "") -> RulegenError:
        found = "the line ends" if self.ended else f"found {excerpt(self.text[self.at :])}"
        return self.fault(f"expected {what}, but {found}.{hint}")

    def take(self, pattern: re.Pattern[str] | str) -> re.Match[str] | None:
        """Moves past the pattern and any spaces after it, if it comes next."""
        found = (_pattern(pattern) if isinstance(pattern, str) else pattern).match(self.text, self.at)
        if found and (spaces := _SPACES.match(self.text, found.end())):
            self.at = spaces.end()
        return found

    def start(self) -> str:
        if found := self.take(_STARTS):
            return found[1].lower()
        hint = did_you_mean(self.text.split()[0][:20], ("if", "otherwise", "predict"))
        raise self.expected("`if` or `otherwise`", hint or " A rule is one line, and a comment starts with #.")

    def word(self, end: re.Pattern[str], what: str) -> Word:
        if quoted := self.take(_QUOTED):
            return Word(_ESCAPE.sub(self._unescaped, quoted[0][1:-1]), True)
        if self.text.startswith(('"', "'"), self.at):
            raise self.fault(f"the quote in {excerpt(self.text[self.at :])} is not closed.")
        found = end.search(self.text, self.at)
        if found is None or found.start() == self.at:
            raise self.expected(what)
        text, self.at = self.text[self.at : found.start()].rstrip(), found.start()
        return Word(text)

    def _unescaped(self, escape: re.Match[str]) -> str:
        if escape[1] is not None:
            raise self.fault(f"{escape[0]} means nothing in quotes. Write a backslash as \\\\.")
        return codecs.decode(escape[0], "unicode_escape")

    def rule(self, default: bool) -> WrittenRule:
        conditions = [] if default else [self.condition()]
        while conditions and self.take(r"and\b"):
            conditions.append(self.condition())
        if default and self.take(r"if\s"):
            raise self.fault("start a rule with `if` alone: the first rule that holds applies.")
        if not self.take(r"then(?!\S)") and not default:
            if self.take(r"or\b"):
                raise self.fault("`or` cannot join conditions. Write two rules, or `in {a, b}`, or quote the value.")
            raise self.expected("`and` or `then`", " A rule reads `if Age <= 21 and Job = fixed then bad`.")
        answer = self.word(ANSWER_END, "an answer, or ? for the data to give one")
        return WrittenRule(self.place, tuple(conditions), None if answer == Word("?") else answer)

    def operator(self) -> str | None:
        found = self.take(_OPERATOR)
        return found and _SAME_OPERATOR.get(found[0], " ".join(found[0].lower().split()))

    def condition(self) -> WrittenCondition:
        first, operator = self.word(NAME_END, "a column's name"), self.operator()
        if operator is None:
            raise self.fault(
                f"{excerpt(first.text)} is not a condition. Write one such as `x <= 3`, `x = a`, `x in {{a, b}}` or "
                "`x is missing`, and put quotes round a name or value that has `and`, `or` or `then` in it."
            )
        if operator == "is":
            if not (found := self.take(r"(not\s+)?(?:missing|null)\b")):
                raise self.expected("`missing` or `not missing`", " Compare with = or !=, or quote the name.")
            return WrittenCondition(first, negated=bool(found[1]))
        if operator in _FLIPPED:
            condition = self._inequality(first, operator)
        else:
            members = self._members() if operator.endswith("in") else (self.word(VALUE_END, "a value"),)
            condition = WrittenCondition(first, members, negated=operator in ("!=", "not in"))
        also = "" if (found := self.take(_ALSO)) is None else (found[1] or "missing or unseen").lower()
        return replace(condition, or_missing="missing" in also, or_unseen="unseen" in also)

    def _inequality(self, first: Word, operator: str) -> WrittenCondition:
        second = self.word(NAME_END, "a value")
        if (other := self.operator()) is None:
            return WrittenCondition(first, bounds=((operator, second),))
        if other[0] != operator[0]:
            raise self.fault("a range reads `18 < Age <= 21`, and `and` joins conditions.")
        return WrittenCondition(second, bounds=((_FLIPPED[operator], first), (other, self.word(NAME_END, "a value"))))

    def _members(self) -> tuple[Word, ...]:
        self.take(r"\{")
        members = [self.word(MEMBER_END, "a value")]
        while self.take(","):
            members.append(self.word(MEMBER_END, "a value"))
        if not self.take(r"\}"):
            raise self.expected("a comma or }")
        return tuple(members)
