"""Histograms of the rows that meet a rule, from which scorecards and alert sets choose its next condition."""

from rulegen.arrays import Array
from rulegen.kernels.compiler.bits import unsigned
from rulegen.kernels.compiler.jit import kernel


@kernel
def add_to_bins(bin_of: Array, rows: Array, values: Array, sums: Array) -> None:
    """Adds each row's values to the sums of its bin in every column.

    `bin_of` is by row and column, `values` by kind and position in `rows`, and `sums` by kind and bin.
    """
    for position in range(len(rows)):
        bins = bin_of[unsigned(rows[position])]
        for kind in range(len(values)):
            value, of_kind = values[kind, position], sums[kind]
            for column in range(len(bins)):
                of_kind[unsigned(bins[column])] += value
