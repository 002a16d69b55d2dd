"""Recalculates exported formulas in LibreOffice."""

import math
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import date
from decimal import ROUND_CEILING, Context
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rulegen.errors import RulegenError
from rulegen.rules import flat
from rulegen.rules.interpret import Answer, Row, value_of
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import PLAIN_NUMBER, Feature, read_cell
from rulegen.verify.answers import Case, NotChecked, answer_of, plain_cell

MOST_CHARACTERS = 40_000_000
"""The limit on formula characters over all rows. LibreOffice takes about 30 bytes of memory for each."""

_DIGITS = Context(13, ROUND_CEILING)
"""Rounds to 13 digits: a cell holds 15, and LibreOffice treats numbers that differ in the last as equal."""

_FIRST_DAY = date(1900, 3, 1)
_REFERENCE = re.compile(r'"[^"]*"|\[@\[((?:\'.|[^]])*)]]')


class Spreadsheet:
    def __init__(self) -> None:
        self._office = shutil.which("soffice") or shutil.which("libreoffice") or ""
        if not self._office:
            raise NotChecked("LibreOffice (soffice) is not installed")
        if not find_spec("openpyxl"):
            raise NotChecked("it needs the package openpyxl: pip install openpyxl")

    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> list[Row]:
        """Converts the rows' values to ones that spreadsheet cells can hold."""
        return [{used.name: _cell(used, row.get(used.name)) for used in model.used_features} for row in rows]

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]:
        import openpyxl

        book = openpyxl.Workbook()
        places = [_fill(book.create_sheet(), f"rows_{number}", case) for number, case in enumerate(cases)]
        sheets = self.recalculated(book).worksheets[1:]
        return [
            [answer_of(case.model, row[place]) for row in sheet.iter_rows(2, len(case.rows) + 1, values_only=True)]
            for case, place, sheet in zip(cases, places, sheets, strict=True)
        ]

    def recalculated(self, book: Any) -> Any:
        """Recalculates a workbook in LibreOffice, and returns it with each formula replaced by its value."""
        import openpyxl

        with tempfile.TemporaryDirectory(prefix="rulegen-") as name:
            folder = Path(name)
            book.save(folder / "rows.xlsx")
            profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
            command = [self._office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", "rows.xlsx"]
            subprocess.run(command, cwd=folder, capture_output=True, check=False)
            if not (folder / "done/rows.xlsx").exists():
                raise NotChecked("LibreOffice cannot open spreadsheets; install its Calc")
            return openpyxl.load_workbook(folder / "done/rows.xlsx", data_only=True)


def clear_of_boundaries(model: RuleModel, rows: Sequence[Row]) -> Sequence[int]:
    """Returns the positions of all rows but those within rounding of an oblique boundary, which may go either way."""
    boundaries = [
        (tests.terms[tests.column[at]], float(end))
        for tests in (tree.conditions for tree in model.members)
        for at in (tests.kind == flat.LINEAR).nonzero()[0]
        for end in (tests.low[at], tests.high[at])
    ]

    def is_clear(row: Row) -> bool:
        values = {feature.name: read_cell(feature, row[feature.name]) for feature in model.used_features}
        sums = ((value_of(term, values), end) for term, end in boundaries)
        return not any(
            total is not None and math.isclose(total, end, rel_tol=1e-13, abs_tol=1e-13) for total, end in sums
        )

    return [at for at, row in enumerate(rows) if is_clear(row)] if boundaries else range(len(rows))


def _fill(sheet: Any, table: str, case: Case) -> slice:
    """Writes the rows as a table with the formulas beside them, and gives the columns that hold the answer."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.table import Table

    *header, formulas = (line.split("\t") for line in case.code.strip("\r\n").split("\n"))
    names = [name.strip() for name in header[0]] if header else ["rulegen_answer"]
    if len(names) != len(formulas) or not all(formula.startswith("=") for formula in formulas):
        raise RulegenError("It is neither one formula nor a row of names over a row of formulas.")
    # A file names the table in each reference, which Excel shows and takes as [@[column]].
    stored = [_REFERENCE.sub(lambda m: f"{table}[[#This Row],[{m[1]}]]" if m[1] else m[0], f.strip()) for f in formulas]
    features = case.model.used_features
    sheet.append([*map(case.column, features), *names])
    for row in case.rows:
        sheet.append([*(row[feature.name] for feature in features), *stored])
    for cells in sheet.iter_rows(max_col=len(features)) if features else ():
        for cell in cells:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type  # Text such as =1+1 stays text.
    corner = f"{get_column_letter(len(features) + len(names))}{len(case.rows) + 1}"
    sheet.add_table(Table(displayName=table, ref=f"A1:{corner}"))
    return slice(len(features), len(features) + sum(not name.startswith("_") for name in names))


def _cell(feature: Feature, cell: Any) -> Any:
    """Converts a cell as a spreadsheet does on opening a file: plain numbers and dates are no longer text."""
    cell = plain_cell(feature, cell)
    if feature.kind == "number" and isinstance(cell, str) and PLAIN_NUMBER.fullmatch(cell):
        return _rounded(float(cell))
    if (
        feature.kind == "date"
        and isinstance(cell, str)
        and isinstance(day := read_cell(Feature("", "date"), cell), date)
    ):
        cell = day
    if isinstance(cell, float):
        return None if math.isnan(cell) else _rounded(cell)
    if isinstance(cell, date):
        return max(cell, _FIRST_DAY)
    if isinstance(cell, int) and abs(cell) >= 10**15:
        return str(cell)
    return re.sub(r"[\x00-\x08\x0b-\x1f]", " ", cell) if isinstance(cell, str) else cell


def _rounded(number: float) -> float:
    if abs(number) < sys.float_info.min:  # A cell holds no subnormal number.
        return 0.0
    return float(_DIGITS.create_decimal(repr(max(-1e307, min(number, 1e307)))))
