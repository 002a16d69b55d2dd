"""Quantile binning of a numeric column, for every learner that counts values in bins."""

import numpy as np

from rulegen.arrays import Array, offsets

_BINS_PER_TAIL_CUT, _TAIL_RATIO = 20, 0.7
"""One bin in 20 goes to each tail, where each cut leaves 0.7 times as many rows beyond it as the one before."""


def quantile_bins(ascending: Array, bins: int, cuts: Array | None = None) -> tuple[Array, Array]:
    """Cuts a column into at most `bins` bins of about equal counts, and returns each bin's least and greatest value.

    `ascending` has each row's value, sorted and without NaN. It is only searched, so its length hardly matters.
    Equal values share a bin. A value that would fill two bins gets one to itself, and the other rows share the rest.
    The bins get ever finer towards both ends, where a rare class often lies.
    Each of `cuts` may add one more bin, so that no bin has values on both sides of `value <= cut`.
    """
    tail = _TAIL_RATIO ** np.arange(1, bins // _BINS_PER_TAIL_CUT + 1)
    edges = np.unique([0, len(ascending)])
    common_starts = common_stops = edges[:0]
    # Setting common values aside makes the bins of the other rows smaller, so further values may then be common.
    while rows := len(ascending) - (common_stops - common_starts).sum():
        parts = bins - 2 * len(tail) - len(edges) + 2
        places = (np.concatenate([tail, np.arange(1, parts), parts - tail]) * (rows / parts)).astype(np.int64)
        skipped = offsets(common_stops - common_starts)
        # From places among the other rows to places among all.
        places += skipped[np.searchsorted(common_stops - skipped[1:], places, "right")]
        starts, stops = (ascending.searchsorted(ascending[places], side) for side in ("left", "right"))
        common = (stops - starts) * parts >= 2 * rows
        if not common.any():
            edges = np.union1d(edges, np.where(places - starts <= stops - places, starts, stops))
            break
        common_starts, common_stops = np.union1d(common_starts, starts[common]), np.union1d(common_stops, stops[common])
        edges = np.union1d(edges, np.append(common_starts, common_stops))
    if cuts is not None:
        edges = np.union1d(edges, ascending.searchsorted(cuts, "right"))
    return ascending[edges[:-1]], ascending[edges[1:] - 1]
