"""Exported SQL on tables with each engine's own types: the library's answer or an error, with and without --db."""

from datetime import date

import pytest

import rulegen
from rulegen.errors import RulegenError
from rulegen.export import export
from rulegen.model import Model
from rulegen.rules.ast import Column, Decision, In, Range
from rulegen.rules.interpret import Interpreter
from rulegen.rules.schema import Feature
from rulegen.verify import verify
from tests.commands import refuse, succeed
from tests.export.shapes import X, model_of, vote

EVERY = ("sqlite", "duckdb", "postgres", "mysql", "mysql8")


def on(*engines):
    return pytest.mark.parametrize("shop", engines, indirect=True)


def first_of(*values, **fields):
    """Builds a model that gives a for the first category, b for a missing value and c for the rest."""
    tests = In("x", values[:1]), In("x", values[:1], negated=True)
    root = Decision(((tests[0], vote(0, 3)), (tests[1], vote(2, 3))), vote(1, 3))
    return model_of([Feature("x", "category", values, **fields)], [root], tuple("abc"))


def up_to(threshold, feature=X):
    """Builds a model that gives a up to the threshold, b for a missing value and c above it."""
    tests = Range(Column("x"), high=threshold), Range(Column("x"), low=threshold)
    return model_of([feature], [Decision(((tests[0], vote(0, 3)), (tests[1], vote(2, 3))), vote(1, 3))], tuple("abc"))


def forms(model, shop):
    """Yields the SQL in the engine's dialect, fitted to the table, and portable where that runs."""
    yield export(model, shop.dialect)
    yield export(model, db=shop.url, table="data")
    if shop.dialect != "mysql":
        yield export(model, "sql")


NEW_YEAR = up_to(date(2024, 1, 31), Feature("x", "date"))


@on(*EVERY)
@pytest.mark.parametrize(
    ("model", "cell"),
    [
        *((up_to(100.0), cell) for cell in ("$4000", "4,000", "12 kg", "1-2", "true", "--5", "e5")),
        *((NEW_YEAR, cell) for cell in ("01/31/2024", "31 Jan 2024", "20240131")),
        *((first_of("free", "paid"), cell) for cell in ("free\t", "\xa0free")),
    ],
)
def test_a_cell_that_only_the_file_reader_could_read_is_an_error(shop, model, cell):
    shop.create("x TEXT", [f"'{cell}'"])
    for sql in forms(model, shop):
        with pytest.raises(RulegenError, match="The query failed"):
            shop.run(sql)


@on(*EVERY)
@pytest.mark.parametrize(
    "values", [("kiwi", "plum"), ("École élémentaire", "lycée"), ("Москва city", "Омск"), ("ab", "AB"), ("a", "b")]
)
def test_only_a_to_z_have_a_case(shop, values):
    model, first = first_of(*values, missing=("NA",)), values[0]
    cells = [first, first.upper(), first.lower(), first.title(), first.swapcase(), first.capitalize(), "NA", "na"]
    cells += ["K\u0130W\u0130", "\u212aiwi", "k\u0131w\u0131", "kíwi", f" {first.upper()} ", values[1]]
    shop.create("x TEXT", [f"'{cell}'" for cell in cells])
    for sql in forms(model, shop):
        assert shop.predictions(sql) == [Interpreter(model).answer({"x": cell}).prediction for cell in cells]


@on("postgres")
def test_a_turkish_locale_does_not_change_an_answer(shop):
    shop.create('x TEXT COLLATE "tr-x-icu"', ["'KIWI'", "'K\u0130W\u0130'"])
    assert [shop.predictions(sql) for sql in forms(first_of("kiwi", "plum"), shop)] == [["a", "c"]] * 3


@on("sqlite", "duckdb", "postgres")
@pytest.mark.parametrize("values", [("free", "paid"), ("free", "FREE"), ("frée", "paid")])
def test_a_columns_collation_does_not_change_an_answer(shop, values):
    if shop.dialect == "postgres":
        shop.run(
            "CREATE COLLATION IF NOT EXISTS loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    collation = {"sqlite": "NOCASE", "duckdb": "NOCASE.NOACCENT", "postgres": "loose"}[shop.dialect]
    cells, model = ["free", "FREE", "frée", "frèe", "paid"], first_of(*values)
    shop.create(f"x TEXT COLLATE {collation}", [f"'{cell}'" for cell in cells])
    expected = [Interpreter(model).answer({"x": cell}).prediction for cell in cells]
    for sql in (*forms(model, shop), f"SELECT id, {export(model, 'sql', expression=True)} FROM data"):
        assert shop.predictions(sql) == expected


@on("sqlite", "duckdb", "postgres")
@pytest.mark.parametrize("count", [30, 50])
def test_portable_sql_of_many_categories_stops_at_a_collation_that_it_cannot_set_aside(shop, count):
    features = [Feature(f"x{at}", "category", ("kiwi", "plum")) for at in range(count)]
    root = Decision(tuple((In(feature.name, ("kiwi",)), vote(1)) for feature in features), vote(0))
    sql, others = export(model_of(features, [root]), "sql"), "".join(f", {f.name} TEXT" for f in features[1:])
    rows = [f"'{cell}'" + ", 'plum'" * (count - 1) for cell in ("KIWI", "K\u0130W\u0130", "kíwi")]
    shop.create(f"x0 TEXT{others}", rows)
    assert shop.predictions(sql) == ["yes", "no", "no"]
    if shop.dialect != "sqlite":
        collation = "NOACCENT" if shop.dialect == "duckdb" else '"tr-x-icu"'
        shop.create(f"x0 TEXT COLLATE {collation}{others}", rows[:1])
        with pytest.raises(RulegenError, match="collation"):
            shop.run(sql)


@on(*EVERY)
def test_any_white_space_around_a_category_is_an_error(shop):
    spaces = [chr(point) for point in range(0x3001) if chr(point).isspace() and chr(point) != " "]
    shop.create("x TEXT", ["'free'"])
    queries = list(forms(first_of("free", "paid"), shop))
    for at, space in enumerate(spaces):
        shop.run(f"UPDATE data SET x = '{f' {space}free' if at % 2 else f'free{space} '}'")
        for sql in queries[::2]:
            with pytest.raises(RulegenError, match="The query failed"):
                shop.run(sql)
    shop.run(f"UPDATE data SET x = 'é{''.join(spaces)}日'")
    assert [shop.predictions(sql) for sql in queries] == [["c"]] * len(queries)


@on(*EVERY)
@pytest.mark.parametrize(("known", "trees"), [(2, 1), (3, 1), (2, 2), (2, 12), (3, 12)])
def test_every_output_stops_at_padding_that_training_never_saw(shop, known, trees):
    features = [Feature(f"x{at}", "category", ("free", "paid", "own\t")[:known]) for at in range(4)]
    root = Decision(tuple((In(feature.name, ("free",)), vote(1)) for feature in features), vote(0))
    model = model_of(features, [root] * trees)
    last = "'own\t'" if known == 3 else "NULL"
    shop.create(", ".join(f"{feature.name} TEXT" for feature in features), [f"'free', NULL, 'new', {last}"])
    dialects = [shop.dialect] + ["portable"] * (shop.dialect != "mysql")
    scored = [export(model, dialect, proba=True).rstrip(";\n") for dialect in dialects]
    queries = [f"SELECT {name} FROM ({sql}) AS scored" for sql in scored for name in ("prediction", "probability_no")]
    assert [shop.run(sql) for sql in queries] == [[("yes",)], [(0,)]] * len(scored)
    shop.run("UPDATE data SET x3 = 'free\r\n'")
    for sql in queries:
        with pytest.raises(RulegenError, match="The query failed"):
            shop.run(sql)


@on("sqlite", "duckdb")
@pytest.mark.parametrize("options", [{}, {"proba": True}, {"rule": True}])
def test_an_old_prediction_never_wins(shop, options):
    model = up_to(1.0)
    shop.create("x REAL, prediction TEXT", ["0, 'old'"])
    for dialect in ("portable", shop.dialect):
        with pytest.raises(RulegenError, match=r"(?i)ambiguous"):
            shop.run(export(model, dialect, **options))
        named = export(model, dialect, output_column="new one", **options).rstrip(";\n")
        assert shop.run(f'SELECT prediction, "new one" FROM ({named}) AS scored') == [("old", "a")]
    fitted = export(model, db=shop.url, table="data", **options).rstrip(";\n")
    assert shop.run(f"SELECT prediction, prediction_2 FROM ({fitted}) AS scored") == [("old", "a")]


@on(*EVERY)
def test_db_takes_the_dialect_names_and_types(shop, tmp_path):
    features = [Feature("Unit Count", "number"), Feature("Level", "category", (1, 2))]
    root = Decision(((Range(Column("Unit Count"), high=4.0), vote(1)), (In("Level", (2,)), vote(1))), vote(0))
    Model(model_of(features, [root])).save(tmp_path / "m.json")
    shop.create("unit_count INTEGER, level INTEGER", ["4, 1", "5, 1", "NULL, 2"], "STRICT" * (shop.dialect == "sqlite"))
    arguments = tmp_path / "m.json", "--db", shop.url, "--table"
    sql = succeed("export", *arguments, "data").out
    assert shop.predictions(sql) == ["yes", "no", "yes"]
    assert f"(dialect {shop.dialect})" in sql and "(" not in sql.partition("SELECT")[2]
    (tmp_path / "m.sql").write_text(sql)
    renames = "--rename", "Unit Count=unit_count", "--rename", "Level=level"
    assert "agrees on 3 rows" in succeed("verify", *arguments, "data", "--file", tmp_path / "m.sql", *renames).out
    assert "lacks the column 'rank'" in refuse("export", *arguments, "data", "--rename", "Level=rank")
    assert "another name" in refuse("export", *arguments, "data", "--output-column", "id")
    assert "failed" in refuse("export", *arguments, "absent")
    assert "needs --table" in refuse("export", *arguments[:-1])
    assert "does not use --db" in refuse("export", *arguments[:-1], "--to", "python")
    assert "not meant for" in refuse("export", *arguments, "data", "--dialect", "spark")


@on(*EVERY)
@pytest.mark.parametrize(
    ("model", "column", "rows"),
    [
        (up_to(0.1, Feature("x", "number", missing=("-9",))), "DOUBLE PRECISION", ["0.1", "-9", "0.2"]),
        (up_to(0.1), "DECIMAL(9, 2)", ["0.1", "NULL", "0.11"]),
        (up_to(2.0, Feature("x", "number", missing=("-9", "?"))), "VARCHAR(9)", ["' 2 '", "'?'", "'1e1'"]),
        (NEW_YEAR, "DATE", ["'2024-01-31'", "NULL", "'2024-02-01'"]),
        (NEW_YEAR, "TEXT", ["'2024-01-31 23:59'", "''", "' 2024-02-01'"]),
        (first_of(1, 2, missing=("9",)), "INTEGER", ["1", "9", "3"]),
        (first_of(True, False), "BOOLEAN", ["TRUE", "NULL", "FALSE"]),
    ],
)
def test_each_type_of_column(shop, model, column, rows):
    shop.create(f"x {column}", rows)
    for sql in forms(model, shop):
        assert shop.predictions(sql) == list("abc"), sql


@on("mysql", "mysql8")
@pytest.mark.parametrize(
    ("model", "column", "rows"),
    [
        (first_of("Yes", "No"), "BIT(1)", ["1", "NULL", "0"]),
        (first_of("Yes", "No"), "BOOLEAN", ["TRUE", "NULL", "FALSE"]),
        (first_of(True, False), "BIT(1)", ["1", "NULL", "0"]),
        (first_of(1, 0), "BIT(1)", ["1", "NULL", "0"]),
        (up_to(0.5), "BIT(1)", ["0", "NULL", "1"]),
        (up_to(15.0), "ENUM('20', '10')", ["'10'", "NULL", "'20'"]),
        (first_of(10, 20), "ENUM('20', '10')", ["'10'", "NULL", "'20'"]),
        (first_of(7, 8), "INT(4) ZEROFILL", ["7", "NULL", "8"]),
        (first_of("7", "8+"), "INT(4) ZEROFILL", ["7", "NULL", "8"]),
        (first_of(7, 8), "VARBINARY(9)", ["'7'", "NULL", "'7x'"]),
        (first_of("Yes", "No"), "VARCHAR(9)", ["'TRUE'", "NULL", "'1'"]),
        (first_of("Yes", "No"), "VARBINARY(9)", ["'YES'", "NULL", "'1'"]),
        (first_of("Yes", "No"), "ENUM('1', 'Yes')", ["'Yes'", "NULL", "'1'"]),
        (first_of("Yes", "No"), "TINYINT(3) ZEROFILL", ["1", "NULL", "2"]),
        (first_of("Yes", "No"), "TEXT CHARACTER SET utf16", ["'yes'", "NULL", "'1'"]),
        (first_of("t", "f"), "BIT(8)", ["1", "NULL", "ASCII('t')"]),
        (first_of("kiwi", "plum"), "TEXT COLLATE utf8mb4_turkish_ci", ["'KIWI'", "NULL", "'K\u0130W\u0130'"]),
        (first_of("café", "thé"), "TEXT CHARACTER SET latin1", ["'Café'", "NULL", "'cafe'"]),
        (first_of(32, 50), "BIT(8)", ["32", "NULL", "50"]),
        (first_of(7, 8), "DECIMAL(5, 2)", ["7", "NULL", "7.5"]),
        (up_to(40.0), "BIT(8)", ["ASCII(' ')", "NULL", "ASCII('1')"]),
        (up_to(7.0), "INT(4) ZEROFILL", ["7", "NULL", "8"]),
        (up_to(7.0), "VARBINARY(9)", ["'7.'", "' '", "'.8E1'"]),
        (up_to(7.0), "TEXT CHARACTER SET utf16", ["'+7'", "''", "' 8 '"]),
    ],
)
def test_mysqls_own_types(shop, tmp_path, model, column, rows):
    shop.create(f"x {column}", rows)
    for sql in forms(model, shop):
        assert shop.predictions(sql) == list("abc"), sql
    assert [result.status for result in verify(model, db=shop.url, table="data").results] == ["agrees"] * 2


@on("mysql", "mysql8")
@pytest.mark.parametrize("model", [first_of(1234567, 8), up_to(1234567.5)])
def test_a_mysql_float_keeps_the_digits_that_its_text_drops(shop, model):
    shop.create("x FLOAT", ["1234567", "NULL", "1234568"])
    assert [shop.predictions(sql) for sql in forms(model, shop)] == [list("abc")] * 2


@pytest.mark.parametrize(
    ("shop", "model", "column", "cell"),
    [
        *((shop, up_to(0.1), "FLOAT4", "0.1") for shop in EVERY[1:]),
        *((shop, up_to(1234567.5), "FLOAT4", "1234567") for shop in EVERY[1:]),
        *((shop, first_of(1234567, 8), "FLOAT", "1234567") for shop in EVERY[3:]),
        *((shop, up_to(1.14), "DOUBLE(9, 2)", "1.14") for shop in EVERY[3:]),
    ],
    indirect=["shop"],
)
def test_verify_reads_a_float_as_it_is_stored(shop, model, column, cell):
    shop.create(f"x {column}", [cell, "NULL"])
    result = verify(model, db=shop.url, table="data").results[-1]
    assert (result.status, result.rows) == ("agrees", 2)


@on("mysql", "mysql8")
def test_no_fraction_passes_for_a_mysql_boolean(shop):
    shop.create("x DOUBLE", ["0.6", "1.4"])
    assert [shop.predictions(sql) for sql in forms(first_of("Yes", "No"), shop)] == [["c", "c"]] * 2


@on("mysql", "mysql8")
def test_a_column_may_be_named_like_a_mysql_character_set(shop):
    names = [row[0] for row in shop.run("SHOW CHARACTER SET")] + ["utf8", "filename"]
    for spelt in (names, [name.capitalize() for name in names], [name.upper() for name in names]):
        root = Decision(tuple((Range(Column(name), high=0.0), vote(1)) for name in spelt), vote(0))
        shop.create(", ".join(f"`{name}` DOUBLE" for name in spelt), ["1, " * (len(spelt) - 1) + "0"])
        model = model_of([Feature(name, "number") for name in spelt], [root])
        assert shop.predictions(export(model, "mysql")) == ["yes"]


@on("mysql", "mysql8")
def test_verify_reads_a_mysql_table_for_itself(shop, tmp_path):
    shop.create("x BIT(1)", ["1"])
    (tmp_path / "a.sql").write_text("CASE WHEN CAST(x AS CHAR) = 'Yes' THEN 'a' WHEN x IS NULL THEN 'b' ELSE 'c' END")
    report = verify(first_of("Yes", "No"), file=tmp_path / "a.sql", db=shop.url, table="data")
    assert report.results[-1].status == "differs"


@on("mysql", "mysql8")
@pytest.mark.parametrize("options", [{}, {"plain": True}, {"rule": True}])
def test_mysql_labels_can_be_compared(shop, options):
    shop.create("x DOUBLE", ["0", "2"])
    root = Decision(((Range(Column("x"), high=1.0), vote(0)),), vote(1))
    sql = export(model_of([X], [root], ("oui", "refusé")), "mysql", **options).rstrip(";\n")
    for row, label in enumerate(("oui", "refusé")):
        query = f"SELECT id FROM ({sql}) AS scored WHERE prediction = '{label}'"
        assert shop.run("SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci", query) == [(row,)]


@on("duckdb", "postgres")
@pytest.mark.parametrize("model", [NEW_YEAR, first_of(date(2024, 1, 31), date(2024, 2, 1))])
def test_a_zoned_timestamp_is_an_error(shop, model):
    shop.create("x TIMESTAMPTZ", ["'2024-01-31 23:30:00-05'"])
    for dialect in (shop.dialect, "portable"):
        with pytest.raises(RulegenError, match="The query failed"):
            shop.run(f"SELECT prediction FROM ({export(model, dialect).rstrip().rstrip(';')}) AS scored")
    with pytest.raises(RulegenError, match="has a time zone"):
        export(model, db=shop.url, table="data")


@on("postgres")
@pytest.mark.parametrize("model", [NEW_YEAR, first_of(date(2024, 1, 2), date(2024, 2, 1))])
def test_date_style_does_not_change_an_answer(shop, model):
    shop.create("x DATE", ["'2024-01-02'", "NULL", "'2024-02-01'"])
    *named, portable = forms(model, shop)
    assert [shop.predictions(sql, "SET DateStyle = 'SQL, DMY'") for sql in named] == [list("abc")] * 2
    with pytest.raises(RulegenError, match="The query failed"):
        shop.run("SET DateStyle = 'SQL, DMY'", portable)


@on("duckdb")
@pytest.mark.parametrize(("values", "column"), [(("08:15", "17:00"), "TIME"), (("02139", "10001"), "INTEGER")])
def test_a_category_that_a_loader_has_respelt_is_an_error(shop, values, column):
    model = first_of(*values)
    shop.create(f"x {column}", [f"'{values[0]}'"])
    for dialect in ("duckdb", "portable"):
        with pytest.raises(RulegenError, match="Clean x"):
            shop.run(export(model, dialect))
    with pytest.raises(RulegenError, match="needs text"):
        export(model, db=shop.url, table="data")


@pytest.mark.parametrize(
    ("cells", "message"),
    [(("08:15", "17:00"), "needs text"), (("2024-01-31T23:30:00-05:00", "2024-02-01T09:00:00-05:00"), "time zone")],
)
def test_a_relation_whose_types_have_lost_the_files_text_is_refused(tmp_path, cells, message):
    duckdb, path = pytest.importorskip("duckdb"), tmp_path / "times.csv"
    path.write_text("x,y\n" + f"{cells[0]},a\n{cells[1]},b\n" * 9)
    model = rulegen.fit(path, algo="cart", prune="none")
    with pytest.raises(RulegenError, match=message):
        model.predict(duckdb.connect().read_csv(str(path)))
    scored = model.predict(duckdb.connect().read_csv(str(path), all_varchar=True))
    assert [row[-1] for row in scored.fetchall()] == list(model.predict(path))
