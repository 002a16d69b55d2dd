"""The text that `rulegen fit` and `rulegen compare` print."""

from rulegen.report.render.alert_text import alert_lines
from rulegen.report.render.layout import Page, percent
from rulegen.report.render.model_text import BRIEF, ensemble_lines, headline, rule_lines, star_note, tree_lines
from rulegen.report.render.rule_figures import is_as_imported, weighted_words
from rulegen.report.render.score_text import AT_IMPORT, HELD_OUT, TRAINING, score_figures, score_lines
from rulegen.report.render.summary import chance_warning
from rulegen.report.scores.comparison import Comparison
from rulegen.report.scores.cross_validation import Validation
from rulegen.report.scores.evaluation import recorded_score
from rulegen.report.scores.fit_result import Fitting
from rulegen.report.scores.metrics import Confusion, Score
from rulegen.rules.display.wording import amount_words, harmless, value_words
from rulegen.rules.paths import is_first_match
from rulegen.rules.rule_model import RuleModel


def named_scores(fitting: Fitting) -> dict[str, Score]:
    """The training and held-out scores, where they are known, keyed by their column headings."""
    own = AT_IMPORT if is_as_imported(fitting.model) else TRAINING
    named = {own: fitting.training, HELD_OUT: fitting.validation.score if fitting.validation else None}
    return {name: score for name, score in named.items() if score}


def fit_lines(fitting: Fitting, page: Page, model_file: str | None = None) -> list[str]:
    """A short account of a model and its scores. Where it leaves something out it points to `rulegen show`."""
    model, validation = fitting.model, fitting.validation
    lines = ensemble_lines(model, page, BRIEF) if model.is_ensemble else _tree_and_rules(model, page, model_file)
    if validation and (warning := chance_warning(model, validation.score, validation.balanced)):
        lines = ["", *page.wrap(warning, style="red"), *lines]
    lines += alert_lines(fitting.alerts, "training rows", page)
    if fitting.alerts and validation and isinstance(validation.score, Confusion) and model.positive is not None:
        event = validation.score.per_class[model.positive]
        lines += page.wrap(
            f"On held-out rows, precision is {percent(event.precision)} and recall {percent(event.recall)}."
        )
    if scores := named_scores(fitting):
        source = f"held-out by {validation.method}" if validation else "training rows flatter a model"
        source += f"; {weighted_words(model.weighting.column)}" if model.weighting else ""
        lines += score_lines(scores, source, page, fitting.favours_rare_classes)
    return lines


def fit_summary(model: RuleModel, validation: Validation) -> str:
    """What a model prints in Python when it has a held-out score."""
    lines = fit_lines(Fitting(model, recorded_score(model), validation), Page())
    return "\n".join([headline(model), *lines, *[""] * bool(model.notes), *map(harmless, model.notes)])


def comparison_lines(comparison: Comparison, page: Page) -> list[str]:
    best, pick = comparison.entries[0], comparison.pick
    score = best.validation.score
    names = [name for name in score_figures(score) if name not in ("Balanced accuracy", "MAE")]
    rows = [
        [
            entry.algo,
            *(score_figures(entry.validation.score)[name] for name in names),
            *(f"{size:,.0f}" for size in (entry.rules, entry.conditions)),
            f"{entry.seconds:.2f} s",
            "<- pick" if entry is pick else "best" if entry is best else "as good" if entry.within_noise else "",
        ]
        for entry in comparison.entries
    ]
    header = ["Algorithm", *names, "Rules", "Conditions", "Fit", ""]
    baseline = (
        f"Always answering {value_words(score.majority)} scores {percent(score.baseline)}."
        if isinstance(score, Confusion)
        else f"Always answering the mean has RMSE {amount_words(score.baseline_rmse)}."
    )
    if not any(entry.validation.beats_baseline for entry in comparison.entries):
        baseline += " Every score is within noise of that baseline."
    against = "" if pick is best else f", {best.algo}"
    return [
        *page.heading("Held-out scores", best.validation.method + "; weighted" * (score.size.weight is not None)),
        *page.table(header, rows, "<" + ">" * (len(header) - 2) + "<"),
        "",
        *page.wrap(f"{pick.algo} is the smallest model within noise of the best{against}. {baseline}"),
    ]


def _tree_and_rules(model: RuleModel, page: Page, model_file: str | None) -> list[str]:
    lines, tree = rule_lines(model, page, BRIEF), model.members[0]
    if tree.n_leaves > 1 and not tree.leaves.formulas and not is_first_match(model):
        repeated = set(lines) & set(star_note(["*"], page))
        lines = [line for line in tree_lines(model, page, BRIEF) if line not in repeated] + lines
    if any("... " in line for line in lines):
        hint = f"`rulegen show {model_file}`" if model_file else "Save it with -o model.json, and `rulegen show`"
        lines += page.wrap(f"{hint} prints the model in full.", style="dim")
    return lines
