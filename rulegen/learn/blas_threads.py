"""Keeps NumPy's linear algebra on one thread while a model is learned.

The learners spread their own work over threads, within `--jobs`, and their matrices are small. BLAS would add a thread
for every core to each, and these spin while they wait, which on a busy machine makes a fit several times slower.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock, _restore = threading.Lock(), ExitStack()
_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit holds for the whole process, so of several threads that ask for it, the last to finish lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore.close()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
