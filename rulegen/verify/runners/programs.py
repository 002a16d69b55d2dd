"""Compiles and runs exported code with a small driver, as the target's `[verify]` table says.

The driver reads one cell a line and writes one answer a line: the label, the rule id, then the probabilities.
A cell or a label is `-` if missing, `x` and hexadecimal UTF-8 for text, `d` and a date, `true`, `false` or a number.
Where the export stops on a row, the line is `!` and the error's message as such text.
"""

import json
import math
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import date
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from rulegen.errors import RulegenError
from rulegen.export.inputs import Input, inputs_of
from rulegen.export.literals import EXACT_INTEGERS
from rulegen.export.scoring import scoring_of
from rulegen.export.targets import Target
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import ISO_DATE, Feature, Unseen, read_cell, text_of
from rulegen.verify.answers import Case, NotChecked, Stop, plain_columns
from rulegen.verify.rows import REMEMBERED, Rows, column_of, each_cell, zipped

_CELLS = "cells.txt"
_CELLS_AT_ONCE = 100_000


class Program:
    """Builds and runs exports in one programming language, with its own toolchain."""

    def __init__(self, target: Target) -> None:
        self.target, self.settings = target, target["verify"]
        self.warnings = ""
        """The compiler's stderr from the latest build."""
        for command in (self.settings.get("build"), self.settings["run"]):
            if command and "{" not in command[0] and not shutil.which(command[0]):
                raise NotChecked(f"{command[0]} is not installed")

    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> Rows:
        """Converts the rows' cells to the types that the language takes."""
        if self.target["cells"] != "typed":
            return plain_columns(model, rows)
        columns = {}
        for column in inputs_of(model, self.target, {}).values():
            typed, name = partial(_typed_cell, column, self.target["text_types"]), column.feature.name
            columns[name] = list(each_cell(typed, column_of(rows, name)))
        return Rows(columns, len(rows))

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]:
        """Returns each case's answers, and raises if an export stops on some row."""
        results = self.attempts(cases)
        if stop := next((each for result in results for each in result if isinstance(each, Stop)), None):
            raise RulegenError(f"The driver failed: {stop.reason}")
        return [[each for each in result if isinstance(each, Answer)] for result in results]

    def attempts(self, cases: Sequence[Case]) -> list[list[Answer | Stop]]:
        """Returns each row's outcome. The cases are built and run as one program, so their names must differ."""
        with tempfile.TemporaryDirectory(prefix="rulegen-") as folder:
            self._build(cases, Path(folder))
            with open(Path(folder, _CELLS), "rb") as cells:
                printed = self._call(self.settings["run"], Path(folder), cells=cells).stdout
        answers = map(lru_cache(REMEMBERED)(_answer), filter(None, printed.decode().splitlines()))
        results = [[answer for _, answer in zip(case.rows, answers, strict=False)] for case in cases]
        if list(map(len, results)) != [len(case.rows) for case in cases] or next(answers, None):
            raise RulegenError("It did not give one answer for each row.")
        return results

    def _build(self, cases: Sequence[Case], folder: Path) -> None:
        """Writes and builds the exports and their driver in the folder, with a file for its standard input."""
        files, described, sources, longest = dict(self.settings.get("files", {})), [], [], 0
        for number, case in enumerate(cases, 1):
            name, module = case.name or self.name_in(case.code), f"case{number}"
            inputs = list(inputs_of(case.model, self.target.named(name), case.rename or {}).values())
            longest = max(longest, self._write_cells(case.rows, inputs, folder / _CELLS))
            sources.append(self.settings["source"].format(name=name, module=module))
            files[sources[-1]] = case.code
            described.append({"name": name, "module": module, "inputs": inputs, **self._described(case, inputs)})
        context = {"cases": described, "longest_cell": longest}
        files[self.settings["driver"]] = self.target.render(self.settings["driver"] + ".j2", context)
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(text.encode())
        if "build" in self.settings:
            self.warnings = self._call(self.settings["build"], folder, sources).stderr.decode(errors="replace")

    def _write_cells(self, rows: Sequence[Row], inputs: Sequence[Input], path: Path) -> int:
        """Adds the rows to the file, a cell to a line, and returns the length of the longest line."""
        columns = (each_cell(self._cell_token, column_of(rows, column.feature.name)) for column in inputs)
        tokens, longest = chain.from_iterable(zipped(columns, len(rows))), 0
        with open(path, "ab") as file:
            while batch := list(islice(tokens, _CELLS_AT_ONCE)):
                file.write("\n".join([*batch, ""]).encode())
                longest = max(longest, *map(len, batch))
        return longest

    def name_in(self, code: str) -> str:
        return self._found("name_pattern", code) or str(self.target["name"])

    def _described(self, case: Case, inputs: Sequence[Input]) -> dict[str, Any]:
        scoring, runs = scoring_of(case.model), case.keys or [(len(case.rows), {})]
        return {
            "package": self._found("package_pattern", case.code),
            "scoring": scoring,
            "detailed": bool(scoring.classes) or not scoring.ensemble,
            "stale": case.model.stale,
            "rows": len(case.rows),
            "batches": [([keys.get(c.feature.name, c.name) for c in inputs], count) for count, keys in runs],
        }

    def _cell_token(self, cell: Any) -> str:
        as_bits = isinstance(cell, float) and self.settings.get("exact_doubles")
        return str(struct.unpack("<q", struct.pack("<d", cell))[0]) if as_bits else _token(cell)

    def _found(self, pattern: str, code: str) -> str | None:
        found = re.search(self.settings.get(pattern, "(?!)"), code, re.M)
        return found[1] if found else None

    def _call(
        self, command: list[str], folder: Path, sources: Sequence[str] = (), cells: IO[bytes] | int = subprocess.DEVNULL
    ) -> subprocess.CompletedProcess[bytes]:
        known = {"python": sys.executable, "folder": folder}
        words = [word for part in command for word in (sources if part == "{sources}" else [part.format(**known)])]
        done = subprocess.run(words, cwd=folder, stdin=cells, capture_output=True, check=False)
        if done.returncode:
            message = (done.stderr or done.stdout).decode(errors="replace").replace(f"{folder}/", "").strip()
            lines = (message or "no message").splitlines()
            cause = next((line for line in lines if re.search(r"error(:|\[| [CT]S\d)|Error:|\.go:\d", line)), lines[-1])
            raise RulegenError(f"{Path(words[0]).name} failed: {cause.strip()[:300]}")
        return done


def _typed_cell(column: Input, text_types: Sequence[str], cell: Any) -> Any:
    """Converts a cell to its field's type. One that does not fit, such as "maybe" for a boolean, becomes missing."""
    value = read_cell(column.feature, cell)
    if isinstance(cell, str) and column.type in text_types:
        return cell
    if column.type == "text":
        return None if value is None else text_of(cell)
    if column.type == "number" and isinstance(cell, float):
        return cell
    own_type = {"integer": int, "day": date}.get(column.type)
    if type(cell) is own_type and not (isinstance(cell, int) and abs(cell) >= EXACT_INTEGERS):
        return cell
    return _unseen_value(column, text_of(cell).strip(" ")) if isinstance(value, Unseen) else value


def _unseen_value(column: Input, text: str) -> int | date | None:
    if column.type == "day" and ISO_DATE.fullmatch(text):
        day = read_cell(Feature("", "date"), text)
        return day if isinstance(day, date) else None
    return int(text) if column.type == "integer" and re.fullmatch("0|-?[1-9][0-9]{0,14}", text) else None


def _token(cell: Any) -> str:
    if isinstance(cell, str):
        return "x" + cell.encode("utf-8", "surrogatepass").hex()
    if type(cell) is float and math.isfinite(cell):  # As JSON has it, in a fifth of the time.
        return repr(cell)
    return "-" if cell is None else f"d{cell}" if isinstance(cell, date) else json.dumps(cell)


def _answer(line: str) -> Answer | Stop:
    try:
        if line.startswith("!x"):
            return Stop(bytes.fromhex(line[2:]).decode(errors="replace") or "It aborted.")
        label, rule, *shares = line.split(" ")
        value = bytes.fromhex(label[1:]).decode(errors="replace") if label[0] == "x" else json.loads(label)
        return Answer(value, tuple(map(float, shares)), None if rule == "-" else int(rule))
    except (ValueError, IndexError):
        raise RulegenError(f"It printed something that is no answer: {line[:80]!r}.") from None
