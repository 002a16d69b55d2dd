"""`rulegen fit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulegen.cli.flags import (
    COLUMN_FLAGS,
    DATABASE_FLAGS,
    FILE_FLAGS,
    LEARNING_FLAGS,
    AsJson,
    Folds,
    OptionalDataFile,
    TestFile,
    with_flags,
)
from rulegen.cli.progress import Status, progress
from rulegen.cli.terminal import check_outputs, deliver, json_text, note, notes, page, say
from rulegen.data import DataOptions
from rulegen.files import write_text
from rulegen.fit_path import FitRequest, run_fit
from rulegen.learn.options import parse_options
from rulegen.learn.registry import DEFAULT_ALGO, LEARNERS
from rulegen.mimic import agreement_words, mimicking
from rulegen.model import Model
from rulegen.notes import Note
from rulegen.report.render.fit_text import fit_lines
from rulegen.report.render.model_text import headline
from rulegen.report.scores.fit_result import Fitting
from rulegen.rules.display.wording import harmless
from rulegen.rules.file.document import load

if TYPE_CHECKING:
    from rulegen.learn.tree.trace import Trace

EXAMPLES = """
rulegen fit datasets/buys.csv --algo c45 --trace
rulegen fit datasets/penguins.csv --target species --max-rules 4 -o model.json -o model.sql
rulegen fit datasets/penguins.csv --target body_mass_g --algo forest -o report.html
rulegen fit datasets/loans.csv --test datasets/loans-test.csv --positive default
rulegen fit --db postgresql://me@localhost/shop --table customers --target churn
"""


@with_flags(reading={**COLUMN_FLAGS, **FILE_FLAGS}, learning=LEARNING_FLAGS, place=DATABASE_FLAGS)
def command(
    reading: dict[str, Any],
    learning: dict[str, Any],
    place: dict[str, Any],
    data: OptionalDataFile = None,
    algo: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(LEARNERS)}.")] = DEFAULT_ALGO,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the model (.json), a report (.html) or code (.sql, .py, .js, ...). Repeatable.",
        ),
    ] = None,
    cv: Folds = None,
    test: TestFile = None,
    mimic: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Learn this model's answers, instead of a column of DATA.")
    ] = None,
    trace: Annotated[bool, typer.Option("--trace", help="Show how id3, c45 or cart chose each split.")] = False,
    trace_depth: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Trace down to this depth; the root is at 0.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Learn rules from a table, print them, and score them on held-out rows."""
    options, outputs = parse_options(algo=algo, **learning), output or []
    traced = trace or trace_depth is not None
    request = FitRequest(
        data,
        DataOptions(**reading),
        options,
        place,
        scored=True,
        cv=cv,
        test=test,
        traced=traced,
        trace_depth=trace_depth,
    )
    check_outputs(outputs, data, test, mimic)
    kinds = {path: _kind_of(path) for path in outputs}
    with progress("Reading") as status:
        told: list[Note] = []

        def tell(found: Sequence[Note]) -> None:
            told.extend(found)
            status.tell(found)

        if mimic:
            request = mimicking(request, load(mimic), tell)
        fitting, working = run_fit(request, tell, status)
        fitting = fitting.as_surrogate() if mimic else fitting
        # Before printing, so that a reader who closes the pipe early still gets the files.
        _write(fitting, kinds, status)
    _print(fitting, working, as_json, [path for path in outputs if kinds[path] == "json"])
    if mimic and fitting.validation and not as_json:
        say(["", *page().wrap(agreement_words(fitting.validation), style="bold")])
        told += [line for line in fitting.model.notes if line.kind == "mimic"]
    notes(line for line in fitting.model.notes if line not in told)
    if outputs:
        note(f"Wrote {', '.join(map(str, kinds))}")


def _kind_of(path: Path) -> str:
    if path.suffix.lower() in (".json", ".html"):
        return path.suffix.lower().removeprefix(".")
    from rulegen.export import target_for

    return target_for(path)


def _write(fitting: Fitting, kinds: dict[Path, str], status: Status) -> None:
    """The model file goes first, so that an export which is refused does not lose the fit."""
    model = Model(fitting.model)
    for path in sorted(kinds, key=lambda path: kinds[path] != "json"):
        status(f"Writing {harmless(path.name)}")
        if kinds[path] == "json":
            model.save(path)
        elif kinds[path] == "html":
            from rulegen.report.render.html.page import report_html

            write_text(path, report_html(fitting, None if fitting.test else fitting.alerts))
        else:
            write_text(path, model.export(kinds[path]))


def _print(fitting: Fitting, working: "Trace | None", as_json: bool, model_files: Sequence[Path]) -> None:
    layout = page()
    if working:
        from rulegen.report.render.trace_text import trace_lines, trace_record
    if as_json:
        deliver(json_text(fitting.to_dict() | ({"trace": trace_record(working)} if working else {})), None)
        return
    steps = trace_lines(working, layout) if working else []
    account = fit_lines(fitting, layout, harmless(str(model_files[0])) if model_files else None)
    say([*layout.wrap(headline(fitting.model), style="bold"), *steps, *account])
