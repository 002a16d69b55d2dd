"""Rules that hold on new rows and that can be quoted: no rules for noise, falling figures, and no idle conditions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen.learn.options import Options
from rulegen.learn.rule_list.clauses import Between
from rulegen.learn.rule_list.examples import Target
from rulegen.learn.rule_list.rule_answers import rule_model
from rulegen.learn.rule_list.tidying import tidied
from rulegen.rules.ast import In, Range
from rulegen.rules.interpret import holds
from rulegen.rules.paths import paths
from rulegen.rules.schema import read_cell
from tests.random_tables import random_table
from tests.tables import prepared


def noise(seed, rows, columns, classes):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, columns)).round(3)).add_prefix("x")
    for name in table.columns[::3]:
        table[name] = rng.choice(list("abcdefgh"), rows)
    amounts = rng.poisson(2, rows) if seed % 2 else rng.lognormal(size=rows)
    return table, rng.choice([f"k{i}" for i in range(classes)], rows) if classes else amounts


def churn(seed, rows=1500):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"months": rng.integers(72, size=rows), "bill": rng.normal(60, 20, rows).round(2)})
    table = table.assign(plan=rng.choice(list("abcde"), rows), senior=rng.integers(2, size=rows))
    logit = table.bill / 30 - table.months / 25 + table.plan.isin(["a", "b"]) + table.senior - 3
    return table, logit + rng.logistic(size=rows)


def figures(model, label=None):
    supports = [path.leaf.support for path in paths(model.ast)]
    return [s.mean if label is None else s.counts[model.ast.schema.classes.index(label)] / s.rows for s in supports]


def test_pure_noise_gets_about_one_rule():
    shapes = [(60, 5, 2), (60, 150, 0), (130, 150, 0), (100, 120, 20), (300, 20, 2), (300, 20, 0), (1000, 8, 5)]
    sizes = []
    for seed, (rows, columns, classes) in enumerate(shapes * 2):
        task = "classification" if classes else "regression"
        sizes.append(rulegen.fit(*noise(seed, rows, columns, classes), task=task).n_rules)
    assert np.mean(sizes) <= 1.5 and max(sizes) <= 4


def test_copies_of_noise_are_no_evidence():
    table, y = noise(0, 300, 8, 2)
    assert rulegen.fit(pd.concat([table.assign(y=y)] * 3)).n_rules <= 4


def test_a_worked_example_of_numbers_needs_a_real_step():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.permutation(14) * 1.5, "sky": rng.choice(["grey", "clear"], 14)})
    assert rulegen.fit(table, rng.normal(size=14)).n_rules == 1
    assert rulegen.fit(table, rng.normal(size=14) + 10 * (table.x > 10).to_numpy()).n_rules == 2


@pytest.mark.parametrize(("bits", "idle", "rows"), [(2, 6, 80), (3, 3, 300), (4, 2, 1000)])
def test_parity_is_learned_though_no_single_column_helps(bits, idle, rows):
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(2 * rows, bits + idle))).add_prefix("b")
    table["y"] = table.iloc[:, :bits].sum(axis=1) % 2
    assert rulegen.fit(table[:rows]).evaluate(table[rows:]).accuracy == 1


def test_a_truth_table_is_taken_at_its_word():
    table = pd.DataFrame(list(product([0, 1], repeat=6)), columns=list("abcdef"))
    table["y"] = table.a ^ table.b ^ table.c
    assert rulegen.fit(table).evaluate(table).accuracy == 1


@pytest.mark.parametrize("seed", range(3))
def test_rates_and_amounts_fall(seed):
    table, score = churn(seed)
    labels = np.where(score > 0, "left", "stayed")
    for found in (
        figures(rulegen.fit(table, labels, seed=seed), "left"),
        figures(rulegen.fit(table, labels, positive="stayed", order="risk"), "stayed"),
        figures(rulegen.fit(table, score, seed=seed)),
    ):
        assert len(found) > 3 and found == sorted(found, reverse=True)


def two_causes():
    """Either cause gives a rate of 85%, and both together 75%, so the rules rise in either order."""
    table = pd.DataFrame(product([10, 30, 50, 70], [20, 40, 60, 80], range(200)), columns=["income", "age", "n"])
    causes = (table.income < 20).astype(int) + (table.age > 70)
    return table[["income", "age"]], np.where(table.n % 20 < np.array([2, 17, 15])[causes], "bad", "good")


@pytest.mark.parametrize("options", [{}, {"max_conditions": 1}, {"monotone": {"income": "down", "age": "up"}}])
def test_a_strong_rule_is_not_deleted_for_the_sake_of_order(options):
    table, y = two_causes()
    rules = [(Between(0, False, -np.inf, 20),), (Between(1, False, 70, np.inf),)]
    dataset, ways = prepared(table.assign(y=y)), np.array([-1, 1]) * ("monotone" in options)
    kept = tidied(rules, dataset, 5, options.get("max_conditions", 9), dataset.y == 0, ways)
    assert sorted(map(len, kept)) == ([1, 1] if options else [1, 2])
    model = rule_model(kept, dataset, Target.of(dataset, Options()), dataset.schema, falling=0)
    scores = model.members[0].leaves.scores[:, 0].tolist()
    assert scores == sorted(scores, reverse=True) and scores[1] > 5 * scores[2]


def test_smoothing_does_not_cost_a_small_pure_rule_its_place():
    x = np.repeat([0, 1, 2], [30, 2000, 4000])
    y = np.concatenate([np.ones(30, bool), np.arange(2000) >= 20, np.arange(4000) < 40])
    dataset = prepared(pd.DataFrame({"x": x, "y": y}))
    rules = [(Between(0, False, -np.inf, 0),), (Between(0, False, 0, 1),)]
    assert len(tidied(rules, dataset, 5, 9, dataset.y == 1, np.zeros(1))) == 2
    scores = rule_model(rules, dataset, Target.of(dataset, Options()), dataset.schema).members[0].leaves.scores
    assert scores[0, 1] == scores[1, 1] > scores[2, 1]


@pytest.mark.parametrize("algo", ["rules", "scorecard"])
@pytest.mark.parametrize("seed", range(2))
def test_a_sharp_limit_among_smooth_effects_gets_one_threshold(algo, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(18, 90, 3000), "bill": rng.normal(size=3000).round(2)})
    model = rulegen.fit(table, 2 * (table.age > 64) + table.bill / 2 + rng.normal(size=3000), algo=algo)
    tests = [member.conditions for member in model.ast.members]
    ends = {end for test in tests for side in (test.low, test.high) for end in side[test.column == 0]}
    assert ends - {np.inf, -np.inf} == {64}


@pytest.mark.parametrize("classes", [2, 3])
def test_a_few_real_columns_are_found_among_thousands(classes):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2000)).round(2)).add_prefix("x")
    model = rulegen.fit(table, pd.qcut(table.x0 + table.x1 + rng.normal(size=300), classes, list("abc")[:classes]))
    tested = model.ast.members[0].conditions.column
    assert {0, 1} <= set(tested) and np.count_nonzero(tested > 1) <= 1


def test_order_overrules_the_choice():
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 10)) < 0.5, columns=list("abcdefghij"))
    y = ~((table.a & table.b) | (table.c & table.d) | (table.e & table.f) | (table.g & table.h) | (table.i & table.j))
    free, forced = (figures(rulegen.fit(table, y, order=order), True) for order in (None, "risk"))
    assert free != sorted(free, reverse=True) and forced == sorted(forced, reverse=True)
    with pytest.raises(rulegen.RulegenError, match="two classes"):
        rulegen.fit(random_table(0, classes=3), order="risk")


@pytest.mark.parametrize(("classes", "rows", "least"), [(0, 300, 1), (2, 300, 1), (4, 300, 1), (2, 2500, 5)])
def test_deleting_any_condition_would_move_rows(classes, rows, least):
    table = random_table(classes, rows, classes, gaps=0.1)
    model = rulegen.fit(table, simplicity=0.4)
    features = model.ast.schema.features
    left = [{f.name: read_cell(f, row[f.name]) for f in features} for row in table.to_dict("records")]
    assert model.n_conditions > 5
    for path in list(paths(model.ast))[:-1]:
        met = np.array([[holds(condition, row) for condition in path.conditions] for row in left])
        assert (~met[(~met).sum(axis=1) == 1]).sum(axis=0).min() >= least
        left = [row for row, taken in zip(left, met.all(axis=1), strict=True) if not taken]


def test_a_flag_and_a_pair_of_categories_read_as_equalities():
    table, score = churn(0, 3000)
    table["plan"] = np.where(table.plan.isin(["a", "b"]), "free", "paid")
    conditions = [c for path in paths(rulegen.fit(table, score > 0).ast) for c in path.conditions]
    assert In("senior", (1,)) in conditions and In("plan", ("free",)) in conditions
    assert not any(isinstance(c, In) and c.negated for c in conditions)
    numeric = [c for path in paths(rulegen.fit(table, score > 0, numeric="senior").ast) for c in path.conditions]
    assert any(isinstance(c, Range) and c.term.name == "senior" for c in numeric)


def test_hundreds_of_classes_in_bands_of_one_number():
    x = np.random.default_rng(0).random(24_000)
    table = pd.DataFrame({"x": x, "y": [f"k{int(value * 400)}" for value in x]})
    assert rulegen.fit(table[:12_000]).evaluate(table[12_000:]).accuracy > 0.95
