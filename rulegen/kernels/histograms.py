"""Counts a node's rows by rank and class, for the columns with few values."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulegen.kernels.bits import at, lowest_bit
from rulegen.kernels.jit import inline_step, native, step
from rulegen.kernels.records import INDEX_MASK, Array, Cells, Record, Settings, Table, class_in

MOST_CELLS = 62 * 32
"""In one column's histogram: a word of marks covers 32, and one more word marks those words."""
_RUN = 256


class Histograms(NamedTuple):
    pool: Array
    """Line 0 is for passing use and is always left empty. The others stay with large nodes."""
    in_use: Array
    touched: Array
    """A bit for each cell that a small node has counted into, so that it need not scan them all."""
    batch: Array
    """The line and the first cell of each column being counted."""
    words: Array


def _vector_add(width: int) -> Callable[..., Any]:
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            first = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(first, ir.VectorType(ir.DoubleType(), width).as_pointer())

        target, source = address(0), address(2)
        builder.store(builder.fadd(builder.load(target, align=8), builder.load(source, align=8)), target, align=8)

    add = intrinsic(lambda context, target, i, source, j: (types.void(target, i, source, j), generate))
    return lambda target, i, source, j: add(target, i, source, j)


@native(lambda: _vector_add(2))
def _add_two(target: Array, i: int, source: Array, j: int) -> None:
    """Compiled, one vector instruction; numba does not find it by itself."""
    target[i : i + 2] += source[j : j + 2]


@native(lambda: _vector_add(4))
def _add_four(target: Array, i: int, source: Array, j: int) -> None:
    target[i : i + 4] += source[j : j + 4]


@inline_step
def _add_mass(width: int, target: Array, i: int, source: Array, j: int) -> None:
    if width == 1:
        target[at(i)] += source[at(j)]
    elif width == 2:
        _add_two(target, i, source, j)
    else:
        _add_four(target, i, source, j)


@step
def count_rows(settings: Settings, by_row: Array, rows: Cells, batch: Array, histogram: Array) -> None:
    """Adds many rows to the batch's columns, four columns at a time over runs of rows that stay in cache."""
    for start in range(0, len(rows.words), _RUN):
        run = Cells(rows.words[start : start + _RUN], rows.mass, rows.mask)
        for first in range(0, len(batch), 4):
            # With its width a constant, each copy of the loop is straight-line code.
            if settings.width == 1:
                _count_four(1, settings.classes, by_row, run, batch[first:], histogram)
            elif settings.width == 2:
                _count_four(2, settings.classes, by_row, run, batch[first:], histogram)
            else:
                _count_four(4, 1, by_row, run, batch[first:], histogram)


@inline_step
def _count_four(width: int, classes: int, by_row: Array, rows: Cells, batch: Array, histogram: Array) -> None:
    size, stride = len(batch), classes * width
    b, c, d = min(1, size - 1), min(2, size - 1), min(3, size - 1)
    line_a, line_b, line_c, line_d = at(batch[0, 0]), at(batch[b, 0]), at(batch[c, 0]), at(batch[d, 0])
    cell_a, cell_b, cell_c, cell_d = batch[0, 1] * width, batch[b, 1] * width, batch[c, 1] * width, batch[d, 1] * width
    for word in rows.words:
        row, source = at(word & INDEX_MASK), (word & rows.mask) * width
        label = class_in(word) * width if width < 4 else 0
        _add_mass(width, histogram, cell_a + int(by_row[row, line_a]) * stride + label, rows.mass, source)
        if size > 1:
            _add_mass(width, histogram, cell_b + int(by_row[row, line_b]) * stride + label, rows.mass, source)
        if size > 2:
            _add_mass(width, histogram, cell_c + int(by_row[row, line_c]) * stride + label, rows.mass, source)
        if size > 3:
            _add_mass(width, histogram, cell_d + int(by_row[row, line_d]) * stride + label, rows.mass, source)


@inline_step
def count_few_rows(settings: Settings, table: Table, column: Record, rows: Cells, histograms: Histograms) -> Cells:
    """Counts one column into histogram 0, marking the cells so that the empty ones need not be scanned."""
    histogram, touched, words = histograms.pool[0], histograms.touched, histograms.words
    first, line, classes, width = column["first_cell"], at(column["line"]), settings.classes, settings.width
    groups = size = 0
    for word in rows.words:
        cell = int(table.by_row[at(word & INDEX_MASK), line]) * classes + class_in(word)
        _add_mass(width, histogram, (first + cell) * width, rows.mass, (word & rows.mask) * width)
        touched[at(cell >> 5)] |= 1 << (cell & 31)
        groups |= 1 << (cell >> 5)
    while groups:
        group = lowest_bit(groups)
        marks, touched[at(group)] = touched[at(group)], 0
        while marks:
            words[at(size)] = table.cell_words[at(first + (group << 5) + lowest_bit(marks))]
            marks &= marks - 1
            size += 1
        groups &= groups - 1
    return Cells(words[:size], histogram, INDEX_MASK)


@inline_step
def filled_cells(settings: Settings, table: Table, column: Record, histogram: Array, words: Array) -> Cells:
    """The column's cells that are not empty."""
    first, size = column["first_cell"], 0
    for cell in range(first, first + (column["levels"] + 1) * settings.classes):
        words[at(size)] = table.cell_words[at(cell)]
        size += int(histogram[at(cell * settings.width)] > 0)
    return Cells(words[:size], histogram, INDEX_MASK)


@inline_step
def subtract(cells: Cells, width: int, histogram: Array) -> None:
    for word in cells.words:
        first = (word & INDEX_MASK) * width
        for i in range(first, first + width):
            histogram[at(i)] -= cells.mass[at(i)]


@inline_step
def clear(cells: Cells, width: int) -> None:
    """Empties the cells, in four writes whatever their width, which is quicker than a loop."""
    last = width - 1
    for word in cells.words:
        first = (word & INDEX_MASK) * width
        cells.mass[at(first)] = cells.mass[at(first + (1 & last))] = 0.0
        cells.mass[at(first + (2 & last))] = cells.mass[at(first + last)] = 0.0


@inline_step
def take_histogram(histograms: Histograms) -> int:
    """An empty histogram from the pool, or 0 if all are taken."""
    for line in range(1, len(histograms.pool)):
        if not histograms.in_use[line]:
            histograms.in_use[line] = True
            for i in range(histograms.pool.shape[1]):
                histograms.pool[line, at(i)] = 0.0
            return line
    return 0
