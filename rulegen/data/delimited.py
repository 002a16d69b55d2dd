"""Reads CSV and its kin, a block of lines at a time.

Arrow parses the blocks of a large file. The `csv` module takes small files, and any block that is not one regular row
to a line, since it can say on which line the trouble is.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from rulegen.data.cells import Column, text_columns
from rulegen.data.layout import TOP_ROWS, Layout, find_layout, tidied, without_spare
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.numbers import UNREADABLE, read_number
from rulegen.data.options import DataOptions
from rulegen.data.streams import Source, Text, read_lines
from rulegen.data.table import Syntax, Table, counted, quoted
from rulegen.errors import RulegenError
from rulegen.rules.schema import Schema

HEAD_BYTES = 1 << 18
BLOCK_BYTES = 1 << 24
SMALL_BYTES = 1 << 18
"""The `csv` module reads a file of this size in less time than Arrow takes to load."""

_DELIMITERS = "\t;|,"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_MOST_FOOTER_LINES = 10


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    spaced: bool = False
    """A space follows each delimiter, and so may come before a quote."""
    strict: bool = True
    """Nothing comes between a closing quote and the delimiter."""

    def reader(self, lines: Iterator[str]) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=self.strict)


def read_delimited(source: Source, text: Text, options: DataOptions, schema: Schema | None) -> Iterator[Table]:
    head = read_lines(text.stream, HEAD_BYTES, source.label)
    for _ in range(TOP_ROWS // 10):  # A very wide table needs more than this to show a few rows.
        head += read_lines(text.stream, 0, source.label) if head.count(b"\n") < TOP_ROWS // 10 else b""
    lines = io.StringIO(head.decode(), newline="").readlines()
    skipped, delimiter = options.skip or 0, options.delimiter
    while skipped >= len(lines) and (more := read_lines(text.stream, HEAD_BYTES, source.label)):
        lines += io.StringIO(more.decode(), newline="").readlines()
    if hint := _EXCEL_HINT.fullmatch(lines[0] if lines else ""):
        skipped, delimiter = skipped or 1, delimiter or hint[1]
    dialect = _sniff(lines[skipped:], delimiter)
    top, ends = _top_rows(lines[skipped:], dialect)
    layout = find_layout(top, options, schema, source.label)
    line = skipped + ends[layout.first_row]
    padded = dialect.spaced or _is_padded(top[layout.first_row :])
    syntax = Syntax(options, typed=False, delimiter=dialect.delimiter, padded=padded, unicode_mark=not text.is_plain)
    empty = Table(layout.names, [[] for _ in layout.names], 0, syntax, headerless=layout.headerless)
    parser = _Parser(text.stream, source.label, dialect, layout, empty, line)
    yield from tidied(chain([replace(empty, notes=layout.notes)], parser.batches("".join(lines[line:]).encode())))


def _top_rows(lines: list[str], dialect: _Dialect) -> tuple[list[list[str]], list[int]]:
    """The first rows, read leniently, and the number of lines before each."""
    reader = replace(dialect, strict=False).reader(iter(lines))
    rows, ends = [], [0]
    try:
        for row in islice(reader, TOP_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        if not rows:
            raise RulegenError(
                f"The first line has a cell longer than the limit of {LONGEST_CELL:,} characters."
            ) from None
    return rows, ends


def _sniff(lines: list[str], delimiter: str | None) -> _Dialect:
    """The delimiter that cuts the most rows into the same number of cells.

    `csv.Sniffer` is misled by titles and by decimal commas, and fails on a single column.
    """

    def regularity(candidate: str) -> tuple[bool, float, bool]:
        rows = [row for row in _top_rows(lines, _Dialect(candidate, spaced=candidate != " "))[0] if any(row)]
        width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1], default=(1, 0))
        # Under a one-word header, 1,5 and 2,25 are one column.
        decimals = (
            candidate == ","
            and width == 2
            and len(rows[0]) == 1
            and all(read_number(",".join(row)) != UNREADABLE for row in rows[1:])
        )
        split = sum(len(row) > 1 for row in rows)
        return 2 * split >= len(rows) > 0 and not decimals, count / max(len(rows), 1) * (width > 1), not decimals

    if delimiter is None:
        scores = {
            candidate: regularity(candidate)
            for candidate in _DELIMITERS
            if any(candidate in line for line in lines[:50])
        }
        delimiter = max(scores, key=scores.__getitem__, default=",")
        if scores and not scores[delimiter][0]:
            delimiter = "," if scores.get(",", (True,) * 3)[2] else ";"
    sample = "".join(lines[:TOP_ROWS])
    mark = re.escape(delimiter)
    spaced = delimiter == " " or (sample.count(f'{delimiter} "') > sample.count(f'{delimiter}"') and delimiter != "\t")
    return _Dialect(delimiter, spaced, strict=not re.search(f'[^{mark}"\\s]" +{mark}', sample))


def _is_padded(rows: list[list[str]]) -> bool:
    cells = [cell for row in rows[:20] for cell in row[1:] or row if cell]
    return 2 * sum(cell != cell.strip() for cell in cells) > len(cells)


@dataclass
class _Parser:
    stream: io.BufferedReader
    label: str
    dialect: _Dialect
    layout: Layout
    empty: Table
    line: int
    """The lines read so far."""

    def batches(self, start: bytes) -> Iterator[Table]:
        block = start + read_lines(self.stream, BLOCK_BYTES, self.label)
        large = len(block) > SMALL_BYTES
        while block:
            if block.endswith((b"\n\n", b"\n\r\n")) and not self.stream.peek(1):
                block = block.rstrip(b"\r\n") + b"\n"
            columns = self._regular(block) if large else None
            notes: tuple[str, ...] = ()
            if columns is None:
                cells, notes = self._irregular(block)
                columns = text_columns(cells, self.layout.width, large)
            rows = len(columns[0])
            yield replace(self.empty, columns=without_spare(columns, self.layout, self.label), rows=rows, notes=notes)
            block = read_lines(self.stream, BLOCK_BYTES, self.label)

    def _regular(self, block: bytes) -> list[Column] | None:
        """The columns of a block in which every line is a whole row; None for any other block."""
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        has_quotes = b'"' in block
        if has_quotes and (
            self.dialect.spaced or not self.dialect.strict or block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
        ):
            return None
        if self.dialect.delimiter == " " or _may_hold_long_cell(block):
            return None
        names = list(map(str, range(self.layout.width)))
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(block),
                arrow_csv.ReadOptions(column_names=names, block_size=max(1 << 20, 2_000 * len(names))),
                arrow_csv.ParseOptions(
                    delimiter=self.dialect.delimiter, quote_char='"' if has_quotes else False, ignore_empty_lines=False
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=not block.isascii()
                ),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes and table.num_rows != block.count(b"\n", 0, -1) + 1:
            return None
        self.line += table.num_rows
        return list(table.columns)

    def _irregular(self, block: bytes) -> tuple[list[list[str]], tuple[str, ...]]:
        """Reads on past the block's end if a quoted cell does."""
        lines = io.StringIO(block.decode(), newline="").readlines()
        beyond = map(bytes.decode, iter(lambda: read_lines(self.stream, 0, self.label), b""))
        reader = self.dialect.reader(chain(lines, beyond))
        width, rows, done = self.layout.width, [], 0
        footer: list[tuple[int, list[str]]] = []
        try:
            for row in reader:
                start, done = self.line + done + 1, reader.line_num
                if not self.dialect.strict and self.line + done > start:
                    raise csv.Error("unexpected end of data")
                if len(row) != width:
                    row = self._fitted(row, start, footer)
                if row:
                    if footer and any(row):
                        raise self._ragged(*footer[0])
                    rows.append(row)
                if done >= len(lines) and not footer:
                    break
        except csv.Error as error:
            raise self._malformed(self.line + done + 1, error) from None
        self.line += done
        notes = [
            f"Skipped {counted(len(footer), 'line')} below the table, from {quoted(row[0])}." for _, row in footer[:1]
        ]
        return rows, tuple(notes)

    def _fitted(self, row: list[str], line: int, footer: list[tuple[int, list[str]]]) -> list[str]:
        """A row of another length made to fit; or no cells, for a line that is blank or may be a footnote."""
        width = self.layout.width
        filled = max((position + 1 for position, cell in enumerate(row) if cell.strip(" \t\x1a")), default=0)
        if not filled:
            return [""] if width == 1 else []
        needed = max(position for position in range(width) if position not in self.layout.spare) + 1
        if filled <= width and (len(row) >= needed or self.empty.syntax.options.ragged):
            return (row + [""] * width)[:width]
        if len(row) > 1 or len(footer) == _MOST_FOOTER_LINES:
            raise self._ragged(*(footer[0] if footer else (line, row)))
        footer.append((line, row))
        return []

    def _ragged(self, line: int, row: list[str]) -> RulegenError:
        width = len(self.layout.names)
        remedy = (
            "Pass --ragged if its last cells are missing."
            if len(row) < width
            else (f"Put quotes round a cell that holds {self.dialect.delimiter!r}, or check --delimiter and --skip.")
        )
        return RulegenError(f"Line {line:,} of {self.label} has {counted(len(row), 'cell')}, not {width:,}. {remedy}")

    def _malformed(self, line: int, error: csv.Error) -> RulegenError:
        if "limit" in str(error):
            problem = f"a quote that is never closed, or a cell longer than the limit of {LONGEST_CELL:,} characters"
        elif "end of data" in str(error):
            problem = "a quote that is never closed"
        else:
            problem = 'a stray quote. Inside a quoted cell, write a quote twice ("")'
        return RulegenError(f"Line {line:,} of {self.label} has {problem}.")


def _may_hold_long_cell(block: bytes) -> bool:
    step = LONGEST_CELL // 2
    return any(block.find(b"\n", start, start + step) < 0 for start in range(0, len(block) - step, step))
