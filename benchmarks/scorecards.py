"""Scorecards beside other additive models: their ranking of risk, their size, and their time to fit."""

from functools import partial

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

import rulegen
from benchmarks import workloads
from benchmarks.corpus import collections, entries, load
from benchmarks.held_out import scores, typical
from benchmarks.timing import warm_time


def run(corpus):
    for folder in collections(corpus):
        if (file := folder / "additive-peers.csv").exists():
            yield from _ranking(folder, pd.read_csv(file, index_col=["peer", "table"]))
    tables = {name: load(entries(corpus)[name], corpus) for name in ("credit-g", "telco-churn", "adult")}
    for name, (features, target) in (tables | {"numeric 200k": workloads.numeric(200_000)}).items():
        yield {
            "table": "Scorecards: seconds to fit",
            "data": name,
            "rulegen": warm_time(partial(rulegen.fit, features, target, algo="scorecard"), 3),
            "optbinning": warm_time(partial(_optbinning, features, target), 3),
        }


def _ranking(folder, peers):
    names = peers.index.unique("table")
    ours = {algo: scores(folder, "classification", algo).loc[names] for algo in ("scorecard", "rules", "boost")}
    theirs = {peer: peers.loc[peer].rename(columns={"accuracy": "score"}) for peer in peers.index.unique("peer")}
    for learner, results in (ours | theirs).items():
        yield {
            "table": f"Scorecards: the {len(names)} {folder.name} tables of two classes",
            "learner": learner,
            "accuracy (%)": 100 * results.score.mean(),
            "AUC": results.auc.mean(),
            "conditions": typical(results.conditions),
        }


def _optbinning(features, target):
    categories = list(features.select_dtypes("category"))
    binning = BinningProcess(list(features), categorical_variables=categories)
    Scorecard(binning, LogisticRegression()).fit(
        features.astype(dict.fromkeys(categories, object)), target.factorize()[0]
    )
