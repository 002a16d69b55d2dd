"""Reads CSV and other delimited text, a block of lines at a time.

Arrow parses the blocks of a large file. The `csv` module takes small files, and any block that is not one regular row
to a line, since it can say on which line the trouble is.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

from rulegen.data.cells import text_columns
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.options import DataOptions
from rulegen.data.read.delimited.blocks import count_byte, count_lines, parse_regular
from rulegen.data.read.delimited.sniffing import Dialect, sniff
from rulegen.data.read.header import Layout, find_layout, skipped_lines, without_blank_columns
from rulegen.data.read.streams import Source
from rulegen.data.read.text_files import Text, line_error, read_lines
from rulegen.data.table import Syntax, Table, joined
from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.rules.display.wording import counted
from rulegen.rules.schema import Schema

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 24
SMALL_BYTES = 1 << 18
"""The `csv` module reads a file of this size in less time than Arrow takes to load."""

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_LEAST_TOP_LINES = 20
_MOST_FOOTER_LINES = 10


def read_delimited(
    source: Source, text: Text, options: DataOptions, schema: Schema | None, whole: bool
) -> Iterator[Table]:
    """Yields the file's rows in batches. `whole` asks for one, so that a totals row is checked against all rows."""
    skipped, delimiter = options.skip or 0, options.delimiter
    lines = _top_lines(text.stream, skipped, source.label)
    if hint := _EXCEL_HINT.fullmatch(lines[0] if lines else ""):
        skipped, delimiter = skipped or 1, delimiter or hint[1]
    dialect = sniff(lines[skipped:], delimiter)
    top, ends = dialect.top_rows(lines[skipped:])
    layout = find_layout(top, options, schema, source.label)
    line = skipped + ends[layout.first_row]
    padded = dialect.spaced or _is_padded(top[layout.first_row :])
    syntax = Syntax(options, typed=False, delimiter=dialect.delimiter, padded=padded, needs_bom=not text.is_plain)
    empty = layout.table([[] for _ in layout.names], syntax)
    parser = _Parser(text.stream, source.label, dialect, layout, empty, line)
    batches = chain([replace(empty, notes=layout.notes)], parser.batches("".join(lines[line:]).encode()))
    yield from [joined(batches)] if whole else batches


def _top_lines(stream: io.BufferedReader, skipped: int, label: str) -> list[str]:
    """The lines to skip, and enough below them to show the layout, which in a very wide table takes many bytes."""
    lines: list[str] = []
    size = 0
    while (len(lines) < skipped + _LEAST_TOP_LINES and size < BLOCK_BYTES) or len(lines) <= skipped:
        if not (more := read_lines(stream, HEAD_BYTES, label)):
            break
        lines += _lines(more)
        size += len(more)
    return lines


def _lines(block: bytes) -> list[str]:
    return io.StringIO(block.decode(), newline="").readlines()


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
        block = self._next_block(start)
        large = len(block) > SMALL_BYTES
        while block:
            notes: tuple[Note, ...] = ()
            if large and (columns := parse_regular(block, self.dialect, self.layout.width)):
                self.line += count_lines(block)
            else:
                cells, notes = self._parse_by_row(block)
                columns = text_columns(cells, self.layout.width, large)
            rows = len(columns[0])
            yield replace(
                self.empty, columns=without_blank_columns(columns, self.layout, self.label), rows=rows, notes=notes
            )
            block = self._next_block(b"")

    def _next_block(self, start: bytes) -> bytes:
        """Whole lines, and a few more if that closes a quote."""
        parts = [start, read_lines(self.stream, BLOCK_BYTES, self.label)]
        quotes = sum(count_byte(part, b'"') for part in parts)
        while quotes % 2 and len(parts) < 100 and len(parts[-1]):
            parts.append(read_lines(self.stream, 0, self.label))
            quotes += parts[-1].count(b'"')
        block = b"".join(parts)
        ends_blank = block.endswith((b"\n\n", b"\n\r\n")) and not self.stream.peek(1)
        return block.rstrip(b"\r\n") + b"\n" if ends_blank else block

    def _parse_by_row(self, block: bytes) -> tuple[list[list[str]], tuple[Note, ...]]:
        """Parses a block with the `csv` module, reading on past its end if a quoted cell does."""
        lines = _lines(block)
        beyond = map(bytes.decode, iter(lambda: read_lines(self.stream, 0, self.label), b""))
        width, rows, done = self.layout.width, [], 0
        footer: list[tuple[int, list[str]]] = []
        try:
            for row, end in self.dialect.rows(chain(lines, beyond)):
                start, done = self.line + done + 1, end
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
        return rows, skipped_lines([row for _, row in footer], "below")

    def _fitted(self, row: list[str], line: int, footer: list[tuple[int, list[str]]]) -> list[str]:
        """Pads or cuts a row to the table's width. Returns no cells for a blank line, or one that joins `footer`."""
        width = self.layout.width
        filled = max((position + 1 for position, cell in enumerate(row) if cell.strip(" \t\x1a")), default=0)
        if not filled:
            return [""] if width == 1 else []
        if filled <= width and (len(row) >= self.layout.least_cells or self.empty.syntax.options.ragged):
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
        return line_error(self.label, line, f"has {counted(len(row), 'cell')}, not {width:,}. {remedy}")

    def _malformed(self, line: int, error: csv.Error) -> RulegenError:
        if "limit" in str(error):
            problem = f"a quote that is never closed, or a cell longer than the limit of {LONGEST_CELL:,} characters"
        elif "end of data" in str(error):
            problem = "a quote that is never closed"
        else:
            problem = 'a stray quote, which joins it to later lines. Inside a quoted cell, write a quote twice ("")'
        return line_error(self.label, line, f"has {problem}.")
