"""What a rule list promises its reader, and the cases that break other learners."""

from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import rulegen
from rulegen import RulegenError
from rulegen.kernels.compiler import jit
from rulegen.learn.rule_list import distillation, learner
from rulegen.rules.ast import Column, In, Missing, Range, conditions_of
from rulegen.rules.file.document import dumps
from rulegen.rules.paths import columns_of, paths
from rulegen.rules.validate import validate
from tests.commands import DATASETS
from tests.random_tables import random_table, repeated

FRAUD = repeated("seg,y", (("new", "fraud"), 8), (("new", "ok"), 32), (("old", "fraud"), 2), (("old", "ok"), 158))


def fit(table, **options):
    return rulegen.fit(table, **{"algo": "rules"} | options)


def rules_of(model):
    return [set(path.conditions) for path in paths(model.ast)][:-1]


def conditions(model):
    return [condition for rule in rules_of(model) for condition in rule]


def leaves(model):
    return [path.leaf for path in paths(model.ast)]


def accuracy(model, table):
    return (model.predict(table) == table[model.target]).mean()


def test_a_short_nearly_exact_list_needs_no_teacher_and_noise_is_not_taken_for_one(monkeypatch):
    taught = []
    monkeypatch.setattr(learner, "Teacher", lambda *given: taught.append(given) or distillation.Teacher(*given))
    rng = np.random.default_rng(0)
    table = {"a": rng.integers(10, size=1000), "b": rng.integers(10, size=1000)}
    assert rulegen.fit(table, np.where((table["a"] > 3) & (table["b"] > 2), "yes", "no")).n_conditions == 2
    assert not taught
    # A search can single out three events of a thousand rows, whatever they are.
    assert rulegen.fit({"x": rng.random(1000)}, np.where(np.arange(1000) < 3, "yes", "no")).n_rules == 1
    assert taught


def test_buys_gives_the_textbook_exceptions():
    model = fit(DATASETS / "buys.csv")
    assert accuracy(model, pd.read_csv(DATASETS / "buys.csv")) == 1
    assert (model.n_rules, model.n_conditions) == (3, 4)
    assert {In("Age", ("Youth",)), In("Student", ("No",))} in rules_of(model)


@pytest.mark.parametrize(
    ("low", "high"), [(20240103, 20240105), (2e-9, 6e-9), (1.2e308, 1.6e308), (0.1, 0.2), (1.5, np.inf), (-np.inf, 0.5)]
)
@pytest.mark.filterwarnings("error")
def test_two_values_are_separated(low, high):
    table = repeated("x,y", ((low, "a"), 3), ((high, "b"), 3))
    model = fit(table, numeric="x")
    validate(model.ast)
    assert accuracy(model, table) == 1


@pytest.mark.parametrize(
    "table",
    [repeated("x,y", (("a", "ok"), 1), (("b", "ok"), 1)), repeated("x,y", (("a", "yes"), 3), (("a", "no"), 2))],
)
def test_nothing_to_learn_gives_one_rule_and_a_note(table):
    model = fit(table)
    assert model.n_rules == 1
    assert any("Nothing was learned" in note for note in model.notes)


def test_a_set_is_one_condition():
    table = repeated("c,y", (("ant", 1), 3), (("bee", 0), 3), (("cat", 1), 3), (("dog", 0), 3))
    model = fit(table)
    assert (model.n_conditions, accuracy(model, table)) == (1, 1)


def test_a_set_names_its_smaller_side():
    table = pd.DataFrame({"c": list("abcdefgh") * 30}).assign(y=lambda t: t.c.isin(list("abcdef")))
    assert [condition.values for condition in conditions(fit(table))] == [("g", "h")]


def test_hundreds_of_postcodes():
    codes = np.repeat(np.arange(600), 5)
    table = pd.DataFrame({"postcode": [f"P{code}" for code in codes], "y": [f"k{code * 7 % 3}" for code in codes]})
    model = fit(table)
    assert (model.n_rules, accuracy(model, table)) == (3, 1)


def test_hundreds_of_classes():
    labels = np.repeat(np.arange(300), 20)
    table = pd.DataFrame({"a": [f"a{k // 20}" for k in labels], "b": labels % 20, "y": [f"k{k}" for k in labels]})
    assert accuracy(fit(table), table) > 0.99


def test_a_band_is_one_range():
    table = pd.DataFrame({"age": np.tile(np.arange(1, 61), 4)}).assign(y=lambda t: t.age.between(21, 30))
    model = fit(table, max_rules=2)
    assert conditions(model) == [Range(Column("age"), 20, 30)]


@pytest.mark.parametrize("rows", [400, 3000, 70_000])
def test_a_threshold_is_exact_and_round(rows):
    table = pd.DataFrame(np.random.default_rng(0).random((rows, 2)) * 100, columns=["x", "noise"])
    model = fit(table.assign(y=table.x > 37))
    assert [(c.term.name, c.low or c.high) for c in conditions(model)] == [("x", 37)]


def test_dates_split_at_whole_days():
    days = [date(2024, 1, 1) + timedelta(n) for n in range(400)]
    [condition] = conditions(fit(pd.DataFrame({"day": days, "y": [day > date(2024, 6, 17) for day in days]})))
    assert (condition.low or condition.high) == date(2024, 6, 17)


def test_ordered_categories_split_into_runs():
    sizes = ["XS", "S", "M", "L", "XL", "XXL"]
    table = pd.DataFrame({"size": sizes * 40}).assign(y=lambda t: t["size"].isin(["XS", "M", "L"]))
    model = fit(table, ordered={"size": sizes})
    assert accuracy(model, table) == 1
    for condition in conditions(model):
        passing = [place for place, size in enumerate(sizes) if (size in condition.values) != condition.negated]
        assert passing == list(range(passing[0], passing[-1] + 1))


def test_gaps_are_tested_directly():
    x = np.tile(np.append(np.arange(40.0), [np.nan] * 10), 6)
    table = pd.DataFrame({"x": x})
    assert [type(c) for c in conditions(fit(table.assign(y=np.isnan(x))))] == [Missing]
    table["y"] = np.isnan(x) | (x > 30)
    model = fit(table)
    assert (model.n_conditions, accuracy(model, table)) == (1, 1)


def test_an_interaction_without_main_effects_is_found():
    table = pd.DataFrame(list(product("ab", repeat=5)) * 10, columns=list("pqrst")).assign(y=lambda t: t.p != t.q)
    model = fit(table)
    assert accuracy(model, table) == 1
    assert model.n_conditions <= 4


def test_a_poor_teacher_does_not_hold_the_list_back():
    def matching(seed):
        table = pd.DataFrame(np.random.default_rng(seed).choice(list("abcde"), (1000, 20))).add_prefix("c")
        return table.assign(y=(table.c3 == table.c4) | (table.c9 == "a"))

    assert accuracy(fit(matching(0), algo="forest", trees=30), matching(1)) < 0.9
    assert accuracy(fit(matching(0)), matching(1)) == 1


@pytest.mark.parametrize("most", [1, 2])
def test_a_conjunction_is_learned_within_the_limit_on_conditions(most):
    table = pd.DataFrame(list(product([False, True], repeat=3)) * 20, columns=list("abc"))
    table["y"] = table.all(axis=1)
    model = fit(table, max_conditions=most)
    assert max(map(len, rules_of(model))) <= most
    assert accuracy(model, table) == 1


@pytest.mark.parametrize("seed", range(9))
def test_limits_hold_and_counts_are_real(seed):
    rng = np.random.default_rng(seed)
    table = random_table(seed, int(rng.integers(100, 600)), (0, 2, 5)[seed % 3], gaps=0.3 * (seed % 2))
    limits = {
        "max_rules": int(rng.integers(1, 9)),
        "max_conditions": seed % 3 + 1,
        "min_leaf": int(rng.integers(1, 40)),
    }
    model = fit(table, simplicity=0.3, **limits)
    validate(model.ast)
    assert model.n_rules <= limits["max_rules"]
    for test, _ in getattr(model.ast.root(), "branches", ()):
        names = [columns_of(condition) for condition in conditions_of(test)]
        assert len(set(names)) == len(names) <= limits["max_conditions"]
    reached = np.bincount(model.predict_rule(table))[1:]
    assert [leaf.support.rows for leaf in leaves(model)] == reached.tolist()
    assert reached.min() >= limits["min_leaf"]
    if model.task == "classification":
        assert all(leaf.output.label == np.argmax(leaf.output.values) for leaf in leaves(model))


def test_regression_finds_steps_and_their_means():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(100, size=2000), "c": rng.choice(list("abcd"), 2000)})
    table["y"] = np.where(table.x > 60, 1e6 + 50, np.where(table.c == "b", 1e6 + 20, 1e6)) + rng.normal(size=2000)
    model = fit(table)
    assert model.n_rules == 3
    assert sorted(leaf.output - 1e6 for leaf in leaves(model)) == pytest.approx([0, 20, 50], abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_rare_large_amounts_do_not_each_get_a_rule(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(20_000, 6)), columns=list("abcdef"))
    table["y"] = (rng.random(20_000) < np.where(table.a > 1, 0.6, 0.1)) * rng.lognormal(sigma=0.8, size=20_000)
    model, test = fit(table[:3000]), table[3000:]
    errors, least = model.predict(test) - test.y, test.y.groupby(test.a > 1).transform("mean") - test.y
    assert model.n_conditions <= 10 and np.mean(errors**2) < 1.04 * np.mean(least**2)


def test_a_few_rows_of_numbers_show_an_interaction():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(60, 5)), columns=list("abcde"))
    table["y"] = 10.0 * (table.a ^ table.b) + rng.normal(size=60)
    assert {columns_of(condition)[0] for condition in conditions(fit(table))} == {"a", "b"}


def test_the_dial_trades_length_for_fit():
    table = random_table(1, 1500, 3)
    models = [fit(table, simplicity=simplicity) for simplicity in (6, 1, 0.3)]
    assert models[0].n_conditions < models[1].n_conditions < models[2].n_conditions
    assert accuracy(models[0], table) < accuracy(models[1], table) < accuracy(models[2], table)


@pytest.mark.parametrize(("rows", "classes"), [(1000, 2), (1000, 0), (20_000, 2), (20_000, 3)])
def test_noise_gets_next_to_no_rules(rows, classes):
    table = random_table(0, rows, classes)
    table["y"] = np.random.default_rng(0).permutation(table.y)
    assert fit(table).n_conditions <= 2


def test_a_rare_target_is_ranked_and_the_list_says_so():
    model = fit(FRAUD)
    assert set(model.predict(FRAUD)) == {"ok"}
    assert sorted(model.predict_proba(FRAUD)["fraud"].unique()) == pytest.approx([2.05 / 161, 8.05 / 41], abs=1e-5)
    assert any("ranks segments by risk" in note and "20.0%" in note for note in model.notes)


def test_a_very_rare_target_survives_sampling():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(10, size=(200_000, 3)), columns=list("abc"))
    risk = np.where((table.a > 7) & (table.b < 2), 0.01, 0.0002)
    table["y"] = rng.random(len(table)) < risk
    found = fit(table).predict_proba(table).iloc[:, 1]
    assert roc_auc_score(table.y, found) >= roc_auc_score(table.y, risk) - 0.01


@pytest.mark.parametrize("options", [{"class_weight": "balanced"}, {"cost": {"fraud": 10}}])
def test_weights_move_the_decision_and_not_the_probability(options):
    model = fit(FRAUD, **options)
    assert list(model.predict(FRAUD)) == ["fraud"] * 40 + ["ok"] * 160
    assert model.predict_proba(FRAUD)["fraud"].iloc[0] == pytest.approx(0.2, abs=0.01)
    exported = {}
    exec(model.export("python"), exported)
    assert exported["predict"]({"seg": "new"}) == "fraud"


def test_row_weights_decide_and_counts_stay_plain():
    table = FRAUD.assign(w=np.where(FRAUD.y == "fraud", 10.0, 1.0))
    model = fit(table, target="y", weight="w")
    assert list(model.predict(table)) == ["fraud"] * 40 + ["ok"] * 160
    assert sorted(leaf.support.rows for leaf in leaves(model)) == [40, 160]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (FRAUD, {"cost": {"fruad": 3}}, "not a class of 'y'. Did you mean 'fraud'"),
        (random_table(0, classes=0), {"cost": {"1": 3}}, "--cost is for classification"),
        (random_table(0, classes=0), {"class_weight": "balanced"}, "--class-weight is for classification"),
    ],
)
def test_costs_that_cannot_apply_are_refused(table, options, message):
    with pytest.raises(RulegenError, match=message):
        fit(table, **options)


def test_a_wide_table_keeps_the_columns_that_matter():
    table = pd.DataFrame(np.random.default_rng(0).integers(4, size=(500, 300))).add_prefix("x")
    table["y"] = (table.x7 > 1) & (table.x250 > 0)
    model = fit(table)
    assert accuracy(model, table) == 1
    assert set(model.feature_importances.loc[lambda shares: shares > 0].index) == {"x7", "x250"}


@pytest.mark.parametrize("classes", [0, 3])
def test_threads_and_row_order_do_not_change_the_model(classes):
    table = random_table(2, 700, classes, gaps=0.1)
    text = dumps(fit(table, jobs=1).ast)
    assert dumps(fit(table.sample(frac=1, random_state=0), jobs=3).ast) == text
    assert rules_of(fit(table, seed=1)) != rules_of(fit(table))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_plain_and_compiled_give_the_same_model(classes, monkeypatch):
    table, texts = random_table(0, 300, classes, gaps=0.1), []
    monkeypatch.setattr(learner, "_TINY_CELLS", 10_000)
    for form in ("plain", "compiled"):
        monkeypatch.setattr(jit.Kernel, "sized", lambda kernel, work, form=form: getattr(kernel, form))
        texts.append(dumps(fit(table).ast))
    assert texts[0] == texts[1]


def test_a_large_cost_leaves_a_perfect_split_alone():
    table = pd.DataFrame({"x": range(300)}).assign(y=lambda t: np.where(t.x > 150, "dear", "cheap"))
    assert accuracy(fit(table, cost={"dear": 100}), table) == 1
    assert fit(table, cost={"dear": 1000}).n_rules == 2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("times", "high"), [(3, 9.5), (100, 1e308)])
def test_regression_separates_two_values(times, high):
    table = repeated("x,y", ((1, -1.5), times), ((2, high), times))
    assert fit(table, task="regression").n_rules == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_targets_rules_run_from_the_highest_risk_to_the_lowest(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice(list("pqrs"), (20_000, 3)), columns=list("abc"))
    segments = [(table.a == "p") & (table.b == "p"), table.c == "q", table.a == "r", table.b == "s"]
    risk = np.select(segments, [0.4, 0.2, 0.1, 0.05], 0.01)
    table["y"] = rng.random(len(table)) < risk
    model = fit(table)
    rates = [leaf.support.counts[1] / leaf.support.rows for leaf in leaves(model)]
    assert len(rates) >= 5 and rates == sorted(rates, reverse=True)
    assert roc_auc_score(table.y, model.predict_proba(table).iloc[:, 1]) >= roc_auc_score(table.y, risk) - 0.002


def test_a_condition_that_earns_by_gaps_names_no_idle_category():
    rng, rows = np.random.default_rng(0), 20_000
    known, cabins = rng.random(rows) < 0.5, rng.integers(np.where(rng.random(rows) < 0.99, 5, 99))
    table = pd.DataFrame({"cabin": pd.Series(cabins).map("c{}".format).where(known)})
    table["port"] = rng.choice(list("abc"), rows)
    table["y"] = rng.random(rows) < np.where(known & (table.port == "a"), 0.7, 0.1)
    assert rules_of(fit(table)) == [{Missing("cabin", True), In("port", ("a",))}]


def test_a_rare_target_that_needs_exceptions_keeps_them_first():
    table = pd.DataFrame(np.random.default_rng(0).random((20_000, 10)) < 0.5, columns=list("abcdefghij"))
    safe = (table.a & table.b) | (table.c & table.d) | (table.e & table.f) | (table.g & table.h) | (table.i & table.j)
    table["y"] = ~safe
    model = fit(table)
    assert (model.n_conditions, accuracy(model, table)) == (10, 1)
