"""Counts a node's rows by rank and class, for the columns with few values."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulegen.kernels.bits import at, lowest_bit
from rulegen.kernels.jit import inline_step, native, step
from rulegen.kernels.records import INDEX_MASK, Array, Cells, Record, Settings, Table, class_in


class Histograms(NamedTuple):
    pool: Array
    """Line 0 is for passing use and is always left empty. The others stay with large nodes."""
    in_use: Array
    touched: Array
    """A bit for each cell that a small node has counted into, so that it need not scan them all."""
    batch: Array
    """The line, then the first cell, of each column being counted."""
    words: Array


def _vector_add() -> Callable[..., Any]:
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            first = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(first, ir.VectorType(ir.DoubleType(), 4).as_pointer())

        target, source = address(0), address(2)
        builder.store(builder.fadd(builder.load(target, align=8), builder.load(source, align=8)), target, align=8)

    add = intrinsic(lambda context, target, i, source, j: (types.void(target, i, source, j), generate))
    return lambda target, i, source, j: add(target, i, source, j)


@native(_vector_add)
def _add_four(target: Array, i: int, source: Array, j: int) -> None:
    """Compiled, one vector instruction; numba does not find it by itself."""
    target[i : i + 4] += source[j : j + 4]


@step
def count_rows(settings: Settings, table: Table, rows: Cells, batch: Array, histogram: Array, touched: Array) -> None:
    """Adds the rows to the batch's columns, a row at a time: its ranks share a cache line.

    Marks the cells in `touched`, unless that is empty.
    """
    classes, width, lines, first_cells = settings.classes, settings.width, batch[0], batch[1]
    for word in rows.words:
        ranks, label, first = table.by_row[at(word & INDEX_MASK)], class_in(word), (word & rows.mask) * width
        count, weight = rows.mass[at(first)], rows.mass[at(first + min(width - 1, 1))]
        if width == 1:
            for i in range(len(lines)):
                histogram[at(first_cells[i] + int(ranks[at(lines[i])]) * classes + label)] += count
        elif width == 2:
            for i in range(len(lines)):
                cell = first_cells[i] + int(ranks[at(lines[i])]) * classes + label
                histogram[at(2 * cell)] += count
                histogram[at(2 * cell + 1)] += weight
        else:
            for i in range(len(lines)):
                _add_four(histogram, 4 * (first_cells[i] + int(ranks[at(lines[i])])), rows.mass, first)
        if len(touched):
            for i in range(len(lines)):
                cell = first_cells[i] + int(ranks[at(lines[i])]) * classes + label
                touched[at(cell >> 5)] |= 1 << (cell & 31)


@inline_step
def filled_cells(
    settings: Settings, table: Table, column: Record, histogram: Array, touched: Array, words: Array
) -> Cells:
    """The column's cells that are not empty. Clears their marks, if there are any."""
    first, size = column["first_cell"], 0
    stop = first + (column["levels"] + 1) * settings.classes
    if len(touched):
        for group in range(first >> 5, (stop + 31) >> 5):
            marks = touched[at(group)]
            touched[at(group)] = 0
            while marks:
                words[at(size)] = table.cell_words[at((group << 5) + lowest_bit(marks))]
                marks &= marks - 1
                size += 1
    else:
        for cell in range(first, stop):
            words[at(size)] = table.cell_words[at(cell)]
            size += int(histogram[at(cell * settings.width)] > 0)
    return Cells(words[:size], histogram, INDEX_MASK)


@inline_step
def subtract(cells: Cells, width: int, histogram: Array) -> None:
    """Takes the cells out of a histogram; out of their own, this empties it."""
    for word in cells.words:
        first = (word & INDEX_MASK) * width
        if width == 1:
            histogram[at(first)] -= cells.mass[at(first)]
            continue
        for i in range(first, first + width, 2):
            histogram[at(i)] -= cells.mass[at(i)]
            histogram[at(i + 1)] -= cells.mass[at(i + 1)]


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
