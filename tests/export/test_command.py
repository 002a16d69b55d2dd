"""Tests `rulegen export`, its options, and users' own templates."""

import runpy
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from rulegen.export import export
from rulegen.export.literals import Names
from rulegen.model import Model
from rulegen.rules.interpret import Interpreter
from rulegen.rules.schema import is_null
from rulegen.verify.runners.sheets import Spreadsheet
from tests.commands import refuse, run, succeed
from tests.export.shapes import buys, stumps
from tests.random_models import random_model, random_rows
from tests.servers import skipping_if_absent


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model(buys()).save("buys.json")
    (tmp_path / "mine").mkdir()
    return tmp_path


def test_the_extension_picks_the_language(folder):
    succeed("export", "buys.json", "-o", "rules.py", "--name", "will_buy", "--rename", "Age=age=band")
    row = {"age=band": "Middle-aged", "Student": None, "Credit rating": None}
    assert runpy.run_path("rules.py")["will_buy"](row) == "Yes"


def test_a_java_class_is_named_after_its_file(folder):
    succeed("export", "buys.json", "-o", "Buys.java")
    succeed("export", "buys.json", "-o", "my-rules.java")
    assert "\npublic final class Buys " in (folder / "Buys.java").read_text()
    assert "\nfinal class Model " in (folder / "my-rules.java").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Say what to export"),
        ("--to pyton", "Did you mean 'python'"),
        ("--to sql --dialect oracle", "no SQL dialect 'oracle'"),
        ("--to python --dialect sqlite", "--dialect is for"),
        ("--to python --table t", "does not use --table"),
        ("--to go --name func", "no word that go reserves"),
        ("--to java --package com.new.shop", "no keyword of java"),
        ("--to csharp --package a;b", "names joined by dots"),
        ("--to c --name a;b", "letters, digits and underscores"),
        ("--to sql --expression --proba", "prediction alone"),
        ("--to sql --expression --form view", "different things"),
        ("--to sql --form table", "--form must be"),
        ("--to sql --table a..b", "not a table's name"),
        ("--to sql --rename Agee=x", "Did you mean 'Age'"),
        ("--to sql --rename Age", "OLD=NEW"),
        ("--to dot --tree 2", "no tree 2"),
        ("--to dot --depth -1", "from 0 up"),
        ("-o rules.xyz", "Cannot tell the format"),
        ("-o buys.json", "is an input"),
        ("--template absent", "takes a folder"),
        ("--template mine", "one *.j2 file"),
    ],
)
def test_bad_options(folder, arguments, message):
    assert message in refuse("export", "buys.json", *arguments.split())


def test_an_own_template_is_given_the_rules(folder):
    (folder / "mine/rules.csv.j2").write_text(
        "{% for rule in trees[0].rules %}\n{{ rule.id }},{{ rule.prediction | literal }}\n{% endfor %}\n"
    )
    assert succeed("export", "buys.json", "--template", "mine").out.splitlines()[:2] == ['1,"Yes"', '2,"No"']


@pytest.mark.parametrize(
    ("settings", "file", "text"),
    [("", "a.j2", "{{ trees | length }}"), ('parent = "python"\n', "model.py.j2", "{{ functions | length }}")],
)
def test_an_own_template_gets_an_ensemble_only_if_it_says_so(folder, settings, file, text):
    Model(stumps(3)).save("forest.json")
    (folder / "mine" / file).write_text(text)
    (folder / "mine/target.toml").write_text(settings)
    assert "ensembles = true" in refuse("export", "forest.json", "--template", "mine")
    (folder / "mine/target.toml").write_text(settings + "ensembles = true")
    assert succeed("export", "forest.json", "--template", "mine").out.strip() == "3"


def test_an_own_template_that_does_not_lower_its_cells_gets_categories_as_they_are(folder):
    (folder / "mine/target.toml").write_text('parent = "python"')
    (folder / "mine/model.py.j2").write_text("{{ functions[0].body }}")
    assert '"Senior"' in succeed("export", "buys.json", "--template", "mine").out


@pytest.mark.parametrize(
    ("file", "line"), [("Buys.java", "package shop.record;"), ("Buys.cs", "namespace shop.record")]
)
def test_a_class_in_a_package(folder, file, line):
    succeed("export", "buys.json", "-o", file, "--package", "shop.record")
    assert line in (folder / file).read_text().splitlines()
    status, out, _ = run("verify", "buys.json", "--file", file)
    if "is not installed" in out:
        pytest.skip(out)
    assert status == 0 and "agrees" in out


def test_an_own_target_changes_only_what_differs(folder):
    (folder / "mine/target.toml").write_text('parent = "python"\nname = "classify"\n')
    assert succeed("export", "buys.json", "--template", "mine").out == export(buys(), "python", name="classify")
    assert "agrees" in succeed("verify", "buys.json", "--template", "mine").out


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("a.j2", "{{ nonsense }}", "'nonsense' is undefined"),
        ("a.j2", "\n{% if %}", "line 2"),
        ("a.j2", "{{ model.__class__.__mro__ }}", "unsafe"),
        ("target.toml", "parent =", "not valid TOML"),
        ("target.toml", 'parent = "cobol"', "no target 'cobol'"),
        ("target.toml", 'parent = "shared/braces"\ntemplate = "a.j2"', "needs the setting 'name'"),
        ("target.toml", 'parent = "python"\ntests.equals = "{y}"', "pattern"),
    ],
)
def test_a_faulty_template_gets_one_line(folder, file, text, message):
    (folder / "mine" / file).write_text(text)
    assert message in refuse("export", "buys.json", "--template", "mine")


def test_names_never_collide():
    names = Names("snake", r"class tree_\d+")
    made = [
        names.new(text) for text in ("unit price", "unit_price", "UnitPrice", "class", "tree 1", "1st", "日本", "*")
    ]
    assert len(set(made)) == len(made) and all(name.isidentifier() for name in made)
    assert not {"class", "tree_1"} & set(made)


def is_unreadable(feature, cell):
    if feature.kind == "category" or is_null(cell):
        return False
    return not isinstance(cell, date) if feature.kind == "date" else isinstance(cell, str | date) or type(cell) is int


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_python_takes_the_cells_of_numpy_and_pandas(seed):
    model, module = random_model(seed, "tree"), {}
    exec(export(model, "python"), module)
    odd = [
        pd.NA,
        pd.NaT,
        np.float32(0.1),
        np.int64(1),
        np.True_,
        Decimal("7"),
        Decimal("1.00"),
        Decimal("3E+1"),
        datetime(2020, 2, 29, 12),
        10**400,
        "1_0",
    ]
    for row in random_rows(model, 30):
        for changed in ({**row, name: cell} for name in row for cell in odd):
            try:
                rule = module["rule_id"](changed)
            except (OverflowError, ValueError):
                assert any(is_unreadable(f, changed[f.name]) for f in model.used_features), changed
            else:
                assert rule == Interpreter(model).answer(changed).rule, changed


def test_excel_over_cells():
    openpyxl = pytest.importorskip("openpyxl")
    book = openpyxl.Workbook()
    formula = export(buys(), "excel", rename={"Age": "A1", "Student": "$B1", "Credit rating": "C1"})
    book.active.append(["Youth", "Yes", "Fair", formula.strip()])
    with skipping_if_absent():
        assert Spreadsheet().recalculated(book).active["D1"].value == "Yes"
