"""Builds histograms: a node's statistics with a bin for each rank and class, for the columns with few values."""

from typing import NamedTuple

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import lowest_bit, unsigned
from rulegen.kernels.compiler.jit import inline_step, step
from rulegen.kernels.compiler.vectors import LANES, add_floats, prefetch, scale_bytes, scale_floats
from rulegen.kernels.tree.tree_state import INDEX_MASK, ColumnCounts, Record, Settings, Table, class_in, with_words

MOST_BINS = 62 * 32
"""The most bins of one column: an int64 of `Histograms.touched` marks 32, and one more int64 marks those."""
TILE_ROWS, TILE_COLUMNS = 128, 32


class Histograms(NamedTuple):
    pool: Array
    """A histogram per row. Row 0 is scratch space and is always left empty; the others stay with large nodes."""
    in_use: Array
    first_bins: Array
    """The first bin of each counted column."""
    needed: Array
    """The positions of the counted columns that a node needs."""
    tile: Array
    tile_stats: Array
    touched: Array
    """A bit for each bin of a column that a node's rows fall in, so that a small node need not scan them all."""
    words: Array


@step
def count_rows(
    settings: Settings, table: Table, rows: ColumnCounts, sign: float, histograms: Histograms, columns: int, slot: int
) -> None:
    """Adds the rows, times `sign`, to the histogram in `slot` of the pool.

    It counts the first `columns` of `histograms.needed`, or all the counted columns if that is their number.
    The bins of a tile of rows and columns are listed first and added to afterwards. A processor that waits for the
    address of each write cannot overlap it with the next, which makes the direct way three times slower.
    """
    histogram = histograms.pool[slot]
    for first in range(0, columns, TILE_COLUMNS):
        across = min(columns - first, TILE_COLUMNS)
        for start in range(0, len(rows.words), TILE_ROWS):
            words = rows.words[start : start + TILE_ROWS]
            if columns == len(table.counted):
                _list_adjacent_bins(settings, table.by_row, words, histograms, first, across)
            else:
                _list_bins(settings, table.by_row, words, histograms, first, across)
            # With its width a constant, each copy of the loop is straight-line code.
            part, ahead = with_words(rows, words), rows.words[start + TILE_ROWS :]
            if settings.width == 1:
                _add_tile(1, table, part, ahead, sign, histograms, across, histogram)
            elif settings.width == 2:
                _add_tile(2, table, part, ahead, sign, histograms, across, histogram)
            else:
                _add_tile(4, table, part, ahead, sign, histograms, across, histogram)


@inline_step
def uncount_rows(settings: Settings, table: Table, rows: ColumnCounts, histograms: Histograms, columns: int) -> None:
    """Empties the scratch histogram, which holds only what `count_rows` last added, in the quickest way."""
    histogram, bins, last = histograms.pool[0], columns * len(rows.words), settings.width - 1
    if len(rows.words) <= TILE_ROWS and columns <= TILE_COLUMNS:
        for i in range(bins):  # Four writes, whatever the width, are quicker than a loop.
            first = int(histograms.tile[i]) * settings.width
            histogram[unsigned(first)] = histogram[unsigned(first + (1 & last))] = 0.0
            histogram[unsigned(first + (2 & last))] = histogram[unsigned(first + last)] = 0.0
    elif 16 * bins > len(histogram):
        clear(histogram)
    else:  # Sums are exact, so this leaves zeros.
        count_rows(settings, table, rows, -1.0, histograms, columns, unsigned(0))


@inline_step
def _list_adjacent_bins(
    settings: Settings, by_row: Array, words: Array, histograms: Histograms, first: int, across: int
) -> None:
    """Writes each row's bins for adjacent columns into the tile. The next row overwrites what spills past the end."""
    tile, first_bins = histograms.tile, histograms.first_bins
    for i in range(len(words)):
        ranks, label = (words[i] & INDEX_MASK) * by_row.shape[1] + first, class_in(words[i])
        for j in range(0, across, LANES):
            scale_bytes(tile, i * across + j, by_row, ranks + j, first_bins, first + j, settings.classes, label)


@inline_step
def _list_bins(
    settings: Settings, by_row: Array, words: Array, histograms: Histograms, first: int, across: int
) -> None:
    for j in range(across):
        position = unsigned(histograms.needed[unsigned(first + j)])
        first_bin = histograms.first_bins[position]
        for i in range(len(words)):
            rank = int(by_row[unsigned(words[i] & INDEX_MASK), position])
            histograms.tile[unsigned(i * across + j)] = first_bin + rank * settings.classes + class_in(words[i])


@inline_step
def _add_tile(
    width: int,
    table: Table,
    rows: ColumnCounts,
    ahead: Array,
    sign: float,
    histograms: Histograms,
    across: int,
    histogram: Array,
) -> None:
    """Adds the rows to their listed bins, and meanwhile prefetches the rows `ahead`, which lie all over memory."""
    stats, tile, stride = histograms.tile_stats, histograms.tile, table.by_row.shape[1]
    for i in range(len(rows.words)):
        scale_floats(width, stats, i * width, rows.stats, (rows.words[i] & rows.mask) * width, sign)
    for i in range(len(rows.words)):
        if i < len(ahead):
            prefetch(table.by_row, (ahead[i] & INDEX_MASK) * stride)
            prefetch(table.by_row, (ahead[i] & INDEX_MASK) * stride + across - 1)
            prefetch(rows.stats, (ahead[i] & rows.mask) * width)
        for j in range(i * across, (i + 1) * across - 1, 2):
            add_floats(width, histogram, int(tile[unsigned(j)]) * width, stats, i * width)
            add_floats(width, histogram, int(tile[unsigned(j + 1)]) * width, stats, i * width)
        if across & 1:
            add_floats(width, histogram, int(tile[unsigned((i + 1) * across - 1)]) * width, stats, i * width)


@inline_step
def filled_bins(
    settings: Settings, table: Table, column: Record, rows: Array, histograms: Histograms, histogram: Array
) -> ColumnCounts:
    """The column's bins that are not empty, in a histogram that has counted these `rows`."""
    first, bins, words, size = column["first_bin"], (column["levels"] + 1) * settings.classes, histograms.words, 0
    if bins > 4 * len(rows):
        size = _bins_of_few_rows(settings, table, column, rows, histograms)
    else:
        for bin_index in range(first, first + bins):
            words[unsigned(size)] = table.bin_words[unsigned(bin_index)]
            size += int(histogram[unsigned(bin_index * settings.width)] > 0)
    return ColumnCounts(words[:size], histogram, INDEX_MASK, settings.width)


@inline_step
def _bins_of_few_rows(settings: Settings, table: Table, column: Record, rows: Array, histograms: Histograms) -> int:
    touched, position = histograms.touched, unsigned(column["position"])
    groups = size = 0
    for word in rows:
        bin_index = int(table.by_row[unsigned(word & INDEX_MASK), position]) * settings.classes + class_in(word)
        touched[unsigned(bin_index >> 5)] |= 1 << (bin_index & 31)
        groups |= 1 << (bin_index >> 5)
    while groups:
        group = lowest_bit(groups)
        marks, touched[unsigned(group)] = touched[unsigned(group)], 0
        while marks:
            bin_index = column["first_bin"] + (group << 5) + lowest_bit(marks)
            histograms.words[unsigned(size)] = table.bin_words[unsigned(bin_index)]
            marks &= marks - 1
            size += 1
        groups &= groups - 1
    return size


@inline_step
def subtract(histogram: Array, part: Array) -> None:
    for i in range(len(histogram)):
        histogram[i] -= part[i]


@inline_step
def clear(histogram: Array) -> None:
    for i in range(len(histogram)):
        histogram[i] = 0.0


@inline_step
def take_histogram(histograms: Histograms) -> int:
    """Reserves and clears a histogram of the pool. Returns its slot, or 0 if all are taken."""
    for slot in range(1, len(histograms.pool)):
        if not histograms.in_use[slot]:
            histograms.in_use[slot] = True
            clear(histograms.pool[slot])
            return slot
    return 0
