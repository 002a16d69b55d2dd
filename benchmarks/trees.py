"""Single trees: fitting, memory and prediction."""

from functools import partial

from sklearn.tree import DecisionTreeClassifier

import rulegen
from benchmarks.peers import as_codes, c50_seconds, j48_seconds, speed_tables, ydf_seconds
from benchmarks.timing import best_time, peak_megabytes, warm_time

OURS = {"c45": {"algo": "c45"}, "cart": {"algo": "cart", "prune": "none"}}


def run(corpus):
    for name, features, target in speed_tables(corpus):
        yield from _on_table(name, features, target)


def _on_table(name, features, target):
    table, codes, labels, tree = (
        features.assign(y=target),
        as_codes(features),
        target.factorize()[0],
        DecisionTreeClassifier(),
    )
    fits = {algo: partial(rulegen.fit, table, **options) for algo, options in OURS.items()}
    ours = {algo: warm_time(fit, repeats=15, budget=3) for algo, fit in fits.items()}
    ready = {
        "scikit-learn": best_time(lambda: tree.fit(codes, labels), budget=2),
        "YDF": ydf_seconds("CartLearner", features, target),
        "J48": j48_seconds(features, target, limit=25),
        "C5.0": c50_seconds(features, target, limit=25),
    }
    # What a user with a DataFrame waits for. J48 and C5.0 cannot take one, so they keep their head start.
    framed = ready | {
        "scikit-learn": ready["scikit-learn"] + best_time(lambda: (as_codes(features), target.factorize())),
        "YDF": ydf_seconds("CartLearner", features, target, ready=False),
    }
    for start, peers in ("the frame", framed), ("ready arrays", ready):
        fastest = min(seconds for seconds in peers.values() if seconds)
        speedups = {f"{algo} speed-up": fastest / seconds for algo, seconds in ours.items()}
        yield {
            "table": "Fitting one tree (seconds)",
            "data": name,
            "peers start from": start,
            **ours,
            **peers,
            **speedups,
        }
    peaks = {algo: peak_megabytes(fit) / (features.size * 8e-6) for algo, fit in fits.items()}
    yield {"table": "Peak extra memory in fitting, over the table as float64", "data": name, **peaks}
    yield {
        "table": "Predicting every row with one tree (seconds)",
        "data": name,
        **{algo: warm_time(partial(fit().predict, features)) for algo, fit in fits.items()},
        "scikit-learn, from the frame": warm_time(lambda: tree.predict(as_codes(features))),
        "scikit-learn, from a ready array": warm_time(lambda: tree.predict(codes)),
    }
