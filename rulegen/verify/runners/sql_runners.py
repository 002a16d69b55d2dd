"""Runs exported SQL: on given rows, which are never stored in a user's database, or on a table that is there."""

import json
import math
import os
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import islice
from typing import Any

from rulegen.database import Database
from rulegen.errors import RulegenError
from rulegen.export.inputs import value_type
from rulegen.export.sql.dialects import Dialect
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Unseen, read_cell, text_of
from rulegen.verify.answers import Case, NotChecked, Reference, answer_of, plain_columns
from rulegen.verify.rows import Rows, column_of
from rulegen.verify.statements import header_says, is_plain_form, statement_over

_NUMBER = "rulegen_row"
"""The column that keeps the rows in order, and tells whether any was dropped or doubled."""

_TYPES: dict[str, dict[type, str]] = {
    "sqlite": {str: "TEXT", float: "REAL", int: "INTEGER", bool: "BOOLEAN", date: "DATE"},
    "postgres": {str: "text", float: "float8", int: "bigint", bool: "boolean", date: "date"},
    "mysql": {str: "TEXT CHARACTER SET utf8mb4", float: "DOUBLE", int: "BIGINT", bool: "TINYINT", date: "DATE"},
}
_USUAL_TYPES = {"number": float, "integer": int, "boolean": bool, "date": date, "day": date, "text": str}
_CELLS_PER_STATEMENT = 100_000

Columns = dict[str, tuple[type, Sequence[Any]]]


class Engine(ABC):
    """Runs exported SQL on one engine. Subclasses say how the engine is given the rows."""

    def __init__(self, name: str) -> None:
        self.name, self.dialect = name, Dialect(name)

    @abstractmethod
    def query(self, columns: Columns, statement: Callable[[str], str]) -> Iterator[Sequence[Any]]:
        """Yields the result rows of `statement(source)`, where `source` is SQL for a table of these columns."""

    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> Rows:
        """Gives each column of the rows one SQL type. A column whose cells differ in type becomes text."""
        plain = plain_columns(model, rows).columns
        return Rows({used.name: self._uniform(used, plain[used.name]) for used in model.used_features}, len(rows))

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]:
        return [self._run(case) for case in cases]

    def _run(self, case: Case) -> list[Answer]:
        if header_says(case.code, "Written for the column types"):
            raise NotChecked("it was written for one table's types, so only --db with --table can check it")
        columns: Columns = {_NUMBER: (int, list(range(len(case.rows))))}
        for feature in case.model.used_features:
            cells = column_of(case.rows, feature.name)
            cells = [_typed(feature, cell) for cell in cells] if is_plain_form(case.code) else cells
            usual = _USUAL_TYPES[value_type(feature)]
            columns[case.column(feature)] = next((type(cell) for cell in cells if cell is not None), usual), cells
        numbers, outputs, width = [], {}, len(columns)
        for row in self.query(columns, lambda source: statement_over(case.code, source)):
            numbers.append(row[0])
            outputs[row[0]] = row[width:]
        if sorted(numbers) != columns[_NUMBER][1]:
            raise RulegenError("It did not give one row for each row of the table.")
        return answers_of(case.model, case.code, case.rows, map(outputs.pop, range(len(numbers))))

    def _uniform(self, feature: Feature, cells: Sequence[Any]) -> Sequence[Any]:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {float} and self.name != "mysql":
            return cells
        if kinds <= {int, float} and (float in kinds or feature.kind == "number"):
            return [None if cell is None else self._double(float(cell)) for cell in cells]
        if len(kinds) > 1 or (int in kinds and any(abs(cell or 0) >= 2**63 for cell in cells)):
            return [None if cell is None or cell != cell else text_of(cell) for cell in cells]
        return cells

    def _double(self, number: float) -> float | None:
        if self.name != "mysql" or math.isfinite(number):
            return number
        return None if math.isnan(number) else math.copysign(sys.float_info.max, number)


class _DatabaseEngine(Engine):
    """An engine that is reached through one of rulegen's database connections."""

    def __init__(self, database: Database) -> None:
        super().__init__(database.dialect)
        self.database = database


class Embedded(_DatabaseEngine):
    """Runs SQL in an in-memory SQLite or DuckDB database."""

    def query(self, columns: Columns, statement: Callable[[str], str]) -> Iterator[Sequence[Any]]:
        connection = self.database.connection
        with self.database.errors():
            if self.name == "duckdb":
                connection.register("rulegen_rows", _arrow(columns))
            else:
                types = (f"{self.dialect.identifier(n)} {_TYPES['sqlite'][kind]}" for n, (kind, _) in columns.items())
                connection.executescript(
                    f"DROP TABLE IF EXISTS rulegen_rows; CREATE TABLE rulegen_rows ({', '.join(types)})"
                )
                insert = f"INSERT INTO rulegen_rows VALUES ({', '.join('?' * len(columns))})"
                stored = (map(_day_as_text, cells) if kind is date else cells for kind, cells in columns.values())
                connection.executemany(insert, zip(*stored, strict=True))
        for batch in self.database.batches(statement("rulegen_rows")):
            yield from batch


class Server(_DatabaseEngine):
    """Runs SQL on PostgreSQL or MySQL. The rows travel inside the statement as JSON, so read access is enough."""

    def query(self, columns: Columns, statement: Callable[[str], str]) -> Iterator[Sequence[Any]]:
        rows = zip(*(map(_as_json, cells) for _, cells in columns.values()), strict=True)
        named = [(self.dialect.identifier(name), _TYPES[self.name][kind]) for name, (kind, _) in columns.items()]
        size = max(_CELLS_PER_STATEMENT // len(columns), 1)
        while part := list(islice(rows, size)):
            document = self.dialect.literal(json.dumps(part, ensure_ascii=False))
            if self.name == "postgres":
                cells = ", ".join(f"(cells ->> {at})::{kind} AS {name}" for at, (name, kind) in enumerate(named))
                source = f"(SELECT {cells} FROM jsonb_array_elements({document}) AS cells OFFSET 0)"
            else:
                cells = ", ".join(f"{name} {kind} PATH '$[{at}]'" for at, (name, kind) in enumerate(named))
                source = f"JSON_TABLE({document}, '$[*]' COLUMNS ({cells}))"
            for batch in run_query(self.database, statement(source)):
                yield from batch


class Spark(Engine):
    def __init__(self, session: Any) -> None:
        super().__init__("spark")
        self.session = session

    def query(self, columns: Columns, statement: Callable[[str], str]) -> Iterator[Sequence[Any]]:
        from pyspark.errors import PySparkException

        try:
            self.session.createDataFrame(_arrow(columns)).createOrReplaceTempView("rulegen_rows")
            yield from self.session.sql(statement("rulegen_rows")).collect()
        except PySparkException as error:
            raise RulegenError(f"The query failed: {str(error).strip().splitlines()[0][:300]}") from None


@contextmanager
def spark_session() -> Iterator[Any]:
    """Yields the active Spark session, or else starts a local one on loopback that leaves no files."""
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise NotChecked("spark needs the package pyspark: pip install 'rulegen[spark]'") from None
    if running := SparkSession.getActiveSession():
        yield running
        return
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise NotChecked("java is not installed")
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    with tempfile.TemporaryDirectory(prefix="rulegen-") as folder:
        settings: dict[str, Any] = {
            "spark.master": "local[2]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.log.level": "OFF",
            "spark.pyspark.python": sys.executable,
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.sql.shuffle.partitions": 2,
            "spark.sql.warehouse.dir": folder,
        }
        session = SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


def answers_of(model: RuleModel, code: str, rows: Sequence[Row], outputs: Iterable[Sequence[Any]]) -> list[Answer]:
    """Builds an Answer from each row's added columns. An expression for the rule's id has no prediction to compare."""
    if header_says(code, "Gives the id of the rule"):
        expected = Reference(model).answers(rows)
        return [Answer(answer.prediction, (), rule or 0) for answer, (rule,) in zip(expected, outputs, strict=True)]
    return [answer_of(model, cells) for cells in outputs]


def as_in_training(model: RuleModel, row: Row) -> Row:
    """Gives a row's cells their training types and spellings, with None where missing, as the plain form needs."""
    values = {feature.name: read_cell(feature, row.get(feature.name)) for feature in model.used_features}
    return {name: row[name] if isinstance(value, Unseen) else value for name, value in values.items()}


def _typed(feature: Feature, cell: Any) -> Any:
    """Converts a cell to the training type, or to NULL, as plain SQL demands of its table. Text keeps its spelling."""
    value, kind = read_cell(feature, cell), value_type(feature)
    if value is not None and kind == "text":
        return text_of(cell)
    if not isinstance(value, Unseen):
        return value
    if kind == "integer" and re.fullmatch(r"-?[0-9]+(\.0)?", text_of(cell)):
        return int(text_of(cell).removesuffix(".0"))
    if kind == "day" and (day := read_cell(Feature("", "date"), cell)):
        return day
    if kind == "boolean" and isinstance(cell, bool):
        return cell
    raise RulegenError(f"A column of the training type cannot hold {cell!r} in {feature.name!r}.")


def run_query(database: Database, sql: str) -> Iterator[list[Sequence[Any]]]:
    if database.dialect == "postgres":
        with database.errors():
            database.connection.rollback()  # An earlier failure must not spoil this query.
            database.connection.execute("SET jit = off")  # Compiling a large model takes far longer than running it.
    return database.batches(sql)


def _arrow(columns: Columns) -> Any:
    import pyarrow as pa

    types = {str: pa.string(), float: pa.float64(), int: pa.int64(), bool: pa.bool_(), date: pa.date32()}
    return pa.table({name: pa.array(cells, types[kind]) for name, (kind, cells) in columns.items()})


def _day_as_text(cell: Any) -> Any:
    return str(cell) if isinstance(cell, date) else cell


def _as_json(cell: Any) -> Any:
    """Converts a cell to text for the engine to cast to its column's type: JSON has no dates, NaN or infinity."""
    return None if cell is None else str(int(cell) if isinstance(cell, bool) else cell)
