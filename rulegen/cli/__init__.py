"""The `rulegen` command. Results go to stdout; notes, progress and errors go to stderr."""

import sys
from collections.abc import Sequence

from rulegen.cli.process import as_process


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status. Without `arguments` it is the process, and looks after signals."""
    return as_process(lambda: _run(sys.argv[1:])) if arguments is None else _run(arguments)


def _run(arguments: Sequence[str]) -> int:
    from rulegen.cli.app import run  # only now, so that Ctrl-C during the imports is caught too

    return run(arguments)
