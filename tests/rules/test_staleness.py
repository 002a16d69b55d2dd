import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import rulegen
from rulegen.report.render.layout import Page
from rulegen.report.render.model_text import rule_lines
from rulegen.rules.ast import All, Column, Decision, In, Leaf, Missing, Range, Support
from rulegen.rules.convert import to_tree
from rulegen.rules.reachability import unreachable_rules
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.runtime import Predictor
from tests.commands import refuse, succeed
from tests.export.conformance import LANGUAGES
from tests.simulated import loans

SCHEMA = Schema(
    (Feature("x", "number"), Feature("z", "number"), Feature("c", "category", ("a", "b"))), Feature("y", "number")
)


def move_threshold(nodes):
    nodes[1]["if"][0]["at_most"] += 100


def change_label(nodes):
    nodes[1]["predict"] = "bad"


def insert_rule(nodes):
    nodes.insert(1, {"depth": 1, "if": [{"column": "score", "at_most": 800}], "predict": "bad"})


def edited(tmp_path, edit, checksum=True):
    path = tmp_path / "model.json"
    rulegen.fit(loans(1000), algo="cart", max_depth=1).save(path)
    document = json.loads(path.read_text())
    edit(document["nodes"])
    path.write_text(json.dumps({key: value for key, value in document.items() if checksum or key != "checksum"}))
    return path


@pytest.mark.parametrize("edit", [move_threshold, change_label, insert_rule])
def test_an_edited_model_shows_no_stale_figure(tmp_path, edit):
    path, data = edited(tmp_path, edit), tmp_path / "new.csv"
    loans(300, seed=1).to_csv(data, index=False)
    model = rulegen.load(path)
    model.save(tmp_path / "again.json")
    assert model.stale and rulegen.load(tmp_path / "again.json").stale
    for view in ("rules", "tree"):
        shown = succeed("show", path, "--as", view)
        assert "%" not in shown.out and "0 rows)" not in shown.out and "refit" in shown.err
    assert all(rule["rows"] is None and rule.precision is None for rule in model.rules)
    assert "refit" in refuse("predict", path, data, "--proba")
    with pytest.raises(rulegen.RulegenError, match="refit"):
        model.predict_proba(data)
    assert model.explain({"score": 400}).probability is None
    page = model.report()
    assert "refit" in page and "of the time" not in page and "Coverage" not in page and 'class="chance' not in page
    evaluated = succeed("evaluate", path, data).out
    assert "In training" not in evaluated and "AUC" not in evaluated and "refit" in evaluated


def test_rewriting_the_file_is_no_edit(tmp_path):
    assert not rulegen.load(edited(tmp_path, lambda nodes: None)).stale
    assert not rulegen.load(edited(tmp_path, lambda nodes: None, checksum=False)).stale


@pytest.mark.parametrize("edit", [change_label, insert_rule])
def test_a_file_with_no_checksum_is_stale_where_its_counts_prove_it(tmp_path, edit):
    assert rulegen.load(edited(tmp_path, edit, checksum=False)).stale


def test_an_unreachable_rule_is_named(tmp_path):
    assert rulegen.load(edited(tmp_path, insert_rule)).notes[-1].startswith("Rule 2 is unreachable")


@pytest.mark.parametrize("seed", range(40))
def test_unreachable_rules_are_those_that_no_row_of_a_full_grid_reaches(seed):
    rng = np.random.default_rng(seed)

    def condition():
        name, cut, flags = str(rng.choice(["x", "z"])), float(rng.integers(3)), rng.random(2) < 0.4
        choices = [
            Range(Column(name), high=cut, or_missing=flags[0]),
            Range(Column(name), low=cut, or_missing=flags[0]),
            Range(Column(name), cut, cut + 1),
            In("c", (str(rng.choice(["a", "b"])),), *flags),
            Missing(name, flags[0]),
        ]
        return choices[rng.integers(len(choices))]

    def node(depth):
        if depth and rng.random() < 0.4 * depth + 0.3:
            return Leaf(0, 0.0)
        tests = [All(tuple(condition() for _ in range(rng.integers(1, 3)))) for _ in range(rng.integers(1, 7))]
        return Decision(tuple((test, node(depth + 1)) for test in tests), node(depth + 1))

    model = RuleModel(SCHEMA, (to_tree(node(0), SCHEMA),), "sum")
    numbers = [np.nan, -0.5, 0.5, 1.5, 2.5, 3.5]
    x, z, c = np.array(list(itertools.product(numbers, numbers, [-1, 0, 1, 2]))).T
    reached = Predictor(model).predict([x, z, c.astype(np.int8)], len(x)).rules
    assert unreachable_rules(model) == sorted(set(range(1, model.members[0].n_leaves + 1)) - set(reached))


@pytest.mark.parametrize(("values", "warned"), [((3.0, 2.0, 1.0), False), ((2.0, 3.0, 1.0), True)])
def test_a_list_that_is_not_falling_says_so(values, warned):
    first, second, last = (Leaf(0, value, Support(5, (), value, 1.0)) for value in values)
    root = Decision(((Missing("x"), first), (Missing("z"), second)), last)
    model = replace(RuleModel(SCHEMA, (to_tree(root, SCHEMA),), "sum"), rule_list=True)
    for text in ("".join(rule_lines(model, Page())), rulegen.Model(model).report()):
        assert ("cannot be quoted alone" in text) == warned


def test_exports_of_an_edited_model_show_no_stale_figure_as_true(tmp_path):
    model = rulegen.load(edited(tmp_path, move_threshold))
    assert "rows" not in model.export("mermaid")
    for target in (*LANGUAGES, "pmml"):
        assert "They were edited so it gives no probabilities" in re.sub(r"\W+", " ", model.export(target))
        assert len(re.findall("(?i)proba|recordCount", model.export(target))) == 1
    exec(model.export("python"), code := {})
    assert code["predict_details"]({"score": 400})._asdict() == {"label": model.predict({"score": [400]})[0], "rule": 1}
    with pytest.raises(rulegen.RulegenError, match="refit"):
        model.export("sql", proba=True)
