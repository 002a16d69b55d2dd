"""Writes a rule list or a tree as rule text: one `if Age <= 21 and Job = fixed then bad` a line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from rulegen.errors import RulegenError
from rulegen.rules.ast import Column, Condition, Decision, In, Missing, Range, conditions_of
from rulegen.rules.display.wording import harmless, number_words, round_number_above, value_words
from rulegen.rules.file.rule_syntax import ANSWER_END, MEMBER_END, NAME_END, TARGET_END, VALUE_END
from rulegen.rules.paths import is_first_match, paths
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import PLAIN_NUMBER, Value, text_of

_HEADING = "# The first rule that holds applies. `rulegen refit FILE DATA -o MODEL` makes a model of this file."
_MISREAD_START = re.compile(r"['#=]|\?$|(?:if|then)(?!\S)", re.IGNORECASE)


def rule_text(model: RuleModel) -> str:
    """The text of a list that gives the model's answer and rule id on every row, whatever table it is read with."""
    if model.is_ensemble or model.members[0].terms:
        what = "adds up several parts" if model.is_ensemble else "has weighted sums of columns"
        raise RulegenError(f"Rule text holds one list or tree of plain conditions, and this model {what}.")
    classes, leaves = model.schema.classes, model.members[0].leaves
    lines = [_HEADING, *_declarations(model), ""]
    for leaf, conditions in enumerate(_rules(model)):
        answer = _word(classes[leaves.labels[leaf]] if classes else leaves.scores.item(leaf, 0), ANSWER_END)
        if not conditions or leaf + 1 == len(leaves.rows):
            lines.append(f"otherwise {answer}")
            break
        lines.append(f"if {' and '.join(map(_condition, conditions))} then {answer}")
    return "\n".join(lines) + "\n"


def _declarations(model: RuleModel) -> Iterator[str]:
    """The target, and those markers of missing values that reading a table would not find by itself."""
    target = model.schema.target
    numbered = all(PLAIN_NUMBER.fullmatch(text_of(label)) for label in target.values)
    task = " (number)" if not target.values else " (classes)" if numbered else ""
    yield f"predict {_word(target.name, TARGET_END)}{task}"
    for feature in model.used_features:
        markers = [text for text in feature.missing if text.strip() not in ("", "?")]
        markers = [text for text in markers if feature.kind != "number" or PLAIN_NUMBER.fullmatch(text)]
        if markers:
            yield f"missing {_condition(In(feature.name, tuple(markers)))}"


def _rules(model: RuleModel) -> list[list[Condition]]:
    if is_first_match(model) and model.members[0].depths.max() == 1 and isinstance(root := model.root(), Decision):
        return [*(list(conditions_of(test)) for test, _ in root.branches), []]
    return [[part for condition in path.conditions for part in _writable(condition)] for path in paths(model)]


def _writable(condition: Condition) -> tuple[Condition, ...]:
    """Restates an empty range or set, which merging the conditions on a path can leave and which has no syntax."""
    match condition:
        case Range(_, low, high) if low is not None and high is not None and low >= high:  # type: ignore[operator]
            return replace(condition, high=None), replace(condition, low=None)
        case In(column, (), negated, or_missing):
            return (Missing(column),) * (not negated) + (Missing(column, True),) * (not or_missing)
    return (condition,)


def _condition(condition: Condition) -> str:
    if isinstance(condition, Missing):
        return f"{_word(condition.column, NAME_END)} is {'not ' * condition.negated}missing"
    text = _set(condition) if isinstance(condition, In) else _range(condition)
    return f"{text} (or missing)" if condition.or_missing else text


def _set(test: In) -> str:
    """A "none of these" is never written as the other categories, since another table may have more of them."""
    name = _word(test.column, NAME_END)
    if len(test.values) == 1:
        return f"{name} {'!=' if test.negated else '='} {_word(test.values[0], VALUE_END)}"
    return f"{name} {'not ' * test.negated}in {{{', '.join(_word(value, MEMBER_END) for value in test.values)}}}"


def _range(test: Range) -> str:
    assert isinstance(test.term, Column)
    name = _word(test.term.name, NAME_END)
    (low, at_least), (high, below) = _end(test.low), _end(test.high)
    if not high:
        return f"{name} {'>=' if at_least else '>'} {low}"
    if at_least and not below and low == high:
        return f"{name} = {high}"
    return (f"{low} {'<=' if at_least else '<'} " if low else "") + f"{name} {'<' if below else '<='} {high}"


def _end(end: float | date | None) -> tuple[str, bool]:
    """An end's text, and whether that lies just above it: `x <= 0.49999999999999994` was written as `x < 0.5`."""
    if end is None or isinstance(end, date):
        return "" if end is None else end.isoformat(), False
    above = round_number_above(end)
    return number_words(end if above is None else above), above is not None


def _word(value: Value | float, end: re.Pattern[str]) -> str:
    """A name or value as it is printed, but in quotes if the parser would take part of it for syntax."""
    text = value_words(value)
    if text.startswith('"'):
        return text
    # Some keywords count only before a space or a brace, so the word is tried with what may follow it.
    stop = end.search(f"{text} in {{" if end is NAME_END else f"{text} " if end is VALUE_END else text)
    if stop and stop.start() >= len(text) and not _MISREAD_START.match(text):
        return text
    return '"' + harmless(text.replace("\\", "\\\\")) + '"'
