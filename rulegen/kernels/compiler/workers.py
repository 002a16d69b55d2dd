"""Starts the worker processes that compile kernels into the cache, and tells whether this process waits for a kernel.

A worker is a new Python that runs `rulegen.precompile`. It never imports the user's script, and it ends when its stdin
closes, which happens however its parent ends.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

waiting = threading.Event()
"""Set while this process compiles a kernel, or waits for another process to."""


@dataclass(eq=False)
class _Fit:
    algo: str
    workers: ExitStack
    started: int = 0


_fits: list[_Fit] = []
_lock = threading.Lock()


@contextmanager
def worker(arguments: Sequence[str], variables: Mapping[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a worker, with these variables added to its environment, until the block ends."""
    command = [sys.executable, "-P", "-m", "rulegen.precompile", *arguments]
    environment = {**os.environ, **variables, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def compiling_ahead(algo: str, threads: int) -> Iterator[None]:
    """Lets `start_worker` have the kernels that `algo` needs compiled by other processes, until the block ends."""
    # In a frozen or embedded Python, `sys.executable` is the application.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    fit = _Fit(algo, ExitStack())
    if is_python and threads > 1:
        with _lock:
            _fits.append(fit)
    try:
        yield
    finally:
        with _lock, fit.workers:
            if fit in _fits:
                _fits.remove(fit)


def start_worker(after: int) -> None:
    """Starts a worker for a fit that is under way, if this process's fits have started just `after` workers so far."""
    with _lock, suppress(OSError):
        if _fits and sum(fit.started for fit in _fits) == after:
            _fits[0].started += 1
            _fits[0].workers.enter_context(worker([_fits[0].algo], {}))
