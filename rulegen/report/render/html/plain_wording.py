"""Puts tests into plain words, such as "is not" and "at most", for readers who do not read symbols."""

from rulegen.rules.ast import In, Range
from rulegen.rules.display.wording import Wording, bounds_in_words, term_words, value_words


class PlainWording(Wording):
    """A `Wording` that writes out every comparison."""

    def usual(self, test: In | Range) -> str:
        if isinstance(test, Range):
            limits = " but ".join(bounds_in_words(test, "over"))
            return f"{term_words(test.term)} is {limits or 'any value'}"
        values, negated = self.shorter_side(test)
        name = value_words(test.column)
        if not values:
            return f"{name} is any value" if negated else ""
        most = self.most_values
        shown = [value_words(value) for value in (values if most is None or len(values) <= most + 1 else values[:most])]
        if len(shown) < len(values):
            shown.append(f"one of {len(values) - len(shown):,} more")
        *others, last = shown
        if not others:
            return f"{name} is {'not ' * negated}{last}"
        return f"{name} is {'neither ' * negated}{', '.join(others)} {'nor' if negated else 'or'} {last}"
