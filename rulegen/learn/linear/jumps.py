"""Change-point detection: finds the values of a number at which the target jumps, as it does at a policy's limit."""

import numpy as np

from rulegen.arrays import Array

_MOST_JUMPS = 4
_SIGNIFICANT = 16.0
"""The chi-squared that a jump needs. The best of a few hundred cuts reaches it by chance under one time in 100."""
_COST_OF_JUMP, _COST_OF_TERM = 6.0, 2.0
"""The chi-squared that each gains from noise alone. A jump gains more, since its place is fitted too."""
_LEAST_ROWS = 20
"""Each side of a jump needs this many rows, so that a few outliers make none."""


def find_jumps(ranks: Array, y: Array, precisions: Array, curve: Array) -> list[int]:
    """The ranks above which `y` jumps, if jumps and a trend fit it better than a smooth curve does.

    `ranks` has each row's place among the column's distinct values, and `precisions` the inverse of its variance.
    `curve` holds the curve's terms at each distinct value, with the trend last. Jumps are added by forward selection.
    """
    root, below = np.sqrt(np.bincount(ranks, precisions))[:, None], np.cumsum(np.bincount(ranks))
    y = np.bincount(ranks, precisions * y)[:, None] / root  # Scaled so that plain least squares weighs them rightly.
    cuts = np.flatnonzero(np.minimum(below, len(ranks) - below) >= _LEAST_ROWS)
    if not len(cuts):
        return []
    design, found = np.hstack([root, curve[:, -1:] * root]), list[int]()
    while True:
        basis = np.linalg.qr(design)[0]
        left = y - basis @ (basis.T @ y)
        # A step's product with any vector is a running sum, so all the cuts are scored at once.
        sums = np.cumsum(root * np.hstack([left, root, basis]), axis=0)[cuts]
        gains = sums[:, 0] ** 2 / (sums[:, 1] * (1 + 1e-9) - (sums[:, 2:] ** 2).sum(axis=1))
        if gains.max() < _SIGNIFICANT or len(found) == _MOST_JUMPS:
            break
        found.append(int(cuts[gains.argmax()]))
        design = np.hstack([design, (np.arange(len(root))[:, None] > found[-1]) * root])
    if not found:
        return []
    smooth = np.hstack([root, curve * root])
    worse = (left**2).sum() - ((y - smooth @ np.linalg.lstsq(smooth, y, rcond=None)[0]) ** 2).sum()
    return found if worse + _COST_OF_JUMP * len(found) < _COST_OF_TERM * (curve.shape[1] - 2) else []
