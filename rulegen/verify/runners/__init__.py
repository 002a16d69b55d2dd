"""Chooses the runner for each kind of export: a program, a spreadsheet or a SQL engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from rulegen.database import Database, connect
from rulegen.export.targets import Target
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.verify.answers import Case, NotChecked
from rulegen.verify.rows import Numbered, taken
from rulegen.verify.runners.pmml_runner import pmml_engine
from rulegen.verify.runners.programs import Program
from rulegen.verify.runners.sheets import Spreadsheet, clear_of_boundaries
from rulegen.verify.runners.sql_runners import Embedded, Server, Spark, spark_session


class Runner(Protocol):
    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> Sequence[Row]:
        """Converts the rows to the form that the export takes, in which the model is given them too."""

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]: ...


@contextmanager
def runner_for(target: Target, engine: str = "", database: Database | None = None) -> Iterator[Runner]:
    """Opens the runner for a target. Raises NotChecked if its toolchain or database is not available."""
    if target["lowering"] == "pmml":
        with pmml_engine() as scorer:
            yield scorer
    elif target["lowering"] != "sql":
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


def comparable(model: RuleModel, runner: Runner, rows: Sequence[Row]) -> Numbered:
    """Adapts the rows to the runner, dropping any that it is too imprecise to decide."""
    adapted = runner.adapt(model, rows)
    positions = clear_of_boundaries(model, adapted) if isinstance(runner, Spreadsheet) else range(len(rows))
    return Numbered(positions, taken(adapted, positions))
