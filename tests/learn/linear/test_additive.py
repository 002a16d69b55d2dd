import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rulegen.learn.folds import assign_folds
from rulegen.learn.linear.additive import AdditiveModel
from tests.tables import prepared


def fitted(table):
    dataset = prepared(table)
    return dataset, AdditiveModel(dataset, np.ones(len(dataset)), assign_folds(dataset, 5, 0))


@pytest.mark.parametrize("task", ["number", "class"])
def test_it_recovers_a_curve_a_category_and_a_missing_value(task):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(-2, 2, 6000), "c": rng.choice(list("abc"), 6000)})
    table.loc[::7, "x"] = np.nan
    truth = ((table.x**2 - 1).fillna(-2) + (table.c == "b")).to_numpy()
    noisy = truth + rng.logistic(size=6000)
    dataset, model = fitted(table.assign(y=noisy if task == "number" else noisy > 0))
    expected = truth if task == "number" else 1 / (1 + np.exp(-truth))
    assert np.abs(model.predict(list(dataset.columns))[:, -1] - expected).mean() < 0.12 * expected.std() + 0.02


def test_held_out_answers_know_nothing_of_noise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("x").assign(y=rng.random(400) < 0.5)
    dataset, model = fitted(table)
    assert roc_auc_score(dataset.y, model.predict(list(dataset.columns))[:, 1]) > 0.65
    assert roc_auc_score(dataset.y, model.held_out[:, 1]) < 0.57


@pytest.mark.parametrize("task", ["number", "class"])
def test_it_finds_where_the_target_jumps_and_no_jump_in_a_curve(task):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(100, size=(6000, 4)), columns=["band", "curve", "line", "idle"])
    score = 2 * table.band.between(31, 72) + (table.curve / 40 - 1.2) ** 2 + table.line / 30 - 3
    score += rng.logistic(size=6000)
    _, model = fitted(table.assign(y=score if task == "number" else score > 0))
    model.add_jumps()
    assert [basis.jumps for basis in model.bases] == [(30, 72), (), (), ()]
