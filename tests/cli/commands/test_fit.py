import json
import subprocess
import sys
from dataclasses import fields

import pytest

import rulegen
from rulegen.cli.flags import COLUMN_FLAGS, FILE_FLAGS, LEARNING_FLAGS
from rulegen.data import DataOptions
from rulegen.learn.options import Options
from rulegen.learn.registry import LEARNERS
from tests.commands import DATASETS, refuse, succeed
from tests.simulated import loans

BUYS, LOANS, PENGUINS = (DATASETS / f"{name}.csv" for name in ("buys", "loans", "penguins"))


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_front_door(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = succeed("fit", BUYS, "--algo", "c45")
    lines = words(result.out)
    assert lines[0] == "Predicting Buys Computer (classification, 2 classes) from 14 rows with c45"
    assert "├─ Age = Middle-aged → Yes (4 rows, 100%)" in lines
    assert "5 rules, 9 conditions (training rows)" in lines
    assert "1 Age = Middle-aged Yes 4 100% 44% 1.6" in lines
    assert "Score (held-out by 5-fold cross-validation)" in lines
    assert "Training Held-out Baseline: always Yes" in lines
    assert "Categories: Age" in result.err and "\x1b" not in result.out
    assert not list(tmp_path.iterdir())


def test_the_textbook_fit_imports_nothing_heavy():
    code = (
        f"import sys; from rulegen.cli import main; assert main(['fit', {str(BUYS)!r}, '--algo', 'c45']) == 0;"
        "heavy = {'numba', 'pandas', 'jinja2', 'sklearn', 'joblib', 'matplotlib'} & set(sys.modules);"
        "assert not heavy, heavy"
    )
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)


def test_every_option_has_a_flag():
    assert {*LEARNING_FLAGS, "algo"} == {field.name for field in fields(Options)}
    assert {*COLUMN_FLAGS, *FILE_FLAGS, "triage"} == {field.name for field in fields(DataOptions)}


def test_the_command_and_the_library_write_the_same_files(tmp_path):
    files = [tmp_path / name for name in ("m.json", "m.sql", "m.py")]
    flags = ["--algo", "cart", "--max-depth", 2, "--max-features", 0.9, "--ignore", "year,sex", "--target", "species"]
    succeed("fit", PENGUINS, *flags, "--cv", 0, *(part for file in files for part in ("-o", file)))
    model = rulegen.fit(PENGUINS, "species", algo="cart", max_depth=2, max_features=0.9, ignore=["year", "sex"])
    model.save(tmp_path / "api.json")
    expected = [(tmp_path / "api.json").read_text(), model.export("sql"), model.export("python")]
    assert [file.read_text() for file in files] == expected


def test_the_trace_has_the_textbooks_figures():
    lines = words(succeed("fit", BUYS, "--algo", "c45", "--trace").out)
    root = lines.index("Node 1: all rows")
    assert lines[root + 1 : root + 7] == [
        "14 rows (No 5, Yes 9), entropy 0.940",
        "Column Split Gain Split info Gain ratio",
        "Age 3 branches 0.247 1.577 0.156 <- chosen",
        "Income 3 branches 0.029 1.557 0.019 gain below average",
        "Student 2 branches 0.152 1.000 0.152",
        "Credit rating 2 branches 0.048 0.985 0.049 gain below average",
    ]
    assert "Income 3 branches 0.571 1.522 0.375" in lines


def test_the_trace_stops_at_a_depth_and_tells_what_pruning_removed():
    shallow = succeed("fit", LOANS, "--algo", "cart", "--max-depth", 2, "--trace-depth", 0).out
    assert "Gini 0.500" in shallow and "<= 29" in shallow and "Node 2" not in shallow
    pruned = succeed("fit", PENGUINS, "--target", "sex", "--algo", "c45", "--trace", "--cv", 0)
    assert "became a leaf: estimated errors" in pruned.out
    assert json.loads(succeed("fit", BUYS, "--algo", "id3", "--trace", "--json").out)["trace"]["grown_leaves"] == 5


@pytest.mark.parametrize("algo", LEARNERS)
def test_every_algorithm_prints_and_reports_as_json(algo):
    few = ["--trees", 8] if "trees" in LEARNERS[algo].options else []
    assert "Held-out" in succeed("fit", LOANS, "--algo", algo, *few, "--cv", 2).out
    summary = json.loads(succeed("fit", LOANS, "--algo", algo, *few, "--cv", 0, "--json").out)
    assert (summary["algo"], summary["training"]["rows"], summary["held_out"]) == (algo, 24, None)


def test_a_forest_is_scored_out_of_bag():
    out = succeed("fit", LOANS, "--algo", "forest", "--trees", 20).out
    assert "held-out by out-of-bag prediction" in out and "20 trees" in out


def test_a_long_tree_is_cut_short_with_a_pointer_to_show(tmp_path):
    out = succeed("fit", PENGUINS, "--target", "year", "--algo", "id3", "--cv", 0, "-o", tmp_path / "m.json").out
    assert len(out.splitlines()) < 80 and f"`rulegen show {tmp_path / 'm.json'}`" in out


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("x,y\na,ok\nb,ok\n", "Nothing was learned"),
        ("x,y\na,ok\n", "Nothing was learned"),
        ("seg,y\n" + "new,fraud\n" * 8 + "new,ok\n" * 32 + "old,fraud\n" * 2 + "old,ok\n" * 158, "never predicted"),
    ],
)
def test_a_model_that_says_little_comes_with_a_note(tmp_path, text, remark):
    (tmp_path / "t.csv").write_text(text)
    assert remark in succeed("fit", tmp_path / "t.csv", "--algo", "id3").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max-dept", 3], "--max-depth"),
        (["--max-depth", "deep"], "--max-depth"),
        (["--algo", "c4.5"], "Did you mean 'c45'"),
        (["--algo", "id3", "--trees", 3], "id3 does not use --trees"),
        (["--target", "Buys"], "no column 'Buys'"),
        (["--cv", 1], "--cv must be"),
        (["--cv", 15], "needs at least 15 rows"),
        (["--algo", "rules", "--cost", "Yes"], "--cost takes a class and a number"),
        (["--algo", "forest", "--trace"], "--trace shows the working of"),
        (["-o", "model.xyz"], "xyz"),
    ],
)
def test_bad_options_get_one_line(arguments, message):
    assert message in refuse("fit", BUYS, *arguments)


def test_an_output_that_cannot_be_written_is_noticed_before_the_data_is_read(tmp_path):
    assert "Cannot write" in refuse("fit", tmp_path / "absent.csv", "-o", tmp_path / "no" / "m.json")


def test_compare_ranks_the_algorithms_and_picks_one():
    arguments = ["compare", PENGUINS, "--target", "species", "--algo", "id3,c45", "--algo", "cart", "--cv", 3]
    result = json.loads(succeed(*arguments, "--json").out)
    scores = [entry["accuracy"] for entry in result["algorithms"]]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert f"{result['pick']} is the smallest model within noise" in succeed(*arguments).out


def test_compare_names_what_it_leaves_out_of_a_table_of_many_classes(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{row % 7},k{row % 126}\n" for row in range(4200)))
    result = succeed("compare", tmp_path / "t.csv", "--cv", 2, "--json")
    assert {entry["algo"] for entry in json.loads(result.out)["algorithms"]} == {"rules", "id3", "c45", "cart"}
    assert "slow on 126 classes: scorecard, oblique" in result.err
    named = succeed("compare", tmp_path / "t.csv", "--cv", 2, "--algo", "forest", "--json")
    assert json.loads(named.out)["best"] == "forest"


def test_an_alert_set_prints_each_rules_catch_and_its_held_out_precision(tmp_path):
    loans(2000).to_csv(tmp_path / "loans.csv", index=False)
    printed = str(succeed("fit", tmp_path / "loans.csv", "--budget", 0.2))
    assert "Adds catch" in printed and "On held-out rows, precision is" in printed
