"""Learning in an engine: time and memory on large Parquet files, Spark beside MLlib, and accuracy beside memory."""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import rulegen
from benchmarks import corpus as tables
from benchmarks import workloads
from rulegen.threads import thread_map

DEPTH = 8
PART_ROWS = 1_000_000
DUCKDB_PARTS = (5, 50)
SPARK_PARTS = 5

_FIT_IN_DUCKDB = """
import json, resource, sys, time
from rulegen import warehouse
from rulegen.data import DataOptions
from rulegen.learn.options import parse_options
start, cpu = time.perf_counter(), time.process_time()
with warehouse.open_source(sys.argv[1]) as source:
    model = warehouse.fit(source, DataOptions(), parse_options(algo="cart", max_depth=int(sys.argv[2]))).model
print(json.dumps({
    "seconds": round(time.perf_counter() - start, 1),
    "CPU seconds": round(time.process_time() - cpu, 1),
    "peak MB": int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) // 1024,
    "queries": source.engine.queries,
    "leaves": model.members[0].n_leaves,
}))
"""


def run(corpus: Path) -> Iterator[dict]:
    with tempfile.TemporaryDirectory() as folder:
        yield from duckdb_scaling(Path(folder))
        yield from spark_beside_mllib(Path(folder))
    with warnings.catch_warnings(action="ignore", category=rulegen.DataWarning):
        yield from accuracy(corpus)


def parquet(folder: Path, parts: range) -> Path:
    """A folder with a million rows of the categorical workload for each seed in `parts`."""
    path = folder / f"parts-{parts.start}-{parts.stop}"

    def write(seed):
        features, target = workloads.categorical(PART_ROWS, seed)
        features.assign(y=target).to_parquet(path / f"{seed}.parquet", row_group_size=250_000)

    if not path.exists():
        path.mkdir()
        thread_map(write, parts, None)
    return path


def duckdb_scaling(folder: Path, sizes: tuple[int, ...] = DUCKDB_PARTS) -> Iterator[dict]:
    """Each fit has a process of its own, whose peak memory is then the fit's."""

    def fit(parts: int) -> dict:
        command = [sys.executable, "-c", _FIT_IN_DUCKDB, str(parquet(folder, range(parts))), str(DEPTH)]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    fit(1)  # Compiles the kernels.
    for parts in sizes:
        yield {"table": f"cart to depth {DEPTH} on Parquet, in DuckDB", "rows": parts * PART_ROWS, **fit(parts)}


def spark_beside_mllib(folder: Path, parts: int = SPARK_PARTS) -> Iterator[dict]:
    """From the same Parquet files to a fitted tree, each learner after a small fit that warms the JVM."""
    with _spark(folder) as session:
        training, test = (session.read.parquet(str(parquet(folder, seeds))) for seeds in (range(parts), range(99, 100)))
        for name, fit in ("rulegen", _fit_rulegen), ("MLlib", _fit_mllib):
            fit(test.sample(0.15, seed=0))
            start = time.perf_counter()
            accuracy_on = fit(training)
            seconds = time.perf_counter() - start
            yield {
                "table": f"{parts * PART_ROWS:,} rows to depth {DEPTH} on local Spark",
                "learner": name,
                "seconds": round(seconds, 1),
                "held-out accuracy": round(accuracy_on(test), 4),
            }


def _fit_rulegen(frame):
    model = rulegen.fit(frame, target="y", algo="cart", max_depth=DEPTH)
    return lambda test: model.evaluate(test).accuracy


def _fit_mllib(frame):
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import StringIndexer, VectorAssembler

    indexed = [f"{name}_index" for name in frame.columns]
    stages = [
        StringIndexer(inputCols=frame.columns, outputCols=indexed),
        VectorAssembler(inputCols=indexed[:-1], outputCol="features"),
        DecisionTreeClassifier(labelCol=indexed[-1], maxDepth=DEPTH),
    ]
    model = Pipeline(stages=stages).fit(frame)
    return lambda test: model.transform(test).selectExpr(f"avg(int(prediction = {indexed[-1]}))").first()[0]


@contextmanager
def _spark(folder: Path):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    session = SparkSession.builder.config(map=settings).getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def accuracy(corpus: Path) -> Iterator[dict]:
    """Mean accuracy of `c45`, the algorithm that differs most in an engine, over the classification tables' folds."""
    scores = []
    for entry in tables.entries(corpus).values():
        if entry["task"] == "classification":
            features, target = tables.load(entry, corpus)
            rows, fold = features.assign(**{entry["target"]: target}), tables.folds(target, True)
            scores += thread_map(_accuracies, [(rows[fold != held], rows[fold == held]) for held in range(5)], None)
    in_memory, in_engine = np.round(100 * np.mean(scores, axis=0), 2).tolist()
    yield {"table": "Corpus accuracy, %", "algorithm": "c45", "in memory": in_memory, "in DuckDB": in_engine}


def _accuracies(part):
    import duckdb

    training, test = part
    with duckdb.connect() as connection:
        models = [rulegen.fit(data, algo="c45") for data in (training, connection.from_df(training))]
    return [model.evaluate(test).accuracy for model in models]
