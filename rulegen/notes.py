"""What rulegen tells a user about a table or a model. Code decides what to do with a note by its kind."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, Self

NoteKind = Literal["file", "unlabelled", "columns", "missing", "values", "counts", "leak", "engine", "mimic", "model"]
"""
- file: how a file was read, such as its encoding or the lines that were skipped. A model does not keep these.
- unlabelled: rows left out for want of a target.
- columns: the type or role that each column was given.
- missing: how many values are missing.
- values: anything else about a column's values.
- counts: the weights were read as counts of rows.
- leak: a column that seems to give the target away.
- engine: how a database took part.
- mimic: the model learned another model's answers, which its figures are therefore about.
- model: a property of the fitted model.
"""


class Note(str):
    """One line of text with a kind.

    A note that quotes cells, or describes columns that a model may not use, is for the terminal. Its `shared` holds
    what a file may say in its place: a phrase for each column, to be listed after `opening`.
    """

    kind: NoteKind
    shared: Mapping[str, str] | None
    opening: str

    def __new__(cls, kind: NoteKind, text: str, shared: Mapping[str, str] | None = None, opening: str = "") -> Self:
        note = super().__new__(cls, text)
        note.kind, note.shared, note.opening = kind, shared, opening
        return note

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.kind, str(self), self.shared, self.opening)

    def for_sharing(self, columns: Collection[str]) -> "Note | None":
        """The note as a shared file may hold it, which is about these columns only; None if nothing is left."""
        if self.shared is None:
            return self
        phrases = [phrase for name, phrase in self.shared.items() if name in columns]
        return Note(self.kind, f"{self.opening}{listed(phrases)}.") if phrases else None


def listed(items: Iterable[str], most: int = 6) -> str:
    """The first few items, and how many more there are."""
    every = list(items)
    return ", ".join(every) if len(every) <= most + 1 else f"{', '.join(every[:most])} and {len(every) - most:,} more"
