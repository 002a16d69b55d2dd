"""`rulegen check` compares new rows with a model's training rows, and exits with 1 if they have shifted."""

from typing import Annotated, Any

import typer

from rulegen.cli.flags import DATABASE_FLAGS, FILE_FLAGS, AsJson, ModelFile, OptionalDataFile, Weight, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import deliver, json_text, page, say
from rulegen.data import DataOptions, read_table
from rulegen.policy.monitoring import Monitor
from rulegen.policy.monitoring_text import check_lines
from rulegen.report.render.model_text import BRIEF, FULL, headline
from rulegen.rules.file.document import load
from rulegen.sources import is_remote

EXAMPLES = """
rulegen check loans.json datasets/loans-test.csv
rulegen check loans.json datasets/loans-test.csv --json
"""


@with_flags(reading=FILE_FLAGS, place=DATABASE_FLAGS)
def command(
    model_file: ModelFile,
    reading: dict[str, Any],
    place: dict[str, Any],
    data: OptionalDataFile = None,
    weight: Weight = None,
    every: Annotated[bool, typer.Option("--all", help="List every rule and column, however many.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check whether new rows, with or without labels, are like the training rows. Exits with 1 on a shift."""
    with progress("Reading") as status:
        model, options = load(model_file), DataOptions(**reading)
        if is_remote(data, place):
            from rulegen import remote

            check = remote.check(model, data, place, options, weight)
        else:
            check = Monitor(model).check(read_table(data, options, model.schema), weight)
        status.tell(check.notes)
    if as_json:
        deliver(json_text(check.to_dict()), None)
    else:
        layout = page()
        say([*layout.wrap(headline(model), style="bold"), *check_lines(check, layout, FULL if every else BRIEF)])
    if check.shifted:
        raise typer.Exit(1)
