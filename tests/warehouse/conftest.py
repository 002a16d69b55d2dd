"""Puts a pandas frame into each real engine."""

import warnings
from contextlib import ExitStack
from uuid import uuid4

import pyarrow as pa
import pytest

_POSTGRES_TYPES = {"int64": "bigint", "double": "float8", "bool": "boolean", "date32[day]": "date"}


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def put(request):
    """Gives, for a frame, the arguments that name its copy in the engine."""
    return request.getfixturevalue(f"put_{request.param}")


@pytest.fixture
def put_duckdb():
    duckdb = pytest.importorskip("duckdb")
    with ExitStack() as stack:
        yield lambda frame: {"data": stack.enter_context(duckdb.connect()).from_arrow(_arrow(frame))}


@pytest.fixture
def put_postgres(postgres_url):
    import psycopg
    from psycopg import sql

    def put(frame):
        table, name = _arrow(frame), f"Table {uuid4().hex[:8]}"
        columns = sql.SQL(", ").join(
            sql.Identifier(field.name) + sql.SQL(" " + _POSTGRES_TYPES.get(str(field.type), "text"))
            for field in table.schema
        )
        with psycopg.connect(postgres_url) as connection:
            connection.execute(sql.SQL("CREATE TABLE {} ({})").format(sql.Identifier(name), columns))
            with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(sql.Identifier(name))) as copy:
                for row in table.to_pylist():
                    copy.write_row(list(row.values()))
        return {"db": postgres_url, "table": name}

    return put


@pytest.fixture
def put_spark(spark):
    def put(frame):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            return {"data": spark.createDataFrame(_arrow(frame))}

    return put


def _arrow(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
    return table.cast(
        pa.schema(f.with_type(pa.string()) if pa.types.is_large_string(f.type) else f for f in table.schema)
    )
