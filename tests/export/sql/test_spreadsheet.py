"""Formulas stay within Excel's limits, and mean the same in every locale."""

import re
from dataclasses import replace
from datetime import date

import pytest

import rulegen
from rulegen.export import export
from rulegen.rules.ast import Column, Decision, In, Range
from rulegen.rules.schema import Feature
from tests.export import shapes
from tests.export.conformance import assert_agreement, case_of, running
from tests.random_models import random_models


def test_a_large_set_is_grouped(request):
    values = tuple(f"{at:03}" for at in range(300))
    root = Decision(((In("c", values[:280]), shapes.vote(1)),), shapes.vote(0))
    model = shapes.model_of([Feature("c", "category", values)], [root])
    with running(request, "excel") as (target, runner):
        case = case_of(model, [{"c": value} for value in values[::9]], target, runner)
        assert max(part.count("EXACT(") for part in case.code.split("OR(")) == 255
        assert_agreement(runner, [case])


@pytest.mark.parametrize("plain", [False, True])
def test_no_function_depends_on_the_locale_or_the_platform(plain):
    for model in random_models(13):
        formulas = export(model, "excel", plain=plain, rename=_names(model))
        assert not re.search(r"\b(TEXT|CELL|DATEVALUE)\(|VALUE\(\[", formulas)


def _names(model):
    return {name: f"c{at}" for name, at in model.schema.positions.items()}


def test_text_in_a_number_or_date_column_is_an_error(request):
    early = Decision(((Range(Column("x"), high=date(2000, 1, 1)), shapes.vote(1)),), shapes.vote(0))
    models = shapes.chain(1), shapes.model_of([Feature("x", "date")], [early])
    texts = ("$4000", "4,000"), ("1899-05-01", "01/31/2024")
    with running(request, "excel") as (target, runner):
        cases = [
            replace(case_of(model, [], target, runner), rows=[{"x": cell} for cell in cells])
            for model, cells in zip(models, texts, strict=True)
        ]
        assert {answer.prediction for answers in runner.run(cases) for answer in answers} == {"#VALUE!"}


def test_a_threshold_that_a_cell_cannot_tell_from_a_round_number_is_refused():
    root = Decision(((Range(Column("x"), high=0.4999999999999999), shapes.vote(1)),), shapes.vote(0))
    with pytest.raises(rulegen.RulegenError, match="15 digits"):
        export(shapes.model_of([shapes.X], [root]), "excel")
