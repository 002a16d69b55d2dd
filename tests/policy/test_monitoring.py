import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import rulegen
from rulegen import Model
from rulegen.errors import RulegenError
from rulegen.policy.shift_tests import Sample, chi_square_tail, stability
from tests.simulated import loans, noise, panel

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")

TEXT = "if score <= 419 then bad\nif debt > 0.8 and job != a then ?\nif since > 2020-11-01 then ?"


def table_of(rows, seed):
    rng = np.random.default_rng(seed + 1000)
    since = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D")
    return loans(rows, seed).assign(job=rng.choice(list("abcd"), rows), since=since)


def policy(rows=3000, seed=0):
    return Model.from_rule_text(TEXT, table_of(rows, seed), target="y")


def shifts(check):
    return {column.name: column.shifts for column in check.columns if column.shifts}


@pytest.mark.parametrize("freedom", [1, 2, 5, 30])
def test_the_chi_square_tail_is_scipys(freedom):
    for statistic in (0, 0.3, 7, 90):
        assert chi_square_tail(statistic, freedom) == pytest.approx(stats.chi2.sf(statistic, freedom))


def test_psi_is_the_textbooks():
    then, now = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
    assert stability(Sample(then, 1e7), Sample(now, 1e7), 0.01) == (
        pytest.approx((now - then) @ np.log(now / then)),
        True,
    )


@pytest.mark.parametrize("trained", [60, 3000])
def test_another_sample_of_any_size_is_no_shift(trained):
    sizes = (1, 8, 30, 200, 2000, 30_000)
    models = [policy(trained, seed) for seed in range(8)]
    alarms = [
        model.check(table_of(rows, 50 + seed).drop(columns="y")).shifted
        for seed, model in enumerate(models)
        for rows in sizes
    ]
    assert sum(alarms) <= 1


def test_a_significant_but_tiny_change_is_no_shift():
    table = table_of(100_000, 1)
    assert not policy(100_000).check(table.assign(score=table.score + 6).drop(columns="y")).shifted


def test_rows_of_one_customer_are_not_independent_evidence():
    text = "if income > 50000 and region = n then yes"
    for seed in range(5):
        model = Model.from_rule_text(text, panel(40, 30, seed))
        assert not model.check(panel(40, 30, seed + 9).drop(columns="y")).shifted


@pytest.mark.parametrize(
    ("change", "found", "words"),
    [
        (lambda t: t.assign(score=t.score - 120), {"score": ("distribution",)}, "! score <= "),
        (lambda t: t.assign(debt=t.debt.mask(t.index % 50 == 0)), {"debt": ("missing",)}, "debt is missing in 2.0%"),
        (lambda t: t.assign(debt=np.nan), {"debt": ("distribution", "missing")}, "debt is missing in 100.0%"),
        (lambda t: t.assign(job=t.job.mask(t.index % 50 == 0, "z")), {"job": ("unseen",)}, "has an unseen value"),
        (lambda t: t.assign(job=t.job.replace("b", "a")), {"job": ("distribution",)}, "! job = "),
        (lambda t: t.assign(since=t.since + pd.Timedelta(days=200)), {"since": ("distribution",)}, "! since <= 2020-"),
    ],
)
def test_a_real_shift_is_found_and_named(change, found, words):
    check = policy().check(change(table_of(1000, 1)).drop(columns="y"))
    assert check.shifted and shifts(check) == found and words in repr(check)


def test_a_rule_can_shift_though_no_column_does():
    table = table_of(3000, 1).drop(columns="y")
    check = policy().check(table.assign(debt=np.sort(table.debt), job=np.sort(table.job)[::-1]))
    assert check.shifted and not shifts(check) and 2 in check.rules.moved


def test_labels_add_the_test_of_outcomes():
    model, table = policy(), table_of(3000, 1)
    assert not model.check(table).shifted and model.check(table.assign(y=None)).evaluation is None
    check = model.check(table.assign(y=table.y.mask(table.score <= 419, "good")))
    assert check.shifted and check.broken_rules == [1] and "Rule 1 no longer holds" in repr(check)


def test_rules_of_a_row_or_two_raise_no_alarm():
    first, second = (noise(rows, rows).assign(y=lambda t: t.a + t.b).drop(columns="a") for rows in (300, 20))
    check = rulegen.fit(first, "y", algo="cart", prune="none").check(second)
    assert not check.evaluation.holding.all() and not check.shifted


def test_weights_stand_for_the_rows_that_were_sampled_away():
    table = table_of(20_000, 0)
    thinned = table[(table.y == "bad") | (table.index % 10 == 0)]
    model = Model.from_rule_text(TEXT, thinned.assign(w=np.where(thinned.y == "bad", 1, 10)), target="y", weight="w")
    assert not model.check(table_of(5000, 1).drop(columns="y")).shifted


def test_a_model_without_a_profile_gets_the_checks_that_its_counts_allow():
    model, table = Model(replace(policy().ast, profile={})), table_of(1000, 1).drop(columns="y")
    assert not model.check(table).shifted and "no training distribution" in model.check(table).notes[0]
    assert "checked only in part" in repr(model.check(table))
    check = model.check(table.assign(score=table.score - 150, job="z"))
    assert check.rules.shifted and shifts(check) == {"job": ("unseen",)} and repr(check)


def test_an_ensemble_is_checked_by_its_columns():
    model, table = rulegen.fit(loans(1000), algo="boost", trees=3), loans(1000, 1)
    assert not model.check(table).shifted and shifts(model.check(table.assign(score=table.score / 2)))


def test_the_labels_of_an_ensemble_are_checked_by_their_class_shares():
    model, table = rulegen.fit(loans(1000), algo="boost", trees=3), loans(1000, 1)
    assert not any(model.check(loans(rows, seed)).classes for rows in (20, 300, 5000) for seed in range(1, 11))
    assert "only class shares were tested" in repr(model.check(table))
    check = model.check(flipped := table.assign(y=table.y.map({"bad": "good", "good": "bad"})))
    assert check.shifted and "the shares of the classes" in repr(check)
    shares = {"training_share": (loans(1000).y == "bad").mean(), "share": (flipped.y == "bad").mean()}
    assert check.to_dict()["shifted_classes"][0] == {"label": "bad", **shares}


def test_the_verdict_says_when_outcomes_were_not_tested():
    table = loans(300).drop(columns="y")
    assert "Outcomes were not tested" in repr(rulegen.fit(table, "debt", algo="forest", trees=3).check(table))
    assert "Outcomes were not tested" not in repr(rulegen.fit(table, "debt", algo="cart").check(table))


def test_a_scorecard_without_rules_can_be_checked():
    model = rulegen.fit(loans(300), algo="scorecard", simplicity=1000)
    assert not model.ast.used and not model.check(loans(300, 1)).shifted


def test_the_profile_names_only_used_columns_and_shared_categories(tmp_path):
    table = table_of(2000, 0).assign(town=lambda t: [f"town{n % 40}" for n in t.index], pay=lambda t: t.score * 91.37)
    model = Model.from_rule_text("if town = town7 and pay > 40000 then bad", table, target="y")
    model.save(tmp_path / "m.json")
    profile = json.loads((tmp_path / "m.json").read_text())["profile"]
    assert set(profile) == {"town", "pay"} and profile["town"]["values"] == ["town7"]
    assert len(profile["pay"]["edges"]) == 9 and not any(edge % 1000 for edge in profile["pay"]["edges"])
    assert rulegen.load(tmp_path / "m.json").check(table).to_dict() == model.check(table).to_dict()


@pytest.mark.parametrize("record", [3, {"edges": [2, 1], "rows": [1] * 5}, {"edges": [], "rows": [0, 0, 0]}, {}])
def test_a_damaged_profile_is_refused(record):
    with pytest.raises(RulegenError, match="damaged"):
        Model(replace(policy(200).ast, profile={"score": record})).check(table_of(50, 1))
