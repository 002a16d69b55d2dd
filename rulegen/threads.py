"""Spreads work that releases the GIL (kernels, NumPy, Arrow) over threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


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
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))
