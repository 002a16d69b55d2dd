"""Finds the rows on which an export stops with an error, and says on which cells it is entitled to."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export.code.raw_text import accents_of, is_irregular
from rulegen.export.inputs import COMMON_MARKERS
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import PLAIN_NUMBER, Feature, read_cell
from rulegen.verify.answers import Case, Stop
from rulegen.verify.rows import column_of, each_cell, taken
from rulegen.verify.runners import Runner
from rulegen.verify.runners.programs import Program

_SEARCH_SECONDS = 30
"""How long to go on rerunning a failed query on fewer rows, to find those that stop it."""

_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d(\Z|[T ]\d)", re.A)
_ERROR_VALUES = ("#VALUE!", "#N/A", "stopped: ")


def attempts(runner: Runner, case: Case) -> list[Answer | Stop]:
    """Returns the export's answer for each row, or else why it stopped there."""
    if isinstance(runner, Program):
        return runner.attempts([case])[0]
    deadline, outcomes = time.monotonic() + _SEARCH_SECONDS, dict[int, Answer | Stop]()
    parts: list[Sequence[int]] = [range(len(case.rows))] if case.rows else []
    while parts:
        part = parts.pop()
        try:
            (answers,) = runner.run([replace(case, rows=taken(case.rows, part))])
            outcomes.update(zip(part, (unless_error(case.model, answer) for answer in answers), strict=True))
        except RulegenError as error:
            if time.monotonic() > deadline:
                rest = Stop(f"It is among the rows that were not tried apart. {error}")
                return [outcomes.get(at, rest) for at in range(len(case.rows))]
            if len(part) == 1:
                outcomes[part[0]] = Stop(str(error))
            else:
                parts += _split(case, part)
    return [outcomes[at] for at in range(len(case.rows))]


def plainness(model: RuleModel) -> Callable[[Feature, Any], bool]:
    """Returns a test of whether a cell is plain. Every export must read such a cell, and may stop on any other."""
    accents = accents_of(model.used_features)

    def is_plain(feature: Feature, cell: Any) -> bool:
        if not isinstance(cell, str):
            return True
        text = cell.strip(" ") if feature.trims else cell
        if text in feature.missing:
            return True
        if feature.kind == "category":
            return text in feature.codes or not is_irregular(text, accents)
        if text in COMMON_MARKERS:
            return True
        if feature.kind == "date":
            return bool(_PLAIN_DATE.match(text)) and read_cell(Feature("", "date"), text) is not None
        return bool(PLAIN_NUMBER.fullmatch(text)) and not (feature.style == "comma" and text[-4:-3] == ".")

    return is_plain


def misfits(model: RuleModel, raw: Sequence[Row], adapted: Sequence[Row]) -> dict[int, Stop]:
    """Maps the position of each raw row with a cell that the target's type could not hold to the reason."""
    is_plain, found = plainness(model), dict[int, Stop]()
    for feature in reversed(model.used_features):
        cells, typed = column_of(raw, feature.name), column_of(adapted, feature.name)
        stop = Stop(f"Its type for {feature.name} cannot hold that cell.")
        for at, (cell, held) in enumerate(zip(cells, typed, strict=True)) if cells is not typed else ():
            if not isinstance(held, str) and not (
                is_plain(feature, cell) and (held is not None or read_cell(feature, cell) is None)
            ):
                found[at] = stop
    return found


def _split(case: Case, part: Sequence[int]) -> list[Sequence[int]]:
    """Splits rows that stop a query: each suspect on its own and the others together, or else in halves."""
    is_plain, rows, suspects = plainness(case.model), taken(case.rows, part), set[int]()
    for feature in case.model.used_features:
        plain = each_cell(partial(is_plain, feature), column_of(rows, feature.name))
        suspects.update(at for at, is_clear in zip(part, plain, strict=True) if not is_clear)
    if not suspects:
        return [part[len(part) // 2 :], part[: len(part) // 2]]
    others = [at for at in part if at not in suspects]
    return [*([at] for at in sorted(suspects, reverse=True)), *[others] * bool(others)]


def unless_error(model: RuleModel, answer: Answer) -> Answer | Stop:
    """Returns a Stop in place of an answer that is a spreadsheet's error value or a PMML engine's message."""
    text = answer.prediction
    failed = isinstance(text, str) and text.startswith(_ERROR_VALUES) and text not in model.schema.classes
    return Stop(str(text).removeprefix("stopped: ")) if failed else answer
