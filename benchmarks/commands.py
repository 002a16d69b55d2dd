"""The commands as whole processes, beside pandas and scikit-learn and on unusual shapes; and one row at a time."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import rulegen
from benchmarks import workloads
from benchmarks.shapes import SHAPES
from benchmarks.timing import warm_time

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

# A process starts with its parent's peak memory, so the one that is measured is started by a small one.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(corpus: Path) -> Iterator[dict]:
    adult = corpus / "adult.csv"
    yield from _one_row(adult)  # first, since it also compiles the kernels
    yield _row("fit buys.csv --algo c45", ("fit", BUYS, "--algo", "c45"), "import pandas", ("import pandas",), 3)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        features, target = workloads.categorical(500_000)
        features.assign(y=target).to_csv(folder / "categorical.csv", index=False)
        yield from _beside_scikit_learn(adult, folder, 2)
        yield from _beside_scikit_learn(folder / "categorical.csv", folder, 1)
        yield _every_command("adult", adult, folder)
        for shape, make in SHAPES.items():
            make().to_csv(folder / "shape.csv", index=False)
            options = ("--algo", "id3") if "deep" in shape or "classes" in shape else ()
            if "classes" in shape or "columns" in shape:
                seconds = cost("-m", "rulegen", "compare", folder / "shape.csv").seconds
                yield {"table": "`compare` on hard shapes", "shape": shape, "seconds": seconds}
            yield _every_command(f"{shape} (id3)" if options else shape, folder / "shape.csv", folder, *options)


def _beside_scikit_learn(data, folder, repeats):
    ours, theirs, scored = folder / "model.json", folder / "model.pickle", folder / "scored.csv"
    jobs = {
        "fit --algo c45 --cv 0": (("fit", data, "--algo", "c45", "--cv", 0, "-o", ours), (PEER_FIT, data, theirs)),
        "predict": (("predict", ours, data, "-o", scored), (PEER_PREDICT, theirs, data, scored)),
        "evaluate": (("evaluate", ours, data), (PEER_EVALUATE, theirs, data)),
    }
    for name, (command, script) in jobs.items():
        yield _row(f"{name} ({data.stem})", command, "pandas + scikit-learn", script, repeats)


def _row(name, command, peer, script, repeats):
    ours = min(cost("-m", "rulegen", *command) for _ in range(repeats))
    theirs = min(cost("-c", *script) for _ in range(repeats))
    return {
        "table": "Commands as whole processes",
        "command": name,
        "seconds": ours.seconds,
        "peak MB": round(ours.megabytes),
        "peer": peer,
        "its seconds": theirs.seconds,
        "its peak MB": round(theirs.megabytes),
        "speed-up": theirs.seconds / ours.seconds,
    }


def _every_command(shape, data, folder, *options):
    model = folder / "model.json"
    commands = {
        "fit": ("fit", data, *options, "-o", model),
        "show": ("show", model),
        "predict --proba --explain": ("predict", model, data, "--proba", "--explain", "-o", folder / "scored.csv"),
        "evaluate": ("evaluate", model, data),
        "report": ("report", model, data, "-o", folder / "report.html"),
        "plot": ("plot", model, "-o", folder / "tree.svg"),
    }
    costs = {name: cost("-m", "rulegen", *command) for name, command in commands.items()}
    return {
        "table": "Commands by shape, seconds (fit and report cross-validate)",
        "shape": shape,
        **{name: cost.seconds for name, cost in costs.items()},
        "peak MB": round(max(cost.megabytes for cost in costs.values())),
    }


def cost(*arguments, cwd=None):
    """The time and peak memory of one run of Python with these arguments."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # An installed copy has bytecode, as the peers do.
    command = [sys.executable, "-c", MEASURE, *map(str, arguments)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment, cwd=cwd)
    return Cost(*map(float, done.stdout.split()))


def _one_row(data):
    """rulegen from raw values in a dict, beside scikit-learn on a row that is one-hot encoded already."""
    table = pd.read_csv(data, nrows=10_000)
    encoded = pd.get_dummies(table.iloc[:, :-1]).to_numpy("float32")
    rows, vectors = table.head(100).to_dict("records"), encoded[:100, None]
    peers = {
        "rules": DecisionTreeClassifier(max_leaf_nodes=20),
        "c45": DecisionTreeClassifier(max_leaf_nodes=200),
        "forest": RandomForestClassifier(),
    }
    for algo, peer in peers.items():
        model, peer = rulegen.fit(table, algo=algo), peer.fit(encoded, table.iloc[:, -1])
        calls = {
            "predict": (model.predict, rows),
            "scikit-learn's predict": (peer.predict, vectors),
            "predict_proba": (model.predict_proba, rows),
            "scikit-learn's predict_proba": (peer.predict_proba, vectors),
            "explain": (model.explain, rows),
        }
        times = {name: _microseconds(*call) for name, call in calls.items()}
        yield {"table": "One row of adult at a time, microseconds", "algo": algo, **times}


def _microseconds(call, rows):
    return round(1e6 * warm_time(lambda: list(map(call, rows)), budget=0.3) / len(rows))
