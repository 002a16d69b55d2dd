"""A tree grown from an engine's counts is the one that the grower makes of the rows."""

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.data import DataOptions, prepare, read_table
from rulegen.errors import RulegenError
from rulegen.learn.options import parse_options
from rulegen.learn.tree.grower import SubtreeTask
from rulegen.learn.tree.parallel_growth import grow_tree
from rulegen.learn.tree.pruning import prune_by_confidence
from rulegen.learn.tree.single_tree import finish
from rulegen.learn.tree.training import prepare_training
from rulegen.warehouse.training import count_query, level_wise, trainer
from tests.engine_tables import document, fit_in, mixed, model_in

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")


def assert_same(place, table, **options):
    expected = rulegen.fit(table, **options).ast
    assert expected.members[0].n_leaves > 1
    assert document(model_in(place, **options)) == document(expected)


@pytest.mark.parametrize(
    "regression, options",
    [
        (False, {"algo": "id3", "max_depth": 3}),
        (False, {"algo": "c45", "prune": "none", "max_depth": 3, "weight": "visits"}),
        (True, {"algo": "cart", "max_depth": 4, "min_leaf": 5}),
    ],
)
def test_every_engine_gives_the_in_memory_tree(put, regression, options):
    table = mixed(regression=regression)
    assert_same(put(table), table, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"algo": "id3"},
        {"algo": "id3", "max_rules": 25},
        {"algo": "id3", "min_leaf": 6},
        {"algo": "c45", "prune": "none"},
        {"algo": "c45", "prune": "none", "group": True, "max_rules": 12},
        {"algo": "cart", "prune": "none"},
        {"algo": "cart", "criterion": "entropy", "min_gain": 0.05, "min_split": 9},
        {"algo": "cart", "max_rules": 40},
        {"algo": "cart", "max_depth": 6, "max_features": 2, "seed": 3},
        {"algo": "cart", "max_depth": 6, "class_weight": "balanced", "weight": "visits"},
        {"algo": "cart", "max_depth": 4, "ordered": "shop=t,p,q,s,r", "categorical": "visits", "ignore": "area"},
    ],
    ids=str,
)
def test_options_mean_what_they_do_in_memory(put_duckdb, options):
    table = mixed(seed=1)
    assert_same(put_duckdb(table), table, **options)


@pytest.mark.parametrize(
    "options", [{"prune": "none"}, {"max_rules": 30}, {"min_leaf": 4, "weight": "visits"}], ids=str
)
@pytest.mark.parametrize("scale, shift", [(1, 0), (1e-9, 0), (1e200, 0), (1, 1e6)])
def test_regression_stops_where_the_targets_are_equal(put_duckdb, options, scale, shift):
    table = mixed(150, seed=2, regression=True)
    table["y"] = (table.y.round() / 3 + 0.1) * scale + shift
    options = options | {"task": "regression"}
    expected, found = rulegen.fit(table, algo="cart", **options), model_in(put_duckdb(table), algo="cart", **options)
    assert rulegen.Model(found).export("python") == expected.export("python")
    np.testing.assert_allclose(found.members[0].leaves.stats, expected.ast.members[0].leaves.stats, rtol=1e-8)


@pytest.mark.parametrize("algo", ["id3", "cart"])
def test_missing_values_take_the_same_branches(put, algo):
    table = mixed(gaps=0.2)
    table.loc[:9, "y"] = None
    assert_same(put(table), table, algo=algo, max_depth=2)


def test_c45_prunes_as_it_does_in_memory_without_raising(put_duckdb):
    table, options = mixed(800), parse_options(algo="c45")
    dataset = prepare(read_table(table), DataOptions())
    training = prepare_training(dataset, options)
    task = SubtreeTask.of(training.ranked.lists, training.settings.classes, 0)
    grown = grow_tree(training.settings, training.table, task, 1, lambda done: None)
    unpruned = np.count_nonzero(grown.nodes["arity"])
    prune_by_confidence(training.settings, training.table, grown, 0.25, None)
    assert 0 < np.count_nonzero(grown.nodes["arity"]) < unpruned
    expected, found = finish(dataset, training, grown, options), model_in(put_duckdb(table), algo="c45")
    assert [(rule.text, rule.rows) for rule in rulegen.Model(found).rules] == [
        (rule.text, rule.rows) for rule in rulegen.Model(expected).rules
    ]


@pytest.mark.parametrize("algo", ["id3", "c45", "cart"])
def test_rules_count_the_rows_that_they_take(put_duckdb, algo):
    """The table has missing values, which C4.5 cannot share out here, and numbers cut at quantiles."""
    table = mixed(3_000, gaps=0.3)
    table["ratio"] += np.random.default_rng(0).random(len(table)) / 10
    fitted, _ = fit_in(put_duckdb(table), algo=algo, max_depth=5)
    assert "Cut only at quantiles: ratio." in fitted.notes
    assert rulegen.Model(fitted.model).evaluate(table).on_training_rows


def test_quantiles_find_a_cut_beside_a_very_common_value(put):
    rng = np.random.default_rng(0)
    amount = np.where(rng.random(12_000) < 0.9, 0, rng.lognormal(size=12_000))
    table = pd.DataFrame({"amount": amount, "y": np.where(amount > 2, "large", "small")})
    model = rulegen.Model(model_in(put(table), algo="cart", max_depth=1))
    assert (model.predict(table) != table.y).sum() <= 5


def test_quantiles_find_a_rare_class_in_the_tail(put_duckdb):
    x = np.random.default_rng(0).normal(size=40_000)
    table = pd.DataFrame({"x": x, "y": np.where(x > np.quantile(x, 0.999), "rare", "usual")})
    model = rulegen.Model(model_in(put_duckdb(table), algo="cart", max_depth=1))
    assert (model.predict(table) != table.y).sum() <= 8


def test_cart_counts_its_folds_in_the_same_queries(put):
    table = mixed(1_000).drop(columns=["area", "day"])
    options = {"algo": "cart", "max_depth": 4}
    (pruned, queries), (whole, fewest) = (
        fit_in(put(table), prune=how, **options) for how in ("cost-complexity", "none")
    )
    assert 1 < pruned.model.members[0].n_leaves < whole.model.members[0].n_leaves
    assert queries == fewest


def test_the_held_out_totals_of_a_fold_are_those_of_its_rows(put_duckdb, monkeypatch):
    table, seen = mixed(300, gaps=0.1), []
    monkeypatch.setattr(trainer, "Subtrees", lambda settings, tree, held_out: seen.append((tree, held_out)))
    monkeypatch.setattr(trainer, "prune_by_cost", lambda *_: None)
    model_in(put_duckdb(table), algo="cart")
    classes = table.y.value_counts().sort_index().to_numpy()
    assert len(seen) == 10
    np.testing.assert_array_equal(sum(held_out[0, :-1] for _, held_out in seen), classes)
    for tree, held_out in seen:
        np.testing.assert_array_equal(tree.totals[0] + held_out[0, :-1], classes)
        np.testing.assert_array_equal(held_out[tree.nodes["arity"] == 0].sum(axis=0), held_out[0])


def test_queries_grow_with_depth_and_not_with_nodes(put_duckdb):
    place = put_duckdb(mixed(2_000))
    (small, few), (large, more) = (fit_in(place, algo="cart", max_depth=depth) for depth in (2, 7))
    assert large.model.members[0].n_leaves > 20 * small.model.members[0].n_leaves
    assert more - few == 5


def test_packing_columns_does_not_change_the_counts(put_duckdb, monkeypatch):
    table = mixed(gaps=0.1)
    monkeypatch.setattr(count_query, "_ROWS_PER_GROUP", 1e-3)
    assert_same(put_duckdb(table), table, algo="cart", max_depth=5)


@pytest.mark.parametrize("limit", [{"prune": "none"}, {"max_rules": 1_000}])
def test_a_level_too_wide_for_one_query_is_cut_short_and_says_so(put_duckdb, monkeypatch, limit):
    monkeypatch.setattr(level_wise, "MOST_OPEN", 3)
    table = mixed()
    model = model_in(put_duckdb(table), algo="cart", **limit)
    tree = model.members[0]
    assert np.bincount(tree.depths[~tree.is_leaf]).max() == 3
    assert any("more nodes than one query can count" in note for note in model.notes)
    assert rulegen.Model(model).evaluate(table).on_training_rows


@pytest.mark.parametrize(
    "columns",
    [
        {"y": ["a", "b"]},
        {"x": ["p", "q"], "y": ["a", "a"]},
        {"x": [1], "y": ["a"]},
        {"x": [1, 1, 1], "y": [0.5, 2.5, 7]},
    ],
    ids=str,
)
def test_a_table_with_nothing_to_learn_gives_a_constant_model(put_duckdb, columns):
    table = pd.DataFrame(columns)
    assert document(model_in(put_duckdb(table), algo="cart")) == document(rulegen.fit(table, algo="cart").ast)


@pytest.mark.parametrize("weight", [-1.0, None, np.inf])
def test_a_bad_weight_is_refused_even_outside_the_sample(put_duckdb, monkeypatch, weight):
    monkeypatch.setattr("rulegen.warehouse.training.engine_fit.TRIAGE_ROWS", 50)
    table = mixed(5_000).astype({"visits": float})
    table.loc[7, "visits"] = weight
    with pytest.raises(RulegenError, match="A weight must be a number from 0 up"):
        model_in(put_duckdb(table), algo="cart", weight="visits")


def test_a_tree_that_is_one_long_chain_needs_no_deep_sql(put_duckdb):
    table = pd.DataFrame({"x": range(80), "y": list("ab") * 40})
    place = put_duckdb(table)
    place["data"].query("t", "SET max_expression_depth = 40")
    assert_same(place, table, algo="cart", prune="none", keep="x")
