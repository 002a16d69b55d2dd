import csv
import re
import shutil
import sqlite3
import subprocess
from dataclasses import replace

import jinja2
import pytest

import rulegen
from rulegen.errors import RulegenError
from rulegen.export import export
from rulegen.export.fingerprint import fingerprint
from rulegen.export.sql.dialects import Dialect
from rulegen.export.targets import dialect_names
from rulegen.rules.ast import Column, Decision, In, Range
from rulegen.rules.schema import Feature
from tests.commands import DATASETS
from tests.export import shapes
from tests.export.conformance import UNEXECUTED
from tests.random_models import AWKWARD_VALUES, SHAPES, random_model, random_models


def ages(*values):
    database = sqlite3.connect(":memory:")
    database.execute('CREATE TABLE buys (id, "Age" TEXT COLLATE NOCASE, "Student", "Credit rating")')
    database.executemany("INSERT INTO buys VALUES (?, ?, 'No', 'Fair')", enumerate(values))
    return database


def test_a_select_adds_only_what_was_asked_for():
    cursor = ages("Youth").execute(export(shapes.buys(), "sql", proba=True, rule=True))
    added = [column[0] for column in cursor.description[4:]]
    assert added == ["prediction", "probability_No", "probability_Yes", "rule"]
    assert cursor.fetchall() == [(0, "Youth", "No", "Fair", "No", 1.0, 0.0, 5)]


def test_a_view():
    database = ages("Senior")
    database.execute(export(shapes.buys(), "sql", form="view"))
    database.execute(export(shapes.buys(), "sqlite", form="view", table="main.buys", name="offers"))
    assert database.execute("SELECT a.prediction, b.prediction FROM buys_scored a, offers b").fetchall() == [
        ("Yes",) * 2
    ]


def test_an_expression_can_filter():
    expression = export(shapes.buys(), "sql", expression=True)
    assert ages("Youth", "Senior").execute(f"SELECT id FROM buys WHERE {expression} = 'Yes'").fetchall() == [(1,)]


def test_a_columns_collation_is_ignored():
    root = Decision(((In("Age", ("ab",)), shapes.vote(1)),), shapes.vote(0))
    model = shapes.model_of([Feature("Age", "category", ("AB", "ab"))], [root])
    assert [row[-1] for row in ages("ab", "AB").execute(export(model, "sql", table="buys"))] == ["yes", "no"]


def test_an_expression_can_give_the_rule():
    expression = export(shapes.buys(), "sql", expression=True, rule=True)
    assert ages("Youth", "Senior").execute(f"SELECT {expression} FROM buys").fetchall() == [(5,), (3,)]
    with pytest.raises(RulegenError, match="no one rule decides"):
        export(shapes.stumps(3), "sql", expression=True, rule=True)


def test_a_bare_category_named_like_a_function_of_duckdb_needs_its_table():
    with pytest.raises(RulegenError, match="Give --table"):
        export(shapes.buys(), "sql", expression=True, rename={"Age": "user"})


def test_a_dialect_that_relies_on_a_collation_check_is_refused(tmp_path):
    (tmp_path / "target.toml").write_text('parent = "sql/postgres"\nread.collation_check = "{columns} = 1"')
    with pytest.raises(RulegenError, match="sets collation_check"):
        export(shapes.buys(), template=tmp_path)


@pytest.mark.parametrize("dialect", dialect_names())
def test_no_invisible_character_is_written(dialect):
    values = ("kiwi", "Zürich")
    sql = export(shapes.each_value(Feature("x", "category", values)), dialect)
    assert set(sql) <= {*map(chr, range(32, 127)), *"\nüÜİ"}


def test_a_large_ensemble_has_a_line_for_each_tree():
    model = replace(shapes.balanced(3), members=shapes.balanced(3).members * 20)
    assert (
        sum(
            line.count("WHEN") + line.count("THEN IF(") == 7
            for line in export(model, "duckdb", proba=True).splitlines()
        )
        == 20
    )


def test_a_large_ensemble_nests_no_case_for_one_test():
    forest = replace(shapes.balanced(2), members=shapes.balanced(2).members * 12)
    assert export(forest, "duckdb").count("THEN IF(") == 12


def test_a_large_tree_is_turned_so_that_no_test_needs_is_null():
    def pair(at):
        return Decision(((Range(Column("x"), high=at + 0.5, or_missing=True), shapes.vote(0)),), shapes.vote(1))

    root = Decision(tuple((Range(Column("x"), high=at + 1.0), pair(at)) for at in range(25)), shapes.vote(0))
    assert "IS NULL" not in export(shapes.model_of([shapes.X], [root]), "duckdb")


def test_the_outputs_of_many_rules_are_a_list_in_duckdb_and_an_indented_case_elsewhere():
    assert export(shapes.balanced(6), "duckdb", proba=True).count("][_rule]") == 3
    assert "    WHEN _rule < 33 THEN CASE\n      WHEN _rule IN (" in export(shapes.balanced(6), "spark", proba=True)


def test_a_misspelt_column_in_a_portable_expression_is_an_error():
    expression = export(shapes.buys(), "sql", expression=True, rename={"Age": "Years"})
    with pytest.raises(sqlite3.OperationalError):
        ages("Youth").execute(f"SELECT {expression} FROM buys").fetchall()


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("dialect", dialect_names())
def test_the_rules_are_written_once_and_before_the_readings(dialect, plain):
    model = shapes.model_of([shapes.X], [shapes.cut(0.625, shapes.leaf(1, 2), shapes.leaf(3, 1))])
    for options in ({}, {"rule": True}, {"proba": True}, {"rule": True, "proba": True}):
        sql = export(model, dialect, plain=plain, **options)
        assert sql.count("<= 0.625") == 1 and fingerprint(model) in sql and "do not edit" in sql
        assert plain or options or sql.index("<= 0.625") < re.search(r"t\.\Wx\W", sql).start()


@pytest.mark.parametrize("dialect", dialect_names())
def test_each_column_is_read_in_two_lines_at_most(dialect):
    model = random_model(0, "rule-list")
    lines = export(model, dialect).splitlines()
    for feature in model.used_features:
        assert 1 <= sum(f"t.{Dialect(dialect).identifier(feature.name)}" in line for line in lines) <= 2


@pytest.mark.parametrize("options", [{}, {"dialect": "sqlite", "expression": True}])
def test_an_absent_column_is_an_error_and_not_a_string(options):
    sql = export(shapes.buys(), "sql", rename={"Age": "Years"}, **options)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        ages("Youth").execute(f"SELECT {sql} FROM buys" if options else sql)


@pytest.mark.parametrize("seed", range(1, 26, 2))
def test_dbt_renders_to_the_select(seed):
    model = random_model(seed)
    rendered = jinja2.Template(export(model, "postgres", form="dbt")).render(ref=Dialect("postgres").identifier)
    assert f"{rendered};\n" == export(model, "postgres")


def test_dbt_sources():
    assert "FROM {{ source('shop', 'people') }} AS t" in export(shapes.buys(), "sql", form="dbt", table="shop.people")


def test_added_columns_avoid_the_tables_own():
    taken = [Feature(name, "number") for name in ("x", "Prediction", "_x")]
    sql = export(shapes.model_of(taken, [shapes.cut(1.0, shapes.vote(0), shapes.vote(1))]), "duckdb")
    assert "AS prediction_2" in sql and "AS _x_2" in sql


@pytest.mark.parametrize("dialect", dialect_names())
def test_a_forest_is_one_statement_that_writes_each_tree_once(dialect):
    texts = [export(shapes.stumps(trees), dialect, proba=True) for trees in (10, 20, 40)]
    assert all(text.count(";") == 1 and len(re.findall(r"<= 0\.625\b", text)) == 1 for text in texts)
    assert len(texts[2]) - len(texts[1]) < 2.1 * (len(texts[1]) - len(texts[0]))


@pytest.mark.parametrize("dialect", UNEXECUTED)
def test_dialects_that_cannot_be_run_parse(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    for model in random_models(len(SHAPES) + 1):
        rename = {name: f"c{at}" for name, at in model.schema.positions.items()} if dialect == "bigquery" else {}
        full = {"proba": bool(model.schema.classes), "rule": not model.is_ensemble}
        for options in (full, {"form": "view"}, {"form": "expression"}):
            (tree,) = sqlglot.parse(export(model, dialect, rename=rename, **options), UNEXECUTED[dialect])
            named = {column.name for column in tree.find_all(sqlglot.exp.Column)}
            assert named >= {rename.get(name, name) for name, at in model.schema.positions.items() if at in model.used}


@pytest.mark.parametrize("dialect", UNEXECUTED)
def test_dialects_that_cannot_be_run_keep_text_from_their_clients(dialect):
    """sqlglot reads each literal back, and none holds a line break or a variable of the vendor's command line."""
    sqlglot = pytest.importorskip("sqlglot")
    for text in (*AWKWARD_VALUES, "a\\\nGO\r\n", "$(HOME)", "R&D <% x %>"):
        literal = Dialect(dialect).literal(text)
        assert not re.search({"sqlserver": r"[\r\n]|\$\(", "snowflake": r"[\r\n&]|<%"}.get(dialect, r"[\r\n]"), literal)
        parts = sqlglot.parse_one(literal, UNEXECUTED[dialect]).find_all(
            sqlglot.exp.Literal, sqlglot.exp.National, bfs=False
        )
        assert "".join(chr(int(part.name)) if part.is_number else part.name for part in parts) == text


def test_sql_server_nests_at_most_ten_cases():
    depth = deepest = 0
    for word in re.findall(r"\b(CASE|END)\b", export(shapes.balanced(12), "sqlserver")):
        depth += 1 if word == "CASE" else -1
        deepest = max(deepest, depth)
    assert deepest <= 10


def test_sql_server_does_not_cut_long_scores():
    assert "CAST(N'' AS NVARCHAR(MAX)) + CASE" in export(shapes.stumps(201), "sqlserver")


def test_a_column_is_not_taken_for_an_unused_one_in_another_case():
    model = shapes.model_of([Feature("X", "number"), shapes.X], [shapes.cut(1.0, shapes.vote(0), shapes.vote(1))])
    with pytest.raises(RulegenError, match="cannot tell the columns 'X' and 'x'"):
        export(model, "sql")
    assert 't."x_1"' in export(model, "sql", rename={"x": "x_1"}) and 't."x"' in export(model, "postgres")


def test_a_column_named_like_the_working_is_not_read():
    duckdb = pytest.importorskip("duckdb")
    sql = export(shapes.model_of([shapes.X], [shapes.cut(1.0, shapes.vote(0), shapes.vote(1))]), "duckdb")
    assert duckdb.connect().execute(f"CREATE TABLE data AS SELECT 0 AS _x, 5 AS x; {sql}").fetchall() == [(0, 5, "yes")]


def test_limits_are_named():
    large = shapes.balanced(15)
    with pytest.raises(RulegenError, match="names and constants, and the limit is 65,535"):
        export(large, "sqlserver")
    with pytest.raises(RulegenError, match="limit is 65,535"):
        export(shapes.large_set(82_000), "sqlserver")
    assert export(shapes.large_set(30_000), "bigquery")
    for form in ("view", "dbt"):
        with pytest.raises(RulegenError, match="in a view, and the limit is 256,000"):
            export(shapes.large_set(30_000), "bigquery", form=form)
    with pytest.raises(RulegenError, match="limit is 1,048,576"):
        export(large, "bigquery")
    with pytest.raises(RulegenError, match="at most 63 bytes"):
        export(shapes.buys(), "postgres", rename={"Age": "é" * 32})
    with pytest.raises(RulegenError, match="cannot tell the columns"):
        export(shapes.buys(), "sql", rename={"Age": "student"})


def test_a_threshold_that_old_sqlite_misreads():
    model = shapes.model_of([shapes.X], [shapes.cut(3.5174261, shapes.vote(1), shapes.vote(0))])
    sql = f"SELECT {export(model, 'sql', expression=True)} FROM (SELECT ? AS x)"
    assert sqlite3.connect(":memory:").execute(sql, [3.5174261]).fetchall() == [("yes",)]


@pytest.mark.parametrize("dialect", ["portable", "duckdb"])
def test_yes_and_no_that_duckdb_has_read_as_booleans(dialect):
    path = DATASETS / "buys.csv"
    model, buys = rulegen.fit(path, algo="c45"), pytest.importorskip("duckdb").connect().read_csv(str(path))
    assert "BOOLEAN" in map(str, buys.types)
    expected = list(model.predict(path))
    assert [row[-1] for row in buys.query("buys", model.export(dialect)).fetchall()] == expected
    assert list(model.predict(buys.df())) == expected and model.evaluate(buys).accuracy == 1


@pytest.mark.parametrize("dialect", ["portable", "sqlite"])
def test_a_csv_imported_by_the_sqlite_shell(dialect):
    if not shutil.which("sqlite3"):
        pytest.skip("the sqlite3 shell is not installed")
    path = DATASETS / "penguins.csv"
    model = rulegen.fit(path, target="species", algo="cart", prune="none")
    script = f'.import --csv "{path}" penguins\n.mode csv\n{model.export(dialect)}'
    lines = subprocess.run(["sqlite3"], input=script, text=True, capture_output=True, check=True).stdout.splitlines()
    assert [row[-1] for row in csv.reader(lines)] == list(model.predict(path))
