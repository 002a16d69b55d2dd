"""From a raw table to a Dataset: gives each column its role and type, and says what was decided."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rulegen.data.cells import Column, holds_durations, is_blank, levels_of, numbers_of, take
from rulegen.data.dataset import Dataset
from rulegen.data.infer import triage
from rulegen.data.infer.column_types import Typed, type_column
from rulegen.data.infer.column_types import is_missing as is_missing
from rulegen.data.infer.grouping import UNREAD, grouping_columns, with_groups
from rulegen.data.infer.leaks import find_leaks
from rulegen.data.infer.missing_markers import MissingMarkers
from rulegen.data.infer.target import read_target, read_weights
from rulegen.data.options import DataOptions
from rulegen.data.read.frames import as_column
from rulegen.data.table import Table, listed, quoted
from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.rules.display.wording import counted
from rulegen.rules.schema import Schema
from rulegen.threads import thread_map

THREADED_ROWS = 100_000
"""From this many rows on, the work on a column outweighs handing it to a thread."""

_IGNORED, _WEIGHT = "ignored", "the row weight"
_EXCLUDED = {"ignore": _IGNORED, "weight": _WEIGHT, "unread": UNREAD}


@dataclass(frozen=True)
class _Roles:
    """What the user and the format ask for, under the table's own names."""

    wanted: dict[str, str]
    orders: dict[str, tuple[str, ...]]
    excluded: dict[str, str]
    kept: set[str]
    task: str | None


def prepare(
    table: Table,
    options: DataOptions,
    classify: bool = False,
    jobs: int | None = None,
    *,
    y: Any = None,
    weights: Any = None,
    flags: bool = False,
) -> Dataset:
    """Types and encodes a training table. `y` and `weights` may be given apart from it, one value for each row.

    With `flags`, a column of only 0 and 1 is two categories, so that a rule reads `= 1` and not `> 0`.
    """
    if not len(table) or not table.names:
        raise RulegenError("The table has no rows.")
    if len(table.names) == 1 and y is None and not table.syntax.typed and len(table.names[0].split()) > 1:
        raise RulegenError(
            f"The table has just one column, {quoted(table.names[0])}. "
            "If spaces separate its cells, pass --delimiter space."
        )
    markers = MissingMarkers(options.na, question_mark=not table.syntax.has_missing_mark)
    name, column = target_column(table, options.target, y)
    roles = _roles(table, options, name)
    target = read_target(table, name, column, markers, options.task or roles.task, classify)
    weight = None if weights is None else _separate_column(table, weights, "weights")

    notes = [*table.notes, *([target.note] if target.note else []), *_unmatched_markers(table, options)]
    known = ~is_missing(target.values)
    if not known.all():
        rows = np.flatnonzero(known)
        if not len(rows):
            raise RulegenError(f"The target {name!r} is empty. Name another with --target.")
        if 2 * len(rows) < len(table) and y is None and options.target is None and table.target is None:
            raise RulegenError(
                f"The last column, {name!r}, is empty in {len(table) - len(rows):,} of {len(table):,} rows, so it may "
                "not be the target. Name the target with --target."
            )
        notes.append(left_out(len(table) - len(rows), name))
        table = replace(table.take(rows), share=table.share * len(rows) / len(table))
        target = replace(target, values=target.values[rows])
        weight = None if weight is None else take(weight, rows)
    weight_name = next((column for column, reason in roles.excluded.items() if reason == _WEIGHT), None)
    if weight_name is not None:
        if weight is not None:
            raise RulegenError("Give the weights as a column's name or as values, not both.")
        weight = table.column(weight_name)

    roles.excluded.update(grouping_columns(table, options, {name, *roles.kept, *roles.excluded}))
    features, reasons = _features(table, name, roles, markers, options.triage, flags, jobs)
    set_aside = tuple((column, reasons[column]) for column in table.names if column in reasons)
    header = table.names if table.headerless else ()
    dataset = Dataset(
        Schema(tuple(typed.feature for typed in features), target.feature, set_aside, table.name, header),
        tuple(typed.values for typed in features),
        target.values,
        None if weight is None else read_weights(table, weight_name or "weights", weight, markers),
    )
    notes += _column_notes(features, set_aside)
    dataset = replace(dataset, notes=(*notes, *(find_leaks(dataset) if options.triage else ())))
    return with_groups(dataset, table, options)


def lasting_notes(notes: Iterable[Note]) -> tuple[Note, ...]:
    """The notes that a model keeps: all but those on file layout, which must not make two models differ."""
    return tuple(note for note in notes if note.kind != "file")


def target_column(table: Table, name: str | None, y: Any) -> tuple[str, Column]:
    if y is None:
        name = table.require(name, "to predict") if name is not None else table.target or table.names[-1]
        return name, table.column(name)
    name = name or str(getattr(y, "name", None) or "target")
    while name in table.positions:
        name += "_"
    return name, _separate_column(table, y, "target values")


def left_out(rows: int, target: str) -> Note:
    return Note("unlabelled", f"Left out {counted(rows, 'row')} with no value for {target}.")


def _unmatched_markers(table: Table, options: DataOptions) -> Iterator[Note]:
    """A note for each marker of --na that no cell holds, as happens if it or its column is misspelt."""

    def holds(name: str, marker: str) -> bool:
        markers = MissingMarkers((marker,), question_mark=False).for_column(table, name)
        if (numbers := numbers_of(table.column(name))) is not None:
            return bool(np.isin(numbers, markers.numbers).any())
        cells = levels_of(table.column(name)).cells if markers.given else ()
        return any(markers.in_any_column(cell) and not is_blank(cell) for cell in cells)

    for marker in options.na:
        if marker.strip() and not marker.endswith("=") and not any(holds(name, marker) for name in table.names):
            yield Note("file", f"--na {quoted(marker)} matches no cell.")


def _separate_column(table: Table, values: Any, what: str) -> Column:
    column = as_column(values) if hasattr(values, "__len__") and not isinstance(values, str) else [values]
    if len(column) != len(table):
        raise RulegenError(f"There are {len(column):,} {what} for {counted(len(table), 'row')}.")
    return column


def _columns(table: Table, given: Iterable[str], flag: str) -> list[str]:
    """The columns that an option names. A name that is no column's may be several, joined by commas."""
    names = (part for name in given for part in ([name] if table.find(name) else map(str.strip, name.split(","))))
    return [table.require(name, f"for --{flag}") for name in names]


def _roles(table: Table, options: DataOptions, target: str) -> _Roles:
    orders = {table.require(name, "for --ordered"): order for name, order in options.ordered.items()}
    asked = dict.fromkeys(orders, "ordered")
    weight = [] if options.weight is None else [options.weight]
    for flag in ("categorical", "numeric", "ignore", "weight"):
        for name in _columns(table, weight if flag == "weight" else getattr(options, flag), flag):
            if asked.get(name, flag) != flag and (asked[name], flag) != ("ordered", "categorical"):
                raise RulegenError(f"Column {name!r} is named by both --{asked[name]} and --{flag}.")
            asked[name] = flag
    kept = set(_columns(table, options.keep, "keep"))
    for name, flag in asked.items():
        if flag in ("ignore", "weight") and (name in kept or name == target):
            raise RulegenError(
                f"Column {name!r} is {'the target' if name == target else 'kept'}, so --{flag} cannot name it."
            )
    overruled = {"ignore": {target, *kept}, "weight": {target, *kept, *(table.names if weight else ())}}
    overruled["unread"] = overruled["ignore"]
    said = {name: flag for name, flag in table.declared.items() if name not in overruled.get(flag, ())} | asked
    orders = {name: order for name, order in table.syntax.listed.items() if said.get(name) == "ordered"} | orders
    return _Roles(
        wanted={name: flag for name, flag in said.items() if flag in ("numeric", "categorical")},
        orders=orders,
        excluded={name: _EXCLUDED[flag] for name, flag in said.items() if flag in _EXCLUDED},
        kept=kept.union(asked),
        task={"numeric": "regression", "categorical": "classification"}.get(asked.get(target, "")),
    )


def _features(
    table: Table, target: str, roles: _Roles, markers: MissingMarkers, screen: bool, flags: bool, jobs: int | None
) -> tuple[list[Typed], dict[str, str]]:
    """The columns to learn from, and for each of the others the reason why not."""

    def examine(name: str) -> tuple[Typed | None, str | None]:
        column, screened = table.column(name), screen and name not in roles.kept
        if holds_durations(column) and name not in roles.wanted:
            if screened:
                return None, triage.DURATIONS
            raise RulegenError(f"Column {name!r} holds durations. Convert them to numbers, such as of days.")
        if screened and (reason := triage.unique_text_reason(column, markers)):
            return None, reason
        typed = type_column(table, name, column, markers, roles.wanted.get(name, ""), roles.orders.get(name, ()))
        if flags and name not in roles.wanted and _is_flag(typed):
            feature = replace(typed.feature, kind="category", values=(0, 1), whole=False)
            typed = replace(typed, feature=feature, values=np.nan_to_num(typed.values, nan=-1).astype(np.int8))
        if not screened:
            return typed, None
        margin = triage.MARGIN if triage.is_margin(table, typed) else None
        return typed, triage.lacks_variety(typed) or margin or triage.identifier_reason(table, typed)

    names = [name for name in table.names if name != target and name not in roles.excluded]
    examined = thread_map(examine, names, jobs if len(table) >= THREADED_ROWS else 1)
    if all(reason for _, reason in examined):
        # With nothing else to learn from, a run of numbers is the measurement that the table is about.
        examined = [(typed, None if reason == triage.ROW_NUMBER else reason) for typed, reason in examined]
    reasons = {name: reason for name, (_, reason) in zip(names, examined, strict=True) if reason}
    return [typed for typed, reason in examined if typed and not reason], roles.excluded | reasons


def _is_flag(typed: Typed) -> bool:
    feature, values = typed.feature, typed.values
    if feature.kind != "number" or not feature.whole or feature.style or typed.note:
        return False
    return bool(np.fmax.reduce(values) == 1 and np.fmin.reduce(values) == 0)


def _column_notes(features: list[Typed], set_aside: tuple[tuple[str, str], ...]) -> list[Note]:
    notes = []
    for kind, title in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories")):
        if names := [typed.feature.name for typed in features if typed.feature.kind == kind]:
            notes.append(Note("columns", f"{title}: {listed(names, 8)}."))
    counts = ((t.feature.name, np.count_nonzero(is_missing(t.values))) for t in features if not t.feature.complete)
    if incomplete := {name: f"{name} ({count:,})" for name, count in counts if count}:
        notes.append(Note("missing", f"Missing values: {listed(incomplete.values())}.", incomplete, "Missing values: "))
    if set_aside:
        hint = " --keep uses a column anyway." if any(why not in _EXCLUDED.values() for _, why in set_aside) else ""
        notes.append(Note("columns", f"Set aside: {listed((f'{name} ({why})' for name, why in set_aside), 12)}.{hint}"))
    merged = [
        f"{typed.feature.name} ({text!r} is {typed.feature.values[code]!r})"
        for typed in features
        for text, code in [(text, code) for text, code in typed.feature.spellings if text == text.strip()][:1]
    ]
    if merged:
        notes.append(Note("values", f"Spellings merged: {listed(merged, 3)}.", {}))
    if styled := {typed.feature.name: typed.feature.name for typed in features if typed.feature.style}:
        text = f"Exported code needs {listed(styled)} as plain numbers or ISO dates, not as written here."
        notes.append(Note("values", text, styled, "Exported code needs plain numbers or ISO dates in "))
    if timed := [typed.feature.name for typed in features if typed.timed]:
        text = f"The time of day in {listed(timed)} is not used. To use it, add a column of numbers, such as hours."
        notes.append(Note("values", text))
    remarks = [typed.note for typed in features if typed.note]
    if remarks[10:]:
        remarks[10:] = [Note("values", f"{len(remarks) - 10:,} more columns have such notes.", {})]
    return notes + remarks
