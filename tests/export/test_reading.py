"""How SQL reads a column whose text is malformed, or whose type is not the one that training saw."""

import math
from datetime import date, datetime
from decimal import Decimal
from itertools import product

import pytest

from rulegen.errors import RulegenError
from rulegen.export import export
from rulegen.rules.ast import Column, Decision, In, Range
from rulegen.rules.interpret import Interpreter
from rulegen.rules.schema import Feature
from rulegen.verify.runners.sql_runners import run_query
from rulegen.verify.statements import statement_over
from tests.export.conformance import ENGINES, assert_agreement, case_of, running
from tests.export.shapes import X, model_of, vote

DAY = date(2020, 2, 29)


def three_ways(feature, first, second):
    return model_of([feature], [Decision(((first, vote(0, 3)), (second, vote(1, 3))), vote(2, 3))], ("a", "b", "c"))


def split_at(feature, threshold):
    """Builds a model that tells a value on either side from a missing one."""
    return three_ways(feature, Range(Column("x"), high=threshold), Range(Column("x"), low=threshold))


def categories(*values):
    """Builds a model that tells each of the first two values from a missing one, and the first from an unseen one."""
    return three_ways(Feature("x", "category", values), In("x", values[:1]), In("x", values[1:2], or_missing=True))


@pytest.mark.parametrize("place", ENGINES)
def test_text_that_only_looks_like_a_number_or_a_date(request, place):
    numbers = ["".join(marks) for length in range(1, 5) for marks in product("1.-+e ", repeat=length)]
    numbers += ["1e-1e", "1.1.1", "1e1.1", "-1.e+1", "+inf", "++inf", "inf+", "1_000", "0x10", "1d", "1,5", "nan"]
    years = ("1900", "2000", "2020", "2023", "-123", "20-0")
    dates = [f"{year}-{day}" for year in years for day in ("02-28", "02-29", "02-30", "1--01", "01-1-", "02-29T12:00")]
    models = (split_at(X, 0.5), numbers), (split_at(Feature("x", "date"), date(2010, 1, 1)), dates)
    with running(request, place) as (target, runner):
        assert_agreement(runner, [case_of(m, [{"x": cell} for cell in cells], target, runner) for m, cells in models])


@pytest.mark.parametrize("place", [place for place in ENGINES if not place.startswith("portable")])
def test_a_column_of_floats_against_text_categories(request, place):
    columns = [1.0, 2.0, 1.5, 4.0, math.nan, None], ["1", "1.0", "NaN", "3+"], [1, 2, 4]
    with running(request, place) as (target, runner):
        pairs = product([categories("1", "2", "3+"), categories("1", "2"), categories("1.5", "2.5")], columns)
        assert_agreement(runner, [case_of(m, [{"x": c} for c in cells], target, runner) for m, cells in pairs])


@pytest.mark.parametrize("place", ENGINES)
def test_a_column_of_floats_against_booleans_and_integers(request, place):
    rows = [{"x": cell} for cell in (0.0, 1.0, 4.0, math.nan, None)]
    with running(request, place) as (target, runner):
        assert_agreement(
            runner, [case_of(categories(*values), rows, target, runner) for values in ((False, True), (0, 1))]
        )


@pytest.mark.parametrize("place", [place for place in ENGINES if "sqlite" not in place and "spark" not in place])
def test_a_column_of_decimals_against_integers(request, place):
    model = categories(10, 20)
    with running(request, place) as (_, runner):
        code = export(model, place.partition("@")[0])
        for digits, cell in product(("10.00", "10.001", "20.00", "100.00"), (Decimal, str)):
            literal = f"CAST({digits} AS DECIMAL(9, 3))" if cell is Decimal else f"CONCAT('{digits}', '')"
            if place.startswith("portable"):  # It cannot tell the decimal from the text.
                with pytest.raises(RulegenError, match=r"(?i)json"):
                    list(run_query(runner.database, statement_over(code, f"(SELECT {literal} AS x)")))
                continue
            ((row,),) = runner.database.batches(statement_over(code, f"(SELECT {literal} AS x)"))
            assert row[-1] == Interpreter(model).answer({"x": cell(digits)}).prediction


@pytest.mark.parametrize("place", [place for place in ENGINES if "sqlite" not in place and "spark" not in place])
def test_a_timestamp_stands_for_its_day_among_categories(request, place):
    model, noon = categories(DAY, date(2021, 1, 1)), datetime(2020, 2, 29, 12)
    with running(request, place) as (_, runner):
        code = export(model, place.partition("@")[0])
        for literal, cell in ((f"TIMESTAMP '{noon}'", noon), (f"CONCAT('{noon}', '')", str(noon))):
            ((row,),) = runner.database.batches(statement_over(code, f"(SELECT {literal} AS x)"))
            assert row[-1] == Interpreter(model).answer({"x": cell}).prediction
