"""Works out the steps by which a PMML document checks a cell and turns it into a value.

Every input is declared as text, then checked and converted by derived fields. A numeric field would be shorter, but
pypmml takes text such as `$4000` in one as missing, before the document can make an error of it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from rulegen.export.code.raw_text import accents_of
from rulegen.export.inputs import COMMON_MARKERS, value_type
from rulegen.rules.schema import ISO_DATE, PLAIN_NUMBER, Feature, text_of

_INTEGER = re.compile(r"-?[0-9]+")
_PADDING = r"[\h\v\x00-\x1f\x7f-\x9f\x{feff}]"
"""Matches white space, a control character or a byte-order mark."""

_ANY_TEXT = Feature("", "category")


class Step(NamedTuple):
    """One call on the way from a cell to its value: a function that the template defines, and a second argument."""

    function: str
    argument: str | float | None = None


@dataclass(frozen=True)
class Input:
    """A column, and the derived field that holds its value."""

    name: str
    derived: str
    feature: Feature
    steps: list[Step]
    checks: list[list[Step]]
    """Steps that each end in a message if the cell could be misread, which makes its row an error."""
    texts: dict[str, list[str]]
    """Maps the text of each category to the values of the derived field that stand for it."""


def shared_patterns() -> dict[str, str]:
    """Returns the regular expressions that the template's own functions use, by their names in the template."""
    return {"common_markers": _any_of(filter(None, COMMON_MARKERS)), "doubtful": _doubtful_categories(_ANY_TEXT)}


def input_of(feature: Feature, name: str, derived: str) -> Input:
    """Returns how the field `name` is read into the derived field `derived`."""
    if feature.kind == "category":
        return _category(feature, name, derived)
    # A marker that is a number is compared as one. One that is a date must be the whole cell, as in `read_cell`.
    markers = [text for text in feature.missing if text.strip(" ") not in COMMON_MARKERS]
    if feature.kind == "number":
        markers = [text for text in markers if not PLAIN_NUMBER.fullmatch(text)]
    padding = "" if any(map(ISO_DATE.search, markers)) else " *"
    unmarked = [Step("unless", rf"^{padding}{_any_of(markers)}{padding}\z")] if markers else []
    numbers = [Step("except", marker) for marker in feature.missing_numbers if feature.kind == "number"]
    checks = [[*unmarked, Step(f"check{feature.kind.title()}")]]
    if feature.style == "comma":  # The training file would have meant 1234 by 1.234.
        checks.append([Step("refuse", r"^[+-]?[1-9]\d{0,2}\.\d{3}\z")])
    return Input(name, derived, feature, [*unmarked, Step(feature.kind), *numbers], checks, {})


def _category(feature: Feature, name: str, derived: str) -> Input:
    texts: dict[str, list[str]] = {text_of(value): [] for value in feature.values}
    for text, code in (feature.folded_codes or feature.codes).items():
        if text == text.strip(" ") or not feature.trims:
            texts[text_of(feature.values[code])].append(text)
    if feature.trims:
        markers = [text for text in feature.missing if text and text == text.strip(" ")]
        steps = [*([Step("unless", rf"^ *{_any_of(markers)} *\z")] if markers else []), Step("trim")]
    else:
        steps = [Step("unless", rf"^{_any_of(['', *feature.missing])}\z")]
    if feature.folded_codes:
        steps.append(Step("lowerAscii" if all(map(str.isascii, feature.folded_codes)) else "lowerAToZ"))
    doubtful = _doubtful_categories(feature)
    check = Step("checkCategory") if doubtful == _doubtful_categories(_ANY_TEXT) else Step("refuse", doubtful)
    return Input(name, derived, feature, steps, [[check]], texts)


def _doubtful_categories(feature: Feature) -> str:
    """Returns a pattern for texts that training never saw, but that may stand for a known or a missing value.

    Such a text is padded with something other than spaces, has an accent apart from its letter, or is what an engine
    makes of a float or a timestamp.
    """
    known = list(dict.fromkeys(text.strip(" ") for text in (*feature.codes, *feature.missing)))
    doubtful = [f"{_PADDING}.*", f".*{_PADDING}", "NaN"]
    if accents := accents_of([feature]):
        doubtful.append(f".*[{_escaped(accents)}].*")
    if integers := [text for text in known if _INTEGER.fullmatch(text)]:
        floats = [f"{text}.0" for text in (*integers, "-0") if f"{text}.0" not in known]
        doubtful += [r"-?\d+\.0"] if value_type(feature) == "text" else map(_escaped, floats)
        doubtful.append(r"-?\d(\.\d+)?E[+-]?\d+")
    if value_type(feature) == "day":
        doubtful.append(r"(?!\d{4}-\d\d-\d\d\z).*\d.*")
    in_python = "|".join(doubtful).replace(r"\h\v", r"\s").replace(r"\z", r"\Z")
    in_python = re.sub(r"\\x\{(\w+)\}", lambda code: rf"\U{code[1]:0>8}", in_python)
    exempt = [text for text in known if re.fullmatch(in_python, text, re.S)]
    unless_known = rf"(?!(?i){_any_of(exempt)}\z)" if exempt else ""
    return rf"(?s)^{unless_known}({'|'.join(doubtful)})\z"


def _any_of(texts: Iterable[str]) -> str:
    return f"({'|'.join(map(_escaped, texts))})"


def _escaped(text: str) -> str:
    """Quotes text for a regular expression, in a form that leaves nothing for XML to escape."""
    plain = re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
    return re.sub(r"[^ -~]|[<>&\"]", lambda found: rf"\x{{{ord(found[0]):x}}}", plain)
