"""Every algorithm on tables of unusual shapes, beside scikit-learn's trees, LightGBM and C5.0."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import rulegen
from benchmarks import workloads
from benchmarks.peers import as_codes, c50_seconds
from benchmarks.timing import best_time, peak_megabytes

TREES = 10
LEARNERS = {
    "c45": {},
    "id3": {},
    "cart": {"prune": "none"},
    "rules": {},
    "oblique": {},
    "linear-tree": {},
    "forest": {"trees": TREES},
    "extra-trees": {"trees": TREES},
    "boost": {"trees": TREES},
}
PEERS = {
    "scikit-learn tree": DecisionTreeClassifier,
    "scikit-learn forest": lambda: RandomForestClassifier(TREES, n_jobs=-1),
    "scikit-learn extra-trees": lambda: ExtraTreesClassifier(TREES, n_jobs=-1),
}


def mixed(rows, columns=10, levels=12, classes=3, gaps=0.0, dtype="category"):
    """Half numbers and half categories; the class follows the first two of each, with noise."""
    rng, table, signal = np.random.default_rng(0), {}, 0
    names = [f"v{level}" for level in range(levels)]
    for i in range(columns // 2):
        codes, numbers = rng.integers(levels, size=rows), rng.normal(size=rows).round(3)
        signal += (rng.normal(size=levels)[codes] + numbers) * (i < 2)
        table[f"c{i}"] = pd.Series(pd.Categorical.from_codes(np.where(rng.random(rows) < gaps, -1, codes), names))
        table[f"c{i}"] = table[f"c{i}"].astype(dtype)
        table[f"x{i}"] = np.where(rng.random(rows) < gaps, np.nan, numbers)
    labels = pd.qcut(signal + rng.normal(size=rows) / classes, classes, labels=[f"k{k}" for k in range(classes)])
    return pd.DataFrame(table).assign(y=labels)


SHAPES = {
    "100 rows": lambda: mixed(100),
    "2,000 columns, 2,000 rows": lambda: mixed(2000, columns=2000),
    "100,000 levels, 300,000 rows": lambda: mixed(300_000, columns=4, levels=100_000),
    "500 classes, 10,000 rows": lambda: mixed(10_000, classes=500),
    "60% missing, 50,000 rows": lambda: mixed(50_000, gaps=0.6),
    "5,000 levels deep": lambda: pd.DataFrame({"x": np.arange(5000) / 2, "y": list("ab") * 2500}),
    "plain strings, 50,000 rows": lambda: mixed(50_000, dtype=object),
}


def run(corpus):
    for algo, options in LEARNERS.items():
        rulegen.fit(mixed(3000), algo=algo, **options)
    for shape, make in SHAPES.items():
        yield {"table": f"Fitting unusual shapes (seconds; ensembles of {TREES})", "shape": shape, **_fit_all(make())}
    for algo in "c45", "cart", "rules", "forest", "boost":
        row = {"table": "Ten times the rows of the categorical workload", "algo": algo}
        for rows in 500_000, 5_000_000:
            features, target = workloads.categorical(rows)
            row |= _measured(features.assign(y=target.astype("category")), algo)
        yield row


def _fit_all(table):
    features, labels = table.drop(columns="y"), table.y.factorize()[0]
    fits = {algo: lambda a=algo: rulegen.fit(table, algo=a, triage=False, **LEARNERS[a]) for algo in LEARNERS}
    fits |= {name: lambda make=make: make().fit(as_codes(features), labels) for name, make in PEERS.items()}
    categories = dict.fromkeys(features.select_dtypes(exclude="number"), "category")
    fits["LightGBM"] = lambda: LGBMClassifier(n_estimators=TREES, verbose=-1).fit(features.astype(categories), labels)
    seconds = {name: best_time(fit, repeats=5, budget=0.5) for name, fit in fits.items()}
    return seconds | {"C5.0 tree": c50_seconds(features, table.y, limit=15)}


def _measured(table, algo):
    def fit():
        rulegen.fit(table, algo=algo, **LEARNERS[algo])

    return {f"{len(table):,} rows (s)": best_time(fit, budget=1), f"{len(table):,} rows (MB)": peak_megabytes(fit)}
