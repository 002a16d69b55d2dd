from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import rulegen
from rulegen import Model
from rulegen.errors import RulegenError
from rulegen.policy.paired_tests import Weights, delong, mcnemar, squared_errors
from tests.simulated import loans, noise

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")

TABLE = loans()


def policy(*lines):
    return Model.from_rule_text("\n".join([*lines, "otherwise good"]), TABLE)


def statuses(diff):
    return [(c.status, c.old and c.old.id, c.new and c.new.id) for c in diff.rules]


def test_rules_are_kept_moved_added_and_dropped():
    old = policy("if score <= 400 and debt > 0.5 then bad", "if score <= 350 then bad", "if debt > 0.9 then bad")
    new = policy("if score > 800 then good", "if debt > 0.5 and score <= 400 then good", "if score <= 380 then bad")
    diff = old.diff(new)
    expected = [("added", None, 1), ("kept", 1, 2), ("moved", 2, 3), ("kept", 4, 4), ("dropped", 3, None)]
    assert statuses(diff) == expected and diff.changed_rows is None
    assert "was score <= 350" in repr(diff) and "the answer was bad" in repr(diff)


def test_a_rule_that_changes_places_has_moved():
    rules = ["if score <= 350 then bad", "if debt > 0.9 then good", "if score > 800 then bad"]
    diff = policy(*rules).diff(policy(rules[2], *rules[:2]))
    assert statuses(diff) == [("moved", 3, 1), ("kept", 1, 2), ("kept", 2, 3), ("kept", 4, 4)]


def test_a_tree_and_its_rule_text_have_the_same_rules():
    tree = rulegen.fit(TABLE, algo="cart", max_depth=2)
    assert {change.status for change in tree.diff(Model.from_rule_text(tree.rule_text(), TABLE)).rules} == {"kept"}


def test_the_rows_that_change_sides_are_found_without_labels():
    old, new, table = policy("if score <= 350 then bad"), policy("if debt > 0.9 then bad"), loans(500, 1)
    diff = old.diff(new, table.drop(columns="y"))
    low, high = table.score <= 350, table.debt > 0.9
    assert diff.changed_rows.tolist() == table.index[low != high].tolist() and not diff.tests
    assert {(s.old, s.new, len(s.rows)) for s in diff.swaps} == {
        ("bad", "good", (low & ~high).sum()),
        ("good", "bad", (high & ~low).sum()),
    }


def test_the_better_ranking_wins_though_no_answer_changes():
    old, new, table = policy("if debt > 0.8 then good"), policy("if score <= 419 then good"), loans(3000, 1)
    diff = old.diff(new, table)
    assert (len(diff.changed_rows), diff.better, new.diff(old, table).better) == (0, "new", "old")
    assert diff.tests[1].new == pytest.approx(roc_auc_score(table.y == "bad", new.predict_proba(table)["bad"]))
    assert old.diff(old, table).better is None


def test_a_lead_on_training_rows_is_no_verdict():
    table = noise(400, 1)
    old, new = (rulegen.fit(rows, algo="cart", prune="none") for rows in (noise(400), table))
    diff = old.diff(new, table)
    assert diff.leads and diff.better is None and "it learned from these rows" in repr(diff)
    assert old.diff(new, noise(400, 2)).better is None


def test_numbers_and_ensembles_are_compared_by_their_answers():
    first, second = (loans(400, seed).assign(y=lambda t: t.score * t.debt) for seed in (0, 1))
    old, new = rulegen.fit(first, algo="cart", max_depth=1), rulegen.fit(first, algo="forest", trees=5)
    assert old.diff(new, second).better == "new" and "RMSE" in repr(old.diff(new, second))
    with pytest.raises(RulegenError, match="give DATA"):
        old.diff(new)
    with pytest.raises(RulegenError, match="cannot be compared"):
        old.diff(policy())


def test_the_paired_tests_match_their_definitions():
    rng = np.random.default_rng(0)
    ones = Weights(np.ones(300), np.ones(300))
    a, b = rng.random(300) < 0.7, rng.random(300) < 0.78
    lost, won = (a & ~b).sum(), (b & ~a).sum()
    assert mcnemar(a, b, ones).p_value == pytest.approx(stats.chi2.sf((abs(won - lost) - 1) ** 2 / (won + lost), 1))
    x, z = rng.normal(size=(2, 300))
    assert squared_errors(x, z, ones).p_value == pytest.approx(2 * stats.norm.sf(abs(stats.ttest_rel(x**2, z**2)[0])))
    x, z = (x + a).round(1), (z + 0.6 * a).round(1)
    lead = np.subtract(*((np.sign(s[a][:, None] - s[~a]) + 1) / 2 for s in (x, z)))
    variance = lead.mean(axis=1).var(ddof=1) / a.sum() + lead.mean(axis=0).var(ddof=1) / (~a).sum()
    assert delong(a, x, z, ones).p_value == pytest.approx(2 * stats.norm.sf(abs(lead.mean()) / variance**0.5))


def test_a_count_of_rows_is_worth_those_rows():
    rng = np.random.default_rng(1)
    counts, y, (x, z) = rng.integers(1, 5, 100), rng.random(100) < 0.5, rng.normal(size=(2, 100))
    plain = Weights(*np.ones((2, counts.sum())))
    expanded = delong(*(part.repeat(counts) for part in (y, x, z)), plain)
    assert delong(y, x, z, Weights(counts, counts)).p_value == pytest.approx(expanded.p_value)


def test_a_p_value_under_five_percent_that_is_no_lead_is_explained():
    model = rulegen.fit(loans(300), algo="cart", max_depth=1)
    found = model.diff(model, loans(300, 1))
    near = replace(found, tests=(replace(found.tests[0], p_value=0.04), found.tests[1]))
    assert near.better is None and "p must be below 0.025" in repr(near) and "p must" not in repr(found)
