"""Tests that `rulegen verify` passes correct exports and reports wrong ones."""

import re
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from rulegen.cli.commands.verify import report_lines
from rulegen.data import read_table
from rulegen.database import connect
from rulegen.model import Model
from rulegen.rules.ast import Column, Decision, In, Linear, Range, Weight
from rulegen.rules.schema import Feature
from rulegen.verify import verify
from rulegen.verify.runners.sheets import Spreadsheet
from tests.commands import DATASETS, refuse, run, succeed
from tests.export import shapes
from tests.export.shapes import buys
from tests.servers import PASSWORD, skipping_if_absent

BUYS = DATASETS / "buys.csv"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Model(buys()).save("buys.json")
    return tmp_path


def test_python_and_sqlite_need_nothing_installed(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    lines = succeed("verify", "buys.json", BUYS).out.splitlines()
    assert "every leaf" in lines[0] and all("agrees on 14 rows and" in line for line in lines[1:3])


@pytest.mark.parametrize("options", ["--dialect portable", "--dialect portable --plain", "--to python"])
def test_every_probe_is_either_run_or_said_to_be_skipped(folder, options):
    succeed("fit", DATASETS / "penguins.csv", "--target", "species", "--algo", "cart", "--cv", "0", "-o", "birds.json")
    file = "a.py" if "python" in options else "a.sql"
    succeed("export", "birds.json", "-o", file, *options.split())
    out = succeed("verify", "birds.json", "--file", file).out
    ran, skipped = re.search(r"agrees on (\d+) probes(?: \((\d+) skipped\))?", out).groups("0")
    assert out.startswith(f"{int(ran) + int(skipped)} probes made")
    assert (skipped != "0") == ("A skipped probe has" in out) == (file == "a.sql")


def test_a_missing_toolchain_is_not_a_pass(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    status, out, _ = run("verify", "buys.json", "--to", "go", "--to", "snowflake")
    assert status == 3 and "not checked: go is not installed" in out and "agrees" not in out


@pytest.mark.parametrize(
    ("file", "options", "leaf", "changed"),
    [
        ("a.py", "--name will_buy", '"No", 2', '"Yes", 2'),
        ("a.py", "", '"No", 2', '"No", 5'),
        ("a.sql", "--table shop.people", "THEN 'No'", "THEN 'Yes'"),
        ("a.sql", "--form view --dialect sqlite --proba --rule", "THEN 2", "THEN 3"),
        ("a.sql", "--form dbt", "THEN 'No'", "THEN 'Yes'"),
        ("a.sql", "--expression", "THEN 'No'", "THEN 'Yes'"),
    ],
)
def test_a_leaf_changed_by_hand_is_found(folder, file, options, leaf, changed):
    succeed("export", "buys.json", "-o", file, *options.split())
    assert "agrees" in succeed("verify", "buys.json", "--file", file).out
    (folder / file).write_text((folder / file).read_text().replace(leaf, changed))
    status, out, _ = run("verify", "buys.json", "--file", file)
    assert status == 1 and "DIFFERS" in out and "Age = 'Senior'" in out and "Credit rating = 'Excellent'" in out


def test_an_export_of_another_model_is_called_so(folder):
    succeed("fit", DATASETS / "buys.csv", "--algo", "c45", "--max-depth", "1", "-o", "stump.json", "-o", "stump.py")
    assert "exported from" not in succeed("verify", "stump.json", "--file", "stump.py").out
    assert "The file was exported from model" in run("verify", "buys.json", "--file", "stump.py").out


def test_a_threshold_moved_by_one_float_is_found(folder):
    succeed("fit", DATASETS / "loans.csv", "--algo", "cart", "--max-depth", "2", "-o", "loans.json", "-o", "loans.py")
    (folder / "loans.py").write_text((folder / "loans.py").read_text().replace("<= 29", "< 29"))
    assert run("verify", "loans.json", "--file", "loans.py").status == 1


@pytest.mark.parametrize(("file", "text"), [("a.py", "def predict(row"), ("a.py", ""), ("a.sql", "SELECT 1")])
def test_a_file_that_does_not_run_fails(folder, file, text):
    (folder / file).write_text(text)
    status, out, _ = run("verify", "buys.json", "--file", file)
    assert status == 1 and "FAILED" in out


def test_a_query_that_drops_rows_fails(folder):
    (folder / "a.sql").write_text(Model(buys()).export("sql").replace(";", " WHERE t.\"Age\" <> 'Senior'"))
    assert "one row for each" in run("verify", "buys.json", "--file", "a.sql").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to dot", "not code"),
        ("--table t", "--db"),
        ("--file absent.py", "No such file"),
        ("--db sqlite:///absent.db", "no database file"),
        ("--db sqlite:// --table t", "no such table"),
        ("--db sqlite:// --to mysql", "not meant for"),
        ("--db sqlite:// --to python", "no SQL export"),
    ],
)
def test_bad_options(folder, arguments, message):
    assert message in refuse("verify", "buys.json", *arguments.split())


def test_a_table_with_renamed_columns_is_left_unchanged(folder):
    with closing(sqlite3.connect("shop.db")) as database, database:
        database.execute("CREATE TABLE people (age, student, credit)")
        database.execute("INSERT INTO people VALUES ('Youth', 'Yes', NULL), ('Senior', 'No', 'Excellent')")
    before, arguments = (
        (folder / "shop.db").read_bytes(),
        ("verify", "buys.json", "--db", "shop.db", "--table", "people"),
    )
    assert "no column 'Credit rating'" in refuse(*arguments)
    assert "agrees on 2 rows" in succeed(*arguments, "--rename", "Credit rating=credit").out
    assert (folder / "shop.db").read_bytes() == before


@pytest.mark.parametrize("file", ["shop.db", "shop.duckdb"])
def test_a_table_that_is_empty_or_already_has_a_prediction_does_not_pass(folder, file):
    driver = sqlite3 if file == "shop.db" else pytest.importorskip("duckdb")
    with closing(driver.connect(file)) as database:
        database.execute('CREATE TABLE nobody ("Age" TEXT, "Student" TEXT, "Credit rating" TEXT)')
        columns = """'Youth' AS "Age", 'No' AS "Student", 'Fair' AS "Credit rating", 'old' AS "Prediction\""""
        database.execute(f"CREATE TABLE scored AS SELECT {columns}")
    status, out, _ = run("verify", "buys.json", "--db", file, "--table", "nobody")
    assert status == 3 and "not checked: the table is empty" in out
    status, out, _ = run("verify", "buys.json", "--db", file, "--table", "scored")
    assert status == 1 and "already has a column 'prediction'" in out


def test_a_table_of_text_in_the_training_files_style_does_not_pass(folder):
    (folder / "pay.csv").write_text("pay;y\n" + "1.200,5;low\n1.300,5;low\n9.800,5;high\n9.900,5;high\n" * 3)
    succeed("fit", "pay.csv", "--algo", "c45", "--cv", "0", "-o", "pay.json")
    assert "give it as numbers" in succeed("export", "pay.json", "--to", "sql").err
    with closing(sqlite3.connect("shop.db")) as database:
        database.execute("CREATE TABLE styled AS SELECT '1.200,5' AS pay UNION SELECT '9.800,5'")
        database.execute("CREATE TABLE typed AS SELECT 1200.5 AS pay UNION SELECT 9800.5")
    status, out, _ = run("verify", "pay.json", "--db", "shop.db", "--table", "styled", "--dialect", "sqlite")
    assert status == 1 and "FAILED" in out and "Convert pay to numbers" in out
    assert "agrees on 2 rows" in succeed("verify", "pay.json", "--db", "shop.db", "--table", "typed").out


@pytest.fixture
def pay(folder):
    (folder / "pay.csv").write_text("city,pay,y\n" + "Bath,9000,a\nBath,1,b\nBath,2,b\nRome,9000,b\nRome,9001,b\n" * 4)
    succeed("fit", "pay.csv", "--algo", "cart", "--prune", "none", "--cv", "0", "-o", "pay.json")
    return folder / "new.csv"


@pytest.mark.parametrize(
    ("rows", "options", "status", "said"),
    [
        ("city,pay\nBath,9000\nBath\xa0,9000\nRome\t,9000", "", 3, "on 2 of 3 rows; no other row or probe differs"),
        ('city,pay\nBath,9000\nBath,"$9,000.50"', "", 3, "row 2: city = 'Bath', pay = '$9,000.50'\n    export: stops"),
        ("city,pay\nBath,9999\nBath,1", "--na 9999", 1, "DIFFERS on 1 of 2 rows"),
        ("CITY,pay\nBath,9000", "", 3, "The row has no 'city'"),
        ("CITY,pay\nBath,9000", "", 3, "column 'CITY' is 'city' to an export"),
        ("CITY,pay\n BATH , 9000\nOslo,NA", "--rename city=CITY", 0, "agrees on 2 rows"),
    ],
)
def test_rows_are_checked_as_they_are(pay, rows, options, status, said):
    pay.write_text(rows, encoding="utf-8")
    done = run("verify", "pay.json", pay, "--to", "python", *options.split())
    assert done.status == status and said in done.out and ("agrees" in done.out) == (status == 0)


@pytest.mark.parametrize("target", ["python", "sqlite"])
def test_every_row_of_a_large_table_is_checked_without_a_copy_of_each(folder, target):
    count, names = 10_000, [f"x{at}" for at in range(20)]
    root = Decision(tuple((In(name, ("a",)), shapes.vote(1)) for name in names), shapes.vote(0))
    model = shapes.model_of([Feature(name, "category", ("a", "b")) for name in names], [root])
    (folder / "many.csv").write_text("\n".join([",".join(names), *["b," * 19 + "b"] * (count - 1), "b," * 19 + "a\t"]))
    table = read_table(folder / "many.csv", schema=model.schema)
    verify(model, [], [target], most_probes=1)  # Loads the modules and templates.
    tracemalloc.start()
    try:
        (result,) = verify(model, table, [target], most_probes=1).results
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.rows, [stop.place for stop in result.stops]) == (count, ["row 10,000"])
    assert peak < 1_000 * count


def test_a_cell_that_a_typed_field_cannot_hold_is_not_passed(pay):
    pay.write_text('city,pay\nBath,9000\nBath,"$9,000.50"\nBath\t,9000\nBath,NA')
    status, out, _ = run("verify", "pay.json", pay, "--to", "c")
    if "is not installed" in out:
        pytest.skip(out)
    assert status == 3 and "on 2 of 4 rows" in out and "Its type for pay cannot hold" in out


def test_the_rows_that_stop_a_query_are_counted(folder):
    (folder / "pay.csv").write_text("pay,y\n" + "$1,low\n$2,low\n$80,high\n$90,high\n" * 3)
    succeed("fit", "pay.csv", "--algo", "c45", "--cv", "0", "-o", "pay.json")
    (folder / "new.csv").write_text("pay\n1\n$2\n80\n$90\n$3\n")
    status, out, _ = run("verify", "pay.json", "new.csv", "--to", "sqlite")
    assert status == 3 and "on 3 of 5 rows; no other" in out and "row 4: pay = '$90'" in out


def test_an_export_that_takes_odd_text_for_missing_is_found(pay):
    code = succeed("export", "pay.json", "--to", "python").out
    (pay.parent / "a.py").write_text(code.replace('raise ValueError(f"{name}: convert', "return _NAN  # "))
    status, out, _ = run("verify", "pay.json", "--file", "a.py")
    assert status == 1 and "DIFFERS on 1 of" in out and "pay = '$" in out


def test_rows_that_a_spreadsheet_cannot_check_are_counted(folder):
    with skipping_if_absent():
        Spreadsheet()
    oblique = Range(Linear((Weight("x", 0.1),), -1.0), high=0.0)
    root = Decision(
        ((oblique, shapes.vote(1)), (Range(Column("x"), high=20.00000000000001), shapes.vote(0))), shapes.vote(1)
    )
    model = shapes.model_of([shapes.X], [root])
    report = verify(model, [{"x": 10.0}, {"x": 11.0}, {"x": 20.000000000000004}], ["excel"])
    (result,) = report.results
    assert (result.status, result.rows, result.altered) == ("agrees", 2, 1)
    assert result.left_out == 1 + len(report.probes.rows) + len(report.probes.odd) - result.probes
    assert f"  {result.left_out} left out" in "\n".join(report_lines(report))


def test_a_spreadsheet_too_large_for_memory_is_sampled(monkeypatch):
    with skipping_if_absent():
        Spreadsheet()
    monkeypatch.setattr("rulegen.verify.checks.MOST_CHARACTERS", 20_000)
    report = verify(buys(), [{"Age": "Youth"}] * 200, ["excel"])
    (result,) = report.results
    assert result.status == "agrees" and result.probes and 0 < result.rows < 50 and not result.left_out
    assert f"Only 1 in {result.stride} was tried" in "\n".join(report_lines(report))


@pytest.fixture(params=["duckdb", "postgres", "mysql"])
def careless(request, folder):
    """Provides a database and its URL, with a table whose text columns ignore case, pad, or are enums."""
    rows = "VALUES ('Senior', 'No', 'Fair'), ('SENIOR', 'No', 'Fair'), ('Senior ', 'Yes', NULL)"
    if request.param == "duckdb":
        with pytest.importorskip("duckdb").connect("shop.duckdb") as database:
            columns = """"Age" TEXT COLLATE NOCASE, "Student" ENUM('No', 'Yes'), "Credit rating" TEXT"""
            database.execute(f"CREATE TABLE careless ({columns})")
            database.execute(f"INSERT INTO careless {rows}")
        return "duckdb:///shop.duckdb"
    url = request.getfixturevalue(f"{request.param}_url")
    with connect(url) as database:
        if request.param == "postgres":
            database.connection.read_only = False
            setup = [
                "CREATE COLLATION IF NOT EXISTS careless "
                "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
            ]
            columns = '"Age" text COLLATE careless, "Student" varchar(9), "Credit rating" text'
        else:
            setup = ["SET SESSION TRANSACTION READ WRITE"]
            columns = "Age TEXT CHARACTER SET latin1, Student ENUM('No', 'Yes'), `Credit rating` CHAR(20)"
        for statement in (*setup, "DROP TABLE IF EXISTS careless", f"CREATE TABLE careless ({columns})"):
            database.connection.cursor().execute(statement)
        database.connection.cursor().execute(f"INSERT INTO careless {rows}")
        database.connection.commit()
    return url


def test_collations_do_not_change_an_answer(careless):
    _, out, err = succeed("verify", "buys.json", "--db", careless, "--table", "careless")
    assert "agrees on 3 rows" in out and PASSWORD not in out + err


def save_cased_model():
    root = Decision(((In("Age", ("Senior",)), shapes.vote(1)),), shapes.vote(0))
    Model(shapes.model_of([Feature("Age", "category", ("SENIOR", "Senior"))], [root], ("No", "Yes"))).save("cased.json")


@pytest.mark.parametrize("careless", ["duckdb", "postgres"], indirect=True)
def test_portable_sql_sets_aside_a_collation_that_would_confuse_its_categories(careless):
    save_cased_model()
    for form in ("select", "expression"):
        succeed("export", "cased.json", "-o", "a.sql", "--form", form)
        status, out, _ = run(
            "verify", "cased.json", "--file", "a.sql", "--db", careless, "--dialect", "portable", "--table", "careless"
        )
        assert status == 0 and "agrees on 3 rows" in out


def test_sql_that_trusts_the_collation_is_caught(careless, folder):
    quote = "`" if careless.startswith("mysql") else '"'
    naive = f"CASE WHEN {quote}Age{quote} = 'Senior' THEN 'Yes' ELSE 'No' END"
    (folder / "naive.sql").write_text(naive)
    save_cased_model()
    status, out, _ = run("verify", "cased.json", "--file", "naive.sql", "--db", careless, "--table", "careless")
    assert status == 1 and "row 2: Age = 'SENIOR'" in out
