"""How the process meets its surroundings: signals, and streams that cannot show every character."""

import contextlib
import io
import os
import signal
import socket
import sys
import threading
import time

from rulegen.files import remove_partial_files

INTERRUPTED = 130
GRACE_SECONDS = 1.5
"""How long an interrupted command has to remove a half-written file or cancel a query."""


def take_over() -> None:
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # closed by the shell, as with `2>&-`
            setattr(sys, name, stream := open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    listener, alarm = socket.socketpair()
    alarm.setblocking(False)
    signal.set_wakeup_fd(alarm.detach(), warn_on_full_buffer=False)
    threading.Thread(target=_stop_when_interrupted, args=(listener,), daemon=True).start()


def drop_unwritten_output() -> None:
    """Keeps Python from failing a second time on a full or closed stdout as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop_when_interrupted(listener: socket.socket) -> None:
    """Python raises KeyboardInterrupt only between bytecodes, so a long kernel would outlast Ctrl-C without this."""
    while listener.recv(1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(GRACE_SECONDS)
    with contextlib.suppress(OSError):
        remove_partial_files()
        restore_cursor = b"\r\x1b[2K\x1b[?25h" if os.isatty(2) else b""  # a progress bar hides it
        os.write(2, restore_cursor + b"rulegen: Interrupted.\n")
    os._exit(INTERRUPTED)
