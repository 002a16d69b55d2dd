"""The findings of `rulegen check` as text."""

from datetime import timedelta

import numpy as np

from rulegen.notes import listed
from rulegen.policy.monitoring import Check, ColumnShift, RuleShares
from rulegen.policy.profile import MISSING_BIN, UNSEEN_BIN, Bins
from rulegen.report.render.layout import Page, decimal, percent
from rulegen.report.render.model_text import BRIEF, Limits, rule_grid, star_note
from rulegen.report.render.score_text import TRAINING, evaluated_rows, score_lines
from rulegen.report.scores.evaluation import Evaluation
from rulegen.report.scores.rule_stats import LeafFigures, positive_of, rules_of
from rulegen.rules.ast import Column, Range
from rulegen.rules.display.wording import Wording, amount_words, counted, value_words
from rulegen.rules.schema import EPOCH

_FEW_ROWS = 100


def check_lines(check: Check, page: Page, limits: Limits = BRIEF) -> list[str]:
    lines = _rule_lines(check, check.rules, page, limits) if check.rules else []
    lines += _column_lines(check, page, limits) if check.columns else []
    if evaluation := check.evaluation:
        name = TRAINING if evaluation.on_training_rows else "Model"
        lines += score_lines({name: evaluation.score}, evaluated_rows(evaluation), page)
        lines += _outcome_lines(check, evaluation, page, limits)
    for shift in (check.classes or ())[: limits.classes]:
        shares = f"{percent(shift.share)} of the labelled rows, against {percent(shift.training_share)} in training"
        lines += page.wrap(f"{value_words(shift.label)} is {shares}", "! ", style="red")
    return [*lines, "", *page.wrap(_verdict(check), style="red" if check.shifted else "green")]


def _rule_lines(check: Check, shares: RuleShares, page: Page, limits: Limits) -> list[str]:
    steady = ~np.isin(np.arange(1, len(shares.now) + 1), shares.moved)
    order = np.lexsort([-np.abs(shares.now - shares.then), steady])[: limits.rules]
    shown, wording = list(rules_of(check.model, ids=order + 1)), Wording(check.model.schema, True, limits.values)
    texts = [rule.words(wording) for rule in shown]
    figures = [
        [percent(shares.then.item(rule.id - 1)), percent(shares.now.item(rule.id - 1))]
        + ["" if steady[rule.id - 1] else "! shifted"] * bool(shares.moved)
        for rule in shown
    ]
    index = "too few rows for a PSI" if shares.psi is None else f"PSI {decimal(shares.psi)}"
    lines = page.heading("Share of rows in each rule", index + ", a shift" * shares.unstable)
    lines += rule_grid(page, shown, texts, ["Training", "Now", *[""] * bool(shares.moved)], figures)
    if len(shown) < len(steady):
        lines += page.wrap(f"... and {counted(len(steady) - len(shown), 'more rule')}; --all or --json lists them")
    return lines + star_note(texts, page)


def _column_lines(check: Check, page: Page, limits: Limits) -> list[str]:
    columns = sorted(check.columns, key=lambda column: (not column.shifts, -(column.psi or 0)))
    shown = columns[: limits.columns and max(2 * limits.columns, sum(bool(column.shifts) for column in columns))]
    rows = [
        [
            value_words(c.name),
            decimal(c.psi),
            _rates(c, MISSING_BIN),
            _rates(c, UNSEEN_BIN),
            "! shifted" * bool(c.shifts),
        ]
        for c in shown
    ]
    lines = page.heading("Columns", "training -> now")
    lines += page.table(["Column", "PSI", "Missing", "Unseen", ""], rows, "<>>><")
    if len(shown) < len(columns):
        lines += page.wrap(f"... and {counted(len(columns) - len(shown), 'more column')}; --all or --json lists them")
    for column in shown:
        if column.shifts:
            lines += page.wrap(_largest_change(column, Wording(check.model.schema)), "! ", style="red")
    return lines


def _rates(column: ColumnShift, at: int) -> str:
    then, now = column.rates(at)
    return "-" if now is None else f"{percent(then)} -> {percent(now)}"


def _largest_change(column: ColumnShift, wording: Wording) -> str:
    """Names the missing or unseen rate that shifted, or else the cut or category whose share moved most."""
    bins, name, then, now = column.bins, value_words(column.name), column.then, column.now
    if "missing" in column.shifts or "unseen" in column.shifts:
        at, what = (MISSING_BIN, "is missing") if "missing" in column.shifts else (UNSEEN_BIN, "has an unseen value")
        words = f"{name} {what}"
    elif bins.edges:
        then, now = (np.cumsum(shares)[: len(bins.edges)] for shares in (then, now))
        at = int(np.abs(now - then).argmax())
        edge = EPOCH + timedelta(bins.edges[at]) if bins.feature.kind == "date" else bins.edges[at]
        words = wording.test(Range(Column(column.name), None, edge))
    else:
        at = int(np.abs(now - then)[:UNSEEN_BIN].argmax())
        words = f"{name} {_category(bins, at)}"
    return f"{words} in {percent(now.item(at))} of the rows, against {percent(then.item(at))} in training"


def _category(bins: Bins, at: int) -> str:
    if at < len(bins.codes):
        return f"= {value_words(bins.feature.values[bins.codes[at]])}"
    named = listed(value_words(bins.feature.values[code]) for code in bins.codes)
    return f"not in {{{named}}}" if named else "has a value"


def _outcome_lines(check: Check, evaluation: Evaluation, page: Page, limits: Limits) -> list[str]:
    """A line for each rule that fails the test of `rulegen evaluate`."""
    model, positive, broken = check.model, positive_of(check.model), check.broken_rules
    if not broken:
        tested = LeafFigures(model).known and not evaluation.on_training_rows
        return page.wrap("No rule's outcomes contradict its training figure.") if tested else []
    lines = []
    for rule in rules_of(model, ids=np.array(broken[: limits.rules])):
        now = evaluation.check(rule)
        if positive is not None:
            event = value_words(model.schema.classes[positive])
            change = f"its rate of {event} is {percent(now.positive_rate)}, against {percent(rule.positive_rate)}"
        elif model.schema.classes:
            change = f"its precision is {percent(now.precision)}, against {percent(rule.precision)}"
        else:
            error = now.error or 0.0
            change = f"its mean is {amount_words(abs(error))} {'above' if error > 0 else 'below'} its answer"
        trained = " in training" * bool(model.schema.classes)
        lines += page.wrap(
            f"Rule {rule.id} no longer holds in its {counted(now.rows, 'row')}: {change}{trained}", "! ", style="red"
        )
    return lines


def _verdict(check: Check) -> str:
    rows, found = counted(check.rows, "row"), []
    if check.rules and check.rules.shifted:
        found.append("the rules' shares")
    if names := [value_words(column.name) for column in check.columns if column.shifts]:
        found.append(f"the column{'s' * bool(names[1:])} {listed(names)}")
    if broken := check.broken_rules:
        found.append(f"the outcomes of rule{'s' * bool(broken[1:])} {listed(map(str, broken))}")
    if check.classes:
        found.append("the shares of the classes")
    if found:
        return f"Shift in {rows}: {'; '.join(found)}."
    few = min(check.rows, check.model.support.rows or check.rows) < _FEW_ROWS
    caveat = " With so few rows, only a very large shift would show." * few
    if any(np.isnan(column.then[0]) for column in check.columns):
        caveat += " The model lacks training distributions, so columns were checked only in part."
    if check.evaluation is None:
        caveat += " Without labels, a change in outcomes cannot be seen."
    elif not LeafFigures(check.model).known:
        tested = (
            "Outcomes were not tested" if check.classes is None else "Of the outcomes, only class shares were tested"
        )
        caveat += f" {tested}, so judge the answers by the score."
    return f"No shift in {rows}: no difference from training is both large and beyond chance.{caveat}"
