import bz2
import csv
import gzip
import io
import lzma
import random
import subprocess
import sys
import zipfile
from datetime import date

import pytest

from rulegen.data import DataOptions, lasting_notes, read_batches, read_table
from rulegen.data.cells import cells_of
from rulegen.data.read.delimited import reader
from rulegen.errors import RulegenError
from rulegen.rules.schema import read_cell
from tests.tables import HEADER, ROWS, assert_same_data, csv_text, prepared, saved, values

CLEAN = csv_text()
TOP, REST = CLEAN.split("\n", 1)


def respelt(column, change, delimiter=","):
    rows = [[change(cell) if cell and j == column else cell for j, cell in enumerate(row)] for row in ROWS]
    return csv_text([HEADER, *rows], delimiter)


def dated(pattern):
    return respelt(3, lambda cell: date.fromisoformat(cell).strftime(pattern))


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table.csv", content)
    return buffer.getvalue()


SAME = {
    **{f"delimiter {mark!r}": csv_text(delimiter=mark) for mark in ";\t|"},
    **{f"line end {end!r}": csv_text(end=end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", ",,,\r\n")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
    **{pack.__module__: pack(CLEAN.encode()) for pack in (gzip.compress, bz2.compress, lzma.compress, zipped)},
    **{form: dated(form) for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%A, %B %d, %Y")},
    **{form: dated(form) for form in ("%Y-%m-%dT23:59:59.5-08:00", "%m/%d/%Y 1:05 PM", "%d %B %Y 10:00 UTC")},
    "no last line end": CLEAN.rstrip(),
    "decimal commas": respelt(1, lambda cell: cell.replace(".", ","), ";"),
    "quoted decimal commas": respelt(1, lambda cell: cell.replace(".", ",")),
    "thousands": respelt(1, lambda cell: f"{float(cell):,}"),
    "dotted thousands": respelt(1, lambda cell: f"{float(cell):,}".translate(str.maketrans(",.", ".,")) + " €", ";"),
    "spaced thousands": respelt(1, lambda cell: f"{float(cell):,}".replace(",", "\u202f").replace("-", "\u2212")),
    "accounting": respelt(1, lambda cell: f"(${-float(cell):,.2f})" if "-" in cell else f"${float(cell):,.2f}"),
    "percent": respelt(2, lambda cell: cell + "%"),
    "spreadsheet errors": CLEAN.replace("NA,,", "NA,#DIV/0!,").replace("980,,", "980,n/a,").replace("7,,", "7,null,"),
    "space after commas": CLEAN.replace(",", ", ").replace(",  UK", ", UK"),
    "space round cells": CLEAN.replace(",", " , ").replace(" ,  UK", ", UK"),
    "one padded cell": CLEAN.replace("Zürich", " Zürich ", 1),
    "blank rows": TOP + "\n\n,,,,\n  \n" + REST + ",,,,\n,,\n",
    "title": "Customers, by city\n\n" + CLEAN,
    "padded title": "Customers,,,,\nExported,2024-03-01,,,\n,,,,\n" + CLEAN,
    "group names": "Who,Money,,When,\n" + CLEAN,
    "separator hint": "sep=;\n" + csv_text(delimiter=";"),
    "trailing separator on rows only": TOP + "\n" + REST.replace("\n", ",\n"),
    "trailing separator on the header only": TOP + ",\n" + REST,
    "total": CLEAN + "Total,1236713.5,101,,\n",
    "total and average": CLEAN + "Total,1236713.5,101,,\nAverage,247342.7,20.2,,\n",
    "total and source": CLEAN + "Total,1236713.5,101,,\n,,,,\nSource: our accounts,,,,\n",
    "bare sums": CLEAN + ",1236713.5,101,,\n",
    "footnote": CLEAN + "\n(6 rows)\n",
    "joined files": csv_text([HEADER, *ROWS[:3], HEADER, *ROWS[3:]]),
}


@pytest.fixture(params=["whole", "blocks"])
def any_size(request, monkeypatch):
    """Runs a test on the path for small files, and again on that for large ones."""
    if request.param == "blocks":
        monkeypatch.setattr(reader, "SMALL_BYTES", 0)


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name, any_size):
    assert_same_data(prepared(saved(tmp_path, SAME[name], "other.csv")), prepared(saved(tmp_path, CLEAN)))


def test_the_clean_file(tmp_path, any_size):
    dataset = prepared(saved(tmp_path, CLEAN))
    assert values(dataset, "city") == [row[0] for row in ROWS]
    assert values(dataset, "income") == [1200.5, -35, None, 1234567.25, 980, 0.75]
    assert values(dataset, "joined")[0] == (date(2024, 1, 13) - date(1970, 1, 1)).days
    assert (dataset.schema.table, dataset.schema.classes) == ("table", ("no", "yes"))


@pytest.mark.parametrize(
    "name", ["blank rows", "title", "total", "total and source", "bare sums", "footnote", "joined files"]
)
def test_no_row_is_skipped_silently(tmp_path, name):
    notes = prepared(saved(tmp_path, SAME[name])).notes
    assert notes[0].startswith("Skipped")
    assert lasting_notes(notes) == prepared(saved(tmp_path, CLEAN)).notes


@pytest.mark.parametrize("last", ["Total,7,yes", "Total,7,1"])
def test_a_company_called_total_is_data(tmp_path, last):
    assert len(read_table(saved(tmp_path, f"firm,size,y / Shell,9,1 / BP,8,0 / Eni,4,1 / {last}"))) == 4


def test_standard_input(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode("utf-16")))))
    assert_same_data(prepared("-"), prepared(saved(tmp_path, CLEAN)))


@pytest.mark.parametrize(
    ("content", "message", "options", "x"),
    [
        (
            'x,y / "1,234",a / 5,b',
            "'1,234' in column 'x' could be 1234 or 1.234.*--decimal",
            {"decimal": "point"},
            [1234, 5],
        ),
        ("x;y / 1.234;a / 5;b", "could be 1.234 or 1234.*--decimal", {"decimal": "comma"}, [1234, 5]),
        ("x;y / 1.5;a / 2,5;b", "mixes two styles", {"decimal": "comma"}, [None, 2.5]),
        ("x,y / $5,a / €6,b", r"mixes \$ and €", {"numeric": "x"}, [5, 6]),
        (
            "x,y / 01/02/1970,a / 02/01/1970,b",
            "could be 1970-02-01 or 1970-01-02.*--dates",
            {"dates": "day-first"},
            [31, 1],
        ),
        (
            "y,w,x / a,1,2 / b,3 / a,4,5",
            "Line 3 .* 2 cells, not 3.*--ragged",
            {"ragged": True, "target": "y"},
            [2, None, 5],
        ),
        ("5,a / 6,b / 7,a", "looks like data.*--no-header", {"header": False}, [5, 6, 7]),
        ("p,a / p,b / q,a", "looks like data.*--no-header", {"header": False}, ["p", "p", "q"]),
        ("2020,y / 6,b / 7,a", "looks like data.*--header", {"header": True}, [6, 7]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(tmp_path, content, message, options, x, any_size):
    with pytest.raises(RulegenError, match=message):
        prepared(saved(tmp_path, content))
    dataset = prepared(saved(tmp_path, content), **options)
    assert values(dataset, dataset.schema.features[-1].name) == x


def test_another_column_settles_the_style(tmp_path):
    dataset = prepared(saved(tmp_path, "x;w;d;e;y / 1.234;0,5;02/01/1970;31/01/1970;a / 5;1;01/01/1970;01/01/1970;b"))
    assert (values(dataset, "x"), values(dataset, "d")) == ([1234, 5], [1, 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \n\n", "is empty"),
        ("a,b / ", "no rows"),
        (bytes(range(256)) * 9, "binary"),
        (b"\0" * 999, "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "Cannot read"),
        ("a,b,a / p,q,r", "Columns 1 and 3 .* both named 'a'"),
        ("a,b / 1,x / 2,y,z / 3,x", "Line 3 .* 3 cells, not 2"),
        ("a,b,c / 1,x,u / 2 / 3,x,u", "Line 3 .* 1 cell, not 3"),
        ('a,b / 1,x / 2,"y / 3,x / 4,x', "Line 3 .* never closed"),
        ('a,b / 1,"x / 2,y / 3,"x / 4,x', "Line 2 .* stray quote"),
        ("a,b / 1,x / 2," + "x" * 1_100_000, "Line 3 .* longer than the limit"),
        (",".join(f"c{j}" for j in range(100_001)), "limit is 100,000"),
    ],
    ids=lambda text: str(text[:20]),
)
def test_a_bad_file_gets_one_line(tmp_path, content, message, any_size):
    with pytest.raises(RulegenError, match=message):
        read_table(saved(tmp_path, content))


def test_a_path_that_is_no_file(tmp_path):
    saved(tmp_path, CLEAN)
    with pytest.raises(RulegenError, match=r"Did you mean 'table\.csv'"):
        read_table(tmp_path / "tabel.csv")
    with pytest.raises(RulegenError, match="directory"):
        read_table(tmp_path)


def test_one_column_keeps_its_missing_values_and_its_decimal_commas(tmp_path, any_size):
    assert read_table(saved(tmp_path, 'x / a /  / "" / b /  / ')).rows == 4
    assert cells_of(read_table(saved(tmp_path, "x / 1,5 / 2,25 / 3")).column("x")) == ["1,5", "2,25", "3"]


def test_a_quote_inside_a_cell_takes_no_other_row_with_it(tmp_path, any_size):
    table = read_table(saved(tmp_path, 'x,y / 5" nail,a / "Big" Al,b / "two / lines",a / 6" nail,b'))
    assert cells_of(table.column("x")) == ['5" nail', "Big Al", "two\nlines", '6" nail']


def test_an_index_with_no_name_and_lines_to_skip(tmp_path):
    assert read_table(saved(tmp_path, ",y / 0,a / 1,b")).names == ("column_1", "y")
    assert read_table(saved(tmp_path, '"x","y" / "1",5,a / "2",6,b / "3",6,b')).names == ("column_1", "x", "y")
    assert read_table(saved(tmp_path, "p,q / x,y / a,b"), DataOptions(skip=1)).names == ("x", "y")


@pytest.mark.parametrize(
    ("word", "page"),
    [
        *((word, "cp1252") for word in ("São Paulo", "£12", "€5", "Øst", "12°", "naïve", "Größe", "10 µg")),
        *((word, "cp1252") for word in ("año", "sûr", "½ cup", "Málaga España Córdoba", "élevé crème Nîmes")),
        *((word, "cp1250") for word in ("Wrocław", "Győr")),
        ("北京 上海 广州 收入 学生 青年", "gb18030"),
        ("서울 부산 남성 여성 높음 낮음", "euc_kr"),
        ("東京 大阪 はい いいえ", "cp932"),
        ("Москва", "cp1251"),
        ("Нижний Новгород на Волге", "cp1251"),
    ],
)
def test_a_few_letters_of_a_windows_code_page(tmp_path, word, page):
    table = read_table(saved(tmp_path, ("x,y\n" + f"{word},a\nBern,b\n" * 9).encode(page)))
    assert table.column("x")[0] == word
    assert page in table.notes[0]


@pytest.mark.parametrize("first", ["ID3", "BM", "MZ", "RIFF", "%PDF", "OggS", "+/v8"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_header_that_starts_as_another_format_does(tmp_path, first, encoding):
    table = read_table(saved(tmp_path, f"{first},y\nZürich,1\nBern,2\n".encode(encoding)))
    assert table.column(first) == ["Zürich", "Bern"]


def test_duplicate_headers_are_numbered_on_request(tmp_path):
    path = saved(tmp_path, "a,a_2,a,a / p,q,r,s")
    with pytest.raises(RulegenError, match="--number-duplicates"):
        read_table(path)
    assert read_table(path, DataOptions(number_duplicates=True)).names == ("a", "a_2", "a_3", "a_4")


def test_a_letter_far_down_a_windows_file(tmp_path):
    path = saved(tmp_path, ("x,y\n" + "a,b\n" * 90_000 + "Größe,café\n").encode("cp1252"))
    assert cells_of(read_table(path).column("x"))[-1] == "Größe"


@pytest.mark.parametrize("seed", range(12))
def test_blocks_of_any_size_give_what_was_written(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    for name in ("HEAD_BYTES", "BLOCK_BYTES", "SMALL_BYTES"):
        monkeypatch.setattr(reader, name, rng.randint(50, 400))
    odd = ["a,b", 'say "hi"', "two\nlines", "x\r\ny", "é", " pad ", '"', "1,2\n3,4,5"]
    rows = [
        [str(row), *(rng.choice(odd if rng.random() < 0.03 else ["p", "q", ""]) for _ in "ab")] for row in range(600)
    ]
    with open(tmp_path / "t.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, lineterminator="\r\n").writerows([["n", "a", "b"], *rows])
    batches = list(read_batches(tmp_path / "t.csv"))
    assert len(batches) > 5
    assert [list(row) for batch in batches for row in zip(*map(cells_of, batch.columns), strict=True)] == rows
    content = (tmp_path / "t.csv").read_bytes()
    with pytest.raises(RulegenError, match=f"Line {len(content.splitlines()) + 1} "):
        read_table(saved(tmp_path, content + b"1,2,3,4\n"))


@pytest.mark.parametrize("pad", [" ", "\t", "\xa0"])
def test_the_model_knows_how_its_training_file_was_padded(tmp_path, pad):
    """Exported code reads cells as `read_cell` does, and stops at text in a column that has a style."""
    path = saved(tmp_path, "y,c,x / a,_web,_1.5 / b,_shop,_2 / a,_?,_3".replace("_", pad))
    channel, amount = prepared(path, target="y").schema.features
    assert [read_cell(channel, pad + text) for text in ("web", "shop", "?")] == ["web", "shop", None]
    assert (read_cell(amount, pad + "1.5") == 1.5) != bool(amount.style)


def test_a_large_file_is_read_without_pandas(tmp_path):
    path = saved(
        tmp_path, "x,n,c,y / " + "".join(f"{row / 7},{row % 999 or '?'},p,{row % 2} / " for row in range(60_000))
    )
    script = (
        "import sys; from rulegen.data import *; schema = prepare(read_table(sys.argv[1]), DataOptions()).schema\n"
        "for batch in read_batches(sys.argv[1]): encode(batch, schema, [0, 1])\n"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_skipping_every_line(tmp_path):
    with pytest.raises(RulegenError, match="nothing left after --skip 9"):
        prepared(saved(tmp_path, "a,b / 1,x"), skip=9)
