"""Gives an imported model its schema: the name and type of each column, and the classes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rulegen.data import Table
from rulegen.data.cells import levels_of
from rulegen.data.table import check_names, numbered_name, quoted
from rulegen.errors import RulegenError
from rulegen.importers.source import Source, refusal
from rulegen.rules.schema import Feature, Schema, Value, is_null

_INTEGER = re.compile(r" *[+-]?[0-9]+ *")


def schema_of(source: Source, table: Table | None, target: str | None, classes: Sequence[Any] | None) -> Schema:
    """The source's columns in its own order. A table may say how they are spelt, and which hold integers."""
    if target is not None and table is not None:
        target = table.find(target) or target
    names = check_names(_names(source, table, target), "the model")
    if target in names:
        raise RulegenError(f"The target {target!r} is one of the model's inputs.")
    target = target or "target"
    while target in names:
        target += "_"
    readers: list[list[Any]] = [[] for _ in names]
    for given in source.inputs:
        readers[given.column].append(given.categories)
    features = tuple(_feature(name, lists, table) for name, lists in zip(names, readers, strict=True))
    if classes is not None and len(classes) != len(source.classes):
        has = f"has {len(source.classes)} classes" if len(source.classes) else "predicts a number"
        raise RulegenError(f"The model {has}, but --classes names {len(classes)}.")
    labels = _values(source.classes if classes is None else classes, target)
    if len(set(labels)) < len(source.classes):
        raise RulegenError("Each of the classes needs a label of its own.")
    outcome = Feature(target, "category" if labels else "number", labels)
    return Schema(features, outcome, table=table.name if table else "data")


def _names(source: Source, table: Table | None, target: str | None) -> list[str]:
    if source.names is not None:
        return [(table and table.find(name)) or name for name in map(str, source.names)]
    if table is None:
        return list(map(numbered_name, range(source.width)))
    names = [name for name in table.names if name != target]
    if len(names) != source.width:
        raise RulegenError(
            f"The model knows its {source.width:,} columns only by position, and the data has {len(names):,}. "
            "Give just those, in order, or name the target."
        )
    return names


def _feature(name: str, category_lists: list[Any], table: Table | None) -> Feature:
    """Makes a column's feature from the categories of each input that reads it (None if it takes numbers)."""
    if any(categories is not None for categories in category_lists):
        if any(categories is None for categories in category_lists):
            raise refusal(f"the column {name!r}: the model reads it both as numbers and as categories")
        values = _values((value for categories in category_lists for value in categories), name)
        if len({type(value) for value in values}) > 1:
            raise refusal(f"the column {name!r}: its categories are of several types")
        return _category(name, tuple(sorted(set(values))))
    cells = levels_of(table.column(name)).cells if table and name in table.positions else []
    cells = [cell for cell in cells if not is_null(cell) and cell != ""]
    if cells and all(str(cell).lower() in ("true", "false") for cell in cells):
        return Feature(name, "category", (False, True))
    integers = (type(cell) is int or (isinstance(cell, str) and _INTEGER.fullmatch(cell)) for cell in cells)
    return Feature(name, "number", whole=bool(cells) and all(integers))


def _category(name: str, values: tuple[Value, ...]) -> Feature:
    """A feature whose categories match in their own letter case only, as in every source library."""
    texts = [value for value in values if isinstance(value, str)]
    bare = [text.strip(" ") for text in texts]
    # A file's reader removes padding, after which a category such as " free" must still be found.
    padded = [(text, code) for code, text in enumerate(bare) if text != texts[code]]
    spellings = tuple(padded) if len(set(bare)) == len(bare) else ()
    return Feature(name, "category", values, spellings, any_case=False if texts else None)


def _values(given: Iterable[Any], name: str) -> tuple[Value, ...]:
    """The categories or labels as rulegen's own types, without those that stand for a missing value."""
    values = []
    for cell in given:
        if is_null(cell):
            continue
        value = cell.item() if isinstance(cell, np.number | np.bool_ | np.str_) else cell
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        if not isinstance(value, str | int) or (isinstance(value, int) and abs(value) >= 2**63):
            raise refusal(f"the category {quoted(cell)} of {name!r}: it is no text, integer or truth value")
        if isinstance(value, str) and not value.strip():
            raise refusal(f"the blank category of {name!r}: rulegen reads a blank cell as missing")
        values.append(value)
    return tuple(values)
