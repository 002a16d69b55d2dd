"""Runs the `rulegen` command inside the test's own process."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

from rulegen.cli import main

DATASETS = Path(__file__).resolve().parents[1] / "datasets"


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(argument) for argument in arguments])
    return Result(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def succeed(*arguments):
    result = run(*arguments)
    assert result.status == 0, result.err
    return result


def refuse(*arguments):
    """The one line with which the command fails."""
    status, out, err = run(*arguments)
    assert status != 0 and out == "" and len(err.splitlines()) == 1, (status, out, err)
    return err
