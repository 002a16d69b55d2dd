"""Sorts out, from the arguments of a call, where its rows are and how they are to be read."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from rulegen.data import DataOptions
from rulegen.keywords import check_names
from rulegen.warehouse.engines.opening import in_engine


def data_options(given: Mapping[str, Any]) -> DataOptions:
    check_names(given, [field.name for field in fields(DataOptions)])
    return DataOptions(**given)


def take_place(options: dict[str, Any]) -> dict[str, Any]:
    """Removes, and returns, the options that say where in a database the rows are."""
    place = {name: options.pop(name, None) for name in ("db", "table", "query")}
    return {name: value for name, value in place.items() if value is not None}


def is_remote(data: Any, place: dict[str, Any]) -> bool:
    """Whether the rows are for an engine to count. The engine's side also words the error for no data at all."""
    return bool(place) or data is None or in_engine(data)
