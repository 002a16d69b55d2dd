"""Scores and predictions made in an engine are the library's own."""

import numpy as np
import pytest

import rulegen
from rulegen import warehouse
from rulegen.database import connect
from rulegen.errors import RulegenError
from rulegen.report.scores.gains import Gains
from rulegen.warehouse.scoring import scorer
from rulegen.warehouse.training import engine_fit
from tests.engine_tables import fit_in, mixed, outcomes_in

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")

MODELS = {
    "tree": ("three", {"algo": "c45"}),
    "rule list": ("two", {"algo": "rules"}),
    "regression tree": ("amount", {"algo": "cart", "max_depth": 4}),
    "forest": ("three", {"algo": "forest", "trees": 3, "max_depth": 3}),
    "boosted classes": ("two", {"algo": "boost", "trees": 3, "max_depth": 2}),
    "boosted regression": ("amount", {"algo": "boost", "trees": 3, "max_depth": 2}),
}


def rows_for(kind, rows, seed):
    table = mixed(rows, seed, regression=kind == "amount", gaps=0.1)
    return table.assign(y=table.y.replace("middle", "low")) if kind == "two" else table


def model_and_new_rows(name):
    kind, options = MODELS[name]
    table = rows_for(kind, 300, 1)
    table.loc[:4, "shop"], table.loc[5:7, "y"] = "unseen", None
    if kind != "amount":
        table.loc[8:9, "y"] = "LOW", "unheard of"
    return rulegen.fit(rows_for(kind, 400, 0), **options), table


def assert_scored_alike(outcomes, expected):
    assert "Left out 3 rows with no value for y." in outcomes.notes
    if outcomes.matrix is None:
        np.testing.assert_allclose(outcomes.errors, list(vars(expected.score).values())[1:], rtol=1e-9)
    else:
        np.testing.assert_array_equal(outcomes.matrix, expected.score.matrix)
        assert (outcomes.by_score and Gains.of(*outcomes.by_score, 1).auc) == pytest.approx(expected.score.auc)
    assert (outcomes.tally is None) == (expected.tally is None)
    tally = vars(expected.tally).values() if expected.tally else ()
    for found, wanted in zip(outcomes.tally or (), tally, strict=True):
        assert found is wanted is None or np.allclose(found, wanted)


@pytest.mark.parametrize("name", MODELS)
def test_evaluation_in_the_engine_equals_that_in_memory(put, name):
    model, table = model_and_new_rows(name)
    table.loc[100:, "shop"] = table.shop[100:].replace("p", " p ")  # Padding does not make a category unknown.
    outcomes, expected = outcomes_in(put(table), model.ast), model.evaluate(table)
    assert_scored_alike(outcomes, expected)
    assert "shop: 5 rows with a value unseen in training, such as 'unseen'." in outcomes.notes


@pytest.mark.parametrize("name", ["rule list", "boosted regression"])
def test_a_model_too_large_for_sql_is_scored_on_streamed_rows(put, monkeypatch, name):
    monkeypatch.setattr(scorer, "MOST_LEAVES", 1)
    model, table = model_and_new_rows(name)
    outcomes = outcomes_in(put(table), model.ast)
    assert_scored_alike(outcomes, model.evaluate(table))
    assert any("the rows were read to score it" in note for note in outcomes.notes)


def test_a_column_that_scoring_needs_is_named(put_duckdb):
    model, table = model_and_new_rows("tree")
    for old, message in ("y", "lacks the target column 'y'"), ("shop", "lacks the column 'shop'.*'shops'"):
        with pytest.raises(RulegenError, match=message):
            outcomes_in(put_duckdb(table.rename(columns={old: "shops"})), model.ast)
    with pytest.raises(RulegenError, match="No row has a value for the target"):
        outcomes_in(put_duckdb(table.assign(y="")), model.ast)


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
@pytest.mark.parametrize("name", ["tree", "forest", "boosted regression"])
def test_a_frame_gets_its_predictions_as_a_native_expression(request, engine, name):
    model, table = model_and_new_rows(name)
    table = table.rename(columns={"shop": "Shop"}).assign(line=range(len(table)), prediction="theirs")
    frame = request.getfixturevalue(f"put_{engine}")(table)["data"]
    scored = warehouse.predict(model.ast, frame, len(model.classes) > 0)
    found = (scored.toArrow() if engine == "spark" else scored.to_arrow_table()).sort_by("line").to_pandas()
    assert list(found.columns[: len(table.columns) + 1]) == [*table.columns, "prediction_2"]
    if len(model.classes):
        assert found.prediction_2.tolist() == model.predict(table).tolist()
        np.testing.assert_allclose(found.iloc[:, -3:], model.predict_proba(table), rtol=1e-9)
    else:
        np.testing.assert_allclose(found.prediction_2, model.predict(table), rtol=1e-9)
    if engine == "spark":
        assert "Python" not in scored._jdf.queryExecution().executedPlan().toString()


@pytest.mark.parametrize("kind, options", [MODELS["rule list"], MODELS["boosted regression"]])
def test_other_algorithms_learn_from_a_sample_and_are_counted_on_every_row(put, monkeypatch, kind, options):
    monkeypatch.setattr(engine_fit, "SAMPLE_ROWS", 500)
    table = rows_for(kind, 3_000, 0)
    fitted, _ = fit_in(put(table), cv=None, **options)
    sampled = 3_000 - fitted.held_out.rows
    assert 400 < sampled < 600
    assert f"learned from a sample of {sampled} rows" in fitted.notes[-1] and fitted.notes[-1] in fitted.model.notes
    assert fitted.model.support.rows == 3_000
    assert rulegen.Model(fitted.model).evaluate(table).on_training_rows


@pytest.mark.parametrize("algo", ["id3", "forest"])
def test_held_out_rows_are_not_learned_from(put_duckdb, algo):
    table = mixed(300).assign(y=np.random.default_rng(1).choice(["a", "b"], 300))
    fitted, _ = fit_in(put_duckdb(table), cv=3, algo=algo, **({"trees": 9} if algo == "forest" else {}))
    assert rulegen.Model(fitted.model).evaluate(table).accuracy > 0.9
    assert fitted.method == "3-fold cross-validation" and fitted.held_out.rows == 300
    assert np.trace(fitted.held_out.matrix) < 0.6 * 300


def test_a_large_table_gets_one_holdout(put_duckdb):
    fitted, _ = fit_in(put_duckdb(mixed(20_000)), cv=None, algo="cart", max_depth=2)
    assert fitted.method == "a random holdout of 4,000 rows"


@pytest.mark.parametrize("name", ["tree", "regression tree"])
def test_missing_markers_given_for_scoring_are_heeded(put, name):
    model, table = model_and_new_rows(name)
    marked = table.fillna({"ratio": -999, "shop": "none", "y": -999 if name == "regression tree" else "none"})
    found, expected = model.evaluate(**put(marked), na=["-999", "none"]), model.evaluate(table)
    assert found.score.rows == expected.score.rows
    assert found.tally.rows.tolist() == expected.tally.rows.tolist()


def test_an_infinite_date_is_missing(postgres_url):
    days = "('2020-01-01'::date, 'early'), ('2024-01-01', 'late'), ('infinity', 'open'), ('-infinity', 'open')"
    query = f"SELECT day, y FROM (VALUES {days}) AS v (day, y), generate_series(1, 9)"
    model = rulegen.fit(db=postgres_url, query=query, algo="cart", prune="none")
    assert list(model.predict([{"day": None}])) == ["open"]
    assert model.evaluate(db=postgres_url, query=query).accuracy == 1
    with connect(postgres_url) as database:
        for dialect in ("postgres", "portable"):
            rows = f"SELECT y = {model.export(dialect, expression=True)} FROM ({query}) AS t"
            assert set(database.connection.execute(rows)) == {(True,)}
