"""What is printed of a scorecard, worked out again from its lines with the reference interpreter."""

import csv
import io

import pytest

import rulegen
from rulegen.data import plain_rows, read_table
from rulegen.report.explain.annotation import Annotator
from rulegen.report.render.layout import Page, cell_len
from rulegen.report.render.model_text import ensemble_lines
from rulegen.report.scores.scorecard import scorecard_of
from rulegen.rules.interpret import Interpreter, holds
from tests.commands import run
from tests.lending import CARDS, card, labelled, loans

ROWS = loans(60, seed=5)[0]


def lines_met(model):
    """Yields, for each row, the reference answer and the line that it meets in each group."""
    interpreter, groups = Interpreter(model), scorecard_of(model).groups
    for row in plain_rows(read_table(ROWS), model.schema, range(len(model.schema.features))):
        values = interpreter.read(row)
        met = [next(line for line in group.lines if not line.id or holds(line.test, values)) for group in groups]
        yield interpreter.answer(row), met


@pytest.mark.parametrize("name", ["plain", "scaled", "no rules"])
def test_the_printed_points_give_the_rate_and_the_label(name):
    model = card(name).ast
    shown, added = scorecard_of(model), Annotator(model).columns(read_table(ROWS))
    for (answer, met), given in zip(lines_met(model), added["points"], strict=True):
        total = shown.base[0] + sum(line.points[0] for line in met)
        assert total == given and shown.scale.rate(total) == pytest.approx(answer.probabilities[0], rel=1e-9)
        assert (answer.prediction == shown.scored[0]) == (total >= shown.scale.cutoff)


@pytest.mark.parametrize(("name", "sign"), [("plain", 1), ("scaled", -1), ("number", 1)])
def test_reasons_are_the_lines_furthest_from_the_best_of_their_group(name, sign):
    model = card(name).ast
    added, groups = Annotator(model, reasons=3).columns(read_table(ROWS)), scorecard_of(model).groups
    for row, (_, met) in enumerate(lines_met(model)):
        best = [min(sign * line.points[0] for line in group.lines) for group in groups]
        gaps = [(round(sign * line.points[0] - least, 9), line.words) for line, least in zip(met, best, strict=True)]
        expected = [f"{words} ({sign * gap:+g})" for gap, words in sorted(gaps, key=lambda pair: -pair[0]) if gap]
        assert [added[f"reason_{n}"][row] for n in (1, 2, 3)] == [*expected, None, None, None][:3]


def test_an_explanation_adds_the_points_up():
    model = card("classes")
    for explanation in model.explain_rows(ROWS):
        total, parts = explanation.reason.removeprefix("Total ").split(f" points for {explanation.prediction}: base ")
        assert int(total) == sum(int(part.split()[0].rstrip(".")) for part in parts.split("; "))


@pytest.mark.parametrize("name", CARDS)
@pytest.mark.parametrize("width", [None, 50])
def test_the_text_shows_every_rule_within_the_width(name, width):
    lines = ensemble_lines(card(name).ast, Page(width))
    numbers = [int(line.split()[0]) for line in lines[2:] if line[:2].strip().isdigit() and "  " in line]
    assert numbers == list(range(1, card(name).n_rules + 1)) and max(map(cell_len, lines)) <= (width or 200)


@pytest.mark.parametrize("algo", ["rules", "cart", "boost", "scorecard"])
def test_the_command_gives_reasons_for_every_kind_of_model(tmp_path, algo):
    rulegen.fit(labelled(), algo=algo).save(tmp_path / "m.json")
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    rows = list(
        csv.DictReader(io.StringIO(run("predict", tmp_path / "m.json", tmp_path / "rows.csv", "--reasons", 2).out))
    )
    assert list(rows[0])[-2:] == ["reason_1", "reason_2"] and any(row["reason_2"] for row in rows)
    assert all(any(name in row["reason_1"] for name in ROWS) for row in rows if row["prediction"] == "bad")
