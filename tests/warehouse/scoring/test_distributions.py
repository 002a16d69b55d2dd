"""A check made in an engine is the one made in memory."""

import numpy as np
import pytest

import rulegen
from rulegen.warehouse.scoring import distributions
from tests.engine_tables import mixed

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")


def assert_checked_alike(found, expected):
    assert repr(found) == repr(expected)
    for ours, theirs in zip(found.columns, expected.columns, strict=True):
        np.testing.assert_allclose(ours.now, theirs.now, atol=1e-12)


@pytest.mark.parametrize(("labels", "weight"), [("absent", None), ("empty", "w"), ("known", "w")])
def test_a_check_in_the_engine_equals_that_in_memory(put, labels, weight):
    model = rulegen.fit(mixed(400, gaps=0.1), algo="cart", prune="none")
    assert {feature.kind for feature in model.ast.used_features} == {"number", "category", "date"}
    table = mixed(300, 1, gaps=0.1).assign(w=np.arange(300) % 3 + 0.5)
    table.loc[:60, "shop"] = "unseen"
    table = {"absent": table.drop(columns="y"), "empty": table.assign(y=""), "known": table}[labels]
    found = model.check(**put(table), weight=weight)
    assert found.shifted and (found.evaluation is not None) == (labels == "known")
    assert_checked_alike(found, model.check(table, weight=weight))


def test_a_tree_too_large_for_the_engine_is_run_in_memory(put_duckdb, monkeypatch):
    monkeypatch.setattr(distributions, "MOST_LEAVES", 1)
    model, table = rulegen.fit(mixed(400, gaps=0.1), algo="cart"), mixed(300, 1, gaps=0.1)
    assert_checked_alike(model.check(**put_duckdb(table)), model.check(table))


def test_a_fit_in_the_engine_records_the_same_profile(put):
    table = mixed(400, gaps=0.1)
    options = {"algo": "cart", "max_depth": 3, "prune": "none"}
    assert rulegen.fit(**put(table), **options).ast.profile == rulegen.fit(table, **options).ast.profile != {}
