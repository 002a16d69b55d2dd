"""Which data goes to an engine, files through DuckDB, and the commands and API that lead there."""

import json
import sys
import tempfile

import pandas as pd
import pytest

import rulegen
from rulegen.errors import RulegenError
from rulegen.warehouse.engines import opening
from tests.commands import refuse, succeed
from tests.engine_tables import document, mixed, model_in, outcomes_in

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")

pytest.importorskip("duckdb")

SHALLOW = {"algo": "cart", "max_depth": 4}


def test_only_patterns_folders_and_large_files_go_to_an_engine(tmp_path, monkeypatch):
    path = tmp_path / "sales[1].parquet"
    mixed().to_parquet(path)
    assert opening.in_engine(tmp_path / "*.csv") and opening.in_engine(tmp_path)
    assert not any(map(opening.in_engine, [path, tmp_path / "absent.csv", "-", mixed(5)]))
    monkeypatch.setattr(opening, "_MODEST_BYTES", 0)
    monkeypatch.setattr(opening, "LARGE_CELLS", 1_000)
    assert opening.in_engine(path)
    assert document(rulegen.fit(path, **SHALLOW).ast) == document(rulegen.fit(mixed(), **SHALLOW).ast)


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_several_files_are_one_table_and_no_scratch_is_left(tmp_path, monkeypatch, suffix):
    table, folder, scratch = mixed(gaps=0.1), tmp_path / "o'brien", tmp_path / "scratch"
    table["member"], table["area"] = table.member.map({True: "Yes", False: "No"}), table.area.replace("area 3", "NA")
    folder.mkdir()
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for path, rows in (folder / "1", table[:150]), (folder / "2", table[150:].iloc[:, ::-1]), (tmp_path / "all", table):
        getattr(rows, f"to_{suffix}")(f"{path}.{suffix}", index=False)
    model = model_in({"data": f"{folder}/*.{suffix}"}, **SHALLOW)
    assert document(model) == document(rulegen.fit(tmp_path / f"all.{suffix}", **SHALLOW).ast)
    assert model.schema.table == "o'brien" and not list(scratch.iterdir())


def test_a_file_as_a_spreadsheet_saves_it_gives_the_in_memory_model(tmp_path):
    table = mixed(regression=True)
    table["day"] = pd.to_datetime(table.day).dt.strftime("%d.%m.%Y")
    path = tmp_path / "sales.csv"
    path.write_text("Sales report\n\n" + table.to_csv(sep=";", decimal=",", index=False), "utf-16")
    expected, model = rulegen.fit(path, **SHALLOW), model_in({"data": tmp_path / "*.csv"}, **SHALLOW)
    assert model.schema.features == expected.ast.schema.features
    assert rulegen.Model(model).predict(path).tolist() == expected.predict(path).tolist()
    assert outcomes_in({"data": tmp_path / "*.csv"}, model).errors[1] == pytest.approx(
        expected.evaluate(path).score.squared
    )


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("pay;day;y\n9000,5;31.01.2024;a\n1,5;31.01.2024;b\n9000,5;31.01.2020;b\n", []),
        ('pay,day,y\n"$9,000.50",2024-01-31,a\n$1,2024-01-31,b\nlots,2024-01-31,a\n', []),
        ("pay;day;y\n9.000;2024-01-31;a\n1;2024-01-31;b\n", ["--decimal", "comma"]),
        ("pay,day,y\n-1,2024-01-31,a\n1,2024-01-31,b\n", ["--na=-1"]),
    ],
)
def test_files_are_scored_as_one_file_is_whatever_their_style(tmp_path, rows, options):
    known = "9000.5,2024-01-31,a\n9001,2024-02-01,a\n9000.5,2020-01-31,b\n1,2024-01-31,b\n"
    (tmp_path / "known.txt").write_text("pay,day,y\n" + known * 4)
    rulegen.fit(tmp_path / "known.txt", algo="cart", prune="none").save(tmp_path / "model.json")
    (tmp_path / "new.csv").write_text(rows)
    one, pattern = (
        succeed("evaluate", tmp_path / "model.json", tmp_path / name, "--json", *options)
        for name in ("new.csv", "*.csv")
    )
    assert json.loads(pattern.out)["accuracy"] == json.loads(one.out)["accuracy"] == 1 and pattern.err == one.err


def test_files_that_are_not_one_table_are_refused(tmp_path):
    with pytest.raises(RulegenError, match="No file matches"):
        model_in({"data": tmp_path / "*.csv"})
    (tmp_path / "1.csv").write_text("x,y\n1,a\n")
    (tmp_path / "2.csv").write_text("z,y\n1,a\n")
    with pytest.raises(RulegenError, match="differ in their columns"):
        model_in({"data": tmp_path / "*.csv"})
    with pytest.raises(RulegenError, match="folder with no Parquet files"):
        model_in({"data": tmp_path})


def test_a_missing_driver_names_its_install_command(tmp_path, monkeypatch):
    mixed(9).to_csv(tmp_path / "1.csv")
    monkeypatch.setitem(sys.modules, "duckdb", None)
    assert "pip install" in refuse("fit", tmp_path / "*.csv")


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--db", "duckdb:///"], "needs either --table or --query"),
        (["--db", "duckdb:///", "--table", "a", "--query", "b"], "needs either --table or --query"),
        (["--db", "duckdb:///", "--table", "absent"], "absent"),
        (["--db", "sqlite:///", "--table", "a"], "DuckDB and PostgreSQL"),
        (["x.csv", "--db", "duckdb:///", "--table", "a"], "not both"),
        (["--table", "a"], "--db"),
    ],
)
def test_wrong_arguments_get_one_line(arguments, message):
    assert message in refuse("fit", *arguments)


def test_the_commands_fit_and_evaluate_in_a_database(put_postgres, tmp_path):
    table, saved = mixed(), tmp_path / "model.json"
    place = put_postgres(table)
    where = "--db", place["db"], "--table", place["table"]
    fitted = succeed("fit", *where, "--algo", "cart", "--max-depth", 3, "--cv", 2, "-o", saved)
    assert "2-fold cross-validation" in fitted.out and "counted in PostgreSQL" in fitted.out + fitted.err
    scored = json.loads(succeed("evaluate", saved, *where, "--json").out)
    assert scored["on_training_rows"] and scored["accuracy"] == rulegen.load(saved).evaluate(table).accuracy


def test_the_api_takes_a_spark_frame(put_spark):
    table = mixed()
    frame = put_spark(table)["data"]
    model = rulegen.fit(frame, algo="cart", max_depth=2)
    accuracy = model.evaluate(table).accuracy
    assert model.evaluate(frame).accuracy == accuracy
    assert model.predict(frame).where("prediction = y").count() == round(accuracy * len(table))


def test_a_folder_gives_its_partitions_and_not_its_unfinished_files(tmp_path):
    table = mixed()
    table.to_parquet(tmp_path / "sales", partition_cols=["shop"])
    (tmp_path / "sales" / "_temporary" / "shop=p").mkdir(parents=True)
    table.drop(columns="shop").to_parquet(tmp_path / "sales" / "_temporary" / "shop=p" / "0.parquet")
    model = model_in({"data": tmp_path / "sales"}, target="y", **SHALLOW)
    assert model.support.rows == len(table) and "shop" in model.schema.positions


def test_the_folder_above_the_files_adds_no_column(tmp_path):
    (tmp_path / "run=3").mkdir()
    mixed().to_parquet(tmp_path / "run=3" / "0.parquet")
    assert document(model_in({"data": tmp_path / "run=3"}, **SHALLOW)) == document(rulegen.fit(mixed(), **SHALLOW).ast)


def test_a_delta_table_is_not_read_as_its_files(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    mixed(9).to_parquet(tmp_path / "0.parquet")
    with pytest.raises(RulegenError, match="is a Delta table"):
        model_in({"data": tmp_path})


@pytest.mark.parametrize("name", [None, "line"])
def test_the_index_that_pandas_saved_is_not_the_target(tmp_path, name):
    table = mixed().sample(frac=1, random_state=0).rename_axis(name)
    table.to_parquet(tmp_path / "0.parquet")
    assert model_in({"data": tmp_path}, **SHALLOW).schema.target.name == "y"


def test_a_model_never_replaces_a_file_that_the_pattern_matches(tmp_path):
    (tmp_path / "2.json").write_text(rows := '[{"x": 1, "y": "a"}, {"x": 2, "y": "b"}]')
    assert "is an input" in refuse("fit", tmp_path / "*.json", "-o", tmp_path / "2.json")
    assert (tmp_path / "2.json").read_text() == rows


def test_a_weight_that_the_files_declare_is_not_dropped_silently(tmp_path):
    (tmp_path / "1.csv").write_text("x,wC#w,y\np,1,a\nq,2,b\n")
    assert "--weight" in refuse("fit", tmp_path / "*.csv", "--algo", "cart")


def test_a_model_from_an_engine_quotes_no_cell(tmp_path):
    ages = ["call Jo", *range(20, 80)]
    (tmp_path / "1.csv").write_text("age,y\n" + "".join(f"{age},{'ab'[row > 30]}\n" for row, age in enumerate(ages)))
    outputs = [tmp_path / "m.json", tmp_path / "m.html"]
    for algo in ("cart", "rules"):
        assert "call Jo" in succeed("fit", tmp_path / "*.csv", "--algo", algo, "-o", outputs[0], "-o", outputs[1]).err
        assert not any("call Jo" in path.read_text() for path in outputs)
