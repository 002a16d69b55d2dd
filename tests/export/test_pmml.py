"""The PMML export, scored by pypmml in one Java process. Its golden file is compared in test_readability.py."""

import math
import sys
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from xml.etree import ElementTree

import pytest

import rulegen
from rulegen.errors import RulegenError
from rulegen.export import export
from rulegen.export.targets import load_target
from rulegen.rules.ast import Column, Decision, In, Leaf, Missing, Range
from rulegen.rules.convert import to_tree
from rulegen.rules.interpret import Interpreter
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.verify.answers import Case
from rulegen.verify.probes import make_probes
from rulegen.verify.runners.pmml_runner import pmml_engine
from tests.commands import DATASETS, run, succeed
from tests.export import shapes
from tests.export.conformance import assert_agreement, case_of
from tests.export.test_conformance import hard_cases, random_cases
from tests.lending import CARDS, card
from tests.random_models import SHAPES, random_model, random_models, random_rows
from tests.servers import skipping_if_absent

PMML = load_target("pmml")


@pytest.fixture(scope="module")
def engine():
    with skipping_if_absent(), pmml_engine() as runner:
        yield runner


def agree(engine, *cases):
    assert_agreement(engine, [case_of(model, rows, PMML, engine) for model, rows in cases])


def stops(engine, model, rows):
    """Says for each row whether the engine stops on it."""
    (answers,) = engine.run([Case(model, export(model, "pmml"), rows)])
    return ["cannot read" in str(answer) for answer in answers]


def reader_of(feature, *bounds):
    """Builds a rule list whose rule id tells the value that it read: missing, each category or range, or another."""
    tests = [Missing("x"), *(In("x", (value,)) for value in feature.values)]
    tests += [Range(Column("x"), high=bound) for bound in bounds]
    return shapes.model_of([feature], [Decision(tuple((test, shapes.vote(1)) for test in tests), shapes.vote(0))])


def test_random_models(engine):
    agree(engine, *random_cases())


def test_scorecards(engine):
    agree(engine, *((card(name).ast, make_probes(card(name).ast, 100).rows) for name in CARDS))


def test_hard_cases(engine):
    agree(engine, *(case for name, case in hard_cases().items() if name != "stumps"))


def test_rows_of_text_as_a_csv_reader_gives_them(engine):
    agree(engine, *((model, random_rows(model, 50, text=True)) for model in random_models(len(SHAPES))))


DAY = date(2024, 2, 29)
READINGS = {
    "number": (
        reader_of(Feature("x", "number", missing=("?", "<&]]>", "-999", "-inf")), 0.0, 1e7),
        [" 1 ", "+.5", "1.", "1E7", "1e999", "INF", " ? ", "<&]]>", "-999.0", -999, -math.inf, " ", "NaN", "n/a", -0.0],
        ["$4000", "4,000", "1d", "0x10", "1\t", "1\n", "1\xa0", "\u0661", "12 kg", True],
    ),
    "decimal commas": (reader_of(Feature("x", "number", style="comma"), 2.0), ["1.5", 1234, "0.125"], ["1.234", "1,5"]),
    "date": (
        reader_of(Feature("x", "date", missing=("?", "9999-12-31")), date(2000, 2, 28), DAY),
        [DAY, " 2024-02-29", "2024-02-29T23:59", "2024-03-01", "2000-02-29", "0001-01-01", "9999-12-31", "?", " "],
        ["01/31/2024", "20240131", "2023-02-29", "1900-02-29", "2024-04-31", "2024-13-01", "0000-01-01", 1709164800000],
    ),
    "words": (
        reader_of(Feature("x", "category", ("Kiosk", "No", "Yes", "n/a"), (("Y", 2),), ("N/A",))),
        ["KIOSK", " kiosk ", "\u212aiosk", "K\u0130OSK", "y", True, "FALSE", "N/A", " N/A ", "N/a", "other", "  "],
        ["Yes\t", "\xa0Yes", "Yes\n ", "NaN"],
    ),
    "accented words": (
        reader_of(Feature("x", "category", ("bénéfice", "Zürich", "да"))),
        ["ZÜRICH", "zürich", "Zurich", "BÉNÉFICE", "BéNÉFICE", "ДА", "дА", "", None],
        ["Zürich\u2003", "Zu\u0308rich", "\ufeffZürich"],
    ),
    "codes": (reader_of(Feature("x", "category", ("A", "b", "x7Q"))), ["A", "a", " b", "B", "x7q", "x7Q"], ["A\t"]),
    "numerals": (reader_of(Feature("x", "category", ("1", "2.0", "3+"))), [1, "1", "2.0", "3+", 4], ["1.0", "1.0E7"]),
    "integers": (
        reader_of(Feature("x", "category", (0, 3, 10**7), missing=("99",))),
        [3, 3.0, "3.0", 3.5, 7.0, 10**7, 99, math.nan],
        ["99.0", "1.0E7", "-0.0"],
    ),
    "days": (reader_of(Feature("x", "category", (DAY,))), [DAY, "2024-03-01", "never"], ["2024-02-29 00:00:00"]),
}


@pytest.mark.parametrize("column", READINGS)
def test_a_cell_is_read_as_the_library_reads_it_or_stops_the_row(engine, column):
    model, readable, unreadable = READINGS[column]
    rows = [{"x": cell} for cell in readable]
    assert len({Interpreter(model).answer(row).rule for row in rows}) > 1
    agree(engine, (model, rows))
    found = stops(engine, model, rows + [{"x": cell} for cell in unreadable])
    assert found == [False] * len(readable) + [True] * len(unreadable)


def test_a_record_with_none_of_the_fields_is_an_error_unless_training_could_have_had_one(engine):
    import pypmml
    from py4j.protocol import Py4JJavaError

    def document(**options):
        model = rulegen.fit(DATASETS / "penguins.csv", target="species", algo="cart", max_depth=2, **options)
        agree(engine, (model.ast, make_probes(model.ast, 30).rows))
        return pypmml.Model.fromString(model.export("pmml"))

    with_island, all_measured = document(), document(ignore=["island", "year"])
    with pytest.raises(Py4JJavaError, match="check their names"):
        with_island.predict('[{"ISLAND": "Dream", "Bill_Length_MM": 50}]')
    assert "Adelie" in with_island.predict('[{"island": "Dream"}]')
    assert "Adelie" in with_island.predict('[{"island": ""}]')
    assert "Adelie" in all_measured.predict("[{}]")


def test_sums_that_no_learner_makes(engine):
    schema = Schema((shapes.X,), Feature("y", "number"))
    trees = tuple(to_tree(shapes.cut(at, Leaf(0, 0.1 + at), Leaf(0, -7.0)), schema) for at in (1.0, 2.0))
    sure = shapes.model_of([shapes.X], [shapes.cut(1.0, shapes.leaf(900 * SCALE, 0), shapes.leaf(0, SCALE))])
    models = [
        RuleModel(schema, trees, "mean", (5.0,)),
        replace(shapes.tied_forest(), base=(0, 1)),
        replace(sure, link="softmax"),
        replace(sure, link="softmax", members=sure.members * 2),
        shapes.model_of([shapes.X], [shapes.vote(1), shapes.vote(0)]),
    ]
    agree(engine, *((model, [{"x": x} for x in (0.0, 1.5, 3.0, None)]) for model in models))


def test_generated_names_give_way_to_columns(engine):
    model = random_model(0, "boost")
    taken = ["prediction", "unreadable cells", "highest", "outcome", "value(prediction)", "divisor"]
    rename = dict(zip((feature.name for feature in model.used_features), taken, strict=False))
    assert_agreement(
        engine, [Case(model, export(model, "pmml", rename=rename), make_probes(model, 30).rows, "", rename)]
    )


def test_users_text_stays_text():
    attack = '"/><Node score="x"/><!-- ]]> &amp;\n'
    feature = Feature(attack, "category", (attack, "b"), missing=(f"?{attack}",))
    model = shapes.model_of([feature], [Decision(((In(attack, (attack,)), shapes.vote(1)),), shapes.vote(0))], "a&")
    root = ElementTree.fromstring(export(replace(model, algo=attack), "pmml"))
    assert [node.get("score") for node in root.findall(".//{*}Node")] == [None, "&", "a"]
    assert root.find(".//{*}DataField").get("name") == root.find("{*}TreeModel").get("algorithmName") == attack


def test_what_pmml_cannot_hold_is_refused():
    with pytest.raises(RulegenError, match="XML has no way"):
        export(reader_of(Feature("x", "category", ("bell\a",))), "pmml")
    with pytest.raises(RulegenError, match="241 levels of nodes, and the limit is 240"):
        export(shapes.chain(241), "pmml")
    with pytest.raises(RulegenError, match="name of its own"):
        export(shapes.buys(), "pmml", rename={"Age": "Student"})


def test_verify_scores_a_file_and_finds_a_change(engine, tmp_path, monkeypatch):
    monkeypatch.setattr("rulegen.verify.runners.pmml_engine", lambda: nullcontext(engine))
    monkeypatch.chdir(tmp_path)
    succeed("fit", DATASETS / "buys.csv", "--algo", "c45", "-o", "buys.json", "-o", "buys.pmml")
    assert "agrees on 14 rows" in succeed("verify", "buys.json", DATASETS / "buys.csv", "--to", "pmml").out
    code = (tmp_path / "buys.pmml").read_text()
    for changed, verdict in (code.replace('score="No"', 'score="Yes"'), "differs"), (code[:-99], "cannot load"):
        (tmp_path / "buys.pmml").write_text(changed)
        status, out, _ = run("verify", "buys.json", "--file", "buys.pmml")
        assert status == 1 and verdict in out.lower()


def test_verify_names_what_is_not_installed(tmp_path, monkeypatch):
    succeed("fit", DATASETS / "buys.csv", "--algo", "c45", "-o", tmp_path / "buys.json")
    monkeypatch.setitem(sys.modules, "pypmml", None)
    status, out, _ = run("verify", tmp_path / "buys.json", "--to", "pmml")
    assert status == 3 and "rulegen[pmml]" in out
