"""`rulegen predict` adds a saved model's predictions to a table."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rulegen.cli.flags import FILE_FLAGS, DataFile, ModelFile, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import check_outputs, is_file, note, notes
from rulegen.data import DataOptions, read_batches, write_table
from rulegen.report.explain.annotation import Annotator
from rulegen.rules.display.wording import counted
from rulegen.rules.file.document import load

EXAMPLES = """
rulegen predict loans.json datasets/loans-test.csv
rulegen predict model.json datasets/penguins.csv --proba --explain -o scored.csv
"""


@with_flags(reading=FILE_FLAGS)
def command(
    model_file: ModelFile,
    data: DataFile,
    reading: dict[str, Any],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file. Default: stdout."),
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    rule: Annotated[bool, typer.Option("--rule", help="Add the id of the rule that fired.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add the reason in words, and any rule's id.")] = False,
    reasons: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="N", help="Add the N main reasons, in a column each.")
    ] = None,
) -> None:
    """Copy a table with a column `prediction` added. A file of any size goes through in batches."""
    check_outputs([output], model_file, data)
    model = load(model_file)
    annotator = Annotator(model, proba, rule, explain, reasons or 0)
    remarks: list[str] = []
    rows = 0
    bar = is_file(output) or not sys.stdout.isatty()  # It would be drawn across rows going to the same terminal.
    with progress("Predicting", bar) as status, write_table(output) as writer:
        for table in read_batches(data, DataOptions(**reading), model.schema):
            writer.write(table, annotator.columns(table))
            remarks += table.notes
            rows += len(table)
            status(f"Predicting: {counted(rows, 'row')} done")
    notes([*remarks, *writer.notes, *annotator.unknown_values.notes()])
    if is_file(output):
        note(f"Wrote {counted(rows, 'row')} to {output}")
