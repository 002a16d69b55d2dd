"""Exported code beside m2cgen's, c50py's and orbital's, for models with as many leaves; and a very large forest.

rulegen's exports take raw rows. The peers need numbers, so m2cgen is timed twice: on vectors that are ready, and from
the same raw rows, with the plainest one-hot encoding written out before it. Needs `pip install m2cgen c50py orbital`.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import rulegen
from benchmarks import workloads
from benchmarks.corpus import load
from benchmarks.timing import best_time, warm_time
from rulegen.export.inputs import inputs_of
from rulegen.export.targets import load_target
from rulegen.verify.answers import Case, Reference
from rulegen.verify.runners.programs import Program

SIZES = {"tree": (1, 200), "large tree": (1, 2000), "forest": (20, 200)}
"""Trees, and leaves in each."""

_MADE = 0x4D414445
"""The mark that `model_empty_row()` puts in the last field of a C row."""

ROWS, SQL_ROWS = 10_000, 100_000
"""Enough rows that the processor cannot learn their branches by heart."""

C50PY_ROWS = 3_000
"""It learns in pure Python, so its tree is grown on a sample."""

FOREST_ROWS = 1_000
"""Few, since the very large forest is there to time its compilation."""

C_TIMER = """
    best = 1e9;
    for (int repeat = 0; repeat < 15; repeat++) {{
        clock_t start = clock();
        for (int i = 0; i < {rows}; i++) {{ {body} }}
        double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
        if (seconds < best) best = seconds;
    }}
    printf("%g ", best);
"""


def run(corpus: Path) -> Iterator[dict]:
    sys.setrecursionlimit(20_000)  # The peers recurse on their trees.
    entry = next(entry for entry in json.loads((corpus / "index.json").read_text()) if entry["name"] == "adult")
    features, target = load(entry, corpus)
    complete = features.notna().all(axis=1)  # The peers' exports cannot take gaps.
    tables = {"adult": (features[complete], target[complete]), "numeric": workloads.numeric(40_000)}
    tables = {name: (_plain(x), y.reset_index(drop=True)) for name, (x, y) in tables.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, (x, y) in tables.items():
            yield from code_speed(name, x, y)
        yield from sql_speed(tables)
        yield from large_forest(corpus)


def code_speed(name, x, y):
    import m2cgen

    rows = x.sample(ROWS, random_state=0).to_dict("records")
    columns = [(column, level) for column in x for level in (sorted(set(x[column])) if _is_text(x[column]) else [None])]
    encoded = pd.DataFrame(
        {f"f{at}": x[c] if v is None else x[c] == v for at, (c, v) in enumerate(columns)}, dtype=float
    )
    for size, (trees, leaves) in SIZES.items():
        model, peer = _ours(x, y, trees, leaves), _sklearn(trees, leaves).fit(encoded.to_numpy(), y)
        for language, timer in (("python", _python_times), ("c", _c_times)):
            code, peer_code = model.export(language), getattr(m2cgen, f"export_to_{language}")(peer)
            ours, ready, raw = (seconds / ROWS * 1e6 for seconds in timer(model, code, peer_code, rows, columns))
            yield {
                "table": "Exported code, µs a row",
                "case": f"{name}, {size}, {language}",
                "rulegen": round(ours, 3),
                "m2cgen, raw rows": round(raw, 3),
                "m2cgen, ready vectors": round(ready, 3),
                "rulegen KB": len(code) // 1000,
                "m2cgen KB": len(peer_code) // 1000,
            }


def sql_speed(tables):
    import duckdb
    import psycopg

    from tests.servers import postgres_server

    with postgres_server() as url, psycopg.connect(url, autocommit=True) as postgres, duckdb.connect() as duck:
        postgres.execute("SET max_parallel_workers_per_gather = 0; SET jit = off")
        duck.execute("SET threads = 1")
        for name, (x, y) in tables.items():
            many = x.sample(SQL_ROWS, replace=True, random_state=0)
            duck.from_df(many).create(name)
            types = ", ".join(f"{column} {'text' if _is_text(x[column]) else 'float8'}" for column in x)
            postgres.execute(f'CREATE TABLE "{name}" ({types})')
            with postgres.cursor().copy(f'COPY "{name}" FROM STDIN (FORMAT csv)') as copy:
                copy.write(many.to_csv(index=False, header=False))
            postgres.execute(f'VACUUM ANALYZE "{name}"')
            for size, model, peer, write in _sql_peers(name, x, y):
                for dialect, engine in (("duckdb", duck), ("postgres", postgres)):
                    ours, portable = (model.export("sql", dialect=d, table=name) for d in (dialect, "portable"))
                    plain = model.export(dialect, table=name, plain=True)
                    queries = {
                        "rulegen, plain": (plain, "prediction"),
                        "rulegen": (ours, "prediction"),
                        "rulegen, portable": (portable, "prediction"),
                        "peer's time": write(dialect),
                    }
                    # They take turns, so that a slow spell of the machine does not fall on one alone.
                    turns = [{tool: _query_time(engine, *query) for tool, query in queries.items()} for _ in range(2)]
                    yield {
                        "table": f"Exported SQL, seconds for {SQL_ROWS:,} rows on one thread",
                        "case": f"{name}, {size}, {dialect}",
                        **pd.DataFrame(turns).min(),
                        "peer": peer,
                    }


def large_forest(corpus):
    from rulegen.data import plain_rows, read_table

    model = rulegen.fit(corpus / "adult.csv", algo="forest", trees=100, min_split=2)
    rows = plain_rows(read_table(corpus / "adult.csv"), model.ast.schema, model.ast.used)[:FOREST_ROWS]
    judge = Reference(model.ast)
    for language in ("python", "javascript", "c", "java", "go", "rust"):
        program, start = Program(load_target(language)), time.perf_counter()
        case = Case(model.ast, model.export(language), program.adapt(model.ast, rows))
        exported = time.perf_counter()
        (answers,) = program.run([case])
        yield {
            "table": f"An unpruned forest on adult, with {model.n_rules:,} leaves",
            "language": language,
            "export s": round(exported - start, 1),
            "MB": round(len(case.code) / 1e6, 1),
            f"compile and run {FOREST_ROWS:,} rows s": round(time.perf_counter() - exported, 1),
            "rows that differ": FOREST_ROWS - sum(map(judge.agrees, judge.answers(case.rows), answers)),
        }


def _is_text(column):
    return column.dtype != float


def _plain(x):
    """Names and types that every peer takes."""
    columns = {name.replace("-", "_"): x[name].astype(str if x[name].dtype == "category" else float) for name in x}
    return pd.DataFrame(columns).reset_index(drop=True)


def _ours(x, y, trees, leaves):
    options = {"algo": "forest", "trees": trees} if trees > 1 else {"algo": "cart", "prune": "none"}
    return rulegen.fit(x.assign(y=y), max_rules=leaves, **options)


def _sklearn(trees, leaves):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    options = {"max_leaf_nodes": leaves, "random_state": 0}
    return RandomForestClassifier(trees, **options) if trees > 1 else DecisionTreeClassifier(**options)


def _python_times(model, code, peer_code, rows, columns):
    ours, peer = {}, {}
    cells = (f"row[{c!r}]" if v is None else f"1.0 if row[{c!r}] == {v!r} else 0.0" for c, v in columns)
    exec(code, ours)
    exec(f"{peer_code}\ndef encode(row): return [{', '.join(cells)}]", peer)
    predict, score, encode = ours["predict"], peer["score"], peer["encode"]
    vectors = list(map(encode, rows))
    calls = (
        lambda: list(map(predict, rows)),
        lambda: list(map(score, vectors)),
        lambda: list(map(score, map(encode, rows))),
    )
    return [best_time(call, 9, 0.4) for call in calls]


def _c_times(model, code, peer_code, rows, columns):
    def array(records):
        return "{" + ",\n".join("{" + ", ".join(map(json.dumps, record)) + "}" for record in records) + "};"

    names = [column.name for column in inputs_of(model.ast, load_target("c"), {}).values()]
    every = dict.fromkeys(column for column, _ in columns)
    fields = " ".join(f"{'const char *' if isinstance(rows[0][c], str) else 'double '}{c};" for c in every)
    cells = (f"rows[i].{c}" if v is None else f"!strcmp(rows[i].{c}, {json.dumps(v)})" for c, v in columns)
    vectors = ([row[c] if v is None else int(row[c] == v) for c, v in columns] for row in rows)
    score = "double out[2]; score(x, out); sink = out[0];"
    own_rows = f"model_row rows[] = {array([*(row[n] for n in names), _MADE] for row in rows)}"
    peer_rows = f"struct {{ {fields} }} rows[] = {array(row.values() for row in rows)}"
    return _timed_in_c(f"{code}\n{own_rows}", "sink = *model_predict(rows + i);") + _timed_in_c(
        f"{peer_code}\n{peer_rows}\ndouble vectors[][{len(columns)}] = {array(vectors)}",
        f"double *x = vectors[i]; {score}",
        f"double x[] = {{{', '.join(cells)}}}; {score}",
    )


def _timed_in_c(source, *bodies):
    """Seconds for each body to score every row `i`."""
    timers = "".join(C_TIMER.format(rows=ROWS, body=body) for body in bodies)
    source += f"\n#include <stdio.h>\n#include <time.h>\nint main(void) {{ volatile double sink; double best;{timers}}}"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["cc", "-O2", "-w", "-xc", "-", "-o", "timer", "-lm"], input=source.encode(), cwd=folder, check=True
        )
        return list(map(float, subprocess.check_output([f"{folder}/timer"]).split()))


def _sql_peers(table, x, y):
    """Yields a size, our model, a peer, and a function from a dialect to the peer's SQL and its answer's column.

    orbital and rulegen export the same scikit-learn model. c50py's cannot be imported, so ours has as many leaves.
    """
    import orbital
    from c50py import C5Classifier
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import OneHotEncoder

    texts = [column for column in x if _is_text(x[column])]
    tree = C5Classifier(categorical_features=texts or None).fit(x[:C50PY_ROWS], y[:C50PY_ROWS])
    flat = tree.to_sql(f'"{table}"')
    leaves = flat.count("WHEN") // 2
    yield f"tree of {leaves}", _ours(x, y, 1, leaves), "c50py", lambda dialect: (flat, "prediction")
    types = {c: orbital.types.StringColumnType() if c in texts else orbital.types.DoubleColumnType() for c in x}
    for size, trees, leaves in (("tree of 200", 1, 200), ("forest of 10 × 50", 10, 50)):
        encoder = ColumnTransformer([("hot", OneHotEncoder(sparse_output=False), texts)], remainder="passthrough")
        steps = [("encode", encoder)] * bool(texts) + [("model", _sklearn(trees, leaves))]
        pipeline = Pipeline(steps).fit(x, y)
        model, parsed = rulegen.from_model(pipeline, x), orbital.parse_pipeline(pipeline, types)
        yield size, model, "orbital", lambda d, p=parsed: (orbital.export_sql(table, p, d), "output_label")


def _query_time(engine, sql, column):
    query = f"SELECT MAX({column}) FROM ({sql.strip().removesuffix(';')}\n) AS scored"
    return round(warm_time(lambda: engine.execute(query).fetchall(), 3, 0.5), 3)
