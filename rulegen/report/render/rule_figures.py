"""Chooses the rules and the figures that a rule table shows, for the terminal and for the page alike."""

from collections.abc import Sequence

import numpy as np

from rulegen.report.render.layout import decimal, percent
from rulegen.report.scores.rule_stats import LeafFigures, Rule, rules_of
from rulegen.rules.display.wording import amount_words, harmless, value_words
from rulegen.rules.paths import is_first_match
from rulegen.rules.rule_model import RuleModel

LIBRARIES = ("lightgbm", "scikit-learn", "xgboost")
"""What an imported model has for its `algo`."""


def is_as_imported(model: RuleModel) -> bool:
    """Whether a model came from another library and has not been refitted, so that its training rows are unknown."""
    return model.algo in LIBRARIES and not model.support.rows


def rules_to_show(figures: LeafFigures, count: int | None) -> list[Rule]:
    """At most `count` rules: the start of a list, whose later rules mean little alone, or a tree's largest.

    In the risk view a tree gives the rules with the most positive rows, and the riskiest come first.
    """
    model, member, risk = figures.model, figures.member, figures.risk_class
    first_match, sizes = is_first_match(model, member), figures.weights if risk is None else figures.stats[:, risk]
    order = np.arange(len(sizes)) if first_match else np.argsort(-sizes, kind="stable")
    rules = list(rules_of(model, member, None if count is None else order[:count] + 1))
    if risk is not None and not first_match:
        rules.sort(key=lambda rule: (-(rule.positive_rate or 0), -rule.weight))
    return rules


def rule_figures(figures: LeafFigures, rules: Sequence[Rule]) -> dict[str, list[str]]:
    """The columns of figures beside these rules, by their headings. A model that has no counts has none."""
    model, positive = figures.model, figures.positive
    if not figures.leaves.rows.any():
        return {}
    columns = {"Rows": [f"{rule.rows:,}" for rule in rules]}
    if figures.weighted:
        columns["Weight"] = [weight_words(rule.weight) for rule in rules]
    if not figures.known or figures.leaves.formulas:
        return columns
    if not model.schema.classes:
        return columns | {"Std dev": [amount_words(rule.deviation or 0.0) for rule in rules]}
    event = "" if positive is None else value_words(model.schema.classes[positive])
    rates = {f"{event} rate": [percent(rule.positive_rate) for rule in rules]}
    if figures.risk_class is None:
        return columns | {
            "Precision": [percent(rule.precision, int(figures.weighted)) for rule in rules],
            "Recall": [percent(rule.recall, 0) for rule in rules],
            "Lift": [decimal(rule.lift, 1) for rule in rules],
            **(rates if figures.is_ranking else {}),
        }
    leaves = [rule.id - 1 for rule in rules]
    rows, events = (
        [percent(round(part, 9), 0) for part in np.cumsum(sums[leaves]) / (sums.sum() or 1)]
        for sums in (figures.weights, figures.stats[:, positive])
    )
    lifts = [decimal(rule.positive_lift, 1) for rule in rules]
    return columns | rates | {f"{event} lift": lifts, "Cum. share": rows, f"Cum. {event}": events}


def weight_words(weight: float) -> str:
    """A count of rows, or a sum of weights."""
    return f"{weight:,.0f}" if weight < 1e15 and (weight >= 100 or weight % 1 == 0) else amount_words(weight)


def weighted_words(column: str) -> str:
    """Says that figures are weighted, and by which column if that is known."""
    return f"weighted by {harmless(column)}" if column else "weighted"


def training_words(model: RuleModel) -> str:
    """Names the rows that a model's own figures come from."""
    if model.stale:
        return "edited, so without figures"
    if not model.members[0].leaves.rows.any():
        return "without counts"
    if is_as_imported(model):
        return "rows given to the import"
    weighting = model.weighting
    return "training rows" + (f", {weighted_words(weighting.column)}" if weighting and len(weighting.leaves) else "")


def order_warning(figures: LeafFigures) -> str:
    """The caution that belongs beside a list which is not falling; empty for any other model."""
    if not figures.is_unordered_list:
        return ""
    schema, positive = figures.model.schema, figures.positive
    level = "values" if positive is None else f"rates of {value_words(schema.classes[positive])}"
    return (
        f"The {level} do not fall down this list, so a rule cannot be quoted alone: "
        "it describes only the rows that the rules above it left."
    )
