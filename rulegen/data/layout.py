"""Finds the table in a grid of cells: its header below any title, and its rows among blanks and totals."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from rulegen.data.cells import Column, cells_of, is_arrow_text, levels_of, take, text_array
from rulegen.data.dates import read_date
from rulegen.data.frames import unnamed_columns
from rulegen.data.gaps import NO_NUMBER
from rulegen.data.numbers import UNREADABLE, read_number
from rulegen.data.options import DataOptions
from rulegen.data.table import Table, check_names, check_width, counted, name_key, numbered_name, quoted
from rulegen.errors import RulegenError
from rulegen.rules.flat import Array
from rulegen.rules.schema import Schema, is_null, text_of

Row = Sequence[str]

TOP_ROWS = 200
"""The rows that are looked at to find the header."""

_MOST_TITLE_ROWS = 30
_TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt(summe|ergebnis)?|totaa?le?|somme|итого|合计|合計)\W*", re.I
)


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...]
    first_row: int
    """The position of the first row of data."""
    headerless: bool
    spare: frozenset[int]
    """Columns with no name and no cells, as a separator at the end of each line makes."""
    notes: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.names) + len(self.spare)

    @cached_property
    def least_cells(self) -> int:
        """The length of a row that stops after the last named column."""
        return max(set(range(self.width)) - self.spare) + 1


def find_layout(top: Sequence[Row], options: DataOptions, schema: Schema | None, label: str) -> Layout:
    """`top` is the first rows as text, after those that the user said to skip."""
    check_width(max(map(len, top), default=0), label)
    rows = {position: [cell.strip() for cell in row] for position, row in enumerate(top) if any(map(str.strip, row))}
    if not rows:
        raise RulegenError(f"{label} is empty.")
    known = _known_names(options, schema)
    start = min(rows) if options.skip is not None else _first_row(rows, known)
    head, body = rows[start], [row for position, row in rows.items() if position > start]
    titles = [row for position, row in rows.items() if position < start]
    notes = []
    if titles:
        notes.append(f"Skipped {counted(len(titles), 'line')} above the table, from {quoted(max(titles[0], key=len))}.")

    headed = options.header if options.header is not None else _is_header(head, body, known, schema, label)
    lengths = [len(row) for row in body] or [len(head)]
    usual = max(sorted(set(lengths)), key=lengths.count)
    if (
        headed
        and usual == len(head) + 1
        and all(len(row) == usual and row[-1] for row in body)
        and _are_row_names(body)
    ):
        head = ["", *head]  # R writes no name above its row names.
    head = head + [""] * (usual - len(head)) * all(not any(row[len(head) :]) for row in body)
    spare = frozenset(j for j, cell in enumerate(head) if not cell and not any(row[j] for row in body if j < len(row)))
    if not headed:
        spare = frozenset(range(max(set(range(len(head))) - spare) + 1, len(head)))
        return Layout(unnamed_columns(len(head) - len(spare), schema, label), start, True, spare, tuple(notes))
    names = [cell for j, cell in enumerate(head) if j not in spare]
    names = [cell or numbered_name(position) for position, cell in enumerate(names)]
    names = _numbered_duplicates(names) if options.number_duplicates else names
    checked = check_names(names, label, "Rename one, or pass --number-duplicates.")
    return Layout(checked, start + 1, False, spare, tuple(notes))


def _numbered_duplicates(names: list[str]) -> list[str]:
    """A second `price` becomes `price_2`, or the next number that no column has."""
    taken, last, unique = set(names), dict[str, int](), []
    for name in names:
        if name in last:
            last[name] = next(number for number in count(last[name] + 1) if f"{name}_{number}" not in taken)
            unique.append(f"{name}_{last[name]}")
        else:
            last[name] = 1
            unique.append(name)
    return unique


def _known_names(options: DataOptions, schema: Schema | None) -> set[str]:
    if schema is None:
        return set() if options.target is None else {name_key(options.target)}
    return {name_key(feature.name) for feature in (*schema.features, schema.target)}


def _are_row_names(body: list[list[str]]) -> bool:
    return len(body) > 2 and [row[0] for row in body] == [str(number + 1) for number in range(len(body))]


def _is_value(cell: str) -> bool:
    return cell[-1:] not in ("f", "y", "F") and (read_number(cell) != UNREADABLE or read_date(cell) != UNREADABLE)


def _first_row(rows: dict[int, list[str]], known: set[str]) -> int:
    """The position of the header, or of the first row of data if there is none."""
    positions = list(rows)
    lower = [rows[position] for position in positions[len(positions) // 2 :]]
    filled_columns = [{j for j, cell in enumerate(row) if cell} for row in lower]
    usual = sorted(map(len, filled_columns))[len(lower) // 2]
    candidates = positions[:_MOST_TITLE_ROWS]
    filled = {position: sum(map(bool, rows[position])) for position in candidates}
    wide = [position for position in candidates if 2 * filled[position] > usual or _lacks_corner(rows[position], usual)]
    if not wide:
        return positions[0]
    first = wide[0]
    matches = {position: len(known.intersection(map(name_key, rows[position]))) for position in wide if known}
    if matches and max(matches.values()) > max(matches[first], 1):
        return max(matches, key=matches.__getitem__)
    if matches.get(first) or (filled[first] >= usual > 2):
        return first
    # A row of group names or of export details can be nearly as full as the header below it.
    for position in wide[1:]:
        apart = position - 1 not in rows
        if filled[position] >= usual and (apart or filled[first] < usual):
            below = [row for other, row in rows.items() if other > position]
            if _is_like_names(rows[position], below) and not _lacks_corner(rows[first], usual):
                return position
            if filled[first] < usual:
                break
    return first


def _lacks_corner(row: list[str], width: int) -> bool:
    """Whether the row is a header with no name above the index, as pandas writes it."""
    return len(row) >= width > 1 and not row[0] and all(row[1:width])


def _value_columns(width: int, body: list[list[str]]) -> Iterator[int]:
    """The columns of numbers or dates."""
    for j in range(width):
        cells = [row[j] for row in body[:20] if j < len(row) and row[j] not in NO_NUMBER]
        if cells and all(map(_is_value, cells)):
            yield j


def _is_like_names(row: list[str], body: list[list[str]]) -> bool:
    names = [cell for cell in row if cell]
    if len(set(names)) < len(names) or any(map(_is_value, names)) or _recurring(row, body):
        return False
    return len(body) >= 10 or any(row[j] not in NO_NUMBER for j in _value_columns(len(row), body))


def _recurring(row: list[str], body: list[list[str]]) -> int:
    """How many of a row's cells appear again lower in their own column."""
    others = [other for other in body if other != row]
    return sum(any(j < len(other) and other[j] == cell for other in others) for j, cell in enumerate(row) if cell)


def _is_header(head: list[str], body: list[list[str]], known: set[str], schema: Schema | None, label: str) -> bool:
    named = known.intersection(map(name_key, head))
    if schema is not None and (named or not schema.header):
        return True
    if any(not _is_value(head[j]) and head[j] not in NO_NUMBER for j in _value_columns(len(head), body)):
        return True
    if schema is not None:
        return False
    values = [head[j] for j in _value_columns(len(head), body) if _is_value(head[j])]
    recurring = _recurring(head, body)
    if (named and not recurring) or not (values or recurring > 0.7 * len(head)):
        return True
    raise RulegenError(
        f"The first row of {label} looks like data, not column names ({quoted((values or head)[0])}). "
        "Pass --no-header if it is data, or --header if not."
    )


def without_spare(columns: list[Column], layout: Layout, label: str) -> list[Column]:
    for position in sorted(layout.spare):
        if filled := [cell for cell in levels_of(columns[position]).cells if not _is_blank(cell)]:
            raise RulegenError(f"Column {position + 1} of {label} has no name, but holds {quoted(filled[0])}. Name it.")
    return [column for position, column in enumerate(columns) if position not in layout.spare]


def tidied(batches: Iterable[Table]) -> Iterator[Table]:
    """The batches without the rows that are no data: blank ones, the header again, and a total at the end."""
    held: Table | None = None
    notes: tuple[str, ...] = ()
    for batch in map(_without_filler, batches):
        if not len(batch) and held is not None:
            notes += batch.notes
            continue
        if held is not None and len(held):
            yield held
        elif held is not None:
            notes = held.notes + notes
        held, notes = replace(batch, notes=notes + batch.notes), ()
    if held is not None:
        yield _without_total(replace(held, notes=held.notes + notes))


def _is_blank(cell: Any) -> bool:
    return is_null(cell) or (isinstance(cell, str) and not cell.strip())


def _rows_where(table: Table, wanted: Sequence[str]) -> Array:
    """The rows whose cells are these, padding aside. Each column is searched only where the earlier ones matched."""
    rows = _rows_holding(table.columns[0], wanted[0])
    for column, text in zip(table.columns[1:], wanted[1:], strict=True):
        if len(rows):
            rows = rows[_rows_holding(take(column, rows), text)]
    return rows


def _rows_holding(column: Column, text: str) -> Array:
    if isinstance(column, np.ndarray):  # Numbers that are already parsed.
        return np.flatnonzero(column[:0] if text else np.isnan(column))
    if is_arrow_text(column):
        import pyarrow.compute as pc

        matches = pc.equal(pc.ascii_trim_whitespace(column), text_array([text])[0])
        return np.from_dlpack(pc.indices_nonzero(matches)).astype(np.intp)
    levels = levels_of(column)
    same = [text_of(cell).strip() == text for cell in levels.cells]
    return np.flatnonzero(levels.spread(same, False, bool) if any(same) else [])


def _without_filler(table: Table) -> Table:
    if len(table.names) < 2 or not len(table):
        return table
    blank = _rows_where(table, [""] * len(table.names))
    headers = blank[:0] if table.headerless else _rows_where(table, table.names)
    if not len(blank) and not len(headers):
        return table
    notes = [f"Skipped {counted(len(blank), 'empty row')}."] * bool(len(blank))
    notes += [f"Skipped {counted(len(headers), 'row')} repeating the header."] * bool(len(headers))
    kept = np.delete(np.arange(len(table)), np.concatenate([blank, headers]))
    return replace(table.take(kept), notes=(*table.notes, *notes))


def _without_total(table: Table) -> Table:
    """Drops a last row that has only a word such as "Total" and numbers, or only the sums of its columns."""
    if len(table) < 3 or len(table.names) < 2:
        return table
    last = [cells_of(column, slice(-1, None))[0] for column in table.columns]
    texts = {j: text_of(cell).strip() for j, cell in enumerate(last) if not _is_blank(cell)}
    words = [j for j, text in texts.items() if read_number(text) == UNREADABLE and text not in NO_NUMBER]
    has_blanks = len(texts) < len(last)
    if len(words) == 1 and _TOTAL.fullmatch(texts[words[0]]):
        is_category = cells_of(table.columns[words[0]]).count(last[words[0]]) > 1
        is_total = not is_category and (has_blanks or any(_is_sum(table.columns[j], texts[j]) for j in texts))
    else:
        is_total = (
            len(table) > 5 and not words and 0 not in texts and all(_is_sum(table.columns[j], texts[j]) for j in texts)
        )
    if not is_total:
        return table
    return replace(table.take(np.arange(len(table) - 1)), notes=(*table.notes, "Skipped the last row, a total."))


def _is_sum(column: Column, text: str) -> bool:
    """Whether a column's last cell is the sum of two or more above it, in either style of writing numbers."""
    levels = levels_of(take(column, np.arange(len(column) - 1)))
    readings = np.array([read_number(text_of(cell).strip()) for cell in levels.cells], np.float64).reshape(-1, 2)
    counts = levels.counts()
    with np.errstate(all="ignore"):
        return any(
            total and math.isclose(np.nansum(parts * counts), total, rel_tol=1e-3) and counts[abs(parts) > 0].sum() > 1
            for total, parts in zip(read_number(text), readings.T, strict=True)
        )
