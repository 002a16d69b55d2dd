"""Chooses what to run and where, and collects the differences."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from rulegen.database import Database, MissingDriver, connect, dialect_of
from rulegen.errors import RulegenError, did_you_mean
from rulegen.export import render, target_for
from rulegen.export.dialects import Dialect
from rulegen.export.options import ExportOptions
from rulegen.export.targets import Target, dialect_names, find_target, load_target, target_names
from rulegen.rules.interpret import Answer
from rulegen.rules.model import RuleModel
from rulegen.verify.answers import Case, Judge, NotChecked, Row, answer_of, used_features
from rulegen.verify.engines import Embedded, Server, Spark, run_query, spark_session
from rulegen.verify.probes import make_probes
from rulegen.verify.programs import Program
from rulegen.verify.report import Report, Result
from rulegen.verify.sheets import Spreadsheet, clear_of_boundaries
from rulegen.verify.statements import is_expression, statement_over

DEFAULT_TARGETS = ("python", "sql")


class Runner(Protocol):
    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> list[Row]:
        """The rows as they will be given to the export, and so also to the model."""

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]: ...


def verify(
    model: RuleModel,
    rows: Sequence[Row] = (),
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
    chosen = _chosen(targets, file, code, dialect, template, db)
    probes = make_probes(model, most_probes)
    session = _Session(Judge(model), rows, probes.rows, code, rename or {}, on_start)
    with connect(db) if db else nullcontext() as database:
        results = [result for target in chosen for result in session.check(target, database, table)]
    return Report(results, probes)


@contextmanager
def runner_for(target: Target, engine: str = "", database: Database | None = None) -> Iterator[Runner]:
    """Raises NotChecked if what it needs is not there."""
    if target["lowering"] != "sql":
        yield Spreadsheet() if target["lowering"] == "spreadsheet" else Program(target)
    elif engine == "spark":
        with spark_session() as session:
            yield Spark(session)
    elif engine in ("sqlite", "duckdb"):
        with connect(f"{engine}://") as scratch:
            yield Embedded(scratch)
    elif database and database.dialect == engine:
        yield Server(database)
    else:
        raise NotChecked("give a server with --db" if engine else "rulegen cannot run this dialect")


def comparable(model: RuleModel, runner: Runner, rows: Sequence[Row]) -> dict[int, Row]:
    """The rows as the runner takes them, by number from 1, less any that its arithmetic is too coarse to decide."""
    numbered = dict(enumerate(runner.adapt(model, rows), 1))
    return clear_of_boundaries(model, numbered) if isinstance(runner, Spreadsheet) else numbered


def fullest(model: RuleModel, target: Target, **options: Any) -> str:
    """The export with every output that the model has."""
    outputs = ExportOptions(proba=bool(model.schema.classes), rule=not model.is_ensemble)
    return render(model, target, replace(outputs, **options))


@dataclass(frozen=True)
class _Session:
    judge: Judge
    rows: Sequence[Row]
    probes: Sequence[Row]
    code: str | None
    rename: Mapping[str, str]
    on_start: Callable[[str], None]

    def check(self, target: Target, database: Database | None, table: str | None) -> Iterator[Result]:
        engines = [""]
        if target["lowering"] == "sql":
            engines = [database.dialect] if database else target["engines"] or [""]
        for engine in engines:
            result = Result(target.name, "" if engine == target.name else engine)
            yield self._attempt(target, result, partial(self._on_rows, runner_for(target, engine, database)))
        if database and table and target["lowering"] == "sql":
            source = Dialect(database.dialect).table(table)
            run = partial(self._on_table, database, source, *self._columns(database, source))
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
        """An ensemble's bare prediction is a different formula from the one that comes with probabilities."""
        model = self.judge.model
        if self.code is not None:
            return [self.code]
        try:
            codes = [fullest(model, target, rename=self.rename)]
            if "proba" in target["options"] and model.is_ensemble and model.schema.classes:
                codes.append(fullest(model, target, rename=self.rename, proba=False))
        except RulegenError as refusal:
            raise NotChecked(str(refusal)) from None
        return codes

    def _on_rows(self, opening: AbstractContextManager[Runner], codes: list[str], result: Result) -> None:
        judge, model = self.judge, self.judge.model
        with opening as runner:
            numbered_rows, numbered_probes = (comparable(model, runner, part) for part in (self.rows, self.probes))
            rows, probes = list(numbered_rows.values()), list(numbered_probes.values())
            if not rows and not probes:
                raise NotChecked("every row lies within rounding of an oblique boundary")
            result.rows, result.probes = len(rows), len(probes)
            result.left_out = len(self.rows) + len(self.probes) - len(rows) - len(probes)
            result.altered = self._count_altered(numbered_rows)
            # A column of SQL has one type, and a file's text is not the probes' type. A program is built only once.
            parts = [rows + probes] if isinstance(runner, Program) else [rows, probes]
            for code in codes:
                ran = runner.run([Case(model, code, part, rename=self.rename) for part in parts if part])
                answers = [answer for part in ran for answer in part]
                result.compare(judge, "row", numbered_rows, answers[: len(rows)])
                result.compare(judge, "probe", numbered_probes, answers[len(rows) :])
                if result.differing:
                    return

    def _count_altered(self, adapted: Mapping[int, Row]) -> int:
        given = self.judge.answers([self.rows[number - 1] for number in adapted])
        return len(adapted) - sum(map(self.judge.agrees, given, self.judge.answers(list(adapted.values()))))

    def _columns(self, database: Database, source: str) -> tuple[list[str], dict[str, int]]:
        """The table's columns, and the place among them of each feature that is used."""
        names, places = database.columns(f"SELECT * FROM {source} LIMIT 0"), {}
        folded = [database.folded(name) for name in names]
        for feature in used_features(self.judge.model):
            name = self.rename.get(feature.name, feature.name)
            if database.folded(name) not in folded:
                hint = did_you_mean(name, names)
                raise RulegenError(f"The table has no column {name!r}.{hint} --rename OLD=NEW maps one.")
            places[feature.name] = folded.index(database.folded(name))
        return names, places

    def _on_table(
        self,
        database: Database,
        source: str,
        names: list[str],
        places: dict[str, int],
        codes: list[str],
        result: Result,
    ) -> None:
        """The export returns each row beside its answer, so the model is given exactly what the engine read."""
        judge, model = self.judge, self.judge.model
        for code in codes:
            _refuse_repeated_name(database, source, names, code)
            result.rows = 0
            for batch in run_query(database, statement_over(code, source)):
                rows = [{name: cells[at] for name, at in places.items()} for cells in batch]
                answers = [answer_of(model, cells[len(names) :]) for cells in batch]
                result.compare(judge, "row", dict(enumerate(rows, result.rows + 1)), answers)
                result.rows += len(rows)
            if result.differing:
                return
        if not result.rows:
            raise NotChecked("the table is empty")


def _refuse_repeated_name(database: Database, source: str, names: list[str], code: str) -> None:
    """A query that asked for `prediction` by name would be given the table's old column, not the answer."""
    if is_expression(code):
        return
    given = database.columns(statement_over(code, f"(SELECT * FROM {source} LIMIT 0)"))
    own = set(map(database.folded, names))
    for name in given[len(names) :]:
        if database.folded(name) in own:
            raise RulegenError(
                f"The table already has a column {name!r}, which would hide the export's. "
                "Select from a view without it, or export with --expression."
            )


def _chosen(
    names: Sequence[str],
    file: str | os.PathLike[str] | None,
    code: str | None,
    dialect: str | None,
    template: str | os.PathLike[str] | None,
    db: str | None,
) -> list[Target]:
    if file is not None and (len(names) > 1 or "all" in names):
        raise RulegenError("--file is one export, so it takes one --to at most.")
    if "all" in names:
        languages = [name for name in target_names() if load_target(name)["lowering"] != "outline"]
        names = [*languages, *(name for name in dialect_names() if not db and name not in ("portable", "spark"))]
    if template is not None and not names:
        targets = [find_target(None, dialect, template)]
    else:
        stated = re.search(r"^-- Exported by rulegen .*\(dialect (\w+)\)", code or "", re.M)
        dialect = dialect or (stated[1] if stated else dialect_of(db) if db else None)
        names = names or ([target_for(file)] if file is not None else ["sql"] if db or dialect else DEFAULT_TARGETS)
        targets = [find_target(name, dialect if name == "sql" else None, template) for name in dict.fromkeys(names)]
    for target in targets:
        if target["lowering"] not in ("sql", "spreadsheet") and "verify" not in target.settings:
            raise RulegenError(f"The {target.name} export is not code that can be run.")
        if db and target["lowering"] == "sql" and dialect_of(db) not in target["engines"]:
            raise RulegenError(f"SQL for {target['title']} is not meant for the {dialect_of(db)} database of --db.")
    if db and not any(target["lowering"] == "sql" for target in targets):
        raise RulegenError("--db runs SQL, and no SQL export was asked for.")
    return targets


def _read(file: str | os.PathLike[str]) -> str:
    try:
        return Path(file).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise RulegenError(f"{os.fspath(file)} is not UTF-8 text.") from None
