"""Checks exported SQL on a table in the user's database, with its own types and collations."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rulegen.database import Database
from rulegen.errors import RulegenError, did_you_mean
from rulegen.export.literals import Names
from rulegen.export.sql.dialects import Dialect
from rulegen.verify.answers import NotChecked, Reference
from rulegen.verify.findings import Result
from rulegen.verify.rows import Numbered
from rulegen.verify.runners.sql_runners import answers_of, run_query
from rulegen.verify.statements import is_expression, statement_over

_ROUNDED_TYPES = {"mysql": r"float|double\(", "postgres": "float4"}
"""The types whose values a server sends as text with too few digits to give the same double."""


class TableCheck:
    def __init__(self, judge: Reference, database: Database, table: str, rename: Mapping[str, str]) -> None:
        self._judge, self._database, self._table = judge, database, Dialect(database.dialect).table(table)
        types = database.column_types(self._table)
        self._names, self._types = list(types), list(types.values())
        self._folded = [database.folded(name) for name in self._names]
        self._places = {used.name: self._place(rename.get(used.name, used.name)) for used in judge.model.used_features}

    def run(self, codes: list[str], result: Result) -> None:
        """Compares answers on every row. The query returns the raw row too, which the model then reads for itself."""
        rounded = list(filter(self._is_rounded, self._places))
        source, width = self._with_doubles(rounded), len(self._names) + len(rounded)
        places = self._places | {name: at for at, name in enumerate(rounded, len(self._names))}
        for code in codes:
            self._refuse_repeated_name(code)
            result.rows = 0
            for batch in run_query(self._database, statement_over(code, source)):
                rows = [{name: self._cell(name, cells[at]) for name, at in places.items()} for cells in batch]
                answers = answers_of(self._judge.model, code, rows, [cells[width:] for cells in batch])
                result.compare(self._judge, "row", Numbered(range(result.rows, result.rows + len(rows)), rows), answers)
                result.rows += len(rows)
            if result.differing:
                return
        if not result.rows:
            raise NotChecked("the table is empty")

    def _is_rounded(self, name: str) -> bool:
        """Whether the server would send a used column's cells with fewer digits than the export compares."""
        dialect = self._database.dialect
        if dialect == "postgres" and self._judge.model.schema.feature(name).kind == "category":
            return False  # Its export knows a category by that very text.
        return bool(re.match(_ROUNDED_TYPES.get(dialect, "(?!)"), self._types[self._places[name]]))

    def _with_doubles(self, names: Sequence[str]) -> str:
        """Writes the table with a copy of each of these used columns, as a double, after its own columns."""
        dialect, free = Dialect(self._database.dialect), Names(taken=self._names)
        real = dialect.target["expressions"]["real"].format
        cells = (dialect.identifier(self._names[self._places[name]]) for name in names)
        copies = ", ".join(f"{real(cell)} AS {free.new('stored', 'rulegen_')}" for cell in cells)
        return f"(SELECT t.*, {copies} FROM {self._table} AS t)" if names else self._table

    def _cell(self, name: str, cell: Any) -> Any:
        """Converts what MySQL's driver gives for a cell to what it stands for, by the column's declared type."""
        if self._database.dialect != "mysql":
            return cell
        if isinstance(cell, bytes):
            is_bit = self._types[self._places[name]].startswith("bit")
            cell = int.from_bytes(cell, "big") if is_bit else cell.decode(errors="replace")
        feature = self._judge.model.schema.feature(name)
        is_boolean = isinstance(cell, int) and cell in (0, 1) and "true" in feature.codes and "1" not in feature.codes
        return bool(cell) if is_boolean else cell

    def _place(self, name: str) -> int:
        if self._database.folded(name) not in self._folded:
            hint = did_you_mean(name, self._names)
            raise RulegenError(f"The table has no column {name!r}.{hint} --rename OLD=NEW maps one.")
        return self._folded.index(self._database.folded(name))

    def _refuse_repeated_name(self, code: str) -> None:
        """Raises if the table already has an output's name, since selecting it would give the old column."""
        if is_expression(code):
            return
        used = [self._names[at] for at in self._places.values()]
        listed = ", ".join(map(Dialect(self._database.dialect).identifier, used)) or "1 AS one"
        given = self._database.columns(statement_over(code, f"(SELECT {listed} FROM {self._table} LIMIT 0)"))
        for name in given[len(used) or 1 :]:
            if self._database.folded(name) in self._folded:
                raise RulegenError(
                    f"The table already has a column {name!r}, which would hide the export's. "
                    "Export with --output-column NAME, or with --db and --table."
                )
