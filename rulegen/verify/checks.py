"""Chooses what to run and where, and collects the differences."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol

from rulegen.database import Database, MissingDriver, connect, dialect_of
from rulegen.errors import RulegenError, did_you_mean
from rulegen.export import render, target_for
from rulegen.export.options import ExportOptions
from rulegen.export.sql import Dialect
from rulegen.export.targets import Target, dialect_names, find_target, load_target, target_names
from rulegen.rules.interpret import Answer
from rulegen.rules.model import RuleModel
from rulegen.verify.answers import Case, Judge, NotChecked, Row, used_features
from rulegen.verify.engines import Embedded, Server, Spark, answer_of, run_query, spark_session, statement_over
from rulegen.verify.probes import Probes, make_probes
from rulegen.verify.programs import Program
from rulegen.verify.sheets import Spreadsheet

DEFAULT_TARGETS = ("python", "sql")
_DIFFERENCES_KEPT = 3


class Runner(Protocol):
    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> list[Row]:
        """The rows as they will be given to the export, and so also to the model."""

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]: ...


@dataclass(frozen=True)
class Difference:
    place: str
    """Such as "row 12", counting from 1, or "probe 7"."""
    row: Row
    expected: Answer
    got: Answer


@dataclass
class Result:
    target: str
    where: str = ""
    """The engine or the table, if the target does not say."""
    status: Literal["agrees", "differs", "failed", "not checked"] = "agrees"
    reason: str = ""
    rows: int = 0
    probes: int = 0
    differing: int = 0
    differences: list[Difference] = field(default_factory=list)
    """The first few."""

    def compare(self, judge: Judge, rows: Sequence[Row], answers: Sequence[Answer], probes: bool = False) -> None:
        before = self.probes if probes else self.rows
        for number, (row, expected, got) in enumerate(zip(rows, judge.answers(rows), answers, strict=True), before + 1):
            if not judge.agrees(expected, got):
                self.status, self.differing = "differs", self.differing + 1
                if len(self.differences) < _DIFFERENCES_KEPT:
                    self.differences.append(
                        Difference(f"{'probe' if probes else 'row'} {number:,}", row, expected, got)
                    )
        self.probes, self.rows = (before + len(rows), self.rows) if probes else (self.probes, before + len(rows))


@dataclass(frozen=True)
class Report:
    results: list[Result]
    probes: Probes

    @property
    def wrong(self) -> bool:
        """Whether some export gave another answer, or would not run."""
        return any(result.status in ("differs", "failed") for result in self.results)

    @property
    def unchecked(self) -> list[str]:
        """The targets that ran nowhere."""
        ran = {result.target for result in self.results if result.status != "not checked"}
        return list(dict.fromkeys(result.target for result in self.results if result.target not in ran))

    @property
    def passed(self) -> bool:
        return not self.wrong and not self.unchecked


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
            runner = runner_for(target, engine, database)
            yield self._attempt(target, engine, partial(self._on_rows, runner))
        if database and table and target["lowering"] == "sql":
            source = Dialect(database.dialect).table(table)
            columns = self._columns(database, source)
            yield self._attempt(target, f"table {table}", partial(self._on_table, database, source, columns))

    def _attempt(self, target: Target, where: str, run: Callable[[list[str], Result], None]) -> Result:
        result = Result(target.name, "" if where == target.name else where)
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
        model = self.judge.model
        with opening as runner:
            rows, probes = runner.adapt(model, self.rows), runner.adapt(model, self.probes)
            for code in codes:
                # A column of SQL has one type, and a file's text is not the probes' type.
                parts = [rows, probes] if not isinstance(runner, Program) else [[*rows, *probes]]
                ran = runner.run([Case(model, code, part, rename=self.rename) for part in parts if part])
                answers = [answer for part in ran for answer in part]
                result.rows = result.probes = 0
                result.compare(self.judge, rows, answers[: len(rows)])
                result.compare(self.judge, probes, answers[len(rows) :], probes=True)
                if result.differing:
                    return

    def _columns(self, database: Database, source: str) -> list[str]:
        names = database.columns(f"SELECT * FROM {source} LIMIT 0")
        folded = names if database.dialect == "postgres" else [name.lower() for name in names]
        for feature in used_features(self.judge.model):
            name = self.rename.get(feature.name, feature.name)
            if (name if database.dialect == "postgres" else name.lower()) not in folded:
                hint = did_you_mean(name, names)
                raise RulegenError(f"The table has no column {name!r}.{hint} --rename OLD=NEW maps one.")
        return names

    def _on_table(self, database: Database, source: str, names: list[str], codes: list[str], result: Result) -> None:
        """The export returns each row beside its answer, so the model is given exactly what the engine read."""
        model, places = self.judge.model, {name.lower(): at for at, name in enumerate(names)}
        places |= {name: at for at, name in enumerate(names)}
        wanted = {feature.name: self.rename.get(feature.name, feature.name) for feature in used_features(model)}
        used = {name: places.get(there, places[there.lower()]) for name, there in wanted.items()}
        for code in codes:
            result.rows = 0
            for batch in run_query(database, statement_over(code, source)):
                rows = [{name: cells[at] for name, at in used.items()} for cells in batch]
                result.compare(self.judge, rows, [answer_of(model, cells[len(names) :]) for cells in batch])
            if result.differing:
                return
        if not result.rows:
            raise NotChecked("the table is empty")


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
