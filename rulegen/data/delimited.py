"""Reads CSV and its kin, a block of lines at a time.

Arrow parses the blocks of a large file. The `csv` module takes small files, and any block that is not one regular row
to a line, since it can say on which line the trouble is. A large, regular file that is wanted whole goes to `scanning`.
"""

import csv
import io
import mmap
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from rulegen.data.cells import Column, text_columns
from rulegen.data.dialects import DELIMITERS, Dialect, sniff
from rulegen.data.layout import TOP_ROWS, Layout, find_layout, tidied, without_spare
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.numbers import are_plain, is_zero_led
from rulegen.data.options import DataOptions
from rulegen.data.streams import Source, Text, read_lines
from rulegen.data.styles import doubts_points
from rulegen.data.table import Syntax, Table, counted, name_key, quoted
from rulegen.errors import RulegenError
from rulegen.rules.schema import Schema

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 24
SMALL_BYTES = 1 << 18
"""The `csv` module reads a file of this size in less time than Arrow takes to load."""
SCAN_BYTES = 1 << 22
"""A table this large needs compiled kernels anyway, so the scanner adds no start-up time."""

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_MOST_FOOTER_LINES = 10


def read_delimited(
    source: Source, text: Text, options: DataOptions, schema: Schema | None, whole: bool
) -> Iterator[Table]:
    """`whole` allows one batch of any size, in which plain numbers are already parsed."""
    head = read_lines(text.stream, HEAD_BYTES, source.label)
    for _ in range(TOP_ROWS // 10):  # A very wide table needs more than this to show a few rows.
        head += read_lines(text.stream, 0, source.label) if head.count(b"\n") < TOP_ROWS // 10 else b""
    lines = io.StringIO(head.decode(), newline="").readlines()
    skipped, delimiter = options.skip or 0, options.delimiter
    while skipped >= len(lines) and (more := read_lines(text.stream, HEAD_BYTES, source.label)):
        lines += io.StringIO(more.decode(), newline="").readlines()
    if hint := _EXCEL_HINT.fullmatch(lines[0] if lines else ""):
        skipped, delimiter = skipped or 1, delimiter or hint[1]
    dialect = sniff(lines[skipped:], delimiter)
    top, ends = dialect.top_rows(lines[skipped:])
    layout = find_layout(top, options, schema, source.label)
    line = skipped + ends[layout.first_row]
    padded = dialect.spaced or _is_padded(top[layout.first_row :])
    syntax = Syntax(options, typed=False, delimiter=dialect.delimiter, padded=padded, unicode_mark=not text.is_plain)
    empty = Table(layout.names, [[] for _ in layout.names], 0, syntax, headerless=layout.headerless)
    parser = _Parser(text.stream, source.label, dialect, layout, empty, line)
    start = "".join(lines[line:]).encode()
    scanned = parser.scanned(len(start), top[layout.first_row :], schema) if whole else None
    yield from tidied(chain([replace(empty, notes=layout.notes)], [scanned] if scanned else parser.batches(start)))


def _is_padded(rows: list[list[str]]) -> bool:
    cells = [cell for row in rows[:20] for cell in row[1:] or row if cell]
    return 2 * sum(cell != cell.strip() for cell in cells) > len(cells)


@dataclass
class _Parser:
    stream: io.BufferedReader
    label: str
    dialect: Dialect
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
        has_quotes = b'"' in block
        if has_quotes and (not self.dialect.is_simple or block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2):
            return None
        if self.dialect.delimiter == " " or _may_hold_long_cell(block):
            return None
        columns = self._arrow_columns(block, range(self.layout.width))
        if columns is None or (has_quotes and len(columns[0]) != block.count(b"\n", 0, -1) + 1):
            return None
        self.line += len(columns[0])
        return columns

    def _arrow_columns(self, lines: bytes | memoryview, wanted: Sequence[int]) -> list[Column] | None:
        import pyarrow as pa
        import pyarrow.csv as arrow_csv

        names = list(map(str, range(self.layout.width)))
        texts = {names[position]: pa.string() for position in wanted}
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(lines),
                arrow_csv.ReadOptions(column_names=names, block_size=max(1 << 20, 2_000 * len(names))),
                arrow_csv.ParseOptions(delimiter=self.dialect.delimiter, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=texts, include_columns=list(texts)),
            )
        except pa.ArrowInvalid:
            return None
        return list(table.columns)

    def scanned(self, unread: int, top: list[list[str]], schema: Schema | None) -> Table | None:
        """All the rows of a large, regular file on disk. The last `unread` bytes taken from the stream begin them."""
        layout, stream = self.layout, self.stream
        if not isinstance(getattr(stream, "raw", None), io.FileIO) or os.fstat(stream.fileno()).st_size < SCAN_BYTES:
            return None
        top = [row for row in top if len(row) == layout.width]
        if (
            not top
            or layout.width == 1
            or layout.spare
            or self.dialect.delimiter not in DELIMITERS
            or not self.dialect.is_simple
        ):
            return None
        from rulegen.data.scanning import scan_file

        file, start = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), stream.tell() - unread
        sample = replace(self.empty, columns=text_columns(top, layout.width, large=False), rows=len(top))
        columns = scan_file(file, start, self.dialect.delimiter, layout.width, _number_columns(sample, schema))
        if columns is None:
            return None
        if left := [position for position, column in enumerate(columns) if column is None]:
            tail = file[-4_096:]
            texts = self._arrow_columns(
                memoryview(file)[start : len(file) - len(tail) + len(tail.rstrip(b"\r\n"))], left
            )
            if texts is None:
                return None
            for position, column in zip(left, texts, strict=True):
                columns[position] = column
        return replace(self.empty, columns=columns, rows=len(columns[0])) if len(set(map(len, columns))) == 1 else None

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


def _number_columns(sample: Table, schema: Schema | None) -> list[int]:
    """The columns that start as plain numbers, and whose exact text nothing will ask for."""
    options = sample.syntax.options
    features = () if schema is None else (*schema.features, schema.target)
    as_text = [*options.categorical, *",".join(options.categorical).split(","), *options.ordered]
    as_text += [feature.name for feature in features if feature.kind != "number" or feature.style]
    excluded, doubted = set(map(name_key, as_text)), doubts_points(sample, None)
    return [
        position
        for position, (name, cells) in enumerate(zip(sample.names, sample.columns, strict=True))
        if options.decimal != "comma" and name_key(name) not in excluded
        if are_plain(set(cells) - {""}, doubted) and not any(" " in cell or is_zero_led(cell) for cell in cells[:20])
    ]


def _may_hold_long_cell(block: bytes) -> bool:
    step = LONGEST_CELL // 2
    return any(block.find(b"\n", start, start + step) < 0 for start in range(0, len(block) - step, step))
