"""Where a command's words go: results to stdout or a file, notes to stderr."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import typer

from rulegen.errors import RulegenError
from rulegen.rules.wording import harmless


def say(text: str) -> None:
    """Prints a result for a person to read. Users' text in it must have been through `wording`."""
    print(text, flush=True)


def note(line: str) -> None:
    print(harmless(line), file=sys.stderr, flush=True)


def deliver(text: str, output: Path | None) -> None:
    """Writes code or data to a file, or else to stdout; as UTF-8 either way, since an escape would change it."""
    if output is None:
        typer.echo(text.encode(), nl=False)
        return
    from rulegen.files import write_text

    write_text(output, text)
    note(f"Wrote {output}")


def check_outputs(outputs: Iterable[Path | None], *inputs: str | Path | None) -> None:
    """Refuses, before any long work, an output that is one of the inputs or that cannot be written."""
    from rulegen.files import refuse_overwrite

    for output in filter(None, outputs):
        refuse_overwrite(output, *filter(None, inputs))
        if output.is_dir():
            raise RulegenError(f"Cannot write {output}: it is a folder.")
        if output.exists() and not output.is_file():
            continue  # a device or a pipe, which needs no room beside it
        try:
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(output))).close()
        except OSError as error:
            raise RulegenError(f"Cannot write {output}: {error.strerror}.") from error
