"""`rulegen show` prints a saved model's rules or tree, or writes its rule table."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rulegen.cli.flags import Member, ModelFile
from rulegen.cli.terminal import check_outputs, deliver, is_file, json_text, notes, page, say
from rulegen.errors import RulegenError
from rulegen.report.render.layout import Page
from rulegen.report.render.model_text import Limits, ensemble_lines, headline, rule_lines, tree_lines
from rulegen.report.render.rule_table import RuleTable, csv_text, markdown
from rulegen.rules.file.document import load
from rulegen.rules.file.rule_text import rule_text
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.staleness import staleness_notes

EXAMPLES = """
rulegen show model.json
rulegen show model.json --as tree --depth 3
rulegen show model.json -o rules.csv
"""

Format = Literal["text", "csv", "json", "markdown"]
_FORMATS: dict[str, Format] = {".txt": "text", ".csv": "csv", ".json": "json", ".md": "markdown"}
_WRITERS = {"csv": csv_text, "json": json_text, "markdown": markdown}
_MOST_COLUMNS = 40


def command(
    model_file: ModelFile,
    view: Annotated[Literal["rules", "tree"] | None, typer.Option("--as", help="Default: rules.")] = None,
    form: Annotated[Format | None, typer.Option("--format", help="Default: text, or by the file's extension.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A .csv, .json, .md, .txt or .rules file."),
    ] = None,
    depth: Annotated[int | None, typer.Option(min=1, metavar="N", help="Fold the tree below this level.")] = None,
    tree: Member = None,
) -> None:
    """Print a model's rules or its tree, or write the rule table as CSV, JSON or Markdown."""
    check_outputs([output], model_file)
    if form is None and output and output.suffix.lower() == ".rules":
        if view or depth or tree:
            raise RulegenError("Rule text is the whole list, so it takes no --as, --depth or --tree.")
        deliver(rule_text(load(model_file)), output)
        return
    form = form or _format_of(output)
    if view == "tree" and form != "text":
        raise RulegenError(f"A tree can be shown only as text, not {form}. For a picture, use `rulegen plot`.")
    if depth is not None and view != "tree":
        raise RulegenError("--depth folds a tree, so it needs --as tree.")
    model = load(model_file)
    if form != "text":
        rules = RuleTable(model, None if tree is None else model.member_numbered(tree))
        order = "\nThe first rule that holds applies.\n" if form == "markdown" and rules.first_match else ""
        deliver(_WRITERS[form](rules.to_records()) + order, output)
    elif output:
        deliver("\n".join(_lines(model, Page(), view, tree, depth)) + "\n", output)
    else:
        say(_lines(model, page(), view, tree, depth))
    notes(model.notes if form == "text" and not output else staleness_notes(model))


def _format_of(output: Path | None) -> Format:
    if not is_file(output):
        return "text"
    if output.suffix.lower() not in _FORMATS:
        raise RulegenError(
            f"Cannot tell a format from {output.name}. Use {', '.join(_FORMATS)}, .rules, or give --format."
        )
    return _FORMATS[output.suffix.lower()]


def _lines(model: RuleModel, layout: Page, view: str | None, tree: int | None, depth: int | None) -> list[str]:
    member = model.member_numbered(tree)
    if model.points and tree is None:
        body = ensemble_lines(model, layout)
    elif model.is_ensemble and tree is None:
        hint = layout.wrap("--tree N shows one of the trees.", style="dim")
        body = [*ensemble_lines(model, layout, Limits(columns=_MOST_COLUMNS)), "", *hint]
    elif view == "tree":
        body = tree_lines(model, layout, member=member, depth=depth)
    else:
        body = rule_lines(model, layout, member=member)
    return [*layout.wrap(headline(model), style="bold"), *body]
