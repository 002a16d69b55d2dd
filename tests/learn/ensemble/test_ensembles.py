from itertools import product

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.learn import learn, learn_with_record
from rulegen.learn.options import parse_options
from rulegen.rules.file.document import dumps
from rulegen.rules.rule_model import SCALE
from rulegen.rules.validate import validate
from rulegen.runtime import Predictor
from tests.commands import DATASETS
from tests.random_tables import random_table
from tests.tables import prepared

ENSEMBLES = ["forest", "extra-trees", "boost"]


def score(model, table):
    answers = model.predict(table)
    return (answers == table.y).mean() if len(model.classes) else 1 - np.mean((answers - table.y) ** 2) / table.y.var()


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("algo", ["forest", "boost"])
def test_beats_a_single_tree_on_new_rows(algo, classes):
    table = random_table(classes, 4000, classes, gaps=0.05, levels=(3, 6, 12, 8))
    train, test = table[:1000], table[1000:]
    model = rulegen.fit(train, algo=algo, trees=60)
    validate(model.ast)
    assert score(model, test) > score(rulegen.fit(train, algo="cart", prune="none"), test) + 0.03
    assert model.feature_importances.sum() == pytest.approx(1)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_extra_trees_keep_up_with_scikit_learns(classes):
    ensemble = pytest.importorskip("sklearn.ensemble")
    table = random_table(classes, 4000, classes, gaps=0.05, levels=(3, 6, 12, 8))
    x = pd.get_dummies(table.drop(columns="y"))
    peer = (ensemble.ExtraTreesClassifier if classes else ensemble.ExtraTreesRegressor)(60, random_state=0)
    expected = peer.fit(x[:1000], table.y[:1000]).score(x[1000:], table.y[1000:])
    assert score(rulegen.fit(table[:1000], algo="extra-trees", trees=60), table[1000:]) > expected - 0.02


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("algo", ENSEMBLES)
def test_the_seed_fixes_the_model_at_any_jobs_and_row_order(algo, classes):
    table = random_table(0, 7000, classes, gaps=0.1, levels=(4, 300))
    one, many, other = (
        rulegen.fit(table.sample(frac=1, random_state=jobs), algo=algo, trees=7, max_depth=6, seed=seed, jobs=jobs)
        for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    )
    assert dumps(one.ast) == dumps(many.ast)
    assert (one.predict(table) != other.predict(table)).any()


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("algo", ENSEMBLES)
def test_one_tree_and_weights_give_a_valid_model(algo, classes):
    table = random_table(0, 200, classes).assign(w=np.arange(200) % 3)
    for trees in (1, 3):
        model = rulegen.fit(table, "y", algo=algo, trees=trees, weight="w")
        validate(model.ast)
        assert len(model.ast.members) == trees * (classes if classes and algo == "boost" else 1)


def test_a_forest_on_loans_matches_an_unpruned_tree():
    train, test = (
        pd.read_csv(DATASETS / name).rename(columns={"outcome": "y"}) for name in ("loans.csv", "loans-test.csv")
    )
    forests = [rulegen.fit(train, algo="forest", trees=25, max_features=1, seed=seed) for seed in range(10)]
    assert np.mean([score(forest, test) for forest in forests]) >= score(
        rulegen.fit(train, algo="cart", prune="none"), test
    )


def test_soft_votes_are_shares_and_hard_votes_whole_trees():
    table = random_table(0, 300, 3)
    soft, hard = (rulegen.fit(table, algo="forest", trees=9, max_depth=2, vote=vote) for vote in ("soft", "hard"))
    assert all((tree.leaves.scores.sum(axis=1) == SCALE).all() for tree in soft.ast.members)
    ninths = hard.predict_proba(table).to_numpy() * 9
    np.testing.assert_allclose(ninths, ninths.round())


@pytest.mark.parametrize("classes", [0, 2])
def test_the_out_of_bag_score_is_that_on_new_rows(classes):
    table = random_table(1, 6000, classes)
    dataset = prepared(table[:2000])
    learned = learn_with_record(dataset, parse_options(algo="forest", trees=60))
    answers, y = learned.out_of_bag.values, dataset.y[learned.out_of_bag_rows]
    found = (answers == y).mean() if classes else 1 - np.mean((answers - y) ** 2) / y.var()
    assert len(y) == 2000 and found == pytest.approx(score(rulegen.Model(learned.model), table[2000:]), abs=0.03)


def test_boosting_stops_early_on_noise():
    table = random_table(0, 2000)
    table["y"] = np.random.default_rng(0).permutation(table.y)
    assert len(rulegen.fit(table, algo="boost", trees=500).ast.members) < 30


@pytest.mark.filterwarnings("ignore::rulegen.DataWarning")
def test_boosting_does_not_overfit_a_column_of_many_levels():
    table = random_table(0, 8000, levels=(4,))
    noisy = table.assign(noise=[f"n{code}" for code in np.random.default_rng(1).integers(800, size=len(table))])
    clean, tempted = (rulegen.fit(rows[:3000], "y", algo="boost") for rows in (table, noisy))
    assert score(tempted, noisy[3000:]) > score(clean, table[3000:]) - 0.02


def test_boosting_converges_to_each_groups_mean():
    table = pd.DataFrame({"g": list("abc") * 100, "y": [10.5, 20.25, 70.0] * 100})
    model = rulegen.fit(table, algo="boost", task="regression", learning_rate=0.3)
    np.testing.assert_allclose(model.predict(table), table.y, rtol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 12])
@pytest.mark.parametrize("min_leaf", [1, 7])
def test_extra_trees_send_each_row_where_they_counted_it(classes, min_leaf):
    dataset = prepared(random_table(3, 1500, classes, gaps=0.15, levels=(2, 9, 400)))
    model = learn(dataset, parse_options(algo="extra-trees", trees=2, min_leaf=min_leaf))
    for member, tree in enumerate(model.members):
        reached = Predictor(model).leaves(dataset.columns, len(dataset), member)
        assert (np.bincount(reached) == tree.leaves.rows).all() and tree.leaves.rows.min() == min_leaf
        targets = pd.get_dummies(dataset.y) * SCALE if classes else pd.DataFrame(dataset.y)
        np.testing.assert_allclose(tree.leaves.scores, targets.groupby(reached).mean(), rtol=1e-5, atol=classes + 1e-5)


@pytest.mark.parametrize(
    ("classes", "criterion"), [(0, "squared-error"), (2, "gini"), (4, "entropy"), (3, "gain-ratio")]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_extra_trees_are_cart_where_each_column_has_one_cut(classes, criterion, weighted):
    table = random_table(5, 900, classes, levels=(2, 2, 2, 2), numbers=(2, 2))
    options = {"max_depth": 3, "max_features": "all", "criterion": criterion}
    if weighted:
        table, options["weight"] = table.assign(w=np.arange(900) % 5 + 1), "w"
    random, best = (
        rulegen.fit(table, "y", **options, **more)
        for more in ({"algo": "extra-trees", "trees": 1}, {"algo": "cart", "prune": "none"})
    )
    assert random.n_rules > 4 and sorted(rule.rows for rule in random.rules) == sorted(rule.rows for rule in best.rules)


@pytest.mark.parametrize("algo", ["forest", "extra-trees"])
def test_forests_smooth_a_noisy_number(algo):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(6000), "z": rng.integers(3, size=6000)})
    table["y"] = table.x + rng.normal(size=6000)
    smooth, full = (rulegen.fit(table[:1000], algo=algo, **size) for size in ({}, {"min_split": 2}))
    assert score(smooth, table[1000:]) > score(full, table[1000:]) + 0.02


@pytest.mark.parametrize("algo", ["forest", "boost"])
@pytest.mark.parametrize(("low", "high"), [(0.999, 1), (0, 0.001), (0.5, 0.502)])
def test_a_rare_class_in_a_narrow_range_is_resolved(algo, low, high):
    table = pd.DataFrame(np.random.default_rng(0).random((120_000, 2)), columns=["x", "idle"])
    table["y"] = np.where(table.x.between(low, high), "rare", "usual")
    train, test = table[:60_000], table[60_000:]
    found = rulegen.fit(train, algo=algo, trees=40, triage=False).predict(test) == "rare"
    assert np.count_nonzero(found != (test.y == "rare")) < 0.15 * np.count_nonzero(test.y == "rare")


@pytest.mark.parametrize(
    ("algo", "classes", "columns"),
    [*product(["forest", "extra-trees"], [400], [1, 3]), *product(ENSEMBLES, [100], [2]), ("forest", 20, 10)],
)
def test_many_classes_in_bands_of_one_number(algo, classes, columns):
    table = pd.DataFrame(np.random.default_rng(0).random((40 * classes, columns))).add_prefix("x")
    table["y"] = [f"band {band}" for band in (table.x0 * classes).astype(int)]
    train, test = table[::2], table[1::2]
    tree, ensemble = (
        rulegen.fit(train, triage=False, **options) for options in ({"algo": "cart"}, {"algo": algo, "trees": 20})
    )
    assert score(ensemble, test) > score(tree, test) - 0.03 > 0.9


def test_a_forest_still_draws_columns_where_many_classes_depend_on_all():
    rng = np.random.default_rng(0)
    labels = rng.integers(12, size=600)
    table = pd.DataFrame(rng.normal(size=(12, 16))[labels] + rng.normal(size=(600, 16))).add_prefix("x")
    table["y"] = [f"kind {label}" for label in labels]
    default, drawing = (rulegen.fit(table, algo="forest", trees=5, max_features=drawn) for drawn in (None, 4))
    assert default.predict_proba(table).equals(drawing.predict_proba(table))


def weak_additive_effects(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    return table.assign(y=np.where(0.4 * table.sum(axis=1) + rng.logistic(size=rows) > 0, "yes", "no"))


def test_stumps_fit_weak_additive_effects_better_than_full_trees_alone():
    table = weak_additive_effects(21_000)
    staged, plain = (rulegen.fit(table[:1000], algo="boost", trees=trees) for trees in (None, 100))
    assert [model.ast.members[0].depths.max() == 1 for model in (staged, plain)] == [True, False]
    assert score(staged, table[1000:]) > score(plain, table[1000:]) + 0.005


@pytest.mark.parametrize("trees", [7, 101, 131])
def test_stumps_count_towards_trees_and_leave_interactions_their_rounds(trees):
    table = weak_additive_effects(2000)
    table["y"] = np.where((table.x0 > -0.5) == (table.x1 > -0.5), "yes", "no")
    model = rulegen.fit(table, algo="boost", trees=trees, learning_rate=0.03)
    assert len(model.ast.members) == trees and score(model, table) > 0.98
