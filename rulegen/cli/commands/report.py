"""`rulegen report` writes the HTML report of a saved model."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulegen.cli.flags import FILE_FLAGS, ModelFile, OptionalDataFile, Weight, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import check_outputs, deliver
from rulegen.data import DataOptions, read_table
from rulegen.errors import RulegenError
from rulegen.report.render.html.saved_report import report_on
from rulegen.rules.file.document import load

EXAMPLES = """
rulegen report model.json datasets/penguins.csv -o report.html
rulegen report loans.json datasets/loans-test.csv -o report.html
"""


@with_flags(reading=FILE_FLAGS)
def command(
    model_file: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="Where to write the report.")],
    reading: dict[str, Any],
    data: OptionalDataFile = None,
    weight: Weight = None,
) -> None:
    """Write one self-contained HTML page about a model, scored on DATA.

    If DATA is the table that the model learned from, the score is cross-validated.
    """
    if output.suffix.lower() == ".pdf":
        raise RulegenError("The report is HTML. Write a .html file, and print that to PDF from a browser.")
    check_outputs([output], model_file, data)
    with progress("Reading") as status:
        model = load(model_file)
        table = None if data is None else read_table(data, DataOptions(**reading), model.schema)
        status("Making the report")
        html = report_on(model, table, status.tell, status, weight)
    deliver(html, output)
