"""Makes a list fit to be quoted: no rule or condition for a handful of rows, plain wording, and falling rates.

Everything here is judged on the real training rows, which are all that a reader sees.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.learn.rule_list.clauses import Among, Between, Clause, ReachingRows, Rule
from rulegen.learn.rule_list.falling import made_falling
from rulegen.rules.schema import Feature
from rulegen.threads import check_cancelled

_ROWS_PER_OUTLIER = 100
_MOST_ROUNDS = 8
"""Ordering a list can leave a condition idle, and dropping that can upset the order again."""
_SHORT_SET = 3
"""Naming up to this many categories reads better than excluding any."""


def handful(dataset: Dataset) -> int:
    """The fewest rows that a condition must keep out of its rule, by the size of the table's classes."""
    rows = 2 * len(dataset) // max(len(dataset.schema.classes), 2)
    return min(rows // tuning.ROWS_PER_HANDFUL + 1, tuning.HANDFUL)


def tidied(
    rules: list[Rule], dataset: Dataset, least: int, longest: int, risks: Array | None, ways: Array
) -> list[Rule]:
    """Each rule of the result takes `least` rows, and has at most `longest` conditions.

    Given each row's value as `risks`, their means are made to fall down the list. A condition on a column that has a
    direction in `ways` stays open at that end.
    """

    def may_add(rule: Rule, clause: Clause) -> bool:
        return not ways[clause.column] and sum(math.ceil(own.size) for own in rule) < longest

    rules = _simplified(rules, dataset, least, ways)
    for _ in range(_MOST_ROUNDS):
        if risks is None or (ordered := made_falling(rules, dataset, risks, may_add)) is rules:
            break
        rules = _simplified(ordered, dataset, least, ways)
    return rules


def _simplified(rules: list[Rule], dataset: Dataset, least: int, ways: Array) -> list[Rule]:
    """Works from the top down, since a change to one rule moves only rows that reach it."""
    kept, rows, moving = list[Rule](), ReachingRows(dataset.columns), min(least, handful(dataset))
    features = dataset.schema.features
    for rule in rules:
        check_cancelled()
        if np.count_nonzero(rows.meeting(rule)) < least:
            continue
        rule = _shortened(rule, rows, moving)
        if (reworded := reworded_rule(rule, rows, features, ways)) != rule:
            rule = _shortened(reworded, rows, moving)  # A narrower wording of one condition can leave another idle.
        rows = rows.past(rule)
        if np.count_nonzero(rows.mask) < least:  # It becomes the default.
            break
        kept.append(rule)
    return kept


def _shortened(rule: Rule, rows: ReachingRows, least: int) -> Rule:
    """Drops each condition that keeps out fewer than `least` of the rows, weakest first.

    So goes one that only sets a few outliers of the whole table apart.
    """
    most = min(len(rows.mask) // _ROWS_PER_OUTLIER, tuning.HANDFUL)
    while True:
        choices = []
        for i, clause in enumerate(rule):
            column, values = rows.columns[clause.column], rows.tested_by(rule, i)
            passes = clause.holds(values)
            for looser in _loosened(clause):
                moved = np.count_nonzero(looser.holds(values) != passes)
                if moved < least or (
                    moved < most and np.count_nonzero(looser.holds(column) != clause.holds(column)) < most
                ):
                    choices.append((moved, i, looser))
        if not choices:
            return rule
        _, i, looser = min(choices, key=lambda choice: choice[0])
        rule = (*rule[:i], *([] if looser.always_holds else [looser]), *rule[i + 1 :])


def reworded_rule(rule: Rule, rows: ReachingRows, features: tuple[Feature, ...], ways: Array) -> Rule:
    """The plainest rule that takes the same ones among these rows."""
    for i, clause in enumerate(rule):
        clause = _reworded(clause, rows.tested_by(rule, i), features[clause.column], ways[clause.column])
        rule = (*rule[:i], clause, *rule[i + 1 :])
    return rule


def _loosened(clause: Clause) -> Iterator[Clause]:
    """The clause as one that always holds, and without each end of its range."""
    if isinstance(clause, Among):
        yield Among(clause.column, True, clause.codes[:0], True)
        return
    yield Between(clause.column, True, -math.inf, math.inf)
    if math.isfinite(clause.low):
        yield replace(clause, low=-math.inf)
    if math.isfinite(clause.high):
        yield replace(clause, high=math.inf)


def _reworded(clause: Clause, values: Array, feature: Feature, direction: int) -> Clause:
    """The plainest clause that passes the same ones among these values."""
    if isinstance(clause, Between):
        return replace(clause, or_missing=False) if clause.or_missing and not np.isnan(values).any() else clause
    clause, seen = replace(clause, or_missing=clause.or_missing and bool((values < 0).any())), np.unique(values)
    seen = seen[seen >= 0]
    passing, failing = seen[clause.holds(seen)], seen[~clause.holds(seen)]
    if not len(passing) or not len(failing):  # It only tells missing values from the others.
        return replace(clause, codes=clause.codes[:0], negated=not len(failing))
    if feature.ordered or direction:  # The categories that pass stay one run.
        passing = np.arange(
            0 if direction < 0 else passing[0], len(feature.values) if direction > 0 else passing[-1] + 1
        )
        return clause if clause.negated and len(passing) > _SHORT_SET else replace(clause, codes=passing, negated=False)
    negated = len(passing) > max(len(failing), _SHORT_SET)
    return replace(clause, codes=failing if negated else passing, negated=negated)
