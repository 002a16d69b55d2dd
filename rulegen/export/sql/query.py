"""Lowers a model to a SQL statement. A dialect's `layers` says how named values join the table."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export.inputs import Input, inputs_of
from rulegen.export.literals import lines
from rulegen.export.options import ExportOptions
from rulegen.export.scoring import provenance, summary
from rulegen.export.sql.case_builder import CaseBuilder, is_compact
from rulegen.export.sql.dialects import BREAK, Dialect, form_of
from rulegen.export.sql.expression import Named, table_columns
from rulegen.export.targets import Target
from rulegen.rules.rule_model import RuleModel

_TOKEN = re.compile(r"N?'(?:[^']|'')*'|\[(?:[^]]|]])*]|\b_\w+|\b[0-9][0-9.]*(?:e-?[0-9]+)?")
"""A constant or a column's name, as SQL Server counts them."""

_REMARK_WIDTH = 116


def lower(model: RuleModel, target: Target, options: ExportOptions) -> dict[str, Any]:
    target = form_of(target, "plain") if options.plain else target
    target = form_of(target, "compact") if is_compact(model) else target
    categories = sum(feature.kind == "category" for feature in model.used_features)
    target = form_of(target, "wide") if categories > target.limit("categories") else target
    dialect, inputs, form = Dialect(target), inputs_of(model, target, options.rename), options.form
    _check_options(options)
    if target["read"].get("collation_check"):
        raise RulegenError(f"The {target.name} dialect sets collation_check. Give an exact collation as its `text`.")
    if options.table_kinds:  # Generated names must avoid the table's own, whatever the training table had.
        others = tuple((name, "") for name in options.table_kinds)
        model = replace(model, schema=replace(model.schema, set_aside=others))
    else:
        _check_names(model, target, options.rename, list(inputs.values()))
    table = dialect.table(options.table) if options.table else None
    bare = form == "expression"
    hidden = [at for at, c in inputs.items() if not table and re.fullmatch(target["hidden_in_subquery"], c.name, re.I)]
    query = CaseBuilder(model, target, inputs, layered=not bare or (target["scalar_subquery"] and not hidden))
    prefix = (f"{table}." if table else "") if bare else "t."
    query.remarks = not bare
    query.read(prefix, options.table_kinds, options.plain)
    for position, reading in query.readings.items() if bare else ():
        if position in hidden and "(SELECT " in reading.expression:
            raise RulegenError(f"DuckDB would misread the bare name {inputs[position].name!r}. Give --table.")
    outputs = _outputs(query, dialect, options)
    _check_size(target, [column for layer in query.layers for column in layer], outputs)
    source = _dbt_source(options.table or model.schema.table, bool(options.table)) if form == "dbt" else table
    escaped = _no_jinja if form == "dbt" else str

    remarked = {key for reading in query.readings.values() for key in reading.remarks}
    remarks = [text for key, text in target["remarks"].items() if text and key in remarked]

    def finished(columns: list[Named]) -> list[Named]:
        return [Named(*map(escaped, column)) for column in columns]

    return {
        "model": model,
        "summary": summary(model),
        "provenance": provenance(model),
        "inputs": list(inputs.values()),
        "scoring": query.scoring,
        "dialect": target.name if target.name != "sql" else "portable",
        "form": form,
        "plain": options.plain,
        "fitted": bool(options.table_kinds),
        "source": source or dialect.identifier(model.schema.table),
        "view": _view_name(model, dialect, options) if form == "view" else "",
        "layers": list(map(finished, query.layers)),
        "reads_in_layer": query.reads_in_layer,
        "reading_remarks": list(lines(remarks, _REMARK_WIDTH)),
        "own_name": bool(options.output_column),
        "outputs": finished(outputs),
        "aliased": f",{BREAK}".join(f"{output.expression} AS {output.name}" for output in finished(outputs)),
        "by_rule": [escaped(", ".join(row)) for row in zip(*query.by_rule, strict=True)] if outputs[1:] else [],
        "reason_texts": list(map(escaped, query.reason_texts)),
        "reason_ranks": query.reason_ranks,
        "gives_points": options.points,
        "gives_rule": options.rule,
        "classes": [escaped(dialect.literal(label)) for label in model.schema.classes],
        "nested": lambda text, spaces: text.replace(BREAK, "\n" + " " * spaces),
    }


def _outputs(query: CaseBuilder, dialect: Dialect, options: ExportOptions) -> list[Named]:
    """Builds the columns that the export adds, under their quoted names."""
    if options.form == "expression" and options.rule:
        query.check_outputs(proba=False, rule=True)
        return [Named("rule", query.rule_id())]
    if options.form == "expression" and options.points:
        return [Named("points", query.total_points())]
    known = options.table_kinds or [column.name for column in query.inputs.values()]
    if options.output_column and options.output_column.casefold() in map(str.casefold, known):
        raise RulegenError(f"The table has a column {options.output_column!r}. Give --output-column another name.")
    found = query.outputs(options.proba, options.rule, options.points, options.reasons or 0)
    outputs = found.named(query.model, query.target, query.columns, options.output_column)
    return [output._replace(name=_alias(output.name, dialect)) for output in outputs]


def _check_options(options: ExportOptions) -> None:
    if options.form == "expression" and (options.proba or options.reasons or options.output_column):
        flag = "--proba" if options.proba else "--reasons" if options.reasons else "--output-column"
        raise RulegenError(
            f"An expression is the prediction alone, or with --rule the rule's id. {flag} needs another --form."
        )
    if options.name and options.form != "view":
        raise RulegenError("In SQL, --name names the view, so it needs --form view. --output-column names the column.")


def _check_names(model: RuleModel, target: Target, rename: Mapping[str, str], inputs: list[Input]) -> None:
    """Refuses column names that the engine cannot tell apart: it may read `a` from `A`, even if `A` is unused."""
    fold = str if target["case_sensitive"] else str.lower
    used = {column.feature.name for column in inputs}
    kept = [name for name in table_columns(model) if name not in used and name not in rename]
    taken = {fold(name): name for name in kept}
    for column in inputs:
        own, other = column.feature.name, taken.get(fold(column.name))
        if other is not None and (other in used or own not in rename):
            raise RulegenError(f"{target.name} cannot tell the columns {other!r} and {own!r} apart. --rename one.")
        taken[fold(column.name)] = own


def _check_size(target: Target, intermediate: list[Named], outputs: list[Named]) -> None:
    columns = [*intermediate, *outputs]
    target.check_limit("columns", len(columns), "columns")
    if math.isfinite(target.limit("tokens")):
        tokens = sum(len(_TOKEN.findall(column.expression)) for column in columns)
        target.check_limit("tokens", tokens, "names and constants")


def _view_name(model: RuleModel, dialect: Dialect, options: ExportOptions) -> str:
    """Returns the view's quoted name. A dot separates a schema only in a name that the user gave, not a file's."""
    name = options.name or f"{(options.table or model.schema.table)[:50]}_scored"
    return dialect.table(name) if options.name or options.table else dialect.identifier(name)


def _alias(name: str, dialect: Dialect) -> str:
    """Quotes an output's name unless it is known to be safe. `rule` is a keyword in some engines."""
    return name if re.fullmatch("(prediction|probability)[a-z0-9_]*", name) else dialect.identifier(name)


def _dbt_source(table: str, dotted: bool) -> str:
    parts = table.split(".", 1) if dotted else [table]
    return f"{{{{ {'source' if len(parts) == 2 else 'ref'}({', '.join(map(ascii, parts))}) }}}}"


def _no_jinja(text: str) -> str:
    """Escapes braces, since dbt reads a model as a Jinja template and a user's text must not open a tag."""
    return text.replace("{", "{{ '{' }}")
