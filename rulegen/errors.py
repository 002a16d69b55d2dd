"""The error that rulegen raises for anything a user can put right, and its one warning."""

from collections.abc import Iterable
from difflib import get_close_matches


class RulegenError(ValueError):
    """Bad input, options or model. The message is one line that names the cause."""


class DataWarning(UserWarning):
    """Something in the data that changes a result: values unseen in training, or rows left out for want of a target."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, offering the choice nearest to `word`; empty if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
