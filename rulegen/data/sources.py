"""Chooses the reader for a source, and gives its rows whole or in batches."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from rulegen.data.cells import Column, Levels, levels_of
from rulegen.data.delimited import read_delimited
from rulegen.data.frames import memory_table
from rulegen.data.options import DataOptions
from rulegen.data.streams import Source, locate, open_text
from rulegen.data.table import Table
from rulegen.errors import RulegenError
from rulegen.rules.schema import Schema

_DEFAULTS = DataOptions()


def read_table(source: Any, options: DataOptions = _DEFAULTS, schema: Schema | None = None) -> Table:
    """The raw cells of a path, "-", a frame, an Arrow table, dicts or an array. `schema` is the model's, if any."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return memory_table(source, options, schema)
    batches = list(read_batches(source, options, schema))
    if len(batches) == 1:
        return batches[0]
    columns = [_joined(parts) for parts in zip(*(batch.columns for batch in batches), strict=True)]
    notes = tuple(chain.from_iterable(batch.notes for batch in batches))
    return replace(batches[0], columns=columns, rows=sum(map(len, batches)), notes=notes)


def read_batches(source: Any, options: DataOptions = _DEFAULTS, schema: Schema | None = None) -> Iterator[Table]:
    """As `read_table`, in pieces of bounded size, at least one. Each has the notes about its own rows."""
    if not isinstance(source, str | os.PathLike):
        yield read_table(source, options, schema)
        return
    with locate(source) as file:
        name, rows = "data" if source == "-" else file.unpacked_name.stem, 0
        for batch in _read_file(file, options, schema):
            rows += len(batch)
            if len(batch):
                yield replace(batch, name=name)
        if not rows:
            raise RulegenError(f"{file.label} has a header but no rows.")


def _read_file(source: Source, options: DataOptions, schema: Schema | None) -> Iterator[Table]:
    with open_text(source, options.encoding) as text:
        notes = text.notes
        for batch in read_delimited(source, text, options, schema):
            yield replace(batch, notes=notes + batch.notes)
            notes = ()


def _joined(parts: tuple[Column, ...]) -> Column:
    if isinstance(parts[0], list):
        return list(chain.from_iterable(parts))
    if isinstance(parts[0], Levels):
        return replace(parts[0], codes=np.concatenate([levels_of(part).codes for part in parts]))
    import pyarrow as pa

    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
