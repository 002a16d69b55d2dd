"""Model files as released versions saved them. Never regenerate these: add a folder for a new format instead."""

import csv
import json
from pathlib import Path

import pytest

import rulegen
from rulegen.learn.registry import LEARNERS
from rulegen.rules.file.column_records import write_feature
from rulegen.rules.file.document import _KEYS, FORMAT
from tests.commands import DATASETS

HERE = Path(__file__).parent
MODELS = sorted(HERE.glob("format-*/*.json"))
PENGUINS = DATASETS / "penguins.csv"


def recorded(model_file, name):
    """The positions of some rows of penguins, and this model's column of the file that is beside it."""
    with open(model_file.with_name(name), newline="") as file:
        rows = list(csv.DictReader(file))
    return [int(row["row"]) for row in rows], [row[model_file.stem] for row in rows]


@pytest.mark.filterwarnings("ignore::rulegen.DataWarning")
@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_opens_whole_and_gives_its_answers(path, tmp_path):
    model = rulegen.load(path)
    rows, expected = recorded(path, "answers.csv")
    found = model.predict(PENGUINS)[rows].tolist()
    assert found == (expected if len(model.classes) else pytest.approx(list(map(float, expected)), rel=1e-9))
    assert model.stale == (path.stem == "stale")
    if len(model.classes) and not model.stale:
        rows, highest = recorded(path, "probabilities.csv")
        found = model.predict_proba(PENGUINS).max(axis=1)[rows].tolist()
        assert found == pytest.approx(list(map(float, highest)), rel=1e-8)
    model.save(tmp_path / "again.json")
    again, original = json.loads((tmp_path / "again.json").read_bytes()), json.loads(path.read_bytes())
    if original["format"] == 1:
        assert again.pop("rule_list", False) == (model.algo == "rules")
        assert ("checksum" in again) == ("nodes" in again)
        again.pop("checksum", None)
        again |= {"format": 1, "notes": [note["text"] for note in again["notes"]]}
    # The file opens with all its columns, and saving it withholds the unused ones.
    assert json.loads(json.dumps(list(map(write_feature, model.ast.schema.features)))) == original["features"]
    used = {feature.name for feature in model.ast.used_features}
    features = [
        feature if feature["name"] in used else {"name": feature["name"], "kind": feature["kind"], "partial": True}
        for feature in original["features"]
    ]
    assert again == original | {"features": features}


def test_notes_of_format_1_get_their_kinds():
    kinds = {note.partition(":")[0]: note.kind for note in rulegen.load(HERE / "format-1" / "cart.json").notes}
    assert (kinds["Numbers"], kinds["Missing values"]) == ("columns", "missing")


def test_the_current_format_has_a_file_of_every_algorithm_and_with_every_field():
    documents = [json.loads(path.read_bytes()) for path in HERE.glob(f"format-{FORMAT}/*.json")]
    assert {document["algo"] for document in documents} == {*LEARNERS, "lightgbm", "scikit-learn", "xgboost", "manual"}
    assert {key for document in documents for key in document} == set(_KEYS.split())
