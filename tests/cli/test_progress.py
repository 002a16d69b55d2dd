import os
import subprocess
import sys

import pytest

WAITING = """
import time
from rulegen.cli.progress import progress
from rulegen.kernels.compiler.workers import waiting
with progress("Learning"):
    waiting.set()
    time.sleep(30)
"""


def test_a_terminal_is_told_that_kernels_are_compiling():
    reader, terminal = pytest.importorskip("pty").openpty()
    environment, shown = os.environ | {"TERM": "xterm"}, b""
    with subprocess.Popen([sys.executable, "-c", WAITING], stderr=terminal, env=environment) as process:
        os.close(terminal)
        while b" s)" not in shown:
            shown += os.read(reader, 4096)
        process.kill()
    os.close(reader)
    assert b"Compiling kernels (" in shown
