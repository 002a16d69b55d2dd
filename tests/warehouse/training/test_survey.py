"""The schema inferred from a sample, and completed by the engine, is the one that the whole table would give."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.errors import RulegenError
from rulegen.warehouse.training import engine_fit, survey
from tests.engine_tables import document, fit_in, mixed, model_in

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(engine_fit, "TRIAGE_ROWS", 300)


def test_values_that_the_sample_lacks_are_found(put, monkeypatch):
    monkeypatch.setattr(engine_fit, "TRIAGE_ROWS", 1_200)
    table = mixed(12_000).assign(flag=0, note=pd.Series(dtype="str"), same="x", line=np.arange(12_000))
    table.loc[11, ["shop", "age", "flag", "note", "y"]] = "rare", 99, 1, "seen", "odd"
    table.loc[12, ["shop", "area"]] = "?", "AREA 7"
    options = {"target": "y", "algo": "id3", "max_depth": 2}
    expected, (fitted, _) = rulegen.fit(table, **options).ast, fit_in(put(table), **options)
    assert dict(expected.schema.set_aside) == {"same": "constant", "line": "a row number"}
    assert document(fitted.model) == document(expected)
    assert "flag is used after all: it is constant only in the sample." in fitted.notes


def test_awkward_names_and_values_survive(put):
    values = ["O'Neil", 'a "5" nail', "a\\b", "Zürich", "${x}", "*/", "two\nlines", "%s", "{}", "😀", "a", "A"]
    rng = np.random.default_rng(0)
    codes = rng.integers(0, len(values), 200)
    names = ["order", 'unit "price"', "t", "y", "r0", "a.b `c` %s", "slot"]
    table = pd.DataFrame({name: np.array(values)[rng.permutation(codes)] for name in names})
    table["the 'target'"] = np.array(values)[(table[names[1]].str.len() + table[names[5]].str.len()) % 4]
    options = {"algo": "cart", "max_depth": 3, "class_weight": "balanced"}
    assert document(model_in(put(table), **options)) == document(rulegen.fit(table, **options).ast)


def test_numbers_in_text_nan_infinity_and_markers_are_read_as_in_memory(put):
    table = mixed(300)
    table["age"] = table.age.astype(str).mask(table.age < 4, "n/a").mask(table.age == 39, "")
    table["ratio"] = table.ratio.mask(table.ratio > 1.5, np.inf).mask(table.ratio < -1, -999)
    table["y"] = (table.y == "low").astype(float).mask(table.visits == 3)
    options = {"algo": "cart", "max_depth": 3, "na": "-999", "ignore": "area"}
    assert document(model_in(put(table), **options)) == document(rulegen.fit(table, **options).ast)


def test_numbers_in_a_style_that_sql_cannot_read_are_refused(put_duckdb):
    table = pd.DataFrame({"price": [f"${amount},000.50" for amount in range(1, 41)], "y": ["a", "b"] * 20})
    with pytest.raises(RulegenError, match=r"'price' holds numbers or dates as text .* Convert it in a query"):
        model_in(put_duckdb(table), algo="cart")


def test_too_many_categories_are_refused_by_name(put_duckdb, small_samples, monkeypatch):
    monkeypatch.setattr(survey, "MOST_CATEGORIES", 500)
    table = mixed(2_000).assign(code=[f"c{row}" for row in range(2_000)])
    with pytest.raises(RulegenError, match="'code' has too many different values"):
        model_in(put_duckdb(table), target="y", algo="cart", keep="code")


def test_the_order_of_the_rows_changes_nothing(put_duckdb, small_samples):
    table = mixed(1_500)
    table["ratio"] += np.random.default_rng(0).random(len(table)) / 10
    options = {"algo": "cart", "max_depth": 5, "prune": "cost-complexity"}
    first, second = (model_in(put_duckdb(rows), **options) for rows in (table, table[::-1]))
    assert document(first) == document(second)


def test_copies_of_a_few_rows_are_spread_over_sample_and_folds(put, small_samples):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 4_000)) < 0.5
    table = pd.DataFrame({"a": a, "b": b, "y": (a & b) ^ (rng.random(4_000) < 0.1)})
    fitted, _ = fit_in(put(table), algo="c45", cv=2)
    assert fitted.model.members[0].n_leaves == 3
    assert np.trace(fitted.held_out.matrix) == ((a & b) == table.y).sum()


def test_a_number_with_many_values_and_none_in_the_sample_is_counted(put_duckdb, small_samples, monkeypatch):
    monkeypatch.setattr(survey, "FEW_VALUES", 3)
    table = mixed(20_000)[["shop", "member", "y"]]
    table.insert(0, "refund", pd.Series([1.5, 2.5, 3.5, 4.5]))
    model = rulegen.Model(model_in(put_duckdb(table), algo="cart", prune="none"))
    assert model.ast.schema.features[0].name == "refund"
    assert model.evaluate(table).on_training_rows


def test_a_weight_that_drowns_the_other_rows_is_refused():
    relation = duckdb.sql("SELECT i % 7 AS x, if(i = 5, 1e12, 1 + i / 500) AS w, i % 7 > 3 AS y FROM range(500) t(i)")
    with pytest.raises(rulegen.RulegenError, match="Nearly all the weight is on 1 of the 500 rows"):
        rulegen.fit(relation, algo="cart", weight="w")
