"""Writes a table back out with columns added, a batch at a time."""

import codecs
import json
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from rulegen.data.arrow_arrays import characters, number_array, text_array
from rulegen.data.cells import Column, Levels, cells_of, holds_durations, is_arrow_text, levels_of, plain
from rulegen.data.infer.numbers import is_number
from rulegen.data.table import Table, name_key, one_line
from rulegen.errors import RulegenError
from rulegen.files import FilePath, write_atomically
from rulegen.rules.schema import text_of

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_UNWRITABLE = re.compile(r"\.(xls[xmb]?|ods|json|arff|arrow|feather|html|gz|bz2|xz|zst|lz4|zip)")


class TableWriter:
    """Takes batches that all have the same columns. Subclasses give them a format."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.names: list[str] = []
        self.notes: list[str] = []

    def write(self, table: Table, added: Mapping[str, Column]) -> None:
        """Writes the table's cells as they were read, followed by the added columns."""
        if not self.names:
            self.names = self._free_names(table.names, list(added))
            self.start(table)
        self.write_rows(list(table.columns), list(added.values()), table)

    def start(self, table: Table) -> None:
        """Called before the first rows."""

    def write_rows(self, given: list[Column], added: list[Column], table: Table) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Called after the last rows."""

    def _free_names(self, given: Sequence[str], added: list[str]) -> list[str]:
        """The output's column names. An added name gets a number if it clashes with another, ignoring case."""
        names, taken = list(given), set(map(name_key, given))
        for wanted in added:
            name, number = wanted, 1
            while name_key(name) in taken or name in names:
                number += 1
                name = f"{wanted}_{number}"
            if name != wanted:
                self.notes.append(f"The input already has a column {wanted!r}, so the new one is {name!r}.")
            names.append(name)
        return names


@contextmanager
def write_table(path: FilePath | None) -> Iterator[TableWriter]:
    """A writer to a file, in the format of its extension, or for None and "-" to standard output as CSV."""
    suffix = Path(path or "").suffix.lower()
    if _UNWRITABLE.fullmatch(suffix):
        raise RulegenError(f"Cannot write {suffix} files. Choose .csv, .tsv, .parquet or .jsonl.")
    with ExitStack() as stack:
        to_file = path is not None and str(path) != "-"
        sys.stdout.flush()
        stream = stack.enter_context(write_atomically(path or "")) if to_file else sys.stdout.buffer
        writer: TableWriter
        if suffix in (".parquet", ".pq"):
            writer = _Parquet(stream)
        elif suffix in (".jsonl", ".ndjson"):
            writer = _JsonLines(stream)
        else:
            writer = _Delimited(stream, suffix, to_file)
        stack.callback(writer.close)
        yield writer
        stream.flush()


def inert(text: str) -> str:
    """Escapes text that a spreadsheet would run as a formula. Negative numbers and lone signs are left alone."""
    start = text.lstrip(" ")
    if not start.startswith(_FORMULA_STARTS) or len(start) == 1 or is_number(start):
        return text
    return "'" + text


class _Delimited(TableWriter):
    def __init__(self, stream: IO[bytes], suffix: str, to_file: bool) -> None:
        super().__init__(stream)
        self.suffix, self.to_file = suffix, to_file
        self.delimiter, self.decimal_comma = ",", False

    def start(self, table: Table) -> None:
        syntax = table.syntax
        self.delimiter = "\t" if self.suffix in (".tsv", ".tab") else syntax.delimiter
        if self.suffix == ".csv" and self.delimiter in "\t ":
            self.delimiter = ","
        self.decimal_comma = syntax.options.decimal == "comma" or "comma" in syntax.styles.values()
        if self.to_file and syntax.needs_bom:
            self.stream.write(codecs.BOM_UTF8)
        names = [*table.names, *map(inert, self.names[len(table.names) :])]
        self.stream.write(f"{self.delimiter.join(self._quoted(text_array(names)).to_pylist())}\n".encode())

    def write_rows(self, given: list[Column], added: list[Column], table: Table) -> None:
        import pyarrow.compute as pc

        texts = [*(self._texts(column, False) for column in given), *(self._texts(column, True) for column in added)]
        delimiter, line_end, nothing = text_array([self.delimiter, "\n", ""])
        texts[-1] = pc.binary_join_element_wise(texts[-1], line_end, nothing, null_handling="replace")
        lines = pc.binary_join_element_wise(*texts, delimiter, null_handling="replace")
        for chunk in getattr(lines, "chunks", [lines]):
            self.stream.write(characters(chunk).data)

    def _texts(self, column: Column, added: bool) -> Any:
        """A column as Arrow text, quoted where it must be."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if isinstance(column, np.ndarray) and column.dtype.kind in "fiu":
            column = pa.chunked_array([number_array(column)])
        kind = getattr(column, "type", pa.null())
        is_temporal = pa.types.is_temporal(kind) and not holds_durations(column)  # Arrow writes those with no unit.
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or is_temporal:
            column = column.cast(pa.string())
            column = pc.replace_substring(column, ".", ",") if added and self.decimal_comma else column
        elif added or not is_arrow_text(column):
            levels = column if isinstance(column, Levels) else levels_of([*map(_cell_text, cells_of(column))])
            texts = [_cell_text(cell) for cell in levels.cells]
            quoted = self._quoted(text_array([*(map(inert, texts) if added else texts), ""]))
            return quoted.take(number_array(np.where(levels.codes < 0, len(texts), levels.codes.astype(np.int64))))
        return self._quoted(column.cast(pa.string()))

    def _quoted(self, column: Any) -> Any:
        import pyarrow.compute as pc

        special = [mark.encode() for mark in (self.delimiter, '"', "\n", "\r")]
        chunks = getattr(column, "chunks", [column])
        if not any(mark in text for text in map(bytes, map(characters, chunks)) for mark in special):
            return column
        quote, nothing = text_array(['"', ""])
        wrapped = pc.binary_join_element_wise(quote, pc.replace_substring(column, '"', '""'), quote, nothing)
        return pc.if_else(pc.match_substring_regex(column, f'[\\x{ord(self.delimiter):02x}"\\n\\r]'), wrapped, column)


class _JsonLines(TableWriter):
    def write_rows(self, given: list[Column], added: list[Column], table: Table) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
        columns = [[_json_cell(cell) for cell in cells_of(column)] for column in (*given, *added)]
        lines = (encode(dict(zip(self.names, row, strict=True))) + "\n" for row in zip(*columns, strict=True))
        self.stream.write("".join(lines).encode(errors="backslashreplace"))


class _Parquet(TableWriter):
    file: Any = None

    def write_rows(self, given: list[Column], added: list[Column], table: Table) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        batch = pa.table([_arrow_array(column) for column in (*given, *added)], names=self.names)
        try:
            self.file = self.file or pq.ParquetWriter(self.stream, batch.schema)
            self.file.write_table(batch.cast(self.file.schema))
        except pa.ArrowException as error:
            raise RulegenError(
                f"Parquet cannot hold a column's cells ({one_line(error)}). Write .csv instead."
            ) from None

    def close(self) -> None:
        if self.file:
            self.file.close()


def _cell_text(cell: Any) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    cell = plain(cell)
    return "" if cell is None else text_of(cell) if isinstance(cell, bool | float) else str(cell)


def _json_cell(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def _arrow_array(column: Column) -> Any:
    import pyarrow as pa

    if isinstance(column, Levels):
        return _arrow_array(list(column.cells)).take(pa.array(column.codes, mask=column.codes < 0))
    if not isinstance(column, list | np.ndarray):
        return column
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return text_array([_cell_text(cell) for cell in column])
    return array.cast(pa.string()) if pa.types.is_null(array.type) else array
