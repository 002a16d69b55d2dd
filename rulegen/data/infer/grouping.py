"""Finds the rows that are not independent of each other, and so must be held out together."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.cells import cells_of, levels_of, numbers_of
from rulegen.data.copies import are_counts, group_copies
from rulegen.data.dataset import Dataset
from rulegen.data.infer.column_types import Typed, type_column
from rulegen.data.infer.missing_markers import MissingMarkers
from rulegen.data.options import DataOptions
from rulegen.data.table import Table
from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.rules.schema import Feature

REPEATING_ID, SPLITS, TIMES = "an id that repeats", "groups the rows", "orders the rows in time"
UNREAD = "not in the mimicked model"

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_PERSON = (
    "account|acct|applicant|borrower|buyer|cardholder|child|client|cliente|cust|customer|donor|driver|emp|employee|"
    "family|guest|hh|household|individual|klant|kunden?|member|paciente|participant|patient|person|player|policy|"
    "policyholder|pupil|respondent|student|subj|subject|subscriber|user|usuario|visitor|worker"
)
_ID = "id|uid|uuid|guid|key|no|nr|num|number|nummer|ref|#"
_NAMED_ID = re.compile(
    rf"(.* )?({_PERSON}) ?({_ID}|code|name|hash|email)|id ?({_PERSON})|id|pid|uid|uuid|ssn|mrn|iban|msisdn|e ?mail"
)
_SURELY_ID = re.compile(r"id.*|.*id")
"""Unlike `child_num`, which may be a count."""
_NAMED_PERSON = re.compile(_PERSON)
_NAMED_KEY = re.compile(rf"(.* )?({_ID})|id .*")
_NAMED_THING = re.compile(
    r"zip|post|plz|fips|prod|sku|item|arti[ck]|model|brand|categ|type|class|store|shop|branch|region|city|count|state|"
    r"area|district|dept|diag|icd|plan|route|flight|year|month|week|day|date|time|\b(age|part|ean|upc|isbn|asin|cp)\b"
)
_CODE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w-]+")
_OTHER_CODE = re.compile(r"[A-Z]{1,2}[0-9][A-Z0-9]?|[0-9]+[a-z]{1,3}|[0-9]{4}-?[A-Za-z]{1,3}[0-9]{0,2}")
"""A postal district, an amount with its unit, or a period such as 2024Q1."""
_SORTS_AS_TEXT = re.compile(r"[0-9]{4}(-[0-9]{2}([- T].*)?|[- ]?(Q[1-4]|[MW][0-9]{2}))|[0-9]{2}(:[0-9]{2}){1,2}")
_LEAST_NAMED, _LEAST_UNNAMED = 5, 30
"""The distinct values needed to call a column an id: if its name says so, and if that is less sure."""
_MOST_ROWS_OF_ONE = 0.15
"""Unless its name says so, a column in which one value has over this share of the rows is no id."""
_MOST_COMPARED_ROWS, _MOST_COMPARED_COLUMNS = 5_000, 50


def grouping_columns(table: Table, options: DataOptions, claimed: Collection[str]) -> dict[str, str]:
    """The columns that group the rows and so are no features, each with the reason. `claimed` have other roles."""
    if options.split_by is not None and options.time is not None:
        raise RulegenError("Give either --split-by or --time, not both.")
    asked = ((options.split_by, "for --split-by", SPLITS), (options.time, "for --time", TIMES))
    reasons = {table.require(name, purpose): reason for name, purpose, reason in asked if name is not None}
    free = [name for name in table.names if name not in claimed and name not in reasons] if options.triage else []
    # With no other column to learn from, the codes are what the table is about.
    is_alone = len(table.names) == 2 and len(free) == 1
    found = {name: REPEATING_ID for name in free if not is_alone and _is_repeating_id(table, name, options)}
    return found | {name: reason for name, reason in reasons.items() if name not in claimed}


def with_groups(dataset: Dataset, table: Table, options: DataOptions) -> Dataset:
    """The dataset with its groups or times, and with what its weights mean. `table` has the same rows."""
    aside = dict(dataset.schema.set_aside)
    ignored = [name for name, reason in aside.items() if reason in ("ignored", UNREAD)]
    if (weights := dataset.weights) is not None:
        name = next((name for name, reason in aside.items() if reason == "the row weight"), "")
        dataset = replace(dataset, weight_column=name)
        others = (levels_of(table.column(name)).codes for name in ignored)
        if options.triage and are_counts(dataset, others):
            note = Note("counts", f"The weights are read as counts: they stand for {weights.sum():,.0f} rows.")
            dataset = replace(dataset, weights_are_counts=True, notes=(*dataset.notes, note))
    if options.time is not None:
        name = _split_column(table, options.time, "--time", dataset)
        times = np.nan_to_num(read_times(table, name, options).values.astype(float), nan=-np.inf)
        if times.min() == times.max():
            raise RulegenError(f"--time needs earlier and later rows, but {name!r} has one value.")
        return replace(dataset, times=times, split_column=name)
    if options.split_by is not None:
        name = _split_column(table, options.split_by, "--split-by", dataset)
        groups = _groups(_typed(table, name, options))
        if not groups.any():
            raise RulegenError(f"--split-by needs at least two groups, but {name!r} has one value.")
        return replace(dataset, groups=groups, split_column=name)
    if not options.triage:
        return dataset
    # Leaving an id out does not make its rows independent.
    ids = [name for name, reason in aside.items() if reason == REPEATING_ID]
    if ids := ids + [name for name in ignored if _is_repeating_id(table, name, options)]:
        by_id = {name: _groups(_typed(table, name, options)) for name in ids}
        name = min(ids, key=lambda name: by_id[name].max())
        text = f"Rows that share a value of {name} are held out together. If it is no id, pass --keep {name}."
        return replace(dataset, groups=by_id[name], split_column=name, notes=(*dataset.notes, Note("values", text)))
    return dataset if dataset.weights_are_counts else _with_copies_grouped(dataset, table.share)


def _with_copies_grouped(dataset: Dataset, share: float) -> Dataset:
    if (groups := group_copies(dataset, share)) is None:
        return dataset
    copies = 1 - (groups.max() + 1) / len(dataset)
    note = Note("values", f"{copies:.0%} of the rows are copies of others, so copies are held out together.")
    return replace(dataset, groups=groups, notes=(*dataset.notes, note))


def read_times(table: Table, name: str, options: DataOptions) -> Typed:
    """The column of `--time`, with values that grow with time. ISO months and timestamps become sorted categories."""
    column = table.column(name)
    if numbers_of(column) is None:
        levels = levels_of(column)
        texts = ["" if cell is None else str(cell).strip() for cell in levels.cells]
        if any(texts) and all(_SORTS_AS_TEXT.fullmatch(text) for text in texts if text):
            values, ranks = np.unique(texts, return_inverse=True)
            return Typed(Feature(name, "category", tuple(values.tolist())), levels.per_row(ranks, -1, np.int64))
    order = next((levels for given, levels in options.ordered.items() if table.find(given) == name), ())
    typed = type_column(table, name, column, MissingMarkers(options.na), "", order)
    if typed.feature.kind == "category" and not typed.feature.ordered:
        raise RulegenError(f"--time needs dates or numbers, but {name!r} holds text. --ordered can give it an order.")
    return typed


def _split_column(table: Table, given: str, flag: str, dataset: Dataset) -> str:
    name = table.require(given, f"for {flag}")
    if name == dataset.schema.target.name:
        raise RulegenError(f"Column {name!r} is the target, so {flag} cannot name it.")
    return name


def _typed(table: Table, name: str, options: DataOptions) -> Typed:
    return type_column(table, name, table.column(name), MissingMarkers(options.na))


def _known(typed: Typed) -> Array:
    return np.asarray(typed.values >= 0 if typed.feature.kind == "category" else ~np.isnan(typed.values))


def _groups(typed: Typed) -> Array:
    """Numbers a column's values from 0. A row with no value is a group of its own."""
    known, groups = _known(typed), np.empty(len(typed.values), np.int64)
    values, groups[known] = np.unique(typed.values[known], return_inverse=True)
    groups[~known] = len(values) + np.arange(np.count_nonzero(~known))
    return groups


def _is_repeating_id(table: Table, name: str, options: DataOptions) -> bool:
    """Whether a column identifies a person or account that has several rows: by its name, or by leading the file."""
    words = " ".join(_WORDS.findall(name)).lower()
    named, person = _NAMED_ID.fullmatch(words), _NAMED_PERSON.fullmatch(words)
    if not (named or person or (name == table.names[0] and not _NAMED_THING.search(words))):
        return False
    if any(isinstance(cell, float) and cell % 1 > 0 for cell in cells_of(table.column(name), slice(20))):
        return False
    try:
        typed = _typed(table, name, options)
    except RulegenError:  # Such a column is no id, and is refused or set aside when the features are read.
        return False
    feature, values = typed.feature, np.sort(typed.values[_known(typed)])
    if feature.ordered or not (feature.kind == "category" or (feature.kind == "number" and feature.whole)):
        return False
    distinct = 1 + int(np.count_nonzero(values[1:] != values[:-1]))
    if distinct >= len(values) or distinct < _LEAST_NAMED:
        return False
    texts = [str(value) for value in feature.values[:: len(feature.values) // 100 + 1]]
    coded = bool(texts) and all(map(_CODE.fullmatch, texts))
    leading, many = name == table.names[0], distinct >= _LEAST_UNNAMED
    if named:
        return many or coded or leading or bool(_SURELY_ID.fullmatch(words))
    if person:  # It may also be a count, such as of a household's members, or a school subject.
        return coded or (leading and distinct >= 2 * _LEAST_NAMED) or (many and _is_panel(table, typed))
    if not many or np.unique(values, return_counts=True)[1].max() > _MOST_ROWS_OF_ONE * len(values):
        return False
    if _NAMED_KEY.fullmatch(words) or (coded and not all(map(_OTHER_CODE.fullmatch, texts))):
        return True
    may_be_id = not texts or words == "name" or all(map(str.isdecimal, texts))
    return may_be_id and len(values) >= 1.5 * distinct and _is_panel(table, typed)


def _is_panel(table: Table, key: Typed) -> bool:
    """Whether some column is fixed within each value of the key, as a person's sex is, while another changes.

    The fixed one must jump about from one key to the next, which a band of ages does not.
    """
    known = np.flatnonzero(_known(key))[: 20 * _MOST_COMPARED_ROWS]
    order = known[np.argsort(key.values[known], kind="stable")[:_MOST_COMPARED_ROWS]]
    same = np.diff(key.values[order]) == 0
    if min(np.count_nonzero(same), np.count_nonzero(~same)) < _LEAST_UNNAMED - 1 or len(table.names) < 3:
        return False
    names = tuple(name for name in table.names[:_MOST_COMPARED_COLUMNS] if name != key.feature.name)
    rows = replace(table, names=names, columns=list(map(table.column, names))).take(order)
    changes = np.array([np.diff(levels_of(column).codes) != 0 for column in rows.columns])
    within, between = changes[:, same].mean(axis=1), changes[:, ~same].mean(axis=1)
    # A column with a value for each key is the key under another name, or a function of a measurement.
    return bool(((within == 0) & (between > 0.25) & (between < 1)).any() and (within > 0.5).any())
