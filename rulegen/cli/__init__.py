"""The `rulegen` command. Results go to stdout; notes, progress and errors go to stderr."""

import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status. Without `arguments` it is the process, and looks after signals."""
    try:
        # Imported here, so that Ctrl-C during start-up is caught too.
        from rulegen.cli.app import run
        from rulegen.cli.process import take_over

        if arguments is None:
            take_over()
        return run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        return 130
