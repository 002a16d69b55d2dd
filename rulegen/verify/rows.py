"""Holds raw rows as columns, so that a large table is converted a column at a time and its copies share their cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, TypeVar, overload

from rulegen.rules.interpret import Row

Result = TypeVar("Result")

REMEMBERED = 1 << 14
"""The size of a cache of work on cells or answers, which repeat in most columns and never do in some."""


@dataclass(frozen=True, eq=False)
class Rows(Sequence[Row]):
    """A sequence of rows that makes each one on demand."""

    columns: Mapping[str, Sequence[Any]]
    size: int

    def __len__(self) -> int:
        return self.size

    @overload
    def __getitem__(self, at: int) -> Row: ...

    @overload
    def __getitem__(self, at: slice) -> Sequence[Row]: ...

    def __getitem__(self, at: int | slice) -> Row | Sequence[Row]:
        if isinstance(at, slice):
            return taken(self, range(self.size)[at])
        at = range(self.size)[at]
        return {name: cells[at] for name, cells in self.columns.items()}

    def __iter__(self) -> Iterator[Row]:
        return (dict(zip(self.columns, cells, strict=True)) for cells in zipped(self.columns.values(), self.size))


class Numbered(NamedTuple):
    """Some of the rows, with their positions among all of them."""

    positions: Sequence[int]
    rows: Sequence[Row]

    def every(self, stride: int) -> "Numbered":
        return Numbered(self.positions[::stride], self.rows[::stride])


def column_of(rows: Sequence[Row], name: str) -> Sequence[Any]:
    """Returns one column's cells. An absent key is a missing value."""
    return rows.columns[name] if isinstance(rows, Rows) else [row.get(name) for row in rows]


def taken(rows: Sequence[Row], positions: Sequence[int]) -> Sequence[Row]:
    """Returns the rows at these positions, in the same kind of sequence."""
    if positions == range(len(rows)):
        return rows
    if not isinstance(rows, Rows):
        return [rows[at] for at in positions]
    return Rows({name: [cells[at] for at in positions] for name, cells in rows.columns.items()}, len(positions))


def joined(parts: Sequence[Sequence[Row]], names: Iterable[str]) -> Rows:
    """Concatenates these columns of several sequences of rows."""
    columns = {name: [cell for part in parts for cell in column_of(part, name)] for name in names}
    return Rows(columns, sum(map(len, parts)))


def zipped(columns: Iterable[Iterable[Any]], size: int) -> Iterator[tuple[Any, ...]]:
    """Yields each row's cells. A model may read no column at all, and then the rows are empty."""
    listed = list(columns)
    return zip(*listed, strict=True) if listed else repeat((), size)


def each_cell(convert: Callable[[Any], Result], cells: Iterable[Any]) -> Iterator[Result]:
    """Maps a function over cells, and remembers its results for texts, which are the slowest to read."""
    of_text = lru_cache(REMEMBERED)(convert)
    return (of_text(cell) if type(cell) is str else convert(cell) for cell in cells)
