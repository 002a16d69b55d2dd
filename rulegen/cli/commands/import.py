"""`rulegen import` converts a LightGBM or XGBoost model file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulegen.cli.flags import FILE_FLAGS, OptionalDataFile, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import check_outputs, deliver, is_file, note, notes
from rulegen.data import DataOptions
from rulegen.importers.importing import import_model
from rulegen.model import Model
from rulegen.notes import Note
from rulegen.report.render.model_text import headline, size_words
from rulegen.rules.file.document import dumps

EXAMPLES = """
rulegen import lightgbm.txt -o model.json
rulegen import xgboost.json datasets/loans.csv --target outcome --classes default,repaid -o model.sql
"""


@with_flags(reading=FILE_FLAGS)
def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="LightGBM's text or XGBoost's JSON, from save_model.")],
    reading: dict[str, Any],
    data: OptionalDataFile = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The model (.json) or code (.sql, ...). Default: stdout."),
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The name of the predicted column.")] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="The labels of the classes 0, 1 and so on, in that order.")
    ] = None,
) -> None:
    """Convert a LightGBM or XGBoost model into one that gives the same answers. DATA gives its leaves their counts."""
    from rulegen.export import target_for

    check_outputs([output], file, data)
    language = target_for(output) if is_file(output) and output.suffix.lower() != ".json" else None
    labels = None if classes is None else classes.split(",")
    told: list[Note] = []
    with progress("Importing"):
        model = import_model(file, data, DataOptions(target=target, **reading), labels, told.extend)
        text = Model(model).export(language) if language else dumps(model)
    notes(told)
    note(f"{headline(model)}: {size_words(model)}.")
    deliver(text, output)
