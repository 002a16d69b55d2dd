"""The rule that fired, for a single tree or list, told with each row's own values."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

import numpy as np

from rulegen.arrays import Array
from rulegen.report.explain.facts import Facts
from rulegen.rules.ast import Column, Condition, In, Linear, Missing, Range, Scores
from rulegen.rules.display.wording import BRIEF_VALUES, Wording, bounds_in_words, listing, term_words, value_words
from rulegen.rules.interpret import holds, value_of
from rulegen.rules.paths import Path, columns_of, is_first_match, paths
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import EPOCH

_ONE_MISS = 1000
"""What a failed condition adds to the distance from a rule: more than the gaps of all its conditions could."""


class RuleReasons:
    def __init__(self, model: RuleModel) -> None:
        self.wording = Wording(model.schema, most_values=BRIEF_VALUES)
        self.rules = list(paths(model))
        self.first_match = is_first_match(model)
        self.used = [model.schema.features[position].name for position in model.used]
        self._suffixes: dict[int, tuple[str, str]] = {}
        """A cache keyed by `id(condition)`, which `rules` keeps alive, since hashing would read all its categories."""

    def reasons(self, facts: Facts, fired: Array) -> list[str]:
        """A sentence for each row, given the id of the rule that `fired` for it."""
        bare = "no earlier rule applies" if self.first_match else "the model gives every row this answer"
        pairs = zip(fired.tolist(), self.conditions(facts, fired, unknowns=False), strict=True)
        texts = [f"Rule {rule}: {'; '.join(clauses) or bare}" for rule, clauses in pairs]
        if self.first_match and any(facts[name].unknown.any() for name in self.used):
            for row, unknowns, ids in self._passed_over(facts, fired):
                rules = f"rules {listing(ids)} were" if ids[1:] else f"rule {ids[0]} was"
                texts[row] += f"; {rules} passed over because {unknowns}"
        return [text + "." for text in texts]

    def conditions(self, facts: Facts, fired: Array, unknowns: bool = True) -> list[list[str]]:
        """For each row the conditions of its rule, or for a list's last rule what it missed in the nearest other.

        Without `unknowns`, a condition that was missed through a missing or unseen value is left out.
        """
        found: list[list[str]] = [[] for _ in fired]
        order = np.argsort(fired, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(fired[order], prepend=0)))[1:]:
            rule = self.rules[fired[rows[0]] - 1]
            clauses = zip(*(self._clauses(condition, facts, rows) for condition in rule.conditions), strict=True)
            listed = map(list, clauses) if rule.conditions else self._misses(rule, facts, rows, unknowns)
            for row, own in zip(rows.tolist(), listed, strict=True):
                found[row] = own
        return found

    def _misses(self, last: Path, facts: Facts, rows: Array, unknowns: bool) -> list[list[str]]:
        """What each row failed in the nearest rule with another answer: that with the fewest and closest misses."""
        earlier = self.rules[: last.leaf.id - 1]
        rivals = [rule for rule in earlier if _answer(rule) != _answer(last)] or earlier
        misses: list[list[str]] = [[] for _ in rows]
        if not rivals:
            return misses
        nearest, least = np.zeros(len(rows), np.intp), np.full(len(rows), np.inf)
        for at, rule in enumerate(rivals):
            gaps = [~_holding(test, facts, rows) * (_ONE_MISS + _gap(test, facts, rows)) for test in rule.conditions]
            distance = np.sum(gaps, axis=0)
            nearest[distance < least], least = at, np.minimum(least, distance)
        for at in np.unique(nearest).tolist():
            places = np.flatnonzero(nearest == at)
            for test in rivals[at].conditions:
                needed = f" (rule {rivals[at].leaf.id} needs {self.wording.test(test)})"
                columns = [facts[name] for name in columns_of(test)]
                for place in places[~_holding(test, facts, rows[places])].tolist():
                    row = rows.item(place)
                    if unknowns or not any(column.unknown[row] for column in columns):
                        misses[place].append(", ".join(column.words(row) for column in columns) + needed)
        return misses

    def _passed_over(self, facts: Facts, fired: Array) -> Iterator[tuple[int, str, list[str]]]:
        """Yields a row, its unknown values in words, and the earlier rules that failed only because of those."""
        passed: dict[tuple[int, str], list[str]] = defaultdict(list)
        for rule in self.rules[: fired.max() - 1]:
            for row, values in _failed_on_unknowns(rule, facts, fired > rule.leaf.id).items():
                passed[row, " and ".join([values[name] for name in sorted(values)])].append(str(rule.leaf.id))
        return ((*cause, ids) for cause, ids in passed.items())

    def _clauses(self, condition: Condition, facts: Facts, rows: Array) -> list[str]:
        if isinstance(condition, Range) and isinstance(condition.term, Linear):
            return list(_linear_clauses(condition, facts, rows))
        if id(condition) not in self._suffixes:
            self._suffixes[id(condition)] = self._suffixes_of(condition)
        column, suffixes = facts[columns_of(condition)[0]], self._suffixes[id(condition)]
        values = zip(rows.tolist(), column.unknown[rows].tolist(), strict=True)
        return [column.words(row) + suffixes[unknown] for row, unknown in values]

    def _suffixes_of(self, condition: Condition) -> tuple[str, str]:
        """The words that follow a value which met the condition: if it is known, and if it is missing or unseen."""
        if isinstance(condition, Missing):
            return (" (not missing)" * condition.negated,) * 2
        usual = self.wording.usual(condition)
        known = self._membership(condition) if isinstance(condition, In) else f" ({_bounds(condition)})"
        return known, f", which goes with {usual}" if usual else ""

    def _membership(self, condition: In) -> str:
        values, negated = self.wording.shorter_side(condition)
        if len(values) == 1:
            return f" (not {value_words(values[0])})" if negated else ""
        return f" ({'none' if negated else 'one'} of {self.wording.listed(values)})"


def _gap(test: Condition, facts: Facts, rows: Array) -> Array:
    """How far each row is from the nearer end of a range, relative to their sizes, from 0 to 1. Other misses are 1."""
    if not (isinstance(test, Range) and isinstance(test.term, Column)):
        return np.ones(len(rows))
    values = facts[test.term.name].encoded[rows]
    ends = [(end - EPOCH).days if isinstance(end, date) else end for end in (test.low, test.high) if end is not None]
    with np.errstate(all="ignore"):
        gaps = np.min([np.abs(values - end) / (np.abs(values) + abs(end) + 1e-300) for end in ends], axis=0)
    return np.asarray(np.nan_to_num(gaps, nan=1.0, posinf=1.0))


def _answer(rule: Path) -> object:
    output = rule.leaf.output
    return output.label if isinstance(output, Scores) else output


def _linear_clauses(condition: Range, facts: Facts, rows: Array) -> Iterator[str]:
    name, names, bounds = term_words(condition.term), columns_of(condition), _bounds(condition)
    for row in rows.tolist():
        if (total := value_of(condition.term, facts.row(row, names))) is None:
            yield f"{name} is missing, which goes with {bounds}"
        else:
            yield f"{name} is {total:.12g} ({bounds}), as {', '.join(facts[column].words(row) for column in names)}"


def _failed_on_unknowns(rule: Path, facts: Facts, failing: Array) -> dict[int, dict[str, str]]:
    """The rows that failed the rule only through missing or unseen values, each with those values in words."""
    unknown = [np.any([facts[name].unknown for name in columns_of(test)], axis=0) for test in rule.conditions]
    rows = np.flatnonzero(failing & np.any(unknown, axis=0))
    if not len(rows):
        return {}
    for test, is_unknown in zip(rule.conditions, unknown, strict=True):
        rows = rows[is_unknown[rows] | _holding(test, facts, rows)]
    causes: dict[int, dict[str, str]] = defaultdict(dict)
    for test in rule.conditions:
        failed = rows[~_holding(test, facts, rows)]
        for name in columns_of(test):
            for row in failed[facts[name].unknown[failed]].tolist():
                causes[row][name] = facts[name].words(row)
    return causes


def _holding(test: Condition, facts: Facts, rows: Array) -> Array:
    """Whether the test holds on each of `rows`. The interpreter is asked once for each distinct value."""
    names = columns_of(test)
    alike = facts[names[0]].encoded[rows] if len(names) == 1 else rows
    _, first, inverse = np.unique(alike, return_index=True, return_inverse=True)
    return np.array([holds(test, facts.row(row, names)) for row in rows[first].tolist()], bool)[inverse]


def _bounds(condition: Range) -> str:
    return " and ".join(bounds_in_words(condition, "above"))
