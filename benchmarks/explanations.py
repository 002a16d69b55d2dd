"""TreeSHAP on `adult` beside LightGBM and, if it is installed, the shap package. Each explains its own model."""

import json
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import pandas as pd

import rulegen
from benchmarks.corpus import load
from rulegen.threads import thread_count

TREES = 100


def run(corpus: Path) -> Iterator[dict]:
    (entry,) = (entry for entry in json.loads((corpus / "index.json").read_text()) if entry["name"] == "adult")
    X, y = load(entry, corpus)
    for algo, rows in ("boost", len(X)), ("forest", 2048):
        model = rulegen.fit(X.assign(**{y.name: y}), algo=algo, trees=TREES)
        yield timed(algo, "rulegen", model.n_rules, model.contributions, X[:rows])
    yield lightgbm_row(X, y)
    if find_spec("shap"):
        yield shap_row(X, y)


def timed(model: str, tool: str, leaves: int, explain, rows: pd.DataFrame) -> dict:
    explain(rows[: len(rows) // 16 + 1])
    wall, cpu = time.perf_counter(), time.process_time()
    explain(rows)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return {
        "table": "Exact contributions on adult",
        "model": model,
        "tool": tool,
        "leaves": leaves,
        "rows": len(rows),
        "ms per row": round(1e3 * wall / len(rows), 4),
        "CPU ns per row and leaf": round(1e9 * cpu / len(rows) / leaves, 1),
    }


def lightgbm_row(X: pd.DataFrame, y: pd.Series) -> dict:
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=TREES, n_jobs=thread_count(None), verbose=-1).fit(X, y)
    leaves = sum(tree["num_leaves"] for tree in model.booster_.dump_model()["tree_info"])
    return timed("boost", "lightgbm", leaves, lambda rows: model.predict(rows, pred_contrib=True), X[:4096])


def shap_row(X: pd.DataFrame, y: pd.Series) -> dict:
    from shap import TreeExplainer
    from sklearn.ensemble import RandomForestClassifier

    # Codes rather than one-hot columns, which would give the peer more players on each path.
    codes = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    forest = RandomForestClassifier(TREES, n_jobs=-1, random_state=0).fit(codes, y)
    leaves = sum(int(tree.get_n_leaves()) for tree in forest.estimators_)
    return timed("forest", "shap", leaves, TreeExplainer(forest).shap_values, codes[:8])
