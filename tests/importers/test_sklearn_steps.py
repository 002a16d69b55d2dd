import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

import rulegen
from tests.importers.oracle import answers_of, assert_same, customers, probes

NUMBERS, CATEGORIES = ["income", "change", "visits"], ["plan", "zone"]
pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories", "ignore:X does not have valid feature")


def booster(library, classes, **options):
    if library == "lightgbm":
        kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
        return kind(n_estimators=6, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1, **options)
    return (xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(n_estimators=6, n_jobs=1, **options)


def assert_same_leaves(source, X, **probing):
    model = rulegen.from_model(source)
    rows = probes(model, X, **probing)
    rows = rows.astype({"plan": object, "zone": float} if not probing else X[CATEGORIES].dtypes.to_dict())
    encoded, last = source[:-1].transform(rows), source[-1]
    leaves = last.apply(encoded) if hasattr(last, "apply") else last.predict(encoded, pred_leaf=True)
    assert_same(model, rows, answers_of(source, rows), leaves)
    assert [feature.name for feature in model.ast.used_features] == list(X)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    ("classes", "sparse", "numbers", "after"),
    [
        (2, False, StandardScaler(), "passthrough"),
        (3, True, "passthrough", "passthrough"),
        (0, True, SimpleImputer(strategy="constant", fill_value=0), StandardScaler(with_mean=False)),
        (0, True, MaxAbsScaler(), SimpleImputer(strategy="constant", fill_value=0)),
    ],
)
def test_a_booster_may_end_a_pipeline_whose_matrix_may_be_sparse(library, classes, sparse, numbers, after):
    X, y = customers(classes)
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES), (numbers, NUMBERS), sparse_threshold=float(sparse)
    )
    source = make_pipeline(steps, after, booster(library, classes)).fit(X, y)
    assert steps.sparse_output_ == sparse
    assert_same_leaves(source, X)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_booster_may_take_categories_that_a_pipeline_passes_on(library):
    X, y = customers()
    steps = make_column_transformer((StandardScaler(), NUMBERS), remainder="passthrough").set_output(transform="pandas")
    options = {"enable_categorical": True} if library == "xgboost" else {}
    assert_same_leaves(make_pipeline(steps, booster(library, 2, **options)).fit(X, y), X, unseen=False)


def test_a_booster_may_take_an_encoders_numbers_for_categories():
    X, y = customers()
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    steps = make_column_transformer((encoder, CATEGORIES), remainder="passthrough")
    source = make_pipeline(steps, booster("lightgbm", 2)).fit(X, y, lgbmclassifier__categorical_feature=[0, 1])
    assert_same_leaves(source, X)


def test_a_step_that_is_not_fitted_is_refused():
    X, y = customers()
    with pytest.raises(rulegen.RulegenError, match="StandardScaler: it is not fitted"):
        rulegen.from_model(make_pipeline(StandardScaler(), booster("lightgbm", 2).fit(X[NUMBERS], y)))
