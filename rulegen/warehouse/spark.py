"""Spark, through a session's SQL. No Python runs on the workers."""

import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import pyarrow as pa

from rulegen.warehouse.engines import BATCH_ROWS, ArrowTable, ColumnType, Engine, first_line, scratch_name, search_steps

T = TypeVar("T")

_TYPES: dict[str, ColumnType] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("date", "timestamp", "timestamp_ntz"), "date"),
    "boolean": "boolean",
}
_ANY_PARTITIONS = 2**31 - 1
_SHORT = 40
"""A list up to this long is searched from its start."""


class Spark(Engine):
    name, dialect = "Spark", "spark"

    def __init__(self, session: Any) -> None:
        super().__init__()
        self._session, self._tag = session, scratch_name()

    @staticmethod
    @contextmanager
    def behind(frame: Any) -> Iterator[tuple["Spark", str]]:
        """The engine that a frame lives in, and the name under which queries find its rows."""
        engine, view = Spark(frame.sparkSession), scratch_name()
        try:
            with engine._running():
                # Dropping a view uncaches its plan, so the view gets a plan that is not the user's own. Over rows
                # that the driver holds, the planner would itself interpret every expression, unless a step bars it.
                own = frame.where("true") if frame.inputFiles() else frame.coalesce(_ANY_PARTITIONS)
                own.createTempView(view)
            yield engine, view
        finally:
            engine._drop(view)

    @contextmanager
    def kept(self, query: str) -> Iterator[str]:
        view = scratch_name()
        try:
            with self._running():
                self._session.sql(query).persist().createTempView(view)
            yield view
        finally:
            self._drop(view)

    def each(self, values: Sequence[str]) -> str:
        return f"explode(array({', '.join(values)}))"

    def stacked(self, values: Sequence[str], relation: str) -> str:
        return f"SELECT posexplode(array({', '.join(values)})) AS (place, v) FROM {relation}"

    def hash(self, values: Sequence[str], seed: int) -> str:
        return f"shiftrightunsigned(xxhash64({seed}, {', '.join(values)}), 1)"

    def lookup(self, text: str, numbers: Mapping[str, int]) -> str:
        literal = self.sql.literal
        if len(numbers) <= _SHORT:
            position = f"CAST(array_position(array({', '.join(map(literal, numbers))}), {text}) AS INTEGER)"
            return f"array(NULL, {', '.join(map(str, numbers.values()))})[{position}]"
        # Spark may search a map from its start, so the texts are spread over many small ones.
        buckets: list[list[str]] = [[] for _ in range(len(numbers) // 8)]
        for key, number in numbers.items():
            buckets[zlib.crc32(key.encode()) % len(buckets)] += literal(key), str(number)
        maps = ", ".join(f"map({', '.join(bucket)})" for bucket in buckets)
        return f"try_element_at(array({maps})[CAST(crc32(CAST({text} AS BINARY)) % {len(buckets)} AS INTEGER)], {text})"

    def days(self, date: str) -> str:
        return f"unix_date({date})"

    def _search(self, number: str, edges: Sequence[float]) -> str:
        padded, strides = search_steps(edges)
        passed = f"{number} > array({', '.join(map(self.real, padded))})[found + stride - 2]"
        return f"aggregate(array({strides}), 1, (found, stride) -> IF({passed}, found + stride, found))"

    def _fetch(self, query: str) -> ArrowTable:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "PySpark .*pandas", FutureWarning)  # No pandas is involved.
            return self._cancellable(self._session.sql(query).toArrow)

    def _batches(self, query: str) -> Iterator[ArrowTable]:
        frame = self._session.sql(query)
        rows = self._cancellable(frame.toLocalIterator)
        while batch := self._cancellable(lambda: list(islice(rows, BATCH_ROWS))):
            yield pa.table(list(map(pa.array, zip(*batch, strict=True))), names=frame.columns)

    def _describe(self, query: str) -> list[tuple[str, ColumnType]]:
        return [
            (field.name, _TYPES.get(field.dataType.typeName(), "text")) for field in self._session.sql(query).schema
        ]

    def _explain(self, error: Exception) -> str | None:
        from py4j.protocol import Py4JError, Py4JJavaError, Py4JNetworkError  # type: ignore[import-untyped]
        from pyspark.errors import PySparkException

        if isinstance(error, Py4JJavaError):
            cause = error.java_exception
            while cause.getCause() is not None:
                cause = cause.getCause()
            return f"Spark: {first_line(cause.getMessage() or cause)}."
        if isinstance(error, Py4JNetworkError | ConnectionError):
            return f"The connection to Spark was lost: {first_line(error)}."
        return f"Spark: {first_line(error)}." if isinstance(error, PySparkException | Py4JError) else None

    def _cancellable(self, action: Callable[[], T]) -> T:
        """Runs on another thread, since PySpark, once interrupted, waits for its job to end before it raises."""
        from pyspark import inheritable_thread_target
        from pyspark.sql import is_remote

        context = (
            None if is_remote() else self._session.sparkContext
        )  # A Spark Connect session has none, and tags of its own.
        mark = context.addJobTag if context else self._session.addTag
        cancel = context.cancelJobsWithTag if context else self._session.interruptTag

        def tagged() -> T:
            mark(self._tag)
            return action()

        with ThreadPoolExecutor(1) as pool:
            future: Future[T] = pool.submit(inheritable_thread_target(self._session)(tagged))
            try:
                return future.result()
            finally:
                while not future.done():  # Again and again, in case its job has yet to start.
                    cancel(self._tag)
                    wait([future], 0.2)

    def _drop(self, view: str) -> None:
        """Also frees what the view cached. A session that has ended has done so already."""
        with suppress(Exception):
            self._session.catalog.dropTempView(view)
