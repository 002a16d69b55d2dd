"""The findings of `rulegen diff` as text."""

from collections import Counter
from typing import get_args

import numpy as np

from rulegen.policy.differences import LEVEL, Answers, Diff
from rulegen.policy.paired_tests import PairedTest
from rulegen.policy.rule_changes import RuleChange, Status
from rulegen.report.render.layout import Page, decimal, percent
from rulegen.report.render.model_text import BRIEF, Limits
from rulegen.report.scores.rule_stats import Rule, positive_of
from rulegen.rules.display.wording import Wording, amount_words, counted, listing, number_words, value_words
from rulegen.rules.rule_model import RuleModel

_STYLES = {"kept": "", "moved": "cyan", "added": "green", "dropped": "red"}
_EXAMPLE_ROWS = 4
_TEST_NAMES = {"Accuracy": "McNemar", "AUC": "DeLong", "RMSE": "paired z"}


def diff_lines(diff: Diff, page: Page, limits: Limits = BRIEF) -> list[str]:
    lines = _rule_lines(diff, page, limits) if diff.rules else []
    if diff.answers is not None:
        lines += _answer_lines(diff, diff.answers, page, limits)
    return lines + (_test_lines(diff, page) if diff.tests else [])


def _rule_lines(diff: Diff, page: Page, limits: Limits) -> list[str]:
    counts = Counter(change.status for change in diff.rules)
    summary = ", ".join(f"{counts[status]:,} {status}" for status in get_args(Status))
    if answers := sum(change.answer_changed for change in diff.rules):
        summary += f"; {counted(answers, 'answer')} changed"
    shown, most = diff.rules, limits.rules and 2 * limits.rules
    if most and len(shown) > most:
        shown = [change for change in shown if change.status != "kept" or change.answer_changed][:most]
    ids = [["-" if rule is None else str(rule.id) for rule in (change.old, change.new)] for change in shown]
    width = max([3, *(len(number) for pair in ids for number in pair)])
    lines = [*page.heading("Rules", summary), page.style(f"{'':7}  {'Old':>{width}}  {'New':>{width}}  Rule", "dim")]
    for change, (old, new) in zip(shown, ids, strict=True):
        start = f"{change.status:7}  {old:>{width}}  {new:>{width}}  "
        text, *details = _change_words(diff, change, limits)
        lines += page.wrap(text, start, style=_STYLES[change.status])
        lines += [line for detail in details for line in page.wrap(detail, " " * (len(start) + 2))]
    if len(shown) < len(diff.rules):
        lines += page.wrap(f"... and {counted(len(diff.rules) - len(shown), 'more rule')}; --all or --json lists them")
    return lines


def _change_words(diff: Diff, change: RuleChange, limits: Limits) -> list[str]:
    """The rule with its training figure, and then a line for each thing in it that has changed."""
    rule, old, model = change.rule, change.old, diff.old if change.new is None else diff.new
    wording = Wording(model.schema, most_values=limits.values)
    text = f"if {rule.words(wording)} then" if rule.conditions else rule.words(wording)
    figure, details = _figure(model, rule), []
    if old is not None and change.new is not None:
        if (earlier := _figure(diff.old, old)) and figure and earlier != figure:
            figure += f", was {earlier.removeprefix(_event(diff.new))}"
        full, before = Wording(model.schema), Wording(diff.old.schema)
        if gone := [
            c
            for c in old.conditions
            if change.status == "moved" and before.test(c) not in map(full.test, rule.conditions)
        ]:
            details.append(f"was {before.rule(gone)}")
        if change.reordered:
            details.append("changed places with other rules")
        if change.answer_changed:
            exact = old.outcome == rule.outcome and isinstance(old.prediction, float)
            details.append(f"the answer was {number_words(old['prediction']) if exact else old.outcome}")
    return [f"{text} {rule.outcome}" + f"  ({figure})" * bool(figure), *details]


def _event(model: RuleModel) -> str:
    positive = positive_of(model)
    return "" if positive is None else f"{value_words(model.schema.classes[positive])} rate "


def _figure(model: RuleModel, rule: Rule) -> str:
    if rule.positive_rate is not None:
        return f"{_event(model)}{percent(rule.positive_rate)} of {rule.rows:,}"
    if rule.precision is not None:
        return f"right in {percent(rule.precision, 0)} of {rule.rows:,}"
    return "" if model.stale else counted(rule.rows, "row")


def _answer_lines(diff: Diff, answers: Answers, page: Page, limits: Limits) -> list[str]:
    changed = answers.changed
    share = f"{len(changed):,} of {len(answers):,}, {percent(len(changed) / len(answers))}"
    lines = page.heading("Rows that change answer", share)
    if not len(changed):
        return lines
    if diff.new.schema.classes:
        totals: Counter[str] = Counter()
        for swap in diff.swaps:
            totals[f"from {value_words(swap.old)} to {value_words(swap.new)}"] += len(swap.rows)
        lines += page.wrap("; ".join(f"{rows:,} {way}" for way, rows in totals.most_common(limits.columns)))
    else:
        moves = answers.new.values[changed] - answers.old.values[changed]
        at, ups = int(np.abs(moves).argmax()), int((moves > 0).sum())
        lines += page.wrap(
            f"{ups:,} up and {len(moves) - ups:,} down, by {amount_words(np.abs(moves).mean())} on average and at most "
            f"by {amount_words(abs(moves[at]))}, in row {changed[at] + 1}"
        )
    shown = diff.swaps[: limits.columns]
    rows = [
        [
            _side(swap.old, swap.old_rule),
            _side(swap.new, swap.new_rule),
            f"{len(swap.rows):,}",
            ", ".join(map(str, swap.rows[:_EXAMPLE_ROWS] + 1)) + ", ..." * (len(swap.rows) > _EXAMPLE_ROWS),
        ]
        for swap in shown
    ]
    lines += page.table(["Old", "New", "Rows", "Row numbers"], rows, "<<><") if rows else []
    if len(shown) < len(diff.swaps):
        lines += page.wrap(f"... and {counted(len(diff.swaps) - len(shown), 'more group')}; --all or --json lists them")
    return lines


def _side(answer: object, rule: int | None) -> str:
    words = amount_words(answer) if isinstance(answer, float) else value_words(answer)  # type: ignore[arg-type]
    return words if rule is None else f"{words} (rule {rule})"


def _test_lines(diff: Diff, page: Page) -> list[str]:
    source = "held-out unless a model learned from them"
    if diff.learned_from:
        source = f"the rows that the {listing(diff.learned_from)} model learned from"
    rows = [[test.measure, *_scores(test), _p_words(test.p_value), _TEST_NAMES[test.measure]] for test in diff.tests]
    lines = page.heading("Paired test on the labelled rows", source)
    return [
        *lines,
        *page.table(["", "Old", "New", "p", "Test"], rows, "<>>><"),
        "",
        *page.wrap(_verdict(diff), style="bold"),
    ]


def _scores(test: PairedTest) -> list[str]:
    words = percent if test.measure == "Accuracy" else decimal if test.measure == "AUC" else amount_words
    return [words(test.old), words(test.new)]


def _p_words(p_value: float | None) -> str:
    return "too few rows" if p_value is None else "<0.001" if p_value < 0.001 else decimal(p_value)


def _verdict(diff: Diff) -> str:
    leads = {measure.replace("Accuracy", "accuracy"): side for measure, side in diff.leads.items()}
    if diff.better:
        return f"The {diff.better} model is better beyond chance, in {listing(list(leads))}."
    if not leads:
        near = any(test.p_value is not None and test.p_value < LEVEL for test in diff.tests)
        bar = f" With {len(diff.tests)} measures, p must be below {LEVEL / len(diff.tests):g}."
        return "These rows do not show that either model is better." + bar * near
    if len(set(leads.values())) > 1:
        return f"Neither is better in all: {listing([f'the {side} model leads in {m}' for m, side in leads.items()])}."
    leader = next(iter(leads.values()))
    return f"The {leader} model leads, but it learned from these rows. Compare on rows that neither model has seen."
