"""Brings the JSON of a model file in an earlier format up to the current one."""

from typing import Any

from rulegen.notes import NoteKind

_NOTE_OPENINGS: dict[NoteKind, tuple[str, ...]] = {
    "unlabelled": ("Left out ",),
    "columns": ("Numbers:", "Dates:", "Categories:", "Set aside:"),
    "missing": ("Missing values",),
    "leak": ("Possible leak",),
}


def from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Upgrades format 1, which held notes as bare text and marked a rule list only by its algorithm's name."""
    migrated = document | {"rule_list": document.get("algo") == "rules"}
    if document.get("algo") == "manual":  # Saving added this to a file that was written by hand.
        del migrated["algo"]
    if isinstance(notes := document.get("notes"), list):
        migrated["notes"] = [{"kind": _kind_of(str(text)), "text": text} for text in notes]
    return migrated


def _kind_of(text: str) -> NoteKind:
    return next((kind for kind, openings in _NOTE_OPENINGS.items() if text.startswith(openings)), "model")
