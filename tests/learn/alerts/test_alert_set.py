import numpy as np
import pandas as pd
import pytest

from rulegen.errors import RulegenError
from rulegen.learn.alerts.extensions import BinnedEvents
from rulegen.report.render.alert_text import alert_lines
from rulegen.report.render.layout import Page
from rulegen.report.scores.alerts import alert_figures
from rulegen.rules.ast import conditions_of
from rulegen.rules.file.document import dumps, loads
from rulegen.rules.interpret import Interpreter, holds
from tests.learn.steering.test_steering import dataset_of, fitted
from tests.random_tables import random_table


def payments(rows, seed=0):
    """Fraud grows with the amount, and has a pocket of its own abroad at night."""
    rng = np.random.default_rng(seed)
    amount, hour = rng.uniform(0, 1000, rows).round(2), rng.integers(24, size=rows)
    place = rng.choice(["home", "abroad", "web"], rows)
    risk = np.maximum(0.9 * (amount / 1000) ** 6, 0.7 * ((place == "abroad") & (hour < 4)))
    fraud = np.where(rng.random(rows) < risk, "fraud", "ok")
    return pd.DataFrame({"amount": amount, "hour": hour, "place": place, "noise": rng.normal(size=rows), "y": fraud})


def meeting(model, table):
    """By rule and row, whether the reference interpreter finds that the row meets it."""
    rows = list(map(Interpreter(model).read, table.to_dict("records")))
    return np.array([[holds(test, row) for row in rows] for test, _ in model.root().branches])


@pytest.mark.parametrize("seed", range(3))
def test_each_candidate_sums_the_rows_that_its_clause_passes(seed):
    dataset, rng = dataset_of(random_table(seed, 300, gaps=0.15)), np.random.default_rng(seed)
    data = BinnedEvents(dataset, rng.uniform(0.5, 2, 300), rng.random(300))
    rows, flagged = np.flatnonzero(rng.random(300) < 0.6), rng.random(300) < 0.3
    candidates = data.candidates(np.isin(np.arange(300), rows), flagged)
    possible = np.flatnonzero(np.isfinite(candidates.sizes))
    assert len(possible) > 100
    for index in possible:
        clause = data.clause(candidates, index)
        passing = rows[clause.holds(dataset.columns[clause.column][rows])]
        assert candidates.own[:, index] == pytest.approx(data.stats[:, passing].sum(axis=1))
        assert candidates.added[:, index] == pytest.approx(data.stats[:, passing[~flagged[passing]]].sum(axis=1))


@pytest.mark.parametrize("precision", [0.4, 0.6])
def test_precision_holds_for_each_rule_and_on_new_rows(precision):
    table, new = payments(4000), payments(10_000, seed=1)
    model = fitted(table, min_precision=precision)
    met, labels = meeting(model, table), [model.schema.classes[label] for label in model.members[0].leaves.labels]
    assert labels == ["fraud"] * len(met) + ["ok"]
    assert all((table.y[rows] == "fraud").mean() >= precision for rows in met)
    flagged, fraud = meeting(model, new).any(axis=0), (new.y == "fraud").to_numpy()
    assert fraud[flagged].mean() == pytest.approx(precision, abs=0.04)
    assert flagged[fraud].mean() > (0.85 if precision < 0.5 else 0.6)
    assert not loads(dumps(model)).stale


@pytest.mark.parametrize("options", [{"budget": 0.05}, {"budget": 0.2}, {"budget": 0.1, "min_precision": 0.5}])
def test_the_budget_is_used_and_never_exceeded(options):
    table = payments(3000)
    flagged = meeting(fitted(table, **options), table).any(axis=0)
    assert 0.9 * options["budget"] <= flagged.mean() <= options["budget"]
    assert (table.y[flagged] == "fraud").mean() > 0.5


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_keep_every_limit(seed):
    table = random_table(seed, 500, gaps=0.1)
    model = fitted(table, min_precision=0.7, budget=0.3, max_rules=4, max_conditions=2, min_leaf=12, positive="k0")
    met, branches = meeting(model, table), model.root().branches
    assert met.any(axis=0).mean() <= 0.3 and all((table.y[rows] == "k0").mean() >= 0.7 for rows in met)
    assert len(branches) <= 3 and max(len(conditions_of(test)) for test, _ in branches) <= 2
    assert model.members[0].leaves.rows.min() >= 12


def test_row_order_does_not_matter():
    table = payments(1500)
    first, second = (fitted(rows, min_precision=0.5).root() for rows in (table, table[::-1]))
    assert first.branches == second.branches


@pytest.mark.parametrize("seed", range(3))
def test_a_precision_out_of_reach_is_said_to_be(seed):
    model = fitted(payments(2000, seed)[["noise", "place", "y"]], min_precision=0.6)
    assert not model.used and model.schema.classes[model.root().output.label] == "ok"
    assert any("No rule was found that would reach a precision of 60%" in note for note in model.notes)


def test_other_targets_are_refused():
    with pytest.raises(RulegenError, match="--budget is for a target of two classes"):
        fitted(payments(200), "amount", budget=0.1)


def test_the_table_gives_each_rules_own_and_added_catch():
    table = payments(3000)
    model, fraud = fitted(table, min_precision=0.5), (table.y == "fraud").to_numpy()
    figures, met = alert_figures(model, dataset_of(table)), meeting(model, table)
    assert [(own.rows, own.events) for own in figures.own] == [(rows.sum(), (rows & fraud).sum()) for rows in met]
    assert [added.rows for added in figures.added] == model.members[0].leaves.rows[:-1].tolist()
    assert sum(added.events for added in figures.added) == figures.together.events < sum(o.events for o in figures.own)
    assert any(line.split()[:2] == ["All", str(met.any(axis=0).sum())] for line in alert_lines(figures, "rows", Page()))
    assert alert_figures(fitted(table), dataset_of(table)) is None
