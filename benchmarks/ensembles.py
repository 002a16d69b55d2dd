"""Forests and boosting: fitting and prediction, and a large forest's size on disk and in memory."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

import rulegen
from benchmarks.peers import as_codes, speed_tables, ydf_seconds
from benchmarks.timing import best_time, peak_megabytes, warm_time
from rulegen.threads import thread_count

FORESTS = {"forest": RandomForestClassifier, "extra-trees": ExtraTreesClassifier}


def run(corpus):
    for name, features, target in speed_tables(corpus):
        table, trees = features.assign(y=target), 100 if name == "adult" else 10
        for algo, peer in FORESTS.items():
            yield _forest(name, table, algo, peer(trees, n_jobs=-1))
        yield _boost(name, table)
        if name == "adult":
            yield from _storage(table)


def _times(table, **options):
    """Our model, and the seconds to fit it and to predict every row."""
    model = rulegen.fit(table, **options)
    fit = best_time(partial(rulegen.fit, table, **options), budget=2)
    return model, fit, warm_time(partial(model.predict, table), budget=1)


def _forest(name, table, algo, peer):
    features, trees = table.drop(columns="y"), peer.n_estimators
    codes, labels = as_codes(features), table.y.factorize()[0]
    _, fit, predict = _times(table, algo=algo, trees=trees)
    _, full_fit, full_predict = _times(table, algo=algo, trees=trees, min_split=2)
    unlimited = {"max_depth": -1, "min_examples": 1, "compute_oob_performances": False}
    return {
        "table": "Forests (seconds)",
        "data": f"{name}, {trees} trees",
        "algo": algo,
        "fit": fit,
        "fit, --min-split 2": full_fit,
        "scikit-learn fit": best_time(lambda: peer.fit(codes, labels), budget=2),
        "YDF fit": ydf_seconds("RandomForestLearner", features, table.y, num_trees=trees, **unlimited)
        if algo == "forest"
        else None,
        "predict": predict,
        "predict, --min-split 2": full_predict,
        "scikit-learn predict, from the frame": best_time(lambda: peer.predict(as_codes(features)), budget=1),
        "from a ready array": best_time(lambda: peer.predict(codes), budget=1),
    }


def _boost(name, table):
    model, fit, predict = _times(table, algo="boost")
    features, labels = table.drop(columns="y"), table.y.factorize()[0]
    rounds = len(model.ast.members) // (len(model.classes) if len(model.classes) > 2 else 1)
    options = {"n_estimators": rounds, "n_jobs": thread_count(None), "verbose": -1}
    peer, halved = LGBMClassifier(**options), LGBMClassifier(subsample=0.5, subsample_freq=1, **options)
    return {
        "table": "Boosting (seconds)",
        "data": f"{name}, {rounds} rounds",
        "fit": fit,
        "LightGBM fit": best_time(lambda: peer.fit(features, labels), budget=2),
        "LightGBM fit, half the rows a tree": best_time(lambda: halved.fit(features, labels), budget=2),
        "predict": predict,
        "LightGBM predict": best_time(lambda: peer.predict(features), budget=1),
    }


def _storage(table):
    model = rulegen.fit(table, algo="forest", min_split=2)
    peer = RandomForestClassifier(n_jobs=-1).fit(as_codes(table.drop(columns="y")), table.y)
    title = "100 full-depth trees on adult"
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "model.json"), Path(folder, "model.pickle")
        yield {
            "table": title,
            "model": "rulegen",
            "save (s)": best_time(lambda: model.save(ours), budget=1),
            "load (s)": best_time(lambda: rulegen.load(ours), budget=1),
            "export to Python (s)": best_time(lambda: model.export("python"), budget=1),
            "file (MB)": ours.stat().st_size / 1e6,
            "memory (MB)": len(pickle.dumps(model)) / 1e6,
            "peak in fitting (MB)": peak_megabytes(lambda: rulegen.fit(table, algo="forest", min_split=2)),
        }
        yield {
            "table": title,
            "model": "scikit-learn, pickled",
            "save (s)": best_time(lambda: theirs.write_bytes(pickle.dumps(peer)), budget=1),
            "load (s)": best_time(lambda: pickle.loads(theirs.read_bytes()), budget=1),
            "file (MB)": theirs.stat().st_size / 1e6,
            "memory (MB)": theirs.stat().st_size / 1e6,
        }
