"""Seeded tables for the learners' tests."""

import numpy as np
import pandas as pd


def random_table(seed, rows=120, classes=2, gaps=0.0, levels=(2, 3, 6), numbers=(5, 10**6)):
    """Categories of these `levels`, numbers with these many values, and a noisy target; no classes is regression."""
    rng = np.random.default_rng(seed)
    table, signal = {}, rng.normal(size=rows) * 0.7
    for i, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        signal += rng.normal(size=count)[codes]
        table[f"c{i}"] = np.where(rng.random(rows) < gaps, None, [f"v{code}" for code in codes])
    for i, count in enumerate(numbers):
        values = rng.integers(count, size=rows) / 4
        signal += np.sin(values * 24 / count)
        table[f"x{i}"] = np.where(rng.random(rows) < gaps, np.nan, values)
    if classes:
        edges = np.quantile(signal, np.linspace(0, 1, classes + 1)[1:-1])
        table["y"] = [f"k{label}" for label in np.searchsorted(edges, signal)]
    else:
        table["y"] = signal.round(3)
    return pd.DataFrame(table)


def repeated(header, *groups):
    """A frame of (row, times) groups."""
    return pd.DataFrame([row for row, times in groups for _ in range(times)], columns=header.split(","))
