import math
from fractions import Fraction

import numpy as np

from rulegen.learn.decimals import thresholds


def digits(number):
    return len(repr(float(number)).split("e")[0].replace(".", "").strip("-0"))


def fewest_digits(low, high):
    """Of any decimal in the closed interval, by exact arithmetic."""
    exponent = 310
    while math.ceil(low / Fraction(10) ** exponent) > high / Fraction(10) ** exponent:
        exponent -= 1
    return max(
        len(str(abs(round(end / Fraction(10) ** exponent))).rstrip("0")) for end in (low, high, (low + high) / 2)
    )


def test_a_threshold_is_the_shortest_decimal_in_the_middle_half():
    rng = np.random.default_rng(0)
    below = rng.normal(size=150) * 10.0 ** rng.integers(-40, 40, 150)
    above = below + np.abs(below) * 10.0 ** rng.uniform(-9, 1, 150)
    for low, high, chosen in zip(below, above, thresholds(below, above, np.zeros(150, bool)), strict=True):
        quarter = (Fraction(high) - Fraction(low)) / 4
        start, stop = Fraction(low) + quarter, Fraction(high) - quarter
        assert start <= chosen <= stop and digits(chosen) <= fewest_digits(start, stop)


def test_every_gap_is_separated_by_a_finite_number():
    largest = np.finfo(float).max
    edges = np.array([-np.inf, -1e308, -1, -5e-324, 0, 5e-324, 1, np.nextafter(1, 2), 2.0**53, largest, np.inf])
    below, above = (edges[side] for side in np.triu_indices(len(edges), 1))
    chosen = thresholds(below, above, np.zeros(len(below), bool))
    assert np.isfinite(chosen).all() and (below <= chosen).all() and (chosen < above).all()


def test_whole_columns_get_whole_thresholds():
    below, above = np.array([7.0, 28, -3, 10, 0]), np.array([8.0, 30, -2, 95, 1])
    assert thresholds(below, above, np.ones(5, bool)).tolist() == [7, 29, -3, 50, 0]
