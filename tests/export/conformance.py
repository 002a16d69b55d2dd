"""Compares exports with the reference interpreter, through the runners that `rulegen verify` uses."""

import math
import re
from contextlib import contextmanager
from dataclasses import replace

from rulegen.database import connect
from rulegen.export.targets import Settings, find_target
from rulegen.rules.interpret import Interpreter
from rulegen.verify.answers import Case, Reference, Stop
from rulegen.verify.checks import full_export
from rulegen.verify.runners import comparable, runner_for
from rulegen.verify.runners.programs import Program
from rulegen.verify.runners.sheets import Spreadsheet
from rulegen.verify.stops import attempts, plainness, unless_error
from tests.servers import skipping_if_absent

LANGUAGES = ("python", "javascript", "c", "java", "go", "rust", "typescript", "csharp")
ENGINES = (
    *(f"portable@{engine}" for engine in ("sqlite", "duckdb", "postgres")),
    *(f"{engine}@{engine}" for engine in ("sqlite", "duckdb", "postgres", "mysql", "spark")),
    "mysql@mysql8",
)
EVERY_PLACE = (*LANGUAGES, *ENGINES, "excel")
"""Each target that can be run, as `dialect@engine` for SQL."""
PLACES = tuple(place for place in EVERY_PLACE if place not in ("typescript", "csharp"))
"""The targets that are given the cells of raw tables. The other two take cells as JavaScript and Java do."""

UNEXECUTED = {"sqlserver": "tsql", "bigquery": "bigquery", "snowflake": "snowflake"}
"""The dialects that are only parsed, each with sqlglot's name for it."""


@contextmanager
def running(request, place):
    """Opens a target and its runner, and skips the test if its toolchain is not installed."""
    name, _, engine = place.partition("@")
    target = find_target(name)
    fixture = {"postgres": "postgres_url", "mysql": "mysql_url", "mysql8": "mysql8_url", "spark": "spark"}.get(engine)
    url = request.getfixturevalue(fixture) if fixture else None
    with (
        skipping_if_absent(),
        connect(url if isinstance(url, str) else "sqlite://") as server,
        runner_for(target, engine.removesuffix("8"), server) as runner,
    ):
        yield target, runner


def with_limits(target, **limits):
    return replace(target, settings=Settings(target.settings | {"limits": target["limits"] | limits}))


def usable_names(model, target):
    """Returns new names for the columns that the target cannot name."""
    refused = {"spark": "${", "excel": "\n"}.get(target.name, "\0")
    return {name: f"renamed {at}" for name, at in model.schema.positions.items() if refused in name}


def case_of(model, rows, target, runner, number=0, **options):
    rename = usable_names(model, target)
    name = f"model{number}" if target["lowering"] == "imperative" else None
    code = full_export(model, target, rename=rename, **{"name": name, **options})
    return Case(model, code, list(comparable(model, runner, rows).rows), rename=rename)


def outcomes_of(runner, cases):
    """Returns each row's answer, or a Stop. A query that fails is run again on fewer rows."""
    if isinstance(runner, Program):
        return runner.attempts(cases)
    if isinstance(runner, Spreadsheet):
        return [
            [unless_error(c.model, each) for each in part] for c, part in zip(cases, runner.run(cases), strict=True)
        ]
    return [sql_outcomes(runner, case) for case in cases]


def sql_outcomes(runner, case):
    """Runs the plain rows together and each other row alone, unless cells of that shape have already stopped one."""
    is_plain, features, stops = plainness_for(case), case.model.used_features, {}
    odd = [
        frozenset(re.sub(r"\d", "0", str(row[f.name])) + f.kind for f in features if not is_plain(f, row[f.name]))
        for row in case.rows
    ]
    plain = [row for row, shapes in zip(case.rows, odd, strict=True) if not shapes]
    answers = iter(runner.run([replace(case, rows=plain)])[0] if plain else ())

    def outcome(row, shapes):
        if earlier := next((stop for known, stop in stops.items() if known <= shapes), None):
            return earlier
        (found,) = attempts(runner, replace(case, rows=[row])) if shapes else (next(answers),)
        stops.update({shapes: found} if isinstance(found, Stop) else {})
        return found

    return list(map(outcome, case.rows, odd))


def plainness_for(case):
    """SQL may also stop at a marker that training never saw and at the text `inf`; portable SQL at +3, .5, 007
    or an infinite number.
    """
    is_plain, portable = plainness(case.model), "(dialect portable)" in case.code

    def is_plain_sql(feature, cell):
        if portable and cell in (math.inf, -math.inf) and feature.kind == "number":
            return False
        if feature.kind == "category" or not isinstance(cell, str) or cell.strip(" ") in ("", *feature.missing):
            return is_plain(feature, cell)
        numeral = r" *-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)? *" if portable else r".*\d.*"
        return is_plain(feature, cell) and bool(re.fullmatch(numeral if feature.kind == "number" else r".*\d.*", cell))

    return is_plain_sql if "(dialect " in case.code else is_plain


def assert_agreement(runner, cases):
    """Asserts that the interpreter, the batch runtime and the export give the same answer on every row.

    The export may instead stop on a row with a cell that is not plain.
    """
    for number, (case, answers) in enumerate(zip(cases, outcomes_of(runner, cases), strict=True)):
        assert case.rows
        interpreter, judge, is_plain = Interpreter(case.model), Reference(case.model), plainness_for(case)
        for row, batch, got in zip(case.rows, judge.answers(case.rows), answers, strict=True):
            if isinstance(got, Stop):
                assert not all(is_plain(f, row[f.name]) for f in case.model.used_features), (number, row, got)
                continue
            expected = interpreter.answer(row)
            assert judge.agrees(expected, batch) and batch.rule == expected.rule, (number, row, expected, batch)
            assert judge.agrees(expected, got), (number, row, expected, got)
    assert not (warnings := getattr(runner, "warnings", "")), warnings
