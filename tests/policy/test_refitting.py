import json

import numpy as np
import pandas as pd
import pytest

import rulegen
from rulegen import Model
from rulegen.errors import RulegenError
from tests.simulated import loans

pytestmark = pytest.mark.filterwarnings("ignore::rulegen.DataWarning")

TEXT = "predict y\nif score < 420 then bad\nif debt > 0.8 then ?\notherwise good"


def amounts(rows, seed):
    table = loans(rows, seed)
    return table.assign(y=table.score * 0.1 + 30 * table.debt)


def reversed_labels(table):
    return table.assign(y=table.y.map({"bad": "good", "good": "bad"}))


def answers(model):
    return [rule.prediction for rule in model.rules]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (loans(600), {}),
        (loans(600), {"cost": {"bad": 6}}),
        (loans(600), {"algo": "cart", "max_depth": 3, "class_weight": "balanced"}),
        (loans(600).assign(w=np.arange(600) % 7 + 0.5), {"algo": "cart", "max_depth": 3, "weight": "w"}),
        (amounts(600, 0), {"algo": "cart", "max_depth": 3}),
    ],
)
def test_refitting_on_the_training_rows_gives_the_model_back(table, options):
    model = rulegen.fit(table, "y", **options)
    again = model.refit(table)
    pd.testing.assert_frame_equal(again.rules.to_frame(), model.rules.to_frame())
    np.testing.assert_allclose(again.ast.members[0].leaves.scores, model.ast.members[0].leaves.scores, atol=2)
    np.testing.assert_allclose(again.ast.importance, model.ast.importance, atol=1e-3)
    assert again.ast.profile == model.ast.profile


def test_new_rows_renew_counts_and_answers_but_no_condition():
    model, table = rulegen.fit(loans(), algo="cart", max_depth=2), reversed_labels(loans(seed=1))
    with pytest.warns(rulegen.DataWarning, match=r"answer changed in rule 2 \(good -> bad\)"):
        renewed = model.refit(table)
    assert [rule.conditions for rule in renewed.rules] == [rule.conditions for rule in model.rules]
    by_rule = (table.y == "bad").groupby(model.predict_rule(table))
    assert [rule.rows for rule in renewed.rules] == by_rule.size().tolist()
    np.testing.assert_allclose(renewed.predict_proba(table)["bad"], by_rule.transform("mean"), atol=1e-5)
    assert not renewed.check(table).shifted


def test_written_answers_stay_and_open_ones_are_learned(tmp_path):
    table = loans()
    model = Model.from_rule_text(TEXT, table)
    assert answers(model) == ["bad", "good", "good"]
    assert "3 rules; a person chose the answer of 2 of them." in model.report()
    assert model.rules[0].rows == (table.score < 420).sum()
    model.save(tmp_path / "m.json")
    assert answers(rulegen.load(tmp_path / "m.json").refit(reversed_labels(table))) == ["bad", "bad", "good"]


def test_a_written_number_stays():
    table = amounts(500, 0)
    model = Model.from_rule_text("if score > 600 then 70.5", table).refit(table)
    assert answers(model) == [70.5, pytest.approx(table.y[table.score <= 600].mean(), rel=1e-3)]


def test_a_label_edited_in_the_file_stays_through_later_refits(tmp_path):
    table, path = loans(), tmp_path / "m.json"
    rulegen.fit(table, algo="cart", max_depth=1).save(path)
    document = json.loads(path.read_text())
    document["nodes"][1]["predict"] = "bad"
    path.write_text(json.dumps(document))
    assert rulegen.load(path).stale
    rulegen.load(path).refit(table).save(path)
    renewed = rulegen.load(path)
    assert not renewed.stale and answers(renewed.refit(table)) == ["bad", "good"]
    assert answers(renewed.refit(reversed_labels(table))) == ["bad", "bad"]


def test_rule_text_carries_what_decides_an_answer():
    table = loans(800).assign(flag=lambda t: (t.y == "bad") * (t.index % 2), y=lambda t: (t.y == "bad") * 1)
    table.loc[::5, "score"] = -999
    model = rulegen.fit(table, "y", na="score=-999", algo="cart", max_depth=3, categorical="flag")
    other = Model.from_rule_text(model.rule_text(), table)
    assert (other.predict_rule(table) == model.predict_rule(table)).all()
    assert (other.predict(table) == model.predict(table)).all()


def test_rules_without_rows_are_named_and_can_be_saved(tmp_path):
    text = "if score > 500 then good\nif score > 600 then bad\nif score <= 3 then ?"
    with pytest.warns(rulegen.DataWarning) as told:
        Model.from_rule_text(text, loans()).save(tmp_path / "m.json")
    said = " ".join(str(warning.message) for warning in told)
    assert "ever reach rule 2" in said and "No row reaches rule 3" in said
    assert not rulegen.load(tmp_path / "m.json").stale


@pytest.mark.parametrize("algo", ["rules", "cart"])
@pytest.mark.parametrize(("make", "way"), [(amounts, "up"), (loans, "down")])
def test_a_monotone_model_stays_monotone(algo, make, way):
    model, table = rulegen.fit(make(800, 0), algo=algo, max_rules=6, monotone={"score": way}), make(800, 1)
    grid = pd.DataFrame(
        [(score, debt / 10) for debt in range(11) for score in range(300, 850, 10)], columns=["score", "debt"]
    )

    def steps(fitted):
        levels = fitted.predict(grid) if way == "up" else -fitted.predict_proba(grid)["bad"].to_numpy()
        return np.diff(levels.reshape(11, -1))

    assert steps(model.refit(table)).max() > 0
    assert steps(model.refit(table.assign(score=1150 - table.score))).min() >= 0


def test_given_rules_and_alerts_keep_their_answers(tmp_path):
    (tmp_path / "p.rules").write_text("if debt > 0.9 then good")
    table, later = loans(1500), reversed_labels(loans(1500, 1))
    started = rulegen.fit(table, start_from=tmp_path / "p.rules").refit(later)
    assert (answers(started)[0], answers(started)[-1]) == ("good", "bad")
    alerts = rulegen.fit(table, budget=0.2)
    assert answers(alerts.refit(later)) == answers(alerts) and "bad" in answers(alerts)


def test_learned_rules_after_given_open_ones_stay_open_through_two_refits(tmp_path):
    (tmp_path / "p.rules").write_text("if debt > 0.9 then ?")
    model = rulegen.fit(loans(1500), start_from=tmp_path / "p.rules").refit(loans(1500, 2))
    assert (answers(model)[-1], answers(model.refit(reversed_labels(loans(1500, 1))))[-1]) == ("good", "bad")


@pytest.mark.parametrize("top", [{"format": 2}, {"format": 1, "algo": "manual"}])
def test_the_answers_of_a_file_written_by_hand_stay(top, tmp_path):
    table, path = loans(), tmp_path / "m.json"
    document = {
        **top,
        "link": "share",
        "target": {"name": "y", "kind": "category", "values": ["bad", "good"]},
        "features": [{"name": "score", "kind": "number"}],
        "nodes": [
            {"depth": 0},
            {"depth": 1, "if": [{"column": "score", "above": 700}], "predict": "bad"},
            {"depth": 1, "predict": "good"},
        ],
    }
    path.write_text(json.dumps(document))
    rulegen.load(path).save(path)
    assert answers(rulegen.load(path).refit(table).refit(table)) == ["bad", "good"]


def test_a_refitted_alert_set_says_which_limits_it_no_longer_keeps():
    table = loans(1500)
    alerts = rulegen.fit(table, min_precision=0.4, budget=0.2)
    assert not [note for note in alerts.refit(table).notes if note.kind == "model"]
    later = table.assign(score=table.score // 2, y=table.y.sample(frac=1, random_state=0).to_numpy())
    said = " ".join(alerts.refit(later).notes)
    assert "40.0% that was asked for is no longer met by rule" in said and "over the budget of 20.0%" in said


def test_a_surrogate_says_so_until_it_is_refitted_on_true_outcomes(tmp_path):
    table = loans()
    rulegen.fit(table, algo="cart", mimic=rulegen.fit(table, algo="cart", max_depth=2)).save(tmp_path / "m.json")
    model = rulegen.load(tmp_path / "m.json")
    assert "mimics another" in model.report().partition("</header>")[0]
    assert "mimics another" not in model.refit(table).report()


def test_what_cannot_be_refitted_is_refused():
    table = loans(300)
    with pytest.raises(RulegenError, match="fit it anew"):
        rulegen.fit(table, algo="forest", trees=2).refit(table)
    model = Model.from_rule_text(TEXT, table)
    with pytest.raises(RulegenError, match="a class that the model lacks"):
        model.refit(table.replace("bad", "ugly"))
    with pytest.raises(RulegenError, match="same class"):
        model.refit(table[table.y == "good"])
    with pytest.raises(RulegenError, match="line 1: there is no column 'why'"):
        Model.from_rule_text(TEXT.replace("predict y", "predict why"), table)


def test_a_saved_scorecard_learns_its_points_again(tmp_path):
    rulegen.fit(loans(1500).assign(idle=1), "y", algo="scorecard", keep="idle").save(tmp_path / "card.json")
    card, rows = rulegen.load(tmp_path / "card.json"), reversed_labels(loans(1500, 1))
    renewed = card.refit(rows)
    assert renewed.n_conditions == card.n_conditions
    assert card.evaluate(rows).auc < 0.4 and renewed.evaluate(rows).auc > 0.6
