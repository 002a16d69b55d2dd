"""`rulegen compare`."""

from typing import Annotated, Any

import typer

from rulegen.cli.flags import COLUMN_FLAGS, FILE_FLAGS, RUN_FLAGS, AsJson, DataFile, Folds, TestFile, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import deliver, json_text, page, say
from rulegen.data import DataOptions, prepare, read_table
from rulegen.errors import RulegenError
from rulegen.fit_path import check_test, for_test, name_of_test
from rulegen.learn.options import parse_options
from rulegen.learn.registry import LEARNERS
from rulegen.report.render.fit_text import comparison_lines
from rulegen.report.render.model_text import task_words
from rulegen.report.scores.comparison import affordable, compare
from rulegen.report.scores.scored_rows import rows_to_compare_on

EXAMPLES = """
rulegen compare datasets/penguins.csv --target species
rulegen compare datasets/penguins.csv --target body_mass_g --algo cart,rules,boost
"""


@with_flags(reading={**COLUMN_FLAGS, **FILE_FLAGS}, running=RUN_FLAGS)
def command(
    data: DataFile,
    reading: dict[str, Any],
    running: dict[str, Any],
    algo: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An algorithm to compare. Repeatable. Default: all that suit the task."),
    ] = None,
    cv: Folds = None,
    test: TestFile = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate the algorithms on the same folds, and mark the smallest that is as good as the best."""
    names = dict.fromkeys(name.strip() for given in algo for name in given.split(",")) if algo else LEARNERS
    candidates = [parse_options(algo=name, **running) for name in names]
    if cv is not None and cv < 2:
        raise RulegenError("compare needs --cv of 2 or more.")
    options = DataOptions(**reading)
    check_test(test, options, cv)
    with progress("Reading") as status:
        classify = bool(algo) and not all(candidate.learner.regression for candidate in candidates)
        dataset = prepare(read_table(data, options), options, classify, candidates[0].jobs)
        status.tell(dataset.notes)
        suited = [candidate for candidate in candidates if dataset.schema.classes or candidate.learner.regression]
        if not algo:
            suited, left_out = affordable(dataset, suited)
            status.tell(left_out)
        given = None
        if test is not None:
            rows = rows_to_compare_on(read_table(test, for_test(options), dataset.schema), dataset)
            status.tell(rows.notes)
            given = rows, name_of_test(test)
        comparison = compare(dataset, suited, cv, status, given)
        status.tell(comparison.notes)
    if as_json:
        deliver(json_text(comparison.to_dict()), None)
    else:
        layout = page()
        title = f"{task_words(dataset.schema)} from {len(dataset):,} rows"
        say([*layout.wrap(title, style="bold"), *comparison_lines(comparison, layout)])
