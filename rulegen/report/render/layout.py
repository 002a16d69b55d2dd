"""Lays text out for a terminal of some width, or for a pipe.

Tables are padded here rather than by rich, which takes seconds over the thousands of rules of an unpruned tree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import cells

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "cyan": 36}
_SEPARATOR = "  "
_MOST_PLACES = 2

Row = Sequence[str]


def percent(value: float | None, digits: int = 1) -> str:
    """A share as a percentage, with more digits where rounding would wrongly give 0% or 100%."""
    if value is None:
        return "-"
    for places in range(digits, _MOST_PLACES + 1):
        text = f"{100 * value:.{places}f}"
        if not 0 < value < 1 or 0 < float(text) < 100:
            return f"{text}%"
    return "<0.01%" if value < 0.5 else ">99.99%"


def interval(ends: tuple[float, float]) -> str:
    return f"{percent(ends[0], 0)[:-1]}-{percent(ends[1], 0)}"


def decimal(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:z.{digits}f}"


@dataclass(frozen=True)
class Page:
    width: int | None = None
    """The width at which to wrap; None never wraps, which suits a pipe."""
    colour: bool = False
    unicode: bool = True

    def style(self, text: str, name: str) -> str:
        return f"\x1b[{_STYLES[name]}m{text}\x1b[0m" if self.colour and text else text

    def heading(self, title: str, aside: str = "") -> list[str]:
        """A blank line and a title, with a remark such as where the figures come from."""
        if aside and self.fits(cell_len(title) + cell_len(aside) + 3):
            return ["", f"{self.style(title, 'bold')} {self.style(f'({aside})', 'dim')}"]
        return ["", *self.wrap(title, style="bold"), *(self.wrap(f"({aside})", style="dim") if aside else ())]

    def fits(self, width: int) -> bool:
        return self.width is None or width <= self.width

    def wrap(self, text: str, first: str = "", rest: str | None = None, style: str = "") -> list[str]:
        """Wraps text, before an "and" where it can. `first` prefixes the first line, and `rest` the others."""
        rest = " " * cell_len(first) if rest is None else rest
        room = None if self.width is None else max(self.width - max(cell_len(first), cell_len(rest)), 8)
        lines = [text] if room is None or cell_len(text) <= room else list(_fill(text, room))
        return [(rest if n else first) + (self.style(line, style) if style else line) for n, line in enumerate(lines)]

    def table(self, header: Row, rows: Sequence[Row], align: str) -> list[str]:
        """A table aligned by the `<` or `>` in `align`. Columns that do not fit go below, beside the first again."""
        widths = column_widths([header, *rows])
        if self.width is not None:
            longest = self.width if self.fits(table_width(widths)) else max(self.width // 2 - 1, 8)
            widths = [min(width, longest) for width in widths]
        lines: list[str] = []
        for block in self._blocks(widths):
            top, *body = (
                _SEPARATOR.join(pad(row[c], widths[c], align[c]) for c in block).rstrip() for row in (header, *rows)
            )
            lines += [""] * bool(lines) + [self.style(top, "dim")] * bool(top) + body
        return lines

    def _blocks(self, widths: list[int]) -> Iterator[list[int]]:
        block = [0]
        for column in range(1, len(widths)):
            if len(block) > 1 and not self.fits(table_width([widths[c] for c in (*block, column)])):
                yield block
                block = [0]
            block.append(column)
        yield block


def cell_len(text: str) -> int:
    return len(text) if text.isascii() else cells.cell_len(text)


def column_widths(rows: Sequence[Row]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def table_width(widths: Sequence[int]) -> int:
    return sum(widths) + len(_SEPARATOR) * (len(widths) - 1)


def pad(text: str, width: int, align: str = "<") -> str:
    """The text in exactly `width` terminal cells, cut short if it is wider."""
    if cell_len(text) > width:
        text = cells.chop_cells(text, width - 3)[0] + "..."
    room = " " * (width - cell_len(text))
    return text + room if align == "<" else room + text


def _fill(text: str, room: int) -> Iterator[str]:
    first, *others = text.split(" and ")
    line = ""
    for clause in (first, *(f"and {other}" for other in others)):
        words = [clause] if cell_len(clause) <= room else clause.split(" ")
        for word in (piece for whole in words for piece in cells.chop_cells(whole, room)):
            if line and cell_len(line) + 1 + cell_len(word) > room:
                yield line
                line = ""
            line = f"{line} {word}" if line else word
    yield line
