import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen import DataWarning
from rulegen.rules.interpret import Interpreter
from tests.commands import DATASETS
from tests.random_models import SHAPES, random_model, random_rows

YOUTH = {"Age": "Youth", "Student": "Yes", "Credit rating": "Fair"}


@pytest.fixture(scope="module")
def buys():
    return rulegen.fit(DATASETS / "buys.csv", algo="c45")


def test_importing_loads_no_library():
    code = "import rulegen, sys; assert not {'numpy', 'pandas', 'sklearn', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_textbook_model(buys):
    assert (buys.n_rules, buys.n_conditions, len(buys.rules)) == (5, 9, 5)
    assert (buys.target, buys.task, buys.algo) == ("Buys Computer", "classification", "c45")
    assert str(buys.rules[0]) == "if Age = Middle-aged then Yes"
    assert buys.predict(YOUTH).tolist() == ["Yes"]
    assert buys.evaluate(DATASETS / "buys.csv").accuracy == 1
    assert buys.feature_importances.sum() == pytest.approx(1) and buys.feature_importances["Income"] == 0
    assert "Age = Middle-aged" in repr(buys) and "<table" in buys._repr_html_()
    assert pd.DataFrame(buys.rules).equals(buys.rules.to_frame())


def test_saving_and_pickling_keep_the_model(buys, tmp_path):
    buys.save(tmp_path / "buys.json")
    for copy in (rulegen.load(tmp_path / "buys.json"), pickle.loads(pickle.dumps(buys))):
        assert copy.rules.to_records() == buys.rules.to_records()
        assert copy.predict(YOUTH).tolist() == ["Yes"]


@pytest.mark.filterwarnings("ignore::rulegen.DataWarning")
@pytest.mark.parametrize("seed", range(2 * len(SHAPES)))
def test_batches_and_single_rows_get_the_interpreters_answers(seed):
    ast = random_model(seed)
    model, rows = rulegen.Model(ast), random_rows(ast, 40)
    answers = list(map(Interpreter(ast).answer, rows))
    expected = [answer.prediction for answer in answers]
    expected = expected if ast.schema.classes else pytest.approx(expected)
    assert model.predict(rows).tolist() == expected
    assert [model.predict(row)[0] for row in rows] == expected
    for row, answer in zip(rows, answers, strict=True):
        if ast.schema.classes:
            assert tuple(model.predict_proba(row).iloc[0]) == pytest.approx(answer.probabilities)
        if not ast.is_ensemble:
            assert model.predict_rule(row).tolist() == [answer.rule]


def test_a_lazy_frame_takes_no_reading_options(buys):
    relation = pytest.importorskip("duckdb").connect().read_csv(str(DATASETS / "buys.csv"))
    with pytest.raises(rulegen.RulegenError, match="no option 'na'"):
        buys.predict(relation, na="Youth")


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["a", "b"]])
def test_labels_keep_their_type(labels):
    frame = pd.DataFrame({"plan": ["free", "paid"] * 3, "churn": labels * 3}, index=range(10, 16))
    model = rulegen.fit(frame, algo="id3")
    assert [(type(label), label) for label in model.predict(frame).tolist()] == [(type(x), x) for x in labels * 3]
    chances = model.predict_proba(frame)
    assert chances.columns.tolist() == labels and chances.index.equals(frame.index)
    assert model.explain(frame.iloc[1]).prediction == labels[1]
    assert model.predict(frame[:0]).shape == (0,)


def test_a_rules_figures_are_plain_counts_even_under_class_weights():
    cases = [("new", "fraud")] * 8 + [("new", "ok")] * 32 + [("old", "fraud")] * 2 + [("old", "ok")] * 158
    model = rulegen.fit(pd.DataFrame(cases, columns=["seg", "y"]), algo="id3", class_weight="balanced")
    rule = next(rule for rule in model.rules if rule.text == "seg = new")
    assert (rule.prediction, rule.rows, rule.precision, rule.recall, rule.lift) == ("fraud", 40, 0.2, 0.8, 4)


@pytest.mark.parametrize("algo", ["forest", "extra-trees", "boost"])
def test_an_ensemble_tells_its_training_rows_from_as_many_others_of_the_same_classes(algo):
    penguins = pd.read_csv(DATASETS / "penguins.csv").sort_values("species", kind="stable")
    training, others = penguins[::2], penguins[1::2]
    assert training.species.tolist() == others.species.tolist()
    model = rulegen.fit(training, "species", algo=algo, trees=10)
    assert model.evaluate(training).on_training_rows and not model.evaluate(others).on_training_rows


def test_unseen_values_and_rows_without_a_target_warn_at_the_callers_line(buys):
    with pytest.warns(DataWarning, match="Age: 1 row with a value unseen") as caught:
        buys.predict(YOUTH | {"Age": "Infant"})
    with pytest.warns(DataWarning, match="Left out 1 row") as also:
        rulegen.fit(pd.DataFrame({"x": [1, 2, 1, 2], "y": ["a", "b", "a", np.nan]}), algo="id3")
    assert caught[0].filename == also[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_dept": 3}, "Did you mean 'max_depth'"),
        ({"random_state": 1}, "it is called 'seed'"),
        ({"n_estimators": 5}, "it is called 'trees'"),
        ({"min_samples_leaf": 5}, "it is called 'min_leaf'"),
        ({"ignor": "Age"}, "Did you mean 'ignore'"),
        ({"algo": "cart", "confidence": 0.1}, "cart does not use --confidence"),
        ({"target": "Buys computr"}, "Did you mean 'Buys Computer'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rulegen.RulegenError, match=message):
        rulegen.fit(DATASETS / "buys.csv", **options)


def test_a_column_that_the_model_uses_must_be_there(buys):
    with pytest.raises(rulegen.RulegenError, match="'Student'"):
        buys.predict({"Age": "Youth", "Credit rating": "Fair"})


def test_a_target_and_weights_given_as_values_give_the_model_of_the_columns():
    frame = pd.read_csv(DATASETS / "loans.csv")
    X, y, weights = frame.iloc[:, :-1], frame.iloc[:, -1], np.arange(len(frame)) % 3 + 1.0
    named = rulegen.fit(frame.assign(w=weights), y.name, algo="cart", max_depth=2, weight="w")
    apart = rulegen.fit(X, y, algo="cart", max_depth=2, weight=weights)
    assert apart.target == y.name and apart.predict_proba(X).equals(named.predict_proba(X))
    numbers = X.select_dtypes("number").to_numpy()
    assert rulegen.fit(numbers, y.tolist(), algo="id3").predict(numbers).tolist() == y.tolist()
    with pytest.raises(rulegen.RulegenError, match="also a column"):
        rulegen.fit(frame, y)
    with pytest.raises(rulegen.RulegenError, match="3 target values for 24 rows"):
        rulegen.fit(X, y[:3])


def test_a_trace_has_the_textbooks_gains_and_the_model_of_fit(buys):
    working = rulegen.trace(DATASETS / "buys.csv")
    gains = {candidate.column: round(candidate.gain, 3) for candidate in working.steps[0].candidates}
    assert gains == {"Age": 0.247, "Income": 0.029, "Student": 0.152, "Credit rating": 0.048}
    assert working.model.rules.to_records() == buys.rules.to_records()
    assert "Node 1" in repr(working) and len(working.to_dict()["steps"]) == len(working.steps)
    assert len(rulegen.trace(DATASETS / "buys.csv", depth=0).steps) == 1


def test_a_plot_is_displayed_and_saved(buys, tmp_path):
    pytest.importorskip("matplotlib")
    assert buys.plot("importance")._repr_png_().startswith(b"\x89PNG")
    buys.plot("boundary", DATASETS / "buys.csv", columns=["Age", "Income"]).save(tmp_path / "boundary.svg")
    assert "<svg" in (tmp_path / "boundary.svg").read_text()
    with pytest.raises(rulegen.RulegenError, match="not 'pie'"):
        buys.plot("pie")


def test_a_list_mimics_another_model_and_says_how_well():
    forest = rulegen.fit(DATASETS / "penguins.csv", "species", algo="forest", trees=10)
    surrogate = rulegen.fit(DATASETS / "penguins.csv", mimic=forest)
    assert surrogate.target == "species" and surrogate.held_out.accuracy > 0.9


def test_a_model_of_the_wrong_kind_in_an_option_gets_one_line():
    table = {"x": [1, 2, 3, 4], "y": ["a", "a", "b", "b"]}
    with pytest.raises(rulegen.RulegenError, match="from_model"):
        rulegen.fit(table, mimic=object())
    with pytest.raises(rulegen.RulegenError, match=r"^start_from takes a file's path"):
        rulegen.fit(table, start_from=rulegen.fit(table, algo="cart"))


def test_a_held_out_score_prints_its_method_and_figures():
    held_out = rulegen.fit({"x": list(range(20)), "y": ["a"] * 10 + ["b"] * 10}, algo="cart", cv=2).held_out
    assert repr(held_out).startswith(f"Validation('2-fold cross-validation', accuracy={held_out.accuracy:.4g}, ")
