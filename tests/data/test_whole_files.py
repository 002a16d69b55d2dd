import csv
import gzip
import random

import numpy as np
import pytest

from rulegen.data import DataOptions, Levels, delimited, prepare, read_batches, read_table, whole_files
from rulegen.errors import RulegenError
from tests.tables import assert_same_data, prepared, saved, values


@pytest.fixture(autouse=True)
def whole_at_any_size(monkeypatch):
    monkeypatch.setattr(whole_files, "WHOLE_BYTES", 0)
    monkeypatch.setattr(whole_files, "PART_BYTES", 0)


@pytest.mark.parametrize(
    "late",
    ["", "n/a", "oops", "007", "12345678901234567890", " 5", "1,5"],
)
@pytest.mark.parametrize(("end", "quoting"), [("\n", csv.QUOTE_MINIMAL), ("\r\n", csv.QUOTE_ALL)])
def test_typed_and_untyped_parsing_give_one_dataset(tmp_path, late, end, quoting):
    rng = random.Random(late)
    words = ["", "a", "é", "x,y", "eight ch", "nine char", "the same start 1 and end", "the same start 2 and end"]
    rows = [[f"id{row}", rng.randrange(99), rng.random(), rng.randrange(2), rng.choice(words)] for row in range(3_000)]
    rows[2_500][1], rows[900] = late, [""] * 5
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8-sig") as stream:
        stream.write("A title" + end)
        csv.writer(stream, lineterminator=end, quoting=quoting).writerows([["id", "n", "x", "y", "word"], *rows, []])
    options = DataOptions(target="y", triage=False)
    table = read_table(tmp_path / "t.csv", options)
    assert isinstance(table.column("x"), np.ndarray) and isinstance(table.column("word"), Levels)
    typed, parsed = prepare(table, options), prepare(next(read_batches(tmp_path / "t.csv", options)), options)
    assert_same_data(typed, parsed)
    assert (typed.schema, typed.notes) == (parsed.schema, parsed.notes)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_totals_row_is_the_sum_of_every_block(tmp_path, monkeypatch, pack):
    for name in ("HEAD_BYTES", "BLOCK_BYTES", "SMALL_BYTES"):
        monkeypatch.setattr(delimited, name, 500)
    table = read_table(saved(tmp_path, pack(b"shop,sales\n" + b"a,1\nb,2\n" * 900 + b"Total,2700\n")))
    assert (len(table), table.notes) == (1_800, ("Skipped the last row, a total.",))


def test_a_late_word_among_numbers_keeps_the_spelling_of_earlier_ones(tmp_path):
    codes = [f"{250 + row / 100:.2f}" for row in range(3_000)] + [f"V{row}" for row in range(3_000)]
    path = saved(tmp_path, "code,y / " + " / ".join(f"{code},{'ab'[row % 2]}" for row, code in enumerate(codes)))
    assert values(prepared(path, triage=False), "code") == codes


def test_codes_asked_for_keep_their_text(tmp_path):
    path = saved(tmp_path, "v,y / 1.1,a / 1.10,b")
    assert prepared(path, categorical="v").schema.feature("v").values == ("1.1", "1.10")


@pytest.mark.parametrize("seed", range(30))
def test_damaged_lines_are_read_as_in_batches(tmp_path, seed):
    rng = random.Random(seed)
    content = bytearray(("a,b,c\n" + 'word,"q",7\n' * 900).encode())
    for _ in range(rng.randint(1, 2)):
        start = rng.randrange(3_000, len(content))
        content[start : start + rng.choice([0, 1, 9_000])] = rng.choice([b'"', b",", b"\n", b"", b"\0", b"\r", b'""'])
    path, outcomes = saved(tmp_path, bytes(content)), []
    for read in (read_table, lambda path: next(read_batches(path))):
        try:
            dataset = prepare(read(path), DataOptions(target="a"))
            outcomes.append((dataset.schema, dataset.y.tolist(), repr([column.tolist() for column in dataset.columns])))
        except RulegenError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]
