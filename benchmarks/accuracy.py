"""Every algorithm with its defaults on the corpus and the field tables, beside the peers' scores on the same folds."""

import pandas as pd

from benchmarks.corpus import collections, entries_for, peer_scores
from benchmarks.held_out import scores, typical
from rulegen.learn.registry import LEARNERS

PEERS = ("c50-rules", "jrip", "sklearn-tree", "j48", "c50-tree", "c50-boost", "sklearn-forest", "lightgbm")


def run(corpus):
    for folder in collections(corpus):
        for algo, learner in LEARNERS.items():
            numbers = scores(folder, "regression", algo).score if learner.regression else pd.Series(dtype=float)
            yield _summary(folder, algo, scores(folder, "classification", algo), numbers)
        classes, numbers = ([e["name"] for e in entries_for(folder, task)] for task in ("classification", "regression"))
        for peer in PEERS:
            theirs = peer_scores(folder).loc[peer]
            yield _summary(folder, peer, theirs.loc[classes], theirs.score.reindex(numbers))


def _summary(folder, learner, classes, numbers):
    return {
        "table": f"Accuracy on the {folder.name} tables",
        "learner": learner,
        "accuracy (%)": f"{100 * classes.score.mean():.1f}",
        "rules or leaves": typical(classes.rules),
        "conditions": typical(classes.conditions),
        "AUC, two classes": classes.auc.mean() if "auc" in classes else None,
        "R²": numbers.mean(),
    }
