"""Arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from rulegen.errors import RulegenError

ModelFile = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, as `rulegen fit -o model.json` writes.")
]
_DATA_HELP = "CSV, TSV, Excel, Parquet, JSON Lines, ARFF or C4.5 data; - reads stdin."
DataFile = Annotated[str, typer.Argument(metavar="DATA", help=_DATA_HELP)]
OptionalDataFile = Annotated[str | None, typer.Argument(metavar="DATA", help=_DATA_HELP, show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
TestFile = Annotated[
    str | None, typer.Option("--test", metavar="FILE", help="Score on the rows of this file, instead of on folds.")
]
Weight = Annotated[
    str | None,
    typer.Option("--weight", metavar="COL", help="A column of row weights. Default: training's, if DATA has it."),
]
Folds = Annotated[
    int | None,
    typer.Option("--cv", metavar="N", help="Folds of cross-validation, or 0. Default: 5; a holdout if many rows."),
]

Member = Annotated[int | None, typer.Option("--tree", min=1, metavar="N", help="Which tree of an ensemble.")]

_PAIRS = {
    "cost": "a class and a number, such as --cost fraud=10",
    "monotone": "a column and a direction, such as --monotone income=down",
    "round": "a column and a step, such as --round income=1000",
}
"""The options that take NAME=VALUE, each with an example."""

Flags = Mapping[str, Any]
"""Typer's annotation for each option, by the name of the field that it sets."""


def _panel(title: str, **flags: tuple[Any, str, str]) -> Flags:
    """Options given as type, placeholder and help. Each is None unless the user sets it."""

    def option(name: str, kind: Any, placeholder: str, text: str) -> Any:
        spelt = "--" + name.replace("_", "-") + (f"/--no-{name}" if name in ("header", "mdl") else "")
        info = typer.Option(spelt, metavar=placeholder or None, help=text, rich_help_panel=title, show_default=False)
        return Annotated[kind | None, info]

    return {name: option(name, *flag) for name, flag in flags.items()}


FILE_FLAGS = _panel(
    "Reading the file (detected unless given)",
    delimiter=(str, "CHAR", "What separates cells."),
    encoding=(str, "NAME", "The text encoding, such as cp1252."),
    header=(bool, "", "Whether the first row names the columns."),
    skip=(int, "N", "Lines to skip above the header."),
    decimal=(str, "MARK", "point or comma."),
    dates=(str, "ORDER", "day-first or month-first."),
    sheet=(str, "NAME", "The sheet of a workbook."),
    ragged=(bool, "", "Fill short rows with missing values."),
    number_duplicates=(bool, "", "Call a second column named x, x_2."),
    na=(list[str], "TEXT", "Another text that means missing; COL=TEXT for one column. Repeatable."),
)

COLUMN_FLAGS = _panel(
    "Columns (repeat an option, or separate names with commas)",
    target=(str, "COL", "The column to predict. Default: the last."),
    task=(str, "TASK", "classification or regression. Default: by the target's values."),
    weight=(str, "COL", "A column of row weights."),
    split_by=(str, "COL", "Hold out together the rows that share a value of this column."),
    time=(str, "COL", "Hold out the latest rows by this column."),
    categorical=(list[str], "COL", "Treat as categories."),
    numeric=(list[str], "COL", "Treat as numbers."),
    ordered=(list[str], "COL=A,B,C", "Treat as categories in this order."),
    ignore=(list[str], "COL", "Leave out."),
    keep=(list[str], "COL", "Use as a feature even if it would be set aside, as an id is."),
)

DATABASE_FLAGS = _panel(
    "In a database, instead of DATA",
    db=(str, "URL", "A PostgreSQL or DuckDB database, which is only read."),
    table=(str, "NAME", "The table or view that holds the rows."),
    query=(str, "SQL", "Or a SELECT that gives them."),
)

RUN_FLAGS = _panel(
    "Running",
    seed=(int, "N", "Fixes every random choice. Default: 0."),
    jobs=(int, "N", "Threads. Default: every core."),
)

LEARNING_FLAGS = {
    **_panel(
        "Size of the model",
        max_rules=(int, "N", "At most this many rules, or leaves per tree."),
        max_conditions=(int, "N", "rules, scorecard: at most this many conditions per rule."),
        simplicity=(float, "X", "rules, scorecard: above 1 is shorter, below 1 more accurate."),
        max_depth=(int, "N", "Trees: at most this many levels."),
        min_leaf=(int, "N", "The fewest rows in a rule or leaf."),
        min_split=(int, "N", "Trees: the fewest rows in a node that is split."),
        min_gain=(float, "X", "Trees: the least gain that is worth a split."),
        prune=(str, "HOW", "none, pessimistic or cost-complexity."),
        confidence=(float, "X", "c45: lower prunes more. Default: 0.25."),
    ),
    **_panel(
        "Learning",
        criterion=(str, "NAME", "gini, entropy, gain-ratio or squared-error."),
        mdl=(bool, "", "c45: correct a threshold's gain for the choice among many. Most textbooks do not."),
        group=(bool, "", "c45: merge categories into subsets."),
        class_weight=(str, "balanced", "Give every class the same total weight."),
        cost=(list[str], "CLASS=X", "rules, scorecard: the cost of missing a row of this class. Repeatable."),
        positive=(str, "CLASS", "Of two classes, the event that rates and lift are about. Default: the rarer."),
        order=(str, "HOW", "rules: risk makes the rates fall down the list; none leaves the order free."),
        max_features=(str, "N", "Columns tried at a split: a count, a share, sqrt, log2 or all."),
        trees=(int, "N", "forest, extra-trees, boost: the number of trees or rounds."),
        vote=(str, "HOW", "Forests: soft averages probabilities, hard counts votes."),
        learning_rate=(float, "X", "boost: the shrinkage of each round."),
    ),
    **_panel(
        "Scaling a scorecard",
        points=(int, "N", "The total that stands for --odds. Default: 600."),
        odds=(float, "X", "The odds against the positive class at --points. Default: 50."),
        pdo=(float, "X", "The points that double those odds. Default: 20."),
    ),
    **_panel(
        "Steering",
        monotone=(list[str], "COL=up|down", "The answer moves only this way as the column rises. Repeatable."),
        round=(list[str], "COL=STEP", "Thresholds on the column are multiples of the step. Repeatable."),
        start_from=(str, "FILE", "rules: rule text or a model, whose rules stay first."),
        root=(str, "COL", "id3, c45, cart: the column of the first split."),
        min_precision=(float, "P", "rules: an alert set, each of whose rules reaches this precision."),
        budget=(float, "SHARE", "rules: an alert set that flags at most this share of the rows."),
    ),
    **RUN_FLAGS,
}


def with_flags(**groups: Flags) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replaces each named parameter of a command by a group of options, and passes it those that the user set."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def gathered(**given: Any) -> None:
            for group, flags in groups.items():
                values = {name: given.pop(name) for name in flags}
                given[group] = {name: _parsed(name, value) for name, value in values.items() if value is not None}
            command(**given)

        only_named = inspect.Parameter.KEYWORD_ONLY
        own = [p.replace(kind=only_named) for p in inspect.signature(command).parameters.values()]
        added = [
            inspect.Parameter(name, only_named, default=None, annotation=annotation)
            for flags in groups.values()
            for name, annotation in flags.items()
        ]
        parameters = [parameter for parameter in own if parameter.name not in groups] + added
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathered

    return decorate


def _parsed(name: str, value: Any) -> Any:
    if name == "max_features":
        return _number_or_text(value)
    if name not in _PAIRS:
        return value
    # The last "=" divides, since a label such as "<=50K" may have its own.
    pairs = [text.rpartition("=") for text in value]
    if not all(label for label, _, _ in pairs):
        raise RulegenError(f"--{name} takes {_PAIRS[name]}.")
    return {label: _number_or_text(given) for label, _, given in pairs}


def _number_or_text(text: str) -> int | float | str:
    """Text that is no number is left for the option's own check to accept or refuse."""
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text
