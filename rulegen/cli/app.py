"""The list of commands, and the one place where a failure becomes a line and an exit status."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from rulegen.cli.terminal import note, say
from rulegen.errors import RulegenError

COMMANDS = (
    "fit",
    "show",
    "predict",
    "evaluate",
    "export",
    "verify",
    "report",
    "plot",
    "compare",
    "refit",
    "check",
    "diff",
    "import",
    "compile",
)
"""The command names. Each is a module in `commands` with a function `command`, and perhaps EXAMPLES for its help."""

EXAMPLES = """
rulegen fit datasets/buys.csv --algo c45
rulegen fit datasets/penguins.csv --target species -o penguins.json -o penguins.sql
rulegen predict penguins.json datasets/penguins.csv --explain
"""

_PASSWORD = re.compile(r"(:/{1,2}[^\s:/@]*:)\S+(?=@)")
"""Matches the password of a database URL, which an error would echo if the URL were given in place of a file."""


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


def _without_flag_types(parameters: list[Any]) -> list[Any]:
    """Clears the metavar of boolean flags, which Typer's help shows as `--json <bool>` as if they took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_bool_flag", False):
            parameter.metavar = ""
    return parameters


def run(arguments: Sequence[str]) -> int:
    try:
        status = _app(arguments)(list(arguments) or ["--help"], prog_name="rulegen", standalone_mode=False)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except RulegenError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except MemoryError:
        return _fail("Out of memory. Try fewer rows or columns, or a smaller model.")
    return status or 0


def _app(arguments: Sequence[str]) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    app = typer.Typer(cls=_Group, add_completion=False, pretty_exceptions_enable=False, context_settings=settings)
    app.callback(epilog=_epilog(EXAMPLES))(_top)
    # Only the command that was asked for is imported, with its libraries.
    for name in [name for name in COMMANDS if name in arguments[:1]] or COMMANDS:
        module = import_module(f"rulegen.cli.commands.{name}")
        app.command(name, cls=_Command, epilog=_epilog(getattr(module, "EXAMPLES", "")))(module.command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"rulegen {version('rulegen')}")
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Turn a table into rules that a person can read, and export them as code that gives the same answers."""


def _epilog(examples: str) -> str | None:
    return "\n\n".join(["Examples:", *examples.strip().splitlines()]) if examples else None


def _fail(message: str, status: int = 1) -> int:
    note("rulegen: " + _PASSWORD.sub(r"\1***", message))
    return status
