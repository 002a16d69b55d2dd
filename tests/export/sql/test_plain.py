"""The plain form: only the rules, for columns that have the training types."""

import re

import pytest

from rulegen.export import export
from rulegen.export.targets import dialect_names
from rulegen.model import Model
from rulegen.verify.probes import make_probes
from rulegen.verify.runners.sql_runners import as_in_training
from tests.commands import DATASETS, run, succeed
from tests.export import shapes
from tests.export.conformance import ENGINES, UNEXECUTED, assert_agreement, case_of, running
from tests.random_models import SHAPES, random_model, random_models, random_rows


def cases_of(target, runner, count, **options):
    for model in random_models(count):
        rows = [as_in_training(model, row) for row in random_rows(model, 40) + make_probes(model, 80).rows]
        yield case_of(model, rows, target, runner, plain=True, **options)


@pytest.mark.parametrize("place", [*ENGINES, "excel"])
def test_it_agrees_on_a_table_that_keeps_its_contract(request, place):
    count = len(SHAPES) * (1 if place in ("spark@spark", "excel") else 2)
    with running(request, place) as (target, runner):
        assert_agreement(runner, list(cases_of(target, runner, count)))
        if place not in ("spark@spark", "excel"):
            alone = {"form": "expression", "proba": False, "rule": False}
            assert_agreement(runner, list(cases_of(target, runner, len(SHAPES), **alone)))


@pytest.mark.parametrize("dialect", dialect_names())
@pytest.mark.parametrize("form", ["select", "view", "expression", "dbt"])
def test_it_has_no_cast_trim_or_subquery(dialect, form):
    for model in (shapes.buys(), shapes.chain(3), shapes.stumps(5, 2)):
        sql = export(model, dialect, form=form, plain=True)
        assert "Plain form" in sql and sql.count("SELECT") == (form != "expression")
        assert not re.search("CAST|::|TRIM|CONVERT|COLLATE|LOWER", sql)


@pytest.mark.parametrize("dialect", UNEXECUTED)
def test_it_parses_in_dialects_that_cannot_be_run(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    for model in (random_model(0, shape) for shape in SHAPES):
        sql = export(model, dialect, plain=True, proba=bool(model.schema.classes), rule=not model.is_ensemble)
        assert sqlglot.parse_one(sql, UNEXECUTED[dialect]).find(sqlglot.exp.Table).name == "data"


def test_small_members_read_as_a_sum():
    assert re.search(
        r'\n +\+ CASE WHEN t."x" <= 0.125 THEN -?1 ELSE -?1 END\n', export(shapes.stumps(5, 2), "sql", plain=True)
    )


def test_verify_holds_rows_to_the_training_spelling(tmp_path):
    model, sql = tmp_path / "buys.json", tmp_path / "buys.sql"
    Model(shapes.buys()).save(model)
    succeed("export", model, "--plain", "-o", sql)
    assert "agrees on 14 rows" in succeed("verify", model, DATASETS / "buys.csv", "--file", sql).out
    (tmp_path / "new.csv").write_text("Age,Student,Credit rating\nSENIOR,No,Fair\n")
    status, out, _ = run("verify", model, tmp_path / "new.csv", "--file", sql)
    assert status == 1 and "DIFFERS on 1 of" in out
