"""Cross-validates rulegen on the fixed folds of a folder of tables, through its public API."""

import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

import rulegen
from benchmarks.corpus import entries_for, folds, load
from rulegen.threads import thread_map


def typical(sizes: pd.Series) -> float:
    """The geometric mean, with an empty model counted as one condition."""
    return float(np.exp(np.log(sizes.astype(float).clip(lower=1)).mean()))


@cache
def scores(folder: Path, task: str, algo: str, **options) -> pd.DataFrame:
    """By table, the means over its five folds of the score, the AUC if it has two classes, and the model's size.

    `strict` counts a range with two ends as two conditions, as the peers must.
    """
    means = {}
    for entry in entries_for(folder, task):
        table = pd.concat(load(entry, folder), axis=1)
        fold = folds(table[entry["target"]], task == "classification")
        parts = [(table[fold != held], table[fold == held]) for held in range(5)]
        with warnings.catch_warnings(action="ignore", category=rulegen.DataWarning):
            results = thread_map(partial(_one_fold, task=task, algo=algo, **options), parts, None)
        means[entry["name"]] = {**pd.DataFrame(results).mean(), "rows": len(table)}
    frame = pd.DataFrame.from_dict(means, orient="index")
    return frame.reindex(columns=["score", "auc", "rules", "conditions", "strict", "rows"])


def _one_fold(part: tuple[pd.DataFrame, pd.DataFrame], **options) -> dict:
    train, test = part
    model = rulegen.fit(train, jobs=1, **options)
    truth = test[model.target]
    if model.task == "regression":
        result = {"score": r2_score(truth, model.predict(test))}
    else:  # The tables hold every label as text, and rulegen gives each its own type.
        truth = [model.ast.schema.target.codes.get(label, -1) for label in truth]
        result = {"score": accuracy_score(truth, pd.Index(model.classes).get_indexer(model.predict(test)))}
        if len(model.classes) == 2:
            result["auc"] = roc_auc_score(truth, model.predict_proba(test).iloc[:, 1])
    if model.ast.points or not model.ast.is_ensemble:
        tests = [member.conditions for member in model.ast.members]
        ranges = sum(np.count_nonzero(np.isfinite(test.low) & np.isfinite(test.high)) for test in tests)
        result |= {"rules": model.n_rules, "conditions": model.n_conditions, "strict": model.n_conditions + ranges}
    return result
