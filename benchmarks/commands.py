"""The commands as whole processes, each beside a script that does the same job with pandas and scikit-learn."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import rulegen
from benchmarks import workloads
from benchmarks.timing import process_time, warm_time

BUYS = Path(__file__).resolve().parents[1] / "datasets" / "buys.csv"

PEER_FIT = """
import pickle, sys, pandas as pd
from sklearn.tree import DecisionTreeClassifier
table = pd.read_csv(sys.argv[1])
x = pd.get_dummies(table.iloc[:, :-1])
with open(sys.argv[2], "wb") as file:
    pickle.dump(DecisionTreeClassifier(min_samples_leaf=20).fit(x, table.iloc[:, -1]), file)
"""
PEER_LOAD = """
import pickle, sys, pandas as pd
with open(sys.argv[1], "rb") as file:
    tree = pickle.load(file)
table = pd.read_csv(sys.argv[2])
answers = tree.predict(pd.get_dummies(table.iloc[:, :-1]).reindex(columns=tree.feature_names_in_, fill_value=0))
"""
PEER_PREDICT = PEER_LOAD + "table.assign(prediction=answers).to_csv(sys.argv[3], index=False)"
PEER_EVALUATE = (
    PEER_LOAD + "from sklearn.metrics import classification_report as report; print(report(table.iloc[:, -1], answers))"
)


def run(corpus: Path) -> Iterator[dict]:
    yield _row(
        "fit buys.csv --algo c45", _ours("fit", BUYS, "--algo", "c45"), "import pandas", _script("import pandas")
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        features, target = workloads.categorical(500_000)
        features.assign(y=target).to_csv(folder / "categorical.csv", index=False)
        yield from _beside_scikit_learn(corpus / "adult.csv", folder)
        yield from _beside_scikit_learn(folder / "categorical.csv", folder)
        yield from _alone(corpus / "adult.csv", folder)
    yield from _in_python(corpus / "adult.csv")


def _beside_scikit_learn(data, folder):
    ours, theirs, scored = folder / "model.json", folder / "model.pickle", folder / "scored.csv"
    jobs = {
        "fit --algo c45 --cv 0": (("fit", data, "--algo", "c45", "--cv", 0, "-o", ours), (PEER_FIT, data, theirs)),
        "predict": (("predict", ours, data, "-o", scored), (PEER_PREDICT, theirs, data, scored)),
        "evaluate": (("evaluate", ours, data), (PEER_EVALUATE, theirs, data)),
    }
    for name, (command, script) in jobs.items():
        yield _row(f"{name} ({data.stem})", _ours(*command), "pandas + scikit-learn", _script(*script))


def _alone(data, folder):
    model = folder / "model.json"
    for algo in ("rules", "c45", "boost"):
        commands = {
            "fit": ("fit", data, "--algo", algo, "-o", model),
            "show": ("show", model),
            "predict --explain": ("predict", model, data, "--explain", "-o", folder / "scored.csv"),
            "report": ("report", model, data, "-o", folder / "report.html"),
        }
        seconds = {name: round(_ours(*command), 2) for name, command in commands.items()}
        yield {"table": f"Commands on {data.stem}, seconds", "algo": algo, **seconds}


def _in_python(data):
    """`Model.predict` from raw values, beside scikit-learn's tree on rows that are one-hot encoded already."""
    from sklearn.tree import DecisionTreeClassifier

    table = pd.read_csv(data)
    encoded = pd.get_dummies(table.iloc[:, :-1]).to_numpy("float32")
    model, peer = rulegen.fit(table, algo="c45"), DecisionTreeClassifier(max_leaf_nodes=500)
    peer.fit(encoded, table.iloc[:, -1])
    rows = table.head(1000).to_dict("records")
    ours = warm_time(lambda: [model.predict(row) for row in rows])
    theirs = warm_time(lambda: [peer.predict(row) for row in encoded[:1000, None]])
    yield {
        "table": "One row at a time, microseconds",
        "rulegen": round(ours * 1e3),
        "scikit-learn": round(theirs * 1e3),
    }


def _ours(*arguments):
    return process_time([sys.executable, "-m", "rulegen", *map(str, arguments)], repeats=3)


def _script(code, *arguments):
    return process_time([sys.executable, "-c", code, *map(str, arguments)], repeats=3)


def _row(command, ours, peer, theirs):
    return {
        "table": "Commands as whole processes, seconds",
        "command": command,
        "rulegen": round(ours, 2),
        "peer": peer,
        "peer's": round(theirs, 2),
        "speed-up": round(theirs / ours, 1),
    }
