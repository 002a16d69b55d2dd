import math
from datetime import date

import pytest

from rulegen.rules.ast import All, Column, In, Linear, Missing, Range, Weight
from rulegen.rules.display.wording import Wording, bounds_in_words, harmless, number_words, value_words
from rulegen.rules.schema import Feature, Schema

SCHEMA = Schema((Feature("c", "category", tuple("abcde")), Feature("x", "number")), Feature("y", "number"))
X = Column("x")


@pytest.mark.parametrize(
    ("test", "in_full", "starred"),
    [
        (In("c", ("a",)), "c = a", None),
        (In("c", ("a", "b"), or_missing=True), "c in {a, b} (or missing)", None),
        (In("c", ("a",), negated=True), "c != a", None),
        (In("c", ("a", "b"), True, True), "c not in {a, b} (or missing)", "c not in {a, b}*"),
        (In("c", tuple("abcd"), True, True), "c = e (or missing or unseen)", "c = e*"),
        (In("c", tuple("abc"), True), "c in {d, e} (or unseen)", None),
        (In("c", tuple("abcde"), True, True), "c is missing or unseen", None),
        (Range(X, high=7.0), "x <= 7", None),
        (Range(X, math.nextafter(0.5, 0)), "x >= 0.5", None),
        (Range(X, math.nextafter(-3, -4), math.nextafter(0.1, 0)), "-3 <= x < 0.1", None),
        (Range(X, -5e-324, 0.0), "x = 0", None),
        (Range(X, high=0.49999999999999), "x <= 0.49999999999999", None),
        (Range(X, 0.0, 51999.99804687499), "0 < x < 51999.998046875", None),
        (Range(X, high=1.7976931348623157e308), "x <= 1.7976931348623157e+308", None),
        (Range(X, 4e-9, or_missing=True), "x > 4e-09 (or missing)", "x > 4e-09*"),
        (Range(X, date(2024, 1, 3), date(2024, 2, 1)), "2024-01-03 < x <= 2024-02-01", None),
        (Range(Linear((Weight("x", -1), Weight("z", 2.5, 4.0))), high=3.0), "-x + 2.5*(z or 4) <= 3", None),
        (All((Missing("x"), Missing("c", True))), "x is missing and c is not missing", None),
    ],
)
def test_a_test_in_words(test, in_full, starred):
    assert Wording(SCHEMA).test(test) == in_full
    assert Wording(SCHEMA, star=True).test(test) == (starred or in_full)


def test_long_sets_are_cut_only_on_request():
    assert Wording(SCHEMA, most_values=2).test(In("c", tuple("abcd"))) == "c in {a, b, ... 2 more}"


@pytest.mark.parametrize("number", [0.1 + 0.2, math.nextafter(0.15, 1), 1.4e308, 20240104.0, -2e-9, 1e16])
def test_thresholds_read_back_exactly(number):
    assert float(number_words(number)) == number


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("Zürich", "Zürich"),
        ("<=50K", "<=50K"),
        ("Bath, UK", '"Bath, UK"'),
        ("salt and pepper", '"salt and pepper"'),
        ("abc ", '"abc "'),
        ("a*", '"a*"'),
        ("a\nb", '"a\\nb"'),
        (True, "true"),
    ],
)
def test_values_are_quoted_where_they_could_be_misread(value, words):
    assert value_words(value) == words


def test_control_characters_are_spelt_out():
    assert harmless("\x1b[31m\u202e\x9b") == "\\x1b[31m\\u202e\\x9b"


def test_bounds_in_words_name_the_round_number_that_a_threshold_stands_for():
    assert bounds_in_words(Range(X, 0.49999999999999994, 3.0), "over") == ["at least 0.5", "at most 3"]
    assert bounds_in_words(Range(X, 0.49999999999999994, 0.5), "over") == ["exactly 0.5"]
    assert bounds_in_words(Range(X, -1.0, math.nextafter(0.5, 0)), "over") == ["over -1", "below 0.5"]
