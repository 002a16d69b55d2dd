import numpy as np
import pytest

from rulegen.data import encode, read_table
from rulegen.rules.ast import All, Decision, In, Leaf, Missing, Scores
from rulegen.rules.convert import to_tree
from rulegen.rules.interpret import Interpreter
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.runtime import Predictor, predictor
from tests.random_models import SHAPES, random_model, random_rows


@pytest.fixture(autouse=True, params=["numpy", "kernel"])
def way(request, monkeypatch):
    monkeypatch.setattr(predictor, "can_do_without_numba", lambda work: request.param == "numpy")


def assert_agrees(model, rows, copies=1, jobs=1):
    expected = list(map(Interpreter(model).answer, rows)) * copies
    encoded = encode(read_table(rows, schema=model.schema), model.schema, model.used)
    classes = model.schema.classes
    columns = [np.tile(column, copies) for column in encoded.columns]
    found = Predictor(model).predict(columns, len(expected), jobs, proba=bool(classes))
    assert [classes[value] if classes else value for value in found.values] == [
        answer.prediction for answer in expected
    ]
    assert model.is_ensemble or found.rules.tolist() == [answer.rule for answer in expected]
    if classes:
        np.testing.assert_allclose(found.probabilities, [answer.probabilities for answer in expected], rtol=1e-12)


@pytest.mark.parametrize("seed", range(3 * len(SHAPES)))
def test_agrees_with_the_interpreter(seed):
    model = random_model(seed)
    assert_agrees(model, random_rows(model, 300))


@pytest.mark.parametrize("shape", ["tree", "linear-classes", "boost"])
def test_many_blocks_on_several_threads(shape):
    model = random_model(4, shape)
    assert_agrees(model, random_rows(model, 251), copies=300, jobs=3)


@pytest.mark.parametrize("levels", [61, 62, 200])
@pytest.mark.parametrize("seed", range(4))
def test_columns_with_more_categories_than_bits(seed, levels):
    rng = np.random.default_rng(seed)
    values = tuple(f"v{i:03}" for i in range(levels))
    schema = Schema(tuple(Feature(name, "category", values) for name in "ab"), Feature("y", "category", ("p", "q")))

    def condition():
        column = "ab"[rng.random() < 0.2]
        if rng.random() < 0.05:
            return Missing(column, rng.random() < 0.1)
        return In(column, tuple(rng.choice(values, 9).tolist()), rng.random() < 0.05, rng.random() < 0.1)

    def node(depth):
        if not depth:
            return Leaf(0, Scores((1, 1)))
        tests = [condition() if rng.random() < 0.9 else All((condition(), condition())) for _ in range(8)]
        return Decision(tuple((test, node(depth - 1)) for test in tests), node(depth - 1))

    cells = [*values, *[None, "unseen"] * 10]
    rows = [{name: cells[rng.integers(len(cells))] for name in "ab"} for _ in range(1000)]
    assert_agrees(RuleModel(schema, (to_tree(node(2), schema),), "share"), rows)


def test_no_rows():
    model = random_model(0, "forest")
    answers = Predictor(model).predict([np.zeros(0)] * len(model.schema.features), 0, proba=True)
    assert answers.probabilities.shape == (0, len(model.schema.classes))
