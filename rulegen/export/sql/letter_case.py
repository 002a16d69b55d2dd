"""Lowers A to Z and no other letter, as the library does, with an engine's LOWER, which may change more."""

import string
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from rulegen.errors import RulegenError
from rulegen.export.targets import Target
from rulegen.rules.schema import Feature, fold_case

_LAST_CASED = 0x1F000
"""No character beyond this one has a letter case."""


@dataclass(frozen=True)
class Lowering:
    """The steps that fold a cell's case: replace each pair's first text by its second, then perhaps call LOWER."""

    replacements: tuple[tuple[str, str], ...] = ()
    lowers: bool = False

    def of_text(self, folded: str) -> str:
        """Returns what the steps make of a text that `fold_case` has been applied to."""
        return folded.translate(str.maketrans(dict(self.replacements)))

    def of_expression(self, text: str, target: Target, literal: Callable[[str], str]) -> str:
        for old, new in self.replacements:
            text = target["read"]["replace"].format(text=text, old=literal(old), new=literal(new))
        return str(target["read"]["lower"].format(text=text)) if self.lowers else text


def folded_texts(feature: Feature, texts: Iterable[Iterable[str]]) -> list[list[str]]:
    """Returns, for each category, the texts that a trimmed cell may equal once its case is folded."""
    folded = [dict.fromkeys(map(fold_case, own)) for own in texts]
    for text, code in feature.folded_codes.items():
        if text and (text == text.strip(" ") or not feature.trims):
            folded[code][text] = None
    return list(map(list, folded))


def lowering_for(name: str, compared: Iterable[str], target: Target) -> Lowering:
    """Chooses the fewest steps under which a cell equals one of the folded texts exactly when the library says so.

    A capital outside A to Z that LOWER would turn into a letter of those texts is first hidden as ?, or, if
    they hold that capital too, marked: É becomes ^é.
    """
    letters, reach = set("".join(compared)), target["read"]["lower_reach"]
    plain = sorted(letters.intersection(string.ascii_lowercase))
    if not plain or reach == "ascii":
        return Lowering(lowers=bool(plain))
    capitals = {capital for letter in letters for capital in _capitals().get(letter.lower()[0], ())}
    kept = letters if "?" not in letters else capitals
    marks = [(capital, f"^{capital.lower()[0]}" if capital in kept else "?") for capital in sorted(capitals)]
    if reach == "locale" and "i" in letters:  # Turkish lowers I to a dotless i.
        marks.append(("I", "i"))
    one_by_one = Lowering(tuple((letter.upper(), letter) for letter in plain))
    best = Lowering(tuple(marks), lowers=True) if len(marks) <= len(plain) + 2 else one_by_one
    if len(best.replacements) > target.limit("replacements"):
        raise RulegenError(
            f"The {target.name} export cannot ignore letter case in the many alphabets of {name!r}. "
            "Name a --dialect, or use --plain."
        )
    return best


@cache
def _capitals() -> dict[str, list[str]]:
    """Maps each small letter to the characters beyond ASCII that Unicode lowers to it, such as k to the Kelvin sign."""
    found = defaultdict(list)
    for char in map(chr, range(128, _LAST_CASED)):
        if char.lower() != char:
            found[char.lower()[0]].append(char)
    return dict(found)
