"""Reading and typing a CSV file."""

import tempfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import workloads
from benchmarks.timing import warm_time
from rulegen.data import DataOptions, prepare, read_table

ROWS = (100_000, 1_000_000)


def run(corpus):
    with tempfile.TemporaryDirectory() as scratch:
        yield from _csv_files(corpus, Path(scratch, "table.csv"))


def _tables(corpus, rows):
    adult = pd.read_csv(corpus / "adult.csv", keep_default_na=False)
    yield "adult, resampled", adult.sample(rows, replace=True, random_state=0, ignore_index=True)
    for name, workload in (("categorical", workloads.categorical), ("numeric", workloads.numeric)):
        features, y = workload(rows)
        yield name, features.round(4).assign(y=y)


def _csv_files(corpus, path):
    for rows in ROWS:
        for name, frame in _tables(corpus, rows):
            with open(path, "wb") as stream:
                stream.write(",".join(frame.columns).encode() + b"\n")
                plain = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
                pyarrow.csv.write_csv(pa.table(frame), stream, plain)
            ours = warm_time(lambda: prepare(read_table(path), DataOptions()), repeats=3)
            theirs = warm_time(lambda: pd.read_csv(path), repeats=3)
            yield {
                "table": "Reading and typing a CSV file",
                "data": name,
                "rows": rows,
                "rulegen (s)": ours,
                "pandas.read_csv (s)": theirs,
                "times faster": theirs / ours,
            }
