import json

import pytest

from tests.commands import refuse, run, succeed
from tests.simulated import loans


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(2000).to_csv("old.csv", index=False)
    (later := loans(2000, 1)).to_csv("same.csv", index=False)
    later.assign(score=later.score - 150).drop(columns="y").to_csv("shifted.csv", index=False)
    (tmp_path / "p.rules").write_text("predict y\nif score <= 419 then bad\notherwise good\n")
    succeed("refit", "p.rules", "old.csv", "-o", "p.json")


def test_check_exits_with_1_only_on_a_shift():
    assert "No shift in 2,000 rows" in succeed("check", "p.json", "same.csv").out
    status, out, _ = run("check", "p.json", "shifted.csv", "--json")
    assert status == 1 and json.loads(out)["columns"][0]["shifts"] == ["distribution"]


def test_diff_prints_rules_rows_and_tests(tmp_path):
    (tmp_path / "q.rules").write_text("if score <= 330 then bad\n")
    succeed("refit", "q.rules", "old.csv", "-o", "q.json")
    assert "1 kept, 1 moved, 0 added, 0 dropped" in succeed("diff", "p.json", "q.json").out
    found = json.loads(succeed("diff", "p.json", "q.json", "same.csv", "--json").out)
    assert found["changed_rows"] == (loans(2000, 1).query("330 < score <= 419").index + 1).tolist()
    assert [test["measure"] for test in found["tests"]] == ["Accuracy", "AUC"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("refit p.json same.csv -o p.json", "is an input"),
        ("refit p.json same.csv -o q.sql", ".json file"),
        ("refit p.json same.csv --target y", "is for rule text"),
        ("refit p.json shifted.csv -o q.json", "lacks the target"),
        ("refit none.rules old.csv", "Cannot read none.rules"),
        ("check p.json", "Give the data"),
        ("diff p.json p.rules", "rulegen refit"),
        ("report p.json same.csv -o q.pdf", "is HTML"),
    ],
)
def test_bad_input_gets_one_line(arguments, words, tmp_path):
    assert words in refuse(*arguments.split())
    assert not list(tmp_path.glob("q.*"))
