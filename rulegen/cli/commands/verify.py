"""The `rulegen verify` command, which runs exports and reports where they differ from the model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from rulegen.api import load
from rulegen.cli.commands.export import Dialect, Renames, Template, renames
from rulegen.cli.flags import FILE_FLAGS, ModelFile, OptionalDataFile, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import notes, say
from rulegen.data import DataOptions, read_table
from rulegen.rules.display.wording import counted, harmless
from rulegen.rules.interpret import Answer
from rulegen.verify import Report, Result, verify
from rulegen.verify.answers import Stop

EXAMPLES = """
rulegen verify model.json datasets/penguins.csv
rulegen verify model.json --to c --to java
rulegen verify model.json --file model.sql
rulegen verify model.json --db postgresql://me@localhost/shop --table customers
"""

NOT_CHECKED = 3
"""The exit status when nothing differed, but a target could not be run, or stopped on a row."""


@with_flags(reading=FILE_FLAGS)
def command(
    model_file: ModelFile,
    reading: dict[str, Any],
    data: OptionalDataFile = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="TARGET", help="A target or dialect, or all. Repeatable. Default: python and sql."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Run this earlier export instead.")
    ] = None,
    db: Annotated[str | None, typer.Option(metavar="URL", help="Run the SQL in this database, read-only.")] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="With --db: check every row of this table.")] = None,
    dialect: Dialect = None,
    rename: Renames = None,
    template: Template = None,
    probes: Annotated[int | None, typer.Option(metavar="N", min=1, help="Make about this many probes at most.")] = None,
) -> None:
    """Run exports for real and compare them with the model, on your rows and on probes made from the model."""
    model = load(model_file).ast
    renamed = renames(rename, model)
    rows = None if data is None else read_table(data, DataOptions(**reading), model.schema)
    if rows is not None:
        notes(rows.notes)
    with progress("Making probes") as status:
        report = verify(
            model,
            () if rows is None else rows,
            to or (),
            file=file,
            dialect=dialect,
            template=template,
            db=db,
            table=table,
            rename=renamed,
            most_probes=probes,
            on_start=lambda target: status(f"Running {target}"),
        )
    say(map(harmless, [*report_lines(report), *report.warnings]))
    if report.wrong:
        raise typer.Exit(1)
    if report.stopped or (report.unchecked and "all" not in (to or ())):
        raise typer.Exit(NOT_CHECKED)


def report_lines(report: Report) -> Iterator[str]:
    probes = report.probes
    reach = "every leaf" if probes.reached == probes.leaves else f"{probes.reached:,} of {probes.leaves:,} leaves"
    if probes.sampled:
        reach += "; --probes N makes more"
    elif probes.reached < probes.leaves:
        reach += "; no row was found for the rest"
    yield f"{counted(len(probes.rows) + len(probes.odd), 'probe')} made from the model, reaching {reach}."
    titles = [f"{result.target} on {result.where}" if result.where else result.target for result in report.results]
    for title, result in zip(titles, report.results, strict=True):
        yield f"{title:{max(map(len, titles))}}  {_verdict(result)}"
        if result.left_out:
            yield f"  {result.left_out:,} left out: within a spreadsheet's rounding of an oblique boundary."
        if result.stride > 1:
            yield f"  Only 1 in {result.stride:,} was tried: the formulas of more rows would take too much memory."
        if result.altered:
            yield f"  {counted(result.altered, 'row')} altered to fit the target's types, which changed the answer."
        for difference in (*result.differences, *result.stops):
            yield f"  {difference.place}: " + ", ".join(f"{name} = {cell!r}" for name, cell in difference.row.items())
            if isinstance(difference.got, Stop):
                yield f"    export: stops. {difference.got.reason}"
                continue
            yield f"    model:  {_answer(difference.expected, difference.got)}"
            yield f"    export: {_answer(difference.got, difference.got)}"
    if any(result.unfit and result.status in ("agrees", "differs") for result in report.results):
        yield "A skipped probe has a cell that the export does not take, such as infinity, or $40 in a typed field."


def _verdict(result: Result) -> str:
    if result.reason:
        return f"{'FAILED' if result.status == 'failed' else result.status}: {result.reason}"
    tried = " and ".join(
        counted(count, noun) for count, noun in ((result.rows, "row"), (result.probes, "probe")) if count
    )
    tried += f" ({result.unfit:,} skipped)" * bool(result.unfit)
    stops = f"STOPS with an error on {result.stopped:,} of {counted(result.rows, 'row')}"
    if result.differing:
        return f"DIFFERS on {result.differing:,} of {tried}" + (f"; {stops}" if result.stopped else "")
    return f"{stops}; no other row or probe differs" if result.stopped else f"agrees on {tried}"


def _answer(answer: Answer, outputs: Answer) -> str:
    """Formats an answer, with its rule id and probabilities only if the export's `outputs` have them."""
    rule = f", rule {answer.rule}" if outputs.rule is not None else ""
    return f"{answer.prediction!r}{rule}" + (f", probabilities {answer.probabilities}" if outputs.probabilities else "")
