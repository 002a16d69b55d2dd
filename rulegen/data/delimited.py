"""Reads CSV and its kin, a block of lines at a time.

Arrow parses the blocks of a large file. The `csv` module takes small files, and any block that is not one regular row
to a line, since it can say on which line the trouble is.
"""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from rulegen.data.casting import are_plain
from rulegen.data.cells import Column, levels_of, numbers_of, text_columns
from rulegen.data.dialects import Dialect, sniff
from rulegen.data.filler import tidied
from rulegen.data.layout import TOP_ROWS, Layout, find_layout, without_spare
from rulegen.data.limits import LONGEST_CELL
from rulegen.data.options import DataOptions
from rulegen.data.streams import Source, Text, read_lines
from rulegen.data.table import Syntax, Table, name_key, quoted
from rulegen.errors import RulegenError
from rulegen.rules.schema import Schema
from rulegen.rules.wording import counted
from rulegen.threads import thread_map

HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 24
SMALL_BYTES = 1 << 18
"""The `csv` module reads a file of this size in less time than Arrow takes to load."""
WHOLE_BYTES = 1 << 22

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_MOST_FOOTER_LINES = 10


def read_delimited(
    source: Source, text: Text, options: DataOptions, schema: Schema | None, whole: bool
) -> Iterator[Table]:
    """`whole` allows one batch of any size, in which plain numbers are already parsed."""
    head = read_lines(text.stream, HEAD_BYTES, source.label)
    for _ in range(TOP_ROWS // 10 - head.count(b"\n")):  # A very wide table needs more to show a few rows.
        head += read_lines(text.stream, 0, source.label) if len(head) < BLOCK_BYTES else b""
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
    table = parser.whole(len(start), top[layout.first_row :], schema) if whole else None
    yield from tidied(chain([replace(empty, notes=layout.notes)], [table] if table else parser.batches(start)))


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
            columns = self._regular(block) if large else None
            notes: tuple[str, ...] = ()
            if columns is None:
                cells, notes = self._irregular(block)
                columns = text_columns(cells, self.layout.width, large)
            rows = len(columns[0])
            yield replace(self.empty, columns=without_spare(columns, self.layout, self.label), rows=rows, notes=notes)
            block = self._next_block(b"")

    def _next_block(self, start: bytes) -> bytes:
        """Whole lines, and a few more if that closes a quote."""
        parts = [start, read_lines(self.stream, BLOCK_BYTES, self.label)]
        quotes = sum(_count(part, b'"') for part in parts if b'"' in part)
        while quotes % 2 and len(parts) < 100 and len(parts[-1]):
            parts.append(read_lines(self.stream, 0, self.label))
            quotes += parts[-1].count(b'"')
        block = b"".join(parts)
        ends_blank = block.endswith((b"\n\n", b"\n\r\n")) and not self.stream.peek(1)
        return block.rstrip(b"\r\n") + b"\n" if ends_blank else block

    def _regular(self, block: bytes, types: Sequence[str] = ()) -> list[Column] | None:
        """The columns of a block of whole, regular rows, as text or as `types`; None for any other block."""
        has_quotes, lines = b'"' in block, _count(block, b"\n") + (not block.endswith(b"\n"))
        if (has_quotes and self.dialect.spaced) or self.dialect.delimiter == " " or _may_hold_long_cell(block):
            return None
        if (lines + (b"\r" in block and _count(block, b"\r"))) * self.layout.width > 4 * len(block):
            return None  # Mostly blank lines, of which Arrow would make whole rows.
        types = types or ["text"] * self.layout.width
        ends_whole = not block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
        columns = _parse(block, self.dialect.delimiter, types, multiline=False) if ends_whole else None
        if has_quotes and (columns is None or len(columns[0]) != lines):
            # Some cell has a line break. Arrow cannot tell that from a quote left open, which would swallow rows.
            is_sound = self.dialect.quotes_are_sound(block)
            columns = _parse(block, self.dialect.delimiter, types, multiline=True) if is_sound else None
        self.line += lines if columns else 0
        return columns

    def whole(self, unread: int, top: list[list[str]], schema: Schema | None) -> Table | None:
        """All the rows of a large, regular file on disk, typed as they are parsed, which spares a copy as text.

        The rows begin with the last `unread` bytes taken from the stream.
        """
        layout, stream = self.layout, self.stream
        top = [row for row in top if len(row) == layout.width]
        if not isinstance(getattr(stream, "raw", None), io.FileIO) or not top or layout.width == 1 or layout.spare:
            return None
        resume, size = stream.tell(), os.fstat(stream.fileno()).st_size
        if size < WHOLE_BYTES:
            return None
        stream.seek(max(size - 4_096, resume - unread))
        tail = stream.read()
        stream.seek(resume - unread)
        block = stream.read(size - len(tail) + len(tail.rstrip(b"\r\n")) - stream.tell())
        stream.seek(resume)
        sample = replace(self.empty, columns=text_columns(top, layout.width, large=False), rows=len(top))
        columns = self._regular(block, _likely_types(sample, schema))
        return None if columns is None else replace(self.empty, columns=columns, rows=len(columns[0]))

    def _irregular(self, block: bytes) -> tuple[list[list[str]], tuple[str, ...]]:
        """Reads on past the block's end if a quoted cell does."""
        lines = io.StringIO(block.decode(), newline="").readlines()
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
        return RulegenError(f"Line {line:,} of {self.label} has {counted(len(row), 'cell')}, not {width:,}. {remedy}")

    def _malformed(self, line: int, error: csv.Error) -> RulegenError:
        if "limit" in str(error):
            problem = f"a quote that is never closed, or a cell longer than the limit of {LONGEST_CELL:,} characters"
        elif "end of data" in str(error):
            problem = "a quote that is never closed"
        else:
            problem = 'a stray quote, which joins it to later lines. Inside a quoted cell, write a quote twice ("")'
        return RulegenError(f"Line {line:,} of {self.label} has {problem}.")


def _likely_types(sample: Table, schema: Schema | None) -> list[str]:
    """Each column's type for `_parse`. Whole numbers stay text, since a later row may show them to be codes."""
    options = sample.syntax.options
    features = () if schema is None else (*schema.features, schema.target)
    as_text = [*options.categorical, *",".join(options.categorical).split(","), *options.ordered]
    as_text += [feature.name for feature in features if feature.kind != "number" or feature.style]
    excluded, types = set(map(name_key, as_text)), []
    for name, cells in zip(sample.names, sample.columns, strict=True):
        distinct = set(cells) - {""}
        if 2 * len(distinct) <= len(cells):
            types.append("levels")
        elif name_key(name) not in excluded and are_plain(sample, distinct, None):
            types.append("number" if any(float(cell) % 1 > 0 for cell in distinct) else "text")
        else:
            types.append("text")
    return types


def _parse(lines: bytes, delimiter: str, types: Sequence[str], multiline: bool) -> list[Column] | None:
    """Columns of "text", of "levels" or of "number"; None if a row or a cell does not fit."""
    import pyarrow as pa
    import pyarrow.csv as arrow_csv

    kinds = {"text": pa.string(), "levels": pa.dictionary(pa.int32(), pa.string()), "number": pa.float64()}
    typed = {str(position): kinds[kind] for position, kind in enumerate(types)}
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(lines),
            arrow_csv.ReadOptions(column_names=list(typed), block_size=max(1 << 20, 2_000 * len(typed))),
            arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=multiline),
            arrow_csv.ConvertOptions(column_types=typed, null_values=[""]),
        )
    except pa.ArrowInvalid:
        return None

    def unpacked(position: int) -> Column:
        column, kind = table.column(position), types[position]
        if kind == "levels":
            return replace(levels_of(column), declared="")
        return numbers_of(column) if kind == "number" else column

    return thread_map(unpacked, range(len(types)), None if "levels" in types or "number" in types else 1)


def _count(block: bytes, byte: bytes) -> int:
    """Several times faster than `bytes.count`."""
    codes, step = np.frombuffer(block, np.uint8), 1 << 19
    return sum(int(np.count_nonzero(codes[start : start + step] == byte[0])) for start in range(0, len(codes), step))


def _may_hold_long_cell(block: bytes) -> bool:
    step = LONGEST_CELL // 2
    return any(block.find(b"\n", start, start + step) < 0 for start in range(0, len(block) - step, step))
