"""`rulegen evaluate` scores a saved model on labelled rows."""

from typing import Annotated, Any

import typer

from rulegen.cli.flags import DATABASE_FLAGS, FILE_FLAGS, AsJson, ModelFile, OptionalDataFile, Weight, with_flags
from rulegen.cli.progress import progress
from rulegen.cli.terminal import deliver, json_text, notes, page, say
from rulegen.data import DataOptions, read_table
from rulegen.errors import RulegenError
from rulegen.report.explain.importance import permutation_importance, permutation_measure
from rulegen.report.render.model_text import BRIEF, FULL, headline, importance_lines
from rulegen.report.render.score_text import evaluation_lines
from rulegen.report.scores.evaluation import evaluate
from rulegen.report.scores.scored_rows import scored_rows
from rulegen.rules.file.document import load
from rulegen.rules.staleness import staleness_notes
from rulegen.sources import is_remote

EXAMPLES = """
rulegen evaluate loans.json datasets/loans-test.csv
rulegen evaluate loans.json datasets/loans-test.csv --importance --json
"""


@with_flags(reading=FILE_FLAGS, place=DATABASE_FLAGS)
def command(
    model_file: ModelFile,
    reading: dict[str, Any],
    place: dict[str, Any],
    data: OptionalDataFile = None,
    weight: Weight = None,
    importance: Annotated[
        bool, typer.Option("--importance", help="Also measure how much the score drops as each column is shuffled.")
    ] = False,
    every: Annotated[bool, typer.Option("--all", help="List every rule and class, however many.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model on rows whose answers are known, and mark the rules that no longer hold."""
    with progress("Reading") as status:
        model = load(model_file)
        if not is_remote(data, place):
            table = read_table(data, DataOptions(**reading), model.schema)
            dataset = scored_rows(table, model, weight=weight)
            status.tell(dataset.notes)
            status("Scoring")
            evaluation = evaluate(model, dataset, table=table)
            drops = permutation_importance(model, dataset) if importance else {}
        elif importance:
            raise RulegenError("--importance needs the rows in memory, so DATA must be one file of modest size.")
        else:
            from rulegen import remote

            evaluation, drops = remote.evaluate(model, data, place, DataOptions(**reading), weight), {}
            status.tell(evaluation.notes)
    if as_json:
        notes(staleness_notes(model))
        deliver(json_text(evaluation.to_dict() | ({"importance": drops} if importance else {})), None)
        return
    layout, limits = page(), FULL if every else BRIEF
    ranking = importance_lines(drops, permutation_measure(model), layout, limits)
    say([*layout.wrap(headline(model), style="bold"), *evaluation_lines(evaluation, layout, limits), *ranking])
