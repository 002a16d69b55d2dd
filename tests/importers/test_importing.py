import json
import pickle
import re
import sqlite3

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import rulegen
from tests.commands import refuse, succeed
from tests.importers.oracle import answers_of, assert_same, customers, probes


@pytest.fixture(scope="module")
def boosted(tmp_path_factory):
    """A LightGBM model of a table that has a truth value and a name with a space, and a folder with both as files."""
    folder, (X, y) = tmp_path_factory.mktemp("import"), customers()
    X = X.assign(change=X.change == 0).rename(columns={"visits": "shop visits"})
    source = lightgbm.LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1, n_jobs=1).fit(X, y)
    source.booster_.save_model(folder / "lightgbm.txt")
    X.assign(churn=np.array(["stays", "leaves"])[y]).to_csv(folder / "rows.csv", index=False)
    return source, X, folder


def test_data_gives_counts_names_and_whole_thresholds(boosted):
    source, X, _ = boosted
    model = rulegen.from_model(source, X)
    assert list(model.ast.schema.positions) == list(X)
    for tree, leaves in zip(model.ast.members, source.predict(X, pred_leaf=True).T, strict=True):
        assert sorted(tree.leaves.rows) == sorted(np.bincount(leaves))
    cuts = np.concatenate([tree.conditions.low[tree.conditions.column == 2] for tree in model.ast.members])
    assert len(cuts) and not (cuts % 1).any()
    as_floats = rulegen.from_model(source, X.astype({"shop visits": float}))
    assert not as_floats.ast.schema.features[2].whole


def test_the_data_of_an_import_is_what_check_compares_with(boosted):
    source, X, _ = boosted
    model = rulegen.from_model(source, X)
    assert not model.check(X).shifted and model.check(X.assign(**{"shop visits": X["shop visits"] + 50})).shifted


def test_exported_sql_gives_the_sources_labels(boosted):
    source, X, _ = boosted
    rows = probes(rulegen.from_model(source, X), X)
    rows = rows.dropna(subset="change").astype({"change": bool, "shop visits": float}).round({"shop visits": 0})
    with sqlite3.connect(":memory:") as connection:
        rows.astype({"plan": object, "zone": "Int64"}).to_sql("data", connection, index=False)
        scored = pd.read_sql(rulegen.from_model(source, X).export("sqlite"), connection)
    assert scored["prediction"].tolist() == source.predict(rows).tolist()


def test_a_single_tree_has_rules_on_raw_columns_with_counts():
    frame = pd.DataFrame({"plan": [" free", " pro", " team"] * 10, "churn": ["yes", "no", "no"] * 10})
    source = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(frame[["plan"]], frame.churn)
    model = rulegen.from_model(source, frame, target="churn")
    assert model.ast.members[0].leaves.stats.tolist() == [[0, 10], [20, 0]]
    assert model.predict({"plan": [" free", "free", " pro"]}).tolist() == ["yes", "yes", "no"]
    uncounted = rulegen.from_model(source)
    assert "free" in repr(uncounted) and "without counts" in repr(uncounted)
    assert "training rows" not in repr(model) + repr(uncounted)
    assert "0 rows" not in uncounted.export("dot") and 'Node id="1" score="yes">' in uncounted.export("pmml")


def test_a_source_that_answers_the_data_differently_is_refused():
    X = pd.DataFrame({"plan": ["free", "pro"] * 10})
    source = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(X, [0, 1] * 10)
    with pytest.raises(rulegen.RulegenError, match="would differ from scikit-learn's on 1 of 2 rows"):
        rulegen.from_model(source, pd.DataFrame({"plan": ["free ", "pro "]}))


def test_a_tie_that_rounding_decides_is_told_and_not_refused():
    X = pd.DataFrame({"visits": [1, 1]})
    source = RandomForestClassifier(2, bootstrap=False).fit(X, [0, 1], sample_weight=[1, 1 + 1e-7])
    with pytest.warns(rulegen.DataWarning, match="Two classes tie, to within 1e-05, .* on 2 of 2 rows"):
        model = rulegen.from_model(source, X)
    assert (model.predict(X) != source.predict(X)).all()


def test_categories_match_in_their_own_case_only():
    X = pd.DataFrame({"plan": ["free", "team"] * 10})
    source = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()).fit(X, [0, 1] * 10)
    rows = pd.DataFrame({"plan": ["Free", "TEAM", "free", "team"]})
    assert_same(rulegen.from_model(source), rows, source.predict_proba(rows))


def test_the_command_imports_a_file_and_fit_mimics_it(boosted):
    source, X, folder = boosted
    rows, saved, small = folder / "rows.csv", folder / "model.json", folder / "small.json"
    assert "--classes" in refuse("import", folder / "lightgbm.txt", rows, "--target", "churn")
    succeed("import", folder / "lightgbm.txt", rows, "--target", "churn", "--classes", "stays,leaves", "-o", saved)
    assert_same(rulegen.load(saved), rows, source.predict_proba(X))
    assert "10 trees" in succeed("show", saved).out

    unseen = X.assign(income=X.income + 3_000)
    unseen.to_csv(folder / "new.csv", index=False)
    fit = "fit", rows, "--mimic", saved, "--algo", "cart", "--max-depth", 3, "--test", folder / "new.csv"
    record = json.loads(succeed(*fit, "--json", "-o", small).out)
    agreement = (rulegen.load(small).predict(unseen) == rulegen.load(saved).predict(unseen)).mean()
    assert record["held_out"]["accuracy"] == pytest.approx(agreement) and agreement > 0.7
    assert f"mimics on {agreement:.1%} of held-out rows" in succeed(*fit).out


def test_mimic_does_not_learn_from_the_true_outcome_under_another_name(boosted):
    _, _, folder = boosted
    succeed("import", folder / "lightgbm.txt", folder / "rows.csv", "-o", folder / "unnamed.json")
    fit = "fit", folder / "rows.csv", "--mimic", folder / "unnamed.json", "--algo", "cart", "--cv", 0
    aside = json.loads(succeed(*fit, "--ignore", "plan", "--json").out)["set_aside"]
    assert (aside["churn"], aside["plan"]) == ("not in the mimicked model", "ignored")
    assert "Give no target" in refuse(*fit, "--target", "plan")


@pytest.mark.parametrize("counted", [True, False])
def test_the_rows_given_at_import_are_not_called_training_rows(counted):
    rows = pd.DataFrame({"x": range(40), "y": [0] * 15 + [1] * 25})
    model = rulegen.from_model(DecisionTreeClassifier().fit(rows[["x"]], rows.y), rows if counted else None, target="y")
    for page in model.report(), model.report(rows), repr(model.evaluate(rows)):
        assert not re.search(r"[Tt]raining row|>Training<|In training|that it learned from", page)
        assert ("given to the import" in page) == counted


@pytest.mark.parametrize("options", ["--classes stays", "--classes stays,stays", "--target income"])
def test_a_mistaken_option_is_not_blamed_on_the_file(boosted, options):
    message = refuse("import", boosted[2] / "lightgbm.txt", *options.split())
    assert "damaged" not in message and options.split()[0].lstrip("-") in message


@pytest.mark.parametrize(("classes", "warns"), [("stays,leaves", False), ("leaves,stays", True)])
def test_classes_in_the_wrong_order_get_a_warning(boosted, classes, warns):
    folder = boosted[2]
    done = succeed("import", folder / "lightgbm.txt", folder / "rows.csv", "--target", "churn", "--classes", classes)
    assert ("Check that --classes is in the order" in done.err) == warns


def test_the_command_refuses_a_pickle_and_a_damaged_file(boosted, tmp_path):
    source, _, folder = boosted
    text, path = (folder / "lightgbm.txt").read_bytes(), tmp_path / "model"
    cases = {
        pickle.dumps(source): "pickle is never opened",
        text[: len(text) // 2]: "damaged",
        text.replace(b"split_feature=", b"split_feature=9"): "damaged",
        b'{"learner": {}}': "damaged",
    }
    for content, words in cases.items():
        path.write_bytes(content)
        assert words in refuse("import", path)


@pytest.mark.parametrize("algo", ["rules", "scorecard"])
def test_python_mimics_a_model_on_rows_without_a_target(boosted, algo):
    source, X, _ = boosted
    training, held_out = X[:300], X[300:]
    surrogate = rulegen.fit(training, mimic=rulegen.from_model(source, X), algo=algo, test=held_out)
    agreement = (surrogate.predict(held_out) == source.predict(held_out)).mean()
    assert surrogate.held_out.accuracy == pytest.approx(agreement) and agreement > 0.7


@pytest.mark.parametrize("classes", [0, 3])
def test_exported_python_adds_up_many_trees_in_a_few_functions(classes):
    X, y = customers(classes)
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    source = kind(n_estimators=55, num_leaves=6, min_data_per_group=5, verbose=-1, n_jobs=1).fit(X, y)
    code = rulegen.from_model(source).export("python")
    assert code.count("def _trees_") == 2 * max(classes, 1)
    exec(code, module := {})
    answer = (lambda row: list(module["predict_proba"](row).values())) if classes else module["predict"]
    np.testing.assert_allclose(list(map(answer, X.to_dict("records"))), answers_of(source, X), atol=1e-5, rtol=0)
