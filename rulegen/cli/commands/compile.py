"""`rulegen compile` fills the kernel cache, so that no later run has to compile."""

from contextlib import ExitStack
from typing import Annotated

import typer

from rulegen.cli.progress import progress
from rulegen.cli.terminal import note
from rulegen.errors import RulegenError
from rulegen.kernels.compiler.processors import PORTABLE_ENVIRONMENT
from rulegen.kernels.compiler.workers import waiting, worker
from rulegen.threads import thread_count

EXAMPLES = """
rulegen compile
"""

_MOST_WORKERS = 3
"""One worker spends as long on the grower as two more do on all the other kernels."""


def command(
    portable: Annotated[
        bool, typer.Option("--portable", help="Compile for other processors too, as a container image needs.")
    ] = False,
) -> None:
    """Compile every kernel now, and not at its first use. They are kept under NUMBA_CACHE_DIR, if that is set."""
    from rulegen.kernels.compiler.cache import cache_root

    variables = PORTABLE_ENVIRONMENT if portable else {}
    note("Compiling the kernels that are not in the cache.")
    with progress("Compiling kernels"):
        _run_workers(min(thread_count(None), _MOST_WORKERS), variables)
    note(f"The kernels are in {cache_root()}")


def _run_workers(count: int, variables: dict[str, str]) -> None:
    with ExitStack() as running:
        waiting.set()
        running.callback(waiting.clear)
        for process in [running.enter_context(worker([], variables)) for _ in range(count)]:
            assert process.stderr
            errors = process.stderr.read().decode(errors="replace").splitlines()
            if process.wait():
                raise RulegenError(errors[-1] if errors else f"The compiler stopped with status {process.returncode}.")
