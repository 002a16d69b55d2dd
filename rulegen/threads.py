"""Spreads work that releases the GIL (kernels, NumPy, Arrow) over threads, and stops it on Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_current = threading.local()


def thread_count(jobs: int | None) -> int:
    """`jobs` itself, or every core that this process may use for None and -1."""
    if jobs is not None and jobs > 0:
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_map(function: Callable[[T], R], items: Iterable[T], jobs: int | None) -> list[R]:
    """`function` of each item, in order. An error or Ctrl-C drops the items not yet started."""
    items = list(items)
    threads = min(thread_count(jobs), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool, cancellable(function) as task:
        return list(pool.map(task, items))


def cluster_map(function: Callable[[T], R], items: Iterable[T], jobs: int | None, brief: bool = False) -> Iterator[R]:
    """As `thread_map`, but through joblib, so that a backend such as Dask can take the work. Yields as results come.

    Joblib looks for results only every 10 ms, so `brief` work gets no threads unless `jobs` or a backend asks for them.
    """
    from joblib import Parallel, delayed

    parallel = Parallel(None if brief and jobs is None else thread_count(jobs), prefer="threads", return_as="generator")
    with cancellable(function) as task:
        yield from parallel(delayed(task)(item) for item in items)


@contextmanager
def cancellable(function: Callable[[T], R]) -> Iterator[Callable[[T], R]]:
    """`function` for other threads to run. Once this block ends, `check_cancelled` raises inside it."""
    event = threading.Event()
    flags = (*getattr(_current, "flags", ()), event)
    try:
        yield _Task(function, flags)
    finally:
        event.set()


def check_cancelled() -> None:
    """Long work calls this now and then. Only the main thread hears Ctrl-C itself."""
    if any(flag.is_set() for flag in getattr(_current, "flags", ())):
        raise CancelledError


class _Task(Generic[T, R]):
    def __init__(self, function: Callable[[T], R], flags: tuple[threading.Event, ...] = ()) -> None:
        self.function, self.flags = function, flags

    def __call__(self, item: T) -> R:
        outer, _current.flags = getattr(_current, "flags", ()), self.flags
        try:
            return self.function(item)
        finally:
            _current.flags = outer

    def __reduce__(self) -> tuple[object, ...]:
        """Another process cannot see the flags."""
        return _Task, (self.function,)
