"""A model and its score in plain language, for a reader who is no statistician."""

from rulegen.report.explain.importance import training_importance, useful
from rulegen.report.render.layout import percent
from rulegen.report.render.model_text import combining_words
from rulegen.report.scores.metrics import Confusion, Errors, Score
from rulegen.rules.display.wording import amount_words, counted, listing, value_words
from rulegen.rules.file.training_records import FIXED
from rulegen.rules.paths import count_rules
from rulegen.rules.rule_model import RuleModel

_COLUMNS_NAMED = 3


def model_sentences(model: RuleModel) -> str:
    target, rows = value_words(model.schema.target.name), counted(model.support.rows, "row")
    learned = f", learned from {rows}" if model.support.rows else ""
    if not model.used:
        return f"This model gives every row the same {target}: no column helped to predict it."
    if model.points:
        what = f"a scorecard of {counted(count_rules(model), 'rule')} whose points add up{learned}."
    elif model.is_ensemble:
        what = f"{counted(len(model.members), 'decision tree')}{learned}. {combining_words(model)}"
    elif isinstance(fixed := model.options.get(FIXED), list) and fixed:
        figures = f" The figures come from {rows}." * bool(model.support.rows and not model.stale)
        what = f"{counted(count_rules(model), 'rule')}; a person chose the answer of {len(fixed):,} of them.{figures}"
    else:
        what = f"{counted(count_rules(model), 'rule')}{learned}."
    leading = [value_words(name) for name, _ in useful(training_importance(model))][:_COLUMNS_NAMED]
    relies = f" It relies most on {listing(leading)}." if leading else ""
    return f"This model predicts {target} with {what}{relies}"


def chance_warning(model: RuleModel, held_out: Score, balanced: bool = False) -> str:
    """The sentence that goes above the rules if their held-out score could be chance; otherwise empty."""
    if held_out.beats_baseline(balanced):
        return ""
    constant = "the mean" if isinstance(held_out, Errors) else value_words(held_out.majority)
    what = "this model" if model.is_ensemble else "these rules"
    ending = f", so nothing shows that {what} would hold on new rows" if model.used else ""
    return f"The held-out score is within noise of the baseline, which always answers {constant}{ending}."


def score_sentences(score: Score, rows: str, held_out: bool, positive: int | None) -> str:
    """The score in plain words. `rows` names the rows scored; only a `held_out` score gets a verdict."""
    if isinstance(score, Errors):
        return _error_sentences(score, rows)
    majority = value_words(score.majority)
    text = (
        f"On {rows}, it is right {percent(score.accuracy)} of the time. "
        f"Always answering {majority} would be right {percent(score.baseline)} of the time"
    )
    return f"{text}{_verdict(score) if held_out else ''}.{_positive_class(score, positive)}"


def _verdict(score: Confusion) -> str:
    if score.accuracy <= score.baseline:
        ranks = ", though it does tell higher risks from lower" * score.beats_baseline()
        return f", so by this measure the model is no better{ranks}"
    if score.accuracy_interval[0] <= score.baseline:
        return ", and with this many rows the difference could be chance"
    return f", so the model avoids {percent(1 - (1 - score.accuracy) / (1 - score.baseline), 0)} of those mistakes"


def _positive_class(score: Confusion, positive: int | None) -> str:
    if positive is None or not (event := score.per_class[positive]).rows:
        return ""
    label = value_words(event.label)
    if event.precision is None:
        return f" It never answers {label}."
    found, right = percent(event.recall, 0), percent(event.precision, 0)
    return f" It finds {found} of the {label} rows, and when it answers {label} it is right {right} of the time."


def _error_sentences(score: Errors, rows: str) -> str:
    if score.mae is None or score.baseline_mae is None:
        ours, theirs = f"its typical error is {amount_words(score.rmse)}", amount_words(score.baseline_rmse)
    else:
        ours, theirs = f"it is off by {amount_words(score.mae)} on average", amount_words(score.baseline_mae)
    explained = f" It accounts for {percent(score.r2, 0)} of the variation." if score.r2 and score.r2 > 0 else ""
    return f"On {rows}, {ours}, against {theirs} for always answering the mean.{explained}"
