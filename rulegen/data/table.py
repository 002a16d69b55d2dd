"""A table as it was read: named columns of raw cells, and what is known of how its file was written."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice

from rulegen.arrays import Array
from rulegen.data import cells
from rulegen.data.cells import Column
from rulegen.data.limits import MOST_COLUMNS
from rulegen.data.options import DataOptions
from rulegen.errors import RulegenError, did_you_mean
from rulegen.notes import Note
from rulegen.notes import listed as listed

BATCH_CELLS = 500_000
"""The size of a batch whose cells pass through Python objects."""

_SEPARATORS = re.compile(r"[\s_.-]+")


@dataclass(frozen=True)
class Syntax:
    """How a source writes its cells. The batches of one file share it."""

    options: DataOptions
    typed: bool = True
    """The source has column types, as a frame or Parquet does. In CSV and the like, text may stand for a number."""
    in_memory: bool = False
    """The cells are the caller's own values, or a database's, with no file syntax to resolve."""
    delimiter: str = ","
    padded: bool = False
    """Space round the cells is layout, and no part of how a value is spelt."""
    has_missing_mark: bool = False
    """The format has its own mark for a missing value, so a `?` that is left is a value."""
    needs_bom: bool = False
    """The file is not plain UTF-8, so the program that wrote it needs a byte-order mark to read ours."""
    laid_out: bool = False
    """The source is a sheet or a delimited file, in which people put totals and blank rows among the data."""
    listed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The categories that the format lists for a column, in its order."""
    filled: set[str] = field(default_factory=set)
    """The columns in which earlier batches had a value."""
    styles: dict[tuple[str, str], str] = field(default_factory=dict)
    """The style in which earlier batches were read, by option ("decimal" or "dates") and column."""

    def spelling(self, text: str) -> str:
        """A cell's text as a model stores it. Of padding only spaces go, since exported code trims only those."""
        return text.strip(" ") if self.padded else text


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]
    columns: Sequence[Column]
    rows: int
    syntax: Syntax
    name: str = "data"
    notes: tuple[Note, ...] = ()
    headerless: bool = False
    """The source did not name the columns in a header row."""
    share: float = 1.0
    """The sampling fraction, if these rows are a random sample of a larger table."""
    target: str | None = None
    """The target that the format declares."""
    declared: Mapping[str, str] = field(default_factory=dict)
    """What the file format declares a column to be: "numeric", "categorical", "ordered", "weight" or "ignore".

    `--mimic` declares "unread" those that its model does not read."""
    is_data: Array | None = None
    """In a file read for a model, nonzero for each row but those, such as subtotals, that training would skip."""

    def __len__(self) -> int:
        return self.rows

    @cached_property
    def positions(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def column(self, name: str) -> Column:
        return self.columns[self.positions[name]]

    def take(self, rows: Array) -> "Table":
        """The rows at these positions."""
        is_data = None if self.is_data is None else self.is_data[rows]
        return replace(self, columns=[cells.take(col, rows) for col in self.columns], rows=len(rows), is_data=is_data)

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one whose name differs just in case and spacing."""
        if name in self.positions:
            return name
        alike = self._by_key.get(name_key(name), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str) -> str:
        found = self.find(name)
        if found is None:
            hint = did_you_mean(name, self.names) or f" The columns are {listed(map(repr, self.names), 12)}."
            raise RulegenError(f"There is no column {name!r} {purpose}.{hint}")
        return found

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self.names:
            groups.setdefault(name_key(name), []).append(name)
        return groups


def text_batches(rows: Iterator[list[str]], empty: Table) -> Iterator[Table]:
    """Groups rows of text into tables that take their names and syntax from `empty`."""
    width = len(empty.names)
    size, large = BATCH_CELLS // width + 1, False
    while batch := list(islice(rows, size)):
        large = large or len(batch) == size
        yield replace(empty, columns=cells.text_columns(batch, width, large), rows=len(batch))


def joined(batches: Iterable[Table]) -> Table:
    """Concatenates the batches of one file, of which there must be at least one."""
    every = list(batches)
    filled = [batch for batch in every if len(batch)] or every[:1]
    columns = [cells.joined(parts) for parts in zip(*(batch.columns for batch in filled), strict=True)]
    notes = tuple(chain.from_iterable(batch.notes for batch in every))
    return replace(filled[0], columns=columns, rows=sum(map(len, filled)), notes=notes)


def name_key(name: str) -> str:
    return _SEPARATORS.sub("", unicodedata.normalize("NFKC", name).casefold())


def numbered_name(position: int) -> str:
    """The name of a column that has none."""
    return f"column_{position + 1}"


def check_names(names: Sequence[str], source: str, remedy: str = "Rename one.") -> tuple[str, ...]:
    check_width(len(names), source)
    if len(set(names)) < len(names):
        name = next(name for name, count in Counter(names).items() if count > 1)
        first, second = [position for position, other in enumerate(names, 1) if other == name][:2]
        raise RulegenError(f"Columns {first} and {second} of {source} are both named {quoted(name)}. {remedy}")
    return tuple(names)


def check_width(width: int, source: str) -> None:
    if width > MOST_COLUMNS:
        raise RulegenError(f"There are {width:,} columns in {source}; the limit is {MOST_COLUMNS:,}.")


def quoted(cell: object) -> str:
    """A cell as a message shows it: short, and on one line."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def one_line(error: object) -> str:
    """A library's error message, shortened to one line with no final full stop."""
    return " ".join(str(error).split())[:150].rstrip(".")
