"""Holds the user's rows with their cells as they stand, beside the answers that `rulegen predict` gives for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rulegen.data import Table, encode
from rulegen.data.cells import Column, cells_of, is_arrow_text, levels_of
from rulegen.rules.interpret import Answer, Row
from rulegen.verify.answers import Reference
from rulegen.verify.rows import Rows


@dataclass(frozen=True)
class UserRows:
    rows: Sequence[Row]
    """The raw cells, under the model's names for their columns."""
    answers: Sequence[Answer]
    names: Mapping[str, str] = field(default_factory=dict)
    """Maps the model's name for a column to the table's, which may differ in case and spacing."""

    @classmethod
    def of(cls, judge: Reference, data: Table | Sequence[Row]) -> "UserRows":
        if not isinstance(data, Table):
            return cls(data, judge.answers(data))
        if not len(data):
            return cls([], [])
        model = judge.model
        answers = judge.encoded_answers(encode(data, model.schema, model.used).columns, len(data))
        names = {feature.name: data.find(feature.name) or feature.name for feature in model.used_features}
        columns = {name: _cells(data.column(source)) for name, source in names.items()}
        return cls(Rows(columns, len(data)), answers, names)

    def misnamed(self, rename: Mapping[str, str]) -> dict[str, str]:
        """Returns the part of `names` in which the table's name is neither the model's nor a --rename."""
        return {name: source for name, source in self.names.items() if source not in (name, rename.get(name))}

    def warnings(self, rename: Mapping[str, str]) -> Iterator[str]:
        for name, source in self.misnamed(rename).items():
            wanted = rename.get(name, name)
            yield f"The file's column {source!r} is {wanted!r} to an export. Rename it, or export with --rename."


def _cells(column: Column) -> list[Any]:
    """Returns a column's cells as Python objects, with one object for all the cells of the same text."""
    return cells_of(levels_of(column) if is_arrow_text(column) else column)
