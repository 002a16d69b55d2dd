"""Importing other libraries' models of `adult`, and their exports beside orbital's SQL and m2cgen's Python.

Each export is of the same source model, can give labels and probabilities, and is timed on the labels of the same raw
rows. m2cgen takes no Pipeline, so the plainest one-hot encoding is written out before its code.
Needs `pip install m2cgen orbital`.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import rulegen
from benchmarks import workloads
from benchmarks.corpus import entries, load
from benchmarks.timing import best_time, warm_time

TREES = 500
TRAINING_ROWS = 3_000
"""Few, so that little of the time goes on training. The imports that are given data get the whole table."""
PYTHON_ROWS, SQL_ROWS = 10_000, 100_000


def run(corpus: Path) -> Iterator[dict]:
    sys.setrecursionlimit(20_000)  # The peers recurse on their trees.
    x, y = load(entries(corpus)["adult"], corpus)
    x = x.rename(columns=lambda name: name.replace("-", "_"))
    y = (y == max(y)).astype(int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from import_times(x, y)
        yield from exports(x, y)
        yield from numeric_exports()


def import_times(x, y):
    sources = {
        "LightGBM": LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1),
        "XGBoost": XGBClassifier(n_estimators=TREES, n_jobs=1, enable_categorical=True),
        "HistGradientBoosting": HistGradientBoostingClassifier(max_iter=TREES, categorical_features="from_dtype"),
        "unpruned random forest": _one_hot(x, RandomForestClassifier(TREES, random_state=0)),
    }
    for name, source in sources.items():
        source.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
        source.set_params(**{key: -1 for key in source.get_params() if key.endswith("n_jobs")})
        yield {
            "table": f"Importing {TREES} trees, seconds",
            "source": name,
            "leaves": rulegen.from_model(source, x[:TRAINING_ROWS]).n_rules,
            "without data": best_time(partial(rulegen.from_model, source), 2, 1),
            f"with {len(x):,} rows": best_time(partial(rulegen.from_model, source, x), 1),
            "of which the source's own predict": best_time(partial(source.predict_proba, x), 1),
        }


def exports(x, y):
    complete = x.notna().all(axis=1)  # The peers' exports cannot take missing values.
    x, y = x[complete].astype(dict.fromkeys(x.select_dtypes("category"), str)), y[complete]
    sources = {
        "tree of 200": _tree(),
        "forest of 10 × 50": RandomForestClassifier(10, max_leaf_nodes=50, random_state=0),
        "GradientBoosting, 50 × 8": GradientBoostingClassifier(n_estimators=50, random_state=0),
        "LightGBM, 50 × 31": _lightgbm(),
    }
    with duckdb.connect(config={"threads": 1}) as engine:
        engine.from_df(x.sample(SQL_ROWS, replace=True, random_state=0)).create("adult")
        for name, estimator in sources.items():
            source = _one_hot(x, estimator).fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
            model = rulegen.from_model(source, x)
            if not isinstance(estimator, GradientBoostingClassifier):  # m2cgen does not take it.
                yield {"case": name} | _python_row(model, source, x.sample(PYTHON_ROWS, random_state=0))
            if not isinstance(estimator, LGBMClassifier):  # orbital takes only scikit-learn's own.
                yield {"case": name} | _sql_row(model, source, x, engine)


def numeric_exports():
    """With no categories, m2cgen has nothing to encode."""
    x, y = workloads.numeric(PYTHON_ROWS)
    for name, estimator in {"tree of 200": _tree(), "LightGBM, 50 × 31": _lightgbm()}.items():
        source = make_pipeline(estimator).fit(x[:TRAINING_ROWS], (y == "b")[:TRAINING_ROWS].astype(int))
        yield {"case": f"20 numbers, {name}"} | _python_row(rulegen.from_model(source), source, x)


def _tree():
    return DecisionTreeClassifier(max_leaf_nodes=200, random_state=0)


def _lightgbm():
    return LGBMClassifier(n_estimators=50, n_jobs=1, verbose=-1)


def _one_hot(x, estimator):
    texts = list(x.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    return make_pipeline(make_column_transformer((encoder, texts), remainder="passthrough"), estimator)


def _python_row(model, source, x):
    import m2cgen

    encoder = source[0].named_transformers_["onehotencoder"] if len(source) > 1 else None
    levels = dict(zip(encoder.feature_names_in_, encoder.categories_, strict=True)) if encoder else {}
    cells = [f"1.0 if row[{column!r}] == {level!r} else 0.0" for column in levels for level in levels[column]]
    cells += [f"row[{column!r}]" for column in x if column not in levels]
    labelling = f"def predict(row):\n    no, yes = score([{', '.join(cells)}])\n    return int(yes > no)\n"
    codes = {"rulegen": model.export("python"), "m2cgen": m2cgen.export_to_python(source[-1]) + labelling}
    rows, labels, row = x.to_dict("records"), source.predict(x), {"table": "Exported Python of an imported model"}
    for tool, code in codes.items():
        exec(code, module := {})
        predict = module["predict"]
        row[f"{tool}, µs a row"] = best_time(lambda p=predict: list(map(p, rows)), 7, 0.7) / len(rows) * 1e6
        row[f"{tool}, KB"] = len(code) / 1e3
        row[f"{tool}, labels that differ"] = int(np.count_nonzero(labels != list(map(predict, rows))))
    return row


def _sql_row(model, source, x, engine):
    import orbital

    kinds = orbital.types
    types = {c: kinds.DoubleColumnType() if x[c].dtype.kind in "if" else kinds.StringColumnType() for c in x}
    theirs = orbital.export_sql("adult", orbital.parse_pipeline(source, types), "duckdb")
    queries = {
        "rulegen": (model.export("duckdb", table="adult", proba=True), "prediction"),
        "plain": (model.export("duckdb", table="adult", proba=True, plain=True), "prediction"),
        "orbital": (theirs, "output_label"),
    }
    row = {"table": f"Exported SQL of an imported model, {SQL_ROWS:,} rows on one thread of DuckDB"}
    for tool, (sql, column) in queries.items():
        query = f"SELECT MAX({column}) FROM ({sql.strip().removesuffix(';')}\n) AS scored"
        row[f"{tool}, s"] = warm_time(lambda q=query: engine.execute(q).fetchall(), 3, 0.5)
        row[f"{tool}, KB"] = len(sql) / 1e3
    return row
