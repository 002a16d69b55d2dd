"""The other learners, each timed warm on data already in its own form. One that is not installed gives None."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import corpus as tables
from benchmarks import workloads
from benchmarks.timing import best_time

WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))

_J48 = """
public class Time {
    public static void main(String[] args) throws Exception {
        var data = new weka.core.Instances(new java.io.BufferedReader(new java.io.FileReader(args[0])));
        data.setClassIndex(data.numAttributes() - 1);
        new weka.classifiers.trees.J48().buildClassifier(new weka.core.Instances(data, 0, 20000));
        long start = System.nanoTime();
        new weka.classifiers.trees.J48().buildClassifier(data);
        System.out.println((System.nanoTime() - start) / 1e9);
    }
}
"""
_C50 = """
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
library(C50)
rules <- commandArgs(TRUE)[2] == "True"
cat(system.time(C5.0(data[-ncol(data)], data[[ncol(data)]], rules = rules))[["elapsed"]])
"""


def speed_tables(corpus):
    """The three tables of the speed targets, as (name, features, target)."""
    yield "adult", *tables.load(tables.entries(corpus)["adult"], corpus)
    yield "categorical 500k", *workloads.categorical(500_000)
    yield "numeric 200k", *workloads.numeric(200_000)


def as_codes(features):
    """Categories as numbers in one float32 array, which is scikit-learn's quickest input."""
    columns = (
        column if column.dtype.kind in "fi" else column.astype("category").cat.codes for _, column in features.items()
    )
    return np.column_stack(list(columns)).astype(np.float32)


def ydf_seconds(learner, features, target, ready=True, **options):
    """From arrays of bytes and numbers, which are its quickest input, or else from the DataFrame."""
    import ydf

    ydf.verbose(0)
    data = features.assign(y=target)
    if ready:
        data = {name: c.to_numpy() if c.dtype.kind in "fi" else c.astype(str).to_numpy("S") for name, c in data.items()}
    return best_time(lambda: getattr(ydf, learner)(label="y", **options).train(data), budget=2)


def j48_seconds(features, target, limit=60):
    if not (WEKA.exists() and shutil.which("java")):
        return None
    table = _plainly_named(features, target)
    kinds = ("numeric" if c.dtype.kind in "fi" else "{" + ",".join(c.dropna().unique()) + "}" for _, c in table.items())
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in zip(table, kinds, strict=True))
    arff = f"@relation t\n{header}@data\n" + table.to_csv(header=False, index=False, na_rep="?")
    return _seconds(["java", "-Xmx8g", "-cp", WEKA, "Time.java", "t.arff"], {"Time.java": _J48, "t.arff": arff}, limit)


def c50_seconds(features, target, limit=60, rules=False):
    if not shutil.which("Rscript"):
        return None
    files = {"time.R": _C50, "t.csv": _plainly_named(features, target).to_csv(index=False)}
    return _seconds(["Rscript", "time.R", "t.csv", str(rules)], files, limit)


def _plainly_named(features, target):
    def plain(column):
        codes = pd.Series(pd.factorize(column)[0])
        return column if column.dtype.kind in "fi" else ("v" + codes.astype(str)).where(codes >= 0)

    return pd.DataFrame({f"c{i}": plain(c) for i, c in enumerate([*(c for _, c in features.items()), target])})


def _seconds(command, files, limit):
    """The number that the command prints, or infinity if it runs past the limit."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        try:
            return float(subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=limit).stdout)
        except subprocess.TimeoutExpired:
            return float("inf")
