"""Reading and typing a CSV file, and typing a frame."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import corpus as tables
from benchmarks import workloads
from benchmarks.shapes import mixed
from benchmarks.timing import warm_time
from rulegen.data import DataOptions, encode, prepare, read_table

ROWS = 1_000_000


def run(corpus):
    adult = pd.concat(tables.load(tables.entries(corpus)["adult"], corpus), axis=1)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        resampled = adult.sample(ROWS, replace=True, random_state=0, ignore_index=True)
        yield _csv_file(path, "adult, resampled", resampled.head(ROWS // 10))
        yield _csv_file(path, "adult, resampled", resampled)
        yield _csv_file(path, "adult, resampled", resampled, copies=10)
        for workload in workloads.categorical, workloads.numeric:
            features, y = workload(ROWS)
            yield _csv_file(path, workload.__name__, features.round(4).assign(y=y))
    yield _frame("adult", adult)
    yield _frame("categorical", pd.concat(workloads.categorical(500_000), axis=1))
    yield _frame("mixed", mixed(100))
    yield _frame("mixed", mixed(2_000, columns=2_000))
    yield _frame("mixed, plain strings", mixed(50_000, dtype=object))


def _typed(source):
    return prepare(read_table(source), DataOptions())


def _csv_file(path, name, frame, copies=1):
    lines = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(frame), lines, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
    with open(path, "wb") as stream:
        stream.writelines([",".join(frame.columns).encode() + b"\n", *[lines.getvalue()] * copies])
    ours = warm_time(lambda: _typed(path), repeats=3, budget=3)
    theirs = warm_time(lambda: pd.read_csv(path), repeats=3, budget=3)
    return {
        "table": "Reading and typing a CSV file",
        "data": name,
        "rows": len(frame) * copies,
        "rulegen (s)": ours,
        "pandas.read_csv (s)": theirs,
        "times faster": theirs / ours,
    }


def _frame(name, frame):
    schema = _typed(frame).schema
    every = range(len(schema.features))
    return {
        "table": "Typing a frame",
        "data": name,
        "rows": len(frame),
        "columns": frame.shape[1],
        "to fit (ms)": 1e3 * warm_time(lambda: _typed(frame)),
        "to predict (ms)": 1e3 * warm_time(lambda: encode(read_table(frame), schema, every)),
    }
