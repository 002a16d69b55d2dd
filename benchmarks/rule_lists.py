"""Rule lists beside the peers: wins and losses by table, small budgets, and speed.

`python -m benchmarks.rule_lists CORPUS` draws docs/images/accuracy.png.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import rulegen
from benchmarks import workloads
from benchmarks.corpus import collections, entries_for, folds, load, peer_scores
from benchmarks.held_out import scores, typical
from benchmarks.peers import c50_seconds
from benchmarks.timing import best_time, warm_time

SIMPLICITIES = (2.0, 1.0, 0.6)
TIE = 0.5
"""A difference of fewer points of accuracy than this counts as a tie."""


def run(corpus: Path) -> Iterator[dict]:
    yield from wins(corpus)
    yield from budgets(corpus)
    yield from speed(corpus)


def wins(corpus: Path) -> Iterator[dict]:
    for folder in collections(corpus):
        ours = scores(folder, "classification", "rules")
        for peer in "c50-rules", "jrip", "sklearn-forest":
            lead = 100 * (ours.score - peer_scores(folder).loc[peer].score).dropna()
            yield {
                "table": "Rule lists: tables won and lost",
                "tables": folder.name,
                "peer": peer,
                "wins": int((lead >= TIE).sum()),
                "ties": int((lead.abs() < TIE).sum()),
                "losses": int((lead <= -TIE).sum()),
                "worst loss, points": f"{-lead.min():.1f} ({lead.idxmin()})",
            }


def budgets(corpus: Path) -> Iterator[dict]:
    for task, measure in (("classification", "accuracy"), ("regression", "R²")):
        for rules in (5, 10):
            tree = np.mean([_tree_score(entry, corpus, rules) for entry in entries_for(corpus, task)])
            yield {
                "table": "Rule lists: --max-rules beside a best-first tree",
                "mean": measure,
                "rules or leaves": rules,
                "rulegen": round(scores(corpus, task, "rules", max_rules=rules).score.mean(), 4),
                "scikit-learn": round(tree, 4),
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

    tables = {entry["name"]: pd.concat(load(entry, corpus), axis=1) for entry in entries_for(corpus, "classification")}
    small = {name: warm_time(partial(rulegen.fit, table), 1) for name, table in tables.items() if len(table) <= 1000}
    slowest = max(small, key=small.get)
    yield row(f"slowest up to 1,000 rows: {slowest}", tables[slowest], small[slowest], peer=False)
    for name in ("adult", "letter"):
        yield row(name, tables[name], warm_time(partial(rulegen.fit, tables[name]), 3))
    for workload in (workloads.categorical, workloads.numeric):
        for rows in (10_000, 100_000, 1_000_000):
            table = pd.concat(workload(rows), axis=1)
            yield row(workload.__name__, table, best_time(partial(rulegen.fit, table), 2), peer=rows == 10_000)


def draw(corpus: Path, image: Path) -> None:
    """Mean accuracy against the typical number of conditions, with a panel for each collection of tables."""
    from matplotlib.figure import Figure

    folders = collections(corpus)
    figure = Figure(figsize=(4.8 * len(folders), 3.8), dpi=150, layout="constrained")
    for axes, folder in zip(figure.subplots(ncols=len(folders), squeeze=False)[0], folders, strict=True):
        _draw_panel(axes, folder)
    figure.savefig(image)


def _draw_panel(axes, folder: Path) -> None:
    blue, grey = "#0b62b8", "#555555"

    def point(results, size="strict"):
        return typical(results[size]), 100 * results.score.mean()

    def label(name, at, offset, colour, **style):
        axes.annotate(name, at, offset, textcoords="offset points", color=colour, **{"size": 9} | style)

    default = scores(folder, "classification", "rules")
    dial = {x: scores(folder, "classification", "rules", simplicity=x) if x != 1 else default for x in SIMPLICITIES}
    axes.plot(*zip(*map(point, dial.values()), strict=True), "o-", color=blue, markersize=4)
    for x, offset, side in (SIMPLICITIES[0], (-5, -2), "right"), (SIMPLICITIES[-1], (6, -2), "left"):
        label(f"--simplicity {x:g}", point(dial[x]), offset, blue, size=7, ha=side)
    for algo in "rules", "scorecard":
        axes.plot(*(at := point(scores(folder, "classification", algo))), "o", color=blue, markersize=8)
        label(algo, at, (0, 9), blue, ha="center", weight="bold")
    peers = peer_scores(folder)
    for peer, name in ("jrip", "RIPPER"), ("c50-rules", "C5.0 rules"):
        axes.plot(*(at := point(peers.loc[peer].loc[default.index], "conditions")), "s", color=grey)
        label(name, at, (0, -14), grey, ha="center")
    level = 100 * peers.loc["sklearn-forest"].loc[default.index].score.mean()
    axes.axhline(level, color=grey, linestyle=":", linewidth=1)
    axes.annotate(
        "scikit-learn's forest", (0.02, level), (0, 3), axes.get_yaxis_transform(), "offset points", color=grey, size=9
    )
    axes.set(xscale="log", xlim=(2.5, 70), xlabel="Conditions (geometric mean)", ylabel="Mean held-out accuracy, %")
    axes.set_xticks([5, 10, 20, 40], ["5", "10", "20", "40"])
    axes.minorticks_off()
    middle = np.mean(axes.get_ylim())
    axes.set_ylim(middle - 2.4, middle + 2.4)  # One scale for all panels, so that none magnifies noise.
    axes.set_title(f"{len(default)} {folder.name} tables", loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def _tree_score(entry: dict, corpus: Path, leaves: int) -> float:
    """scikit-learn's best-first tree, on one-hot columns."""
    features, y = load(entry, corpus)
    classifies = entry["task"] == "classification"
    x = pd.get_dummies(features, dtype=np.float32, sparse=len(entry["categorical"]) == features.shape[1])
    x = x.sparse.to_coo().tocsr() if hasattr(x, "sparse") else x.to_numpy(np.float32)
    fold, results = folds(y, classifies), []
    for held in range(5):
        tree = (DecisionTreeClassifier if classifies else DecisionTreeRegressor)(max_leaf_nodes=leaves, random_state=0)
        tree.fit(x[fold != held], y[fold != held])
        results.append(tree.score(x[fold == held], y[fold == held]))
    return float(np.mean(results))


if __name__ == "__main__":
    draw(Path(sys.argv[1]), Path(__file__).parents[1] / "docs" / "images" / "accuracy.png")
