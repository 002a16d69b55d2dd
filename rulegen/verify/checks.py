"""Runs each chosen export wherever it can run, and collects the differences."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rulegen.data import Table
from rulegen.database import Database, MissingDriver, connect
from rulegen.errors import RulegenError
from rulegen.export import render
from rulegen.export.fingerprint import fingerprint
from rulegen.export.options import ExportOptions
from rulegen.export.targets import Target
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.verify.answers import Case, NotChecked, Reference, Stop
from rulegen.verify.choice import chosen_targets
from rulegen.verify.findings import Difference, Report, Result
from rulegen.verify.probes import Probes, has_infinity, make_probes
from rulegen.verify.rows import Numbered, column_of, joined, taken
from rulegen.verify.runners import Runner, comparable, runner_for
from rulegen.verify.runners.programs import Program
from rulegen.verify.runners.sheets import MOST_CHARACTERS, Spreadsheet
from rulegen.verify.runners.sql_runners import as_in_training
from rulegen.verify.statements import is_plain_form
from rulegen.verify.stops import attempts, misfits
from rulegen.verify.table_check import TableCheck
from rulegen.verify.user_rows import UserRows


def verify(
    model: RuleModel,
    rows: Table | Sequence[Row] = (),
    targets: Sequence[str] = (),
    *,
    file: str | os.PathLike[str] | None = None,
    dialect: str | None = None,
    template: str | os.PathLike[str] | None = None,
    db: str | None = None,
    table: str | None = None,
    rename: Mapping[str, str] | None = None,
    most_probes: int | None = None,
    on_start: Callable[[str], None] = lambda title: None,
) -> Report:
    """Runs each target's export, or else `file`, on the rows and on probes; and on `table`, if one in `db` is named."""
    if table and not db:
        raise RulegenError("--table is a table in the database that --db names.")
    code = None if file is None else _read(file)
    chosen = chosen_targets(targets, file, code, dialect, template, db)
    probes = make_probes(model, most_probes)
    judge = Reference(model)
    user = UserRows.of(judge, rows)
    session = _Session(judge, user, probes, code, rename or {}, on_start)
    with connect(db) if db else nullcontext() as database:
        results = [result for target in chosen for result in session.check(target, database, table)]
    return Report(results, probes, [*user.warnings(rename or {}), *_other_origin(model, code or "")])


def full_export(model: RuleModel, target: Target, **options: Any) -> str:
    """Renders the export with every output that the model has: prediction, probabilities and rule id."""
    outputs = ExportOptions(proba=bool(model.schema.classes) and not model.stale, rule=not model.is_ensemble)
    return render(model, target, replace(outputs, **options))


@dataclass(frozen=True)
class _Session:
    """One run of `verify`: the rows, probes and options against which each target is checked."""

    judge: Reference
    user: UserRows
    probes: Probes
    code: str | None
    rename: Mapping[str, str]
    on_start: Callable[[str], None]

    def check(self, target: Target, database: Database | None, table: str | None) -> Iterator[Result]:
        engines, finite = [""], target.settings.get("stops_at_infinity", False)
        if target["lowering"] == "sql":
            engines = [database.dialect] if database else target["engines"] or [""]
        for engine in engines:
            result = Result(target.name, "" if engine == target.name else engine)
            yield self._attempt(target, result, partial(self._on_rows, runner_for(target, engine, database), finite))
        if database and table and target["lowering"] == "sql":
            if database.dialect == "postgres":
                database.connection.rollback()  # A probe that stopped its query has spoilt the transaction.
            run = TableCheck(self.judge, database, table, self.rename).run
            yield self._attempt(target, Result(target.name, f"table {table}", on_table=True), run)

    def _attempt(self, target: Target, result: Result, run: Callable[[list[str], Result], None]) -> Result:
        self.on_start(target.name)
        try:
            run(self._exports(target), result)
        except (NotChecked, MissingDriver) as reason:
            result.status, result.reason = "not checked", str(reason)
        except RulegenError as error:
            result.status, result.reason = "failed", str(error)
        return result

    def _exports(self, target: Target) -> list[str]:
        """Returns the exports to check: for an ensemble, with and without probabilities, since the formulas differ."""
        model = self.judge.model
        if self.code is not None:
            return [self.code]
        try:
            codes = [full_export(model, target, rename=self.rename)]
            if "proba" in target["options"] and model.is_ensemble and model.schema.classes:
                codes.append(full_export(model, target, rename=self.rename, proba=False))
        except RulegenError as refusal:
            raise NotChecked(str(refusal)) from None
        return codes

    def _on_rows(self, opening: AbstractContextManager[Runner], finite: bool, codes: list[str], result: Result) -> None:
        """Checks the exports on the user's rows and on the probes, which must be `finite` for some targets."""
        model = self.judge.model
        with opening as runner:
            made = [as_in_training(model, row) for row in self.probes.rows] if is_plain_form(codes[0]) else None
            made = made or [row for row in self.probes.rows if not (finite and has_infinity(row))]
            clear = [comparable(model, runner, part) for part in (self.user.rows, made)]
            if not (count := sum(len(part.rows) for part in clear)):
                raise NotChecked("every row lies within rounding of an oblique boundary")
            result.left_out = len(self.user.rows) + len(made) - count
            if isinstance(runner, Spreadsheet):
                result.stride = 1 + count * len(codes[0]) // MOST_CHARACTERS
            rows, probes = (part.every(result.stride) for part in clear)
            odd = Numbered([], []) if is_plain_form(codes[0]) else self._odd_probes(runner)
            result.rows, result.probes = len(rows.rows), len(probes.rows) + len(odd.rows)
            result.unfit = len(self.probes.rows) - len(made) + len(self.probes.odd) - len(odd.rows)
            for code in codes:
                on_rows, on_probes, on_odd = self._run(runner, code, rows.rows, probes.rows, odd.rows)
                self._compare_rows(rows, on_rows, result)
                result.compare(self.judge, "probe", probes, on_probes)
                self._compare_odd(odd, on_odd, result)
                if result.status != "agrees":
                    return

    def _run(
        self, runner: Runner, code: str, rows: Sequence[Row], probes: Sequence[Row], odd: Sequence[Row]
    ) -> list[Sequence[Answer | Stop]]:
        """Returns the export's outcomes on the user's rows, on the probes and on the odd probes."""
        case = Case(self.judge.model, code, probes, rename=self.rename)
        if isinstance(runner, Program):  # It is built only once.
            keys = [(len(rows), self.user.misnamed(self.rename)), (len(probes) + len(odd), {})]
            every = joined([rows, probes, odd], (feature.name for feature in case.model.used_features))
            found = attempts(runner, replace(case, rows=every, keys=keys))
            return [found[: len(rows)], found[len(rows) : len(rows) + len(probes)], found[len(rows) + len(probes) :]]
        # A column of SQL has one type, and a file's text is not the probes' type.
        on_probes = runner.run([case])[0] if probes else []
        return [attempts(runner, replace(case, rows=rows)), on_probes, attempts(runner, replace(case, rows=odd))]

    def _odd_probes(self, runner: Runner) -> Numbered:
        """Returns the odd probes that the target's types can hold."""
        model, raw = self.judge.model, [row for row, _ in self.probes.odd]
        adapted = runner.adapt(model, raw)
        held = sorted(set(range(len(raw))) - set(misfits(model, raw, adapted)))
        return Numbered(held, taken(adapted, held))

    def _compare_odd(self, odd: Numbered, outcomes: Sequence[Answer | Stop], result: Result) -> None:
        meant = self.judge.answers([self.probes.odd[at][1] for at in odd.positions])
        for at, row, expected, got in zip(*odd, meant, outcomes, strict=True):
            if isinstance(got, Answer) and not self.judge.agrees(expected, got):
                result.add_difference(Difference(f"probe {len(self.probes.rows) + at + 1:,}", row, expected, got))

    def _compare_rows(self, typed: Numbered, outcomes: Sequence[Answer | Stop], result: Result) -> None:
        """Compares the outcomes with `predict`'s answers. `typed` are the user's rows, in the target's types."""
        judge, raw = self.judge, taken(self.user.rows, typed.positions)
        stops, altered = misfits(judge.model, raw, typed.rows), self._altered(raw, typed.rows)
        result.altered = len(altered.keys() - stops.keys())
        for at, (position, outcome) in enumerate(zip(typed.positions, outcomes, strict=True)):
            expected, got = altered.get(at) or self.user.answers[position], stops.get(at, outcome)
            if isinstance(got, Stop):
                result.add_stop(Difference(f"row {position + 1:,}", raw[at], expected, got))
            elif not judge.agrees(expected, got):
                result.add_difference(Difference(f"row {position + 1:,}", raw[at], expected, got))

    def _altered(self, raw: Sequence[Row], typed: Sequence[Row]) -> dict[int, Answer]:
        """Finds the rows whose answer the target's types change, as when a spreadsheet rounds across a threshold."""
        names = (feature.name for feature in self.judge.model.used_features)
        if all(column_of(raw, name) is column_of(typed, name) for name in names):
            return {}
        pairs = enumerate(zip(self.judge.answers(raw), self.judge.answers(typed), strict=True))
        return {at: as_typed for at, (as_given, as_typed) in pairs if not self.judge.agrees(as_given, as_typed)}


def _other_origin(model: RuleModel, code: str) -> list[str]:
    """Returns a warning if the code's header names another model, which would explain any difference."""
    named = re.search(r"Generated by rulegen \S+ from model ([0-9a-f]+)", code)
    if not named or named[1] == fingerprint(model):
        return []
    return [f"The file was exported from model {named[1]}, but this is model {fingerprint(model)}."]


def _read(file: str | os.PathLike[str]) -> str:
    try:
        return Path(file).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RulegenError(f"{os.fspath(file)} is not UTF-8 text.") from None
