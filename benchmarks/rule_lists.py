"""Rule lists beside the peers: accuracy and size, small budgets, ranking, and speed.

`python -m benchmarks.rule_lists CORPUS PEERS.csv` draws docs/images/accuracy.png.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulegen
from benchmarks import workloads
from benchmarks.corpus import entries, folds, load
from benchmarks.peers import c50_seconds
from benchmarks.timing import best_time, warm_time
from rulegen.threads import thread_map

SIMPLICITIES = (2.0, 1.4, 1.0, 0.6)
RANKED = ("bank-marketing", "telco-churn")


def run(corpus: Path) -> Iterator[dict]:
    yield from accuracy(corpus)
    yield from budgets(corpus)
    yield from ranking(corpus)
    yield from speed(corpus)


def accuracy(corpus: Path) -> Iterator[dict]:
    """`strict` counts a range with two ends twice, as the peers must."""
    ours, peers = _scores(corpus, "classification"), _peers(corpus.parent / "peers.csv")
    c50 = peers.loc["c50-rules"].loc[ours.index]
    lead = 100 * (ours.score - c50.score)
    table = pd.DataFrame(
        {
            "accuracy": 100 * ours.score,
            "c50-rules": 100 * c50.score,
            "lead": lead,
            "conditions": ours.conditions,
            "strict": ours.strict,
            "c50 conditions": c50.conditions,
        }
    )
    sizes = table[["conditions", "strict", "c50 conditions"]].apply(_typical)
    table.loc["all (mean; sizes geometric)"] = table.mean().to_dict() | sizes.to_dict()
    worst = lead[ours.rows >= 500].idxmin()
    table.loc[f"worst lead from 500 rows: {worst}"] = table.loc[worst]
    for name, row in table.round(2).iterrows():
        yield {"table": "Rule lists: accuracy and size", "data": name, **row}


def budgets(corpus: Path) -> Iterator[dict]:
    for task, measure in (("classification", "accuracy"), ("regression", "R²")):
        for rules in (5, 10):
            tree = np.mean([_tree_score(entry, corpus, rules) for entry in _entries(corpus, task)])
            yield {
                "table": "Rule lists: --max-rules beside a best-first tree",
                "mean": measure,
                "rules or leaves": rules,
                "rulegen": round(_scores(corpus, task, max_rules=rules).score.mean(), 4),
                "scikit-learn": round(tree, 4),
            }


def ranking(corpus: Path) -> Iterator[dict]:
    ours = _scores(corpus, "classification")
    for entry in _entries(corpus, "classification"):
        if entry["name"] in RANKED:
            yield {
                "table": "Rule lists: AUC by default",
                "data": entry["name"],
                "rulegen": round(ours.auc[entry["name"]], 4),
                "rules": ours.rules[entry["name"]],
                "12-leaf tree": round(_tree_score(entry, corpus, 12, auc=True), 4),
            }


def speed(corpus: Path) -> Iterator[dict]:
    """Warm fits from a DataFrame. C5.0's rules are timed if `Rscript` has the C50 package."""

    def row(name: str, table: pd.DataFrame, seconds: float, peer: bool = True) -> dict:
        c50 = c50_seconds(table.iloc[:, :-1], table.iloc[:, -1], rules=True) if peer else None
        return {
            "table": "Rule lists: seconds to fit",
            "data": name,
            "rows": len(table),
            "rulegen": round(seconds, 3),
            "c50-rules": c50,
        }

    tables = {entry["name"]: _table(entry, corpus) for entry in _entries(corpus, "classification")}
    small = {name: warm_time(partial(_fit, table), 1) for name, table in tables.items() if len(table) <= 1000}
    slowest = max(small, key=small.get)
    yield row(f"slowest up to 1,000 rows: {slowest}", tables[slowest], small[slowest], peer=False)
    for name in ("adult", "letter"):
        yield row(name, tables[name], warm_time(partial(_fit, tables[name]), 3))
    for workload in (workloads.categorical, workloads.numeric):
        for rows in (10_000, 100_000, 1_000_000):
            table = pd.concat(workload(rows), axis=1)
            yield row(workload.__name__, table, best_time(partial(_fit, table), 2), peer=rows == 10_000)


def draw(corpus: Path, peers_file: Path, image: Path) -> None:
    """Mean accuracy against the typical number of conditions, for the peers and for each setting of the dial."""
    from matplotlib.figure import Figure

    dial = {x: _scores(corpus, "classification", simplicity=x) for x in SIMPLICITIES}
    peers = _peers(peers_file)
    tables = dial[1.0].index
    figure = Figure(figsize=(7.2, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    blue, grey = "#0b62b8", "#555555"
    points = {x: (_typical(scores.strict), 100 * scores.score.mean()) for x, scores in dial.items()}
    axes.plot(*zip(*points.values(), strict=True), "o-", color=blue, markersize=4)
    axes.plot(*points[1.0], "o", color=blue, markersize=9)
    for x, point in points.items():
        name, style = ("rulegen, by default", {"weight": "bold"}) if x == 1 else (f"--simplicity {x:g}", {"size": 8})
        offset, side = ((-8, 5), "right") if x == 1 else ((7, -7), "left")
        axes.annotate(name, point, offset, textcoords="offset points", color=blue, ha=side, **style)
    for peer, name in (("jrip", "RIPPER (Weka)"), ("c50-rules", "C5.0 rules")):
        scores = peers.loc[peer].loc[tables]
        point = _typical(scores.conditions), 100 * scores.score.mean()
        axes.plot(*point, "s", color=grey)
        axes.annotate(name, point, (8, -3), textcoords="offset points", color=grey)
    for peer, name in (("lightgbm", "LightGBM, 100 rounds"), ("sklearn-tree", "scikit-learn tree, unpruned")):
        level = 100 * peers.loc[peer].loc[tables].score.mean()
        axes.axhline(level, color=grey, linestyle=":", linewidth=1)
        axes.text(0.99, level + 0.05, name, color=grey, ha="right", transform=axes.get_yaxis_transform())
    axes.set(xscale="log", xlim=(5, 70), xlabel="Conditions in the model (geometric mean)", ylabel="Mean accuracy, %")
    axes.set_xticks([5, 10, 20, 40], ["5", "10", "20", "40"])
    axes.minorticks_off()
    axes.margins(y=0.1)
    axes.set_title(f"Held-out accuracy against size, over {len(tables)} public tables", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    image.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(image)


def _entries(corpus: Path, task: str) -> list[dict]:
    return [entry for entry in entries(corpus).values() if entry["task"] == task]


def _peers(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, index_col=["peer", "table"])


def _table(entry: dict, corpus: Path) -> pd.DataFrame:
    return pd.concat(load(entry, corpus), axis=1)


def _fit(table: pd.DataFrame, **options) -> rulegen.Model:
    return rulegen.fit(table, algo="rules", **options)


def _typical(sizes: pd.Series) -> float:
    """The geometric mean, with an empty model counted as one condition."""
    return float(np.exp(np.log(sizes.clip(lower=1)).mean()))


@cache
def _scores(corpus: Path, task: str, **options) -> pd.DataFrame:
    """Each table's means over its five folds."""
    means = {}
    for entry in _entries(corpus, task):
        table = _table(entry, corpus)
        fold = folds(table[entry["target"]], task == "classification")
        parts = [(table[fold != held], table[fold == held]) for held in range(5)]
        with warnings.catch_warnings(action="ignore", category=rulegen.DataWarning):
            results = thread_map(partial(_held_out, task=task, **options), parts, None)
        means[entry["name"]] = {**pd.DataFrame(results).mean(), "rows": len(table)}
    return pd.DataFrame.from_dict(means, orient="index")


def _held_out(part: tuple[pd.DataFrame, pd.DataFrame], **options) -> dict:
    train, test = part
    model = _fit(train, jobs=1, **options)
    truth, conditions = test[model.target], model.ast.members[0].conditions
    if model.task == "regression":
        score = r2_score(truth, model.predict(test))
    else:
        truth = [model.ast.schema.target.codes.get(label, -1) for label in truth]
        score = accuracy_score(truth, pd.Index(model.classes).get_indexer(model.predict(test)))
    result = {
        "score": score,
        "rules": model.n_rules,
        "conditions": model.n_conditions,
        "strict": model.n_conditions + np.count_nonzero(np.isfinite(conditions.low) & np.isfinite(conditions.high)),
    }
    if model.task == "classification" and len(model.classes) == 2:
        result["auc"] = roc_auc_score(truth, model.predict_proba(test).iloc[:, 1])
    return result


def _tree_score(entry: dict, corpus: Path, leaves: int, auc: bool = False) -> float:
    """scikit-learn's best-first tree, on one-hot columns."""
    features, y = load(entry, corpus)
    classifies = entry["task"] == "classification"
    x = pd.get_dummies(features, dtype=np.float32, sparse=len(entry["categorical"]) == features.shape[1])
    x = x.sparse.to_coo().tocsr() if hasattr(x, "sparse") else x.to_numpy(np.float32)
    fold, scores = folds(y, classifies), []
    for held in range(5):
        tree = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(max_leaf_nodes=leaves, random_state=0)
        tree.fit(x[fold != held], y[fold != held])
        test, truth = x[fold == held], y[fold == held]
        scores.append(roc_auc_score(truth, tree.predict_proba(test)[:, 1]) if auc else tree.score(test, truth))
    return float(np.mean(scores))


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(sys.argv[2]), Path(__file__).parents[1] / "docs" / "images" / "accuracy.png")
