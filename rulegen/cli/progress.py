"""Shows the progress of long work on stderr. Quick work shows nothing, and does not import the bar's library."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator

from rulegen.cli.terminal import note, notes
from rulegen.kernels.compiler.workers import waiting as compiling

BAR_AFTER = 0.7
LINE_EVERY = 10.0
"""Seconds before a terminal gets a bar, and between the plain lines that a log gets instead."""


class Status:
    """A `Progress` that any thread may call. A share of 0 means that the length of the stage is not known."""

    def __init__(self, stage: str) -> None:
        self.stage, self.share = stage, 0.0
        self.finished = threading.Event()
        self._held: list[str] = []
        self._told = 0

    def __call__(self, stage: str, share: float = 0.0) -> None:
        self.stage, self.share = stage, share

    def tell(self, lines: Iterable[str]) -> None:
        """Queues notes to print once the work ends or proves long, so that a quick failure prints only its error."""
        self._held += lines

    def release(self) -> None:
        waiting = self._held[self._told :]
        self._told += len(waiting)
        notes(waiting)


@contextlib.contextmanager
def progress(stage: str, bar: bool = True) -> Iterator[Status]:
    status = Status(stage)
    drawn = bar and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    watcher = threading.Thread(target=_draw_bar if drawn else _log_lines, args=(status,), daemon=True)
    watcher.start()
    try:
        yield status
    finally:
        status.finished.set()
        watcher.join()
    status.release()


def _draw_bar(status: Status) -> None:
    if status.finished.wait(BAR_AFTER):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task, start = bar.add_task(status.stage, total=None), time.monotonic() - BAR_AFTER
        while not status.finished.wait(0.1):
            status.release()
            stage, share = ("Compiling kernels", 0.0) if compiling.is_set() else (status.stage, status.share)
            bar.tasks[0].total = 1.0 if share else None  # `update` cannot go back to an unknown length
            words = f"{stage} ({time.monotonic() - start:.0f} s)"
            bar.update(task, description=words, completed=share, refresh=True)


def _log_lines(status: Status) -> None:
    while not status.finished.wait(LINE_EVERY):
        status.release()
        if not compiling.is_set():  # The compiler has printed its own line.
            note(f"{status.stage}: {status.share:.0%}" if status.share else f"{status.stage}...")
