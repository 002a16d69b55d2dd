"""Scores as text. Each heading says which rows its figures come from."""

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from rulegen.report.render.layout import Page, decimal, interval, percent
from rulegen.report.render.model_text import BRIEF, Limits, rule_grid, star_note
from rulegen.report.render.rule_figures import is_as_imported, weight_words
from rulegen.report.scores.evaluation import Evaluation, RuleCheck
from rulegen.report.scores.gains import Gains
from rulegen.report.scores.metrics import Confusion, Errors, Score
from rulegen.report.scores.rule_stats import LeafFigures, positive_of, rules_of
from rulegen.rules.display.wording import Wording, amount_words, counted, value_words
from rulegen.rules.staleness import staleness_notes

TRAINING, HELD_OUT, AT_IMPORT = "Training", "Held-out", "At import"
OWN_ROWS = (TRAINING, AT_IMPORT)
"""The names of scores on the rows that a model's own counts come from, which are no test of it."""
MOST_CLASSES = 30
"""With more classes a confusion matrix is too large to read, and the commonest mistakes are listed instead."""
_MOST_MISTAKES = 15
_MOST_HEADER_LETTERS = 60
_UNSEEN = "(not seen in training)"


class PrintableEvaluation(Evaluation):
    """An `Evaluation` that prints as the text of `rulegen evaluate`. `Model.evaluate` returns one."""

    @classmethod
    def of(cls, evaluation: Evaluation) -> "PrintableEvaluation":
        return cls(*(getattr(evaluation, field.name) for field in fields(evaluation)))

    def __repr__(self) -> str:
        return "\n".join(evaluation_lines(self, Page())).lstrip("\n")


def score_table(scores: Mapping[str, Score], balanced: bool = False) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a table with a column for each named score, and one for the last one's baseline."""
    *_, last = scores.values()
    columns = [score_figures(score, name not in OWN_ROWS) for name, score in scores.items()] + [_baseline(last)]
    names = [name for name in columns[-2] if balanced or name != "Balanced accuracy"]
    constant = value_words(last.majority) if isinstance(last, Confusion) else "the mean"
    header = ["", *scores, f"Baseline: always {constant}"]
    return header, [[name, *(column.get(name, "-") for column in columns)] for name in names]


def score_lines(scores: Mapping[str, Score], source: str, page: Page, balanced: bool = False) -> list[str]:
    header, rows = score_table(scores, balanced)
    return [*page.heading("Score", source), *page.table(header, rows, "<" * len(header))]


def evaluation_lines(evaluation: Evaluation, page: Page, limits: Limits = BRIEF) -> list[str]:
    score, positive = evaluation.score, positive_of(evaluation.model)
    name = TRAINING if evaluation.on_training_rows else "Model"
    lines = score_lines({name: score}, evaluated_rows(evaluation), page, balanced=True)
    if isinstance(score, Confusion):
        lines += _confusion_lines(score, page) + _class_lines(score, page, limits)
        if evaluation.gains and positive is not None:
            lines += _gains_lines(evaluation.gains, value_words(score.classes[positive]), score, page)
    lines += _check_lines(evaluation, page, limits)
    return lines + [line for note in staleness_notes(evaluation.model) for line in page.wrap(note, style="red")]


def evaluated_rows(evaluation: Evaluation) -> str:
    """Says which rows an evaluation's figures come from, and whether they are weighted."""
    size = evaluation.score.size
    rows = counted(size.rows, "row")
    if evaluation.on_training_rows:
        words = f"the {rows} that the model learned from, which flatter it"
    else:
        words = f"{rows}, held-out unless the model learned from them"
    return words + ("" if size.weight is None else f"; weighted, to a total of {weight_words(size.weight)}")


def gains_table(gains: Gains, event: str, weighted: bool) -> tuple[list[str], list[list[str]]]:
    header = [
        "Band",
        "Rows",
        *["Weight"] * weighted,
        "Predicted",
        f"{event} rate",
        "Lift",
        "Cum. share",
        f"Cum. {event}",
    ]
    return header, [
        [
            str(number),
            f"{band.rows:,}",
            *[weight_words(band.weight)] * weighted,
            *map(percent, (band.predicted, band.rate)),
            decimal(band.lift, 1),
            *(percent(part, 0) for part in (band.cumulative_rows, band.cumulative_positives)),
        ]
        for number, band in enumerate(gains.bands, 1)
    ]


def gains_sentence(gains: Gains, event: str) -> str:
    return (
        f"Gini {decimal(gains.gini)}, KS {decimal(gains.ks)}. "
        f"Calibration: {percent(gains.predicted)} {event} predicted and {percent(gains.rate)} observed; "
        f"a band is off by {100 * gains.calibration_error:.1f} points on average; Brier score {decimal(gains.brier)}."
    )


def _gains_lines(gains: Gains, event: str, score: Score, page: Page) -> list[str]:
    header, rows = gains_table(gains, event, score.size.weight is not None)
    heading = page.heading(f"Gains for {event}", "by predicted probability, highest first")
    return [*heading, *page.table(header, rows, ">" * len(header)), *page.wrap(gains_sentence(gains, event))]


def confusion_table(score: Confusion) -> tuple[list[str], list[tuple[str, list[float]]]]:
    """The predicted classes, and each actual class with its rows under them. Long names go across as numbers."""
    names = across = list(map(value_words, score.classes))
    if sum(map(len, names)) > _MOST_HEADER_LETTERS and max(map(len, names)) > 3:
        across = [f"({number})" for number in range(1, len(names) + 1)]
        names = [f"{number} {name}" for number, name in zip(across, names, strict=True)]
    return across, list(zip([*names, *[_UNSEEN] * bool(score.matrix[-1].any())], score.matrix.tolist(), strict=False))


def commonest_mistakes(score: Confusion) -> list[tuple[str, str, str]]:
    """The commonest mistakes, each as the actual class, the predicted class and the number of rows."""
    wrong, labels = score.matrix.copy(), [*map(value_words, score.classes), _UNSEEN]
    np.fill_diagonal(wrong, 0)
    worst = np.argsort(-wrong, axis=None, kind="stable")[: min(_MOST_MISTAKES, np.count_nonzero(wrong))]
    pairs = zip(*np.unravel_index(worst, wrong.shape), strict=True)
    return [(labels[actual], labels[predicted], weight_words(wrong[actual, predicted])) for actual, predicted in pairs]


def class_table(score: Confusion) -> tuple[list[str], list[list[str]]]:
    return ["Class", _size_heading(score), "Precision", "Recall", "F1"], [
        [value_words(c.label), weight_words(c.rows), percent(c.precision), percent(c.recall), decimal(c.f1)]
        for c in score.per_class
    ]


def score_figures(score: Score, with_interval: bool = False) -> dict[str, str]:
    if not isinstance(score, Confusion):
        mae = {} if score.mae is None else {"MAE": amount_words(score.mae)}
        return {"R²": decimal(score.r2), **mae, "RMSE": amount_words(score.rmse)}
    ends = f" (95% CI {interval(score.accuracy_interval)})" * with_interval
    figures = {"Accuracy": percent(score.accuracy) + ends, "Balanced accuracy": percent(score.balanced_accuracy)}
    return figures | ({} if score.auc is None else {"AUC": decimal(score.auc)})


def _size_heading(score: Score) -> str:
    return "Rows" if score.size.weight is None else "Weight"


def _baseline(score: Score) -> dict[str, str]:
    if isinstance(score, Errors):
        mean = Errors(score.size, score.total_absolute, score.total_squared, score.total_squared)
        return score_figures(mean) | {"R²": decimal(0.0)}
    always = np.outer(score.matrix.sum(axis=1), np.arange(len(score.classes)) == score.classes.index(score.majority))
    return score_figures(replace(score, matrix=always, auc=0.5))


def _confusion_lines(score: Confusion, page: Page) -> list[str]:
    if len(score.classes) > MOST_CLASSES:
        table = page.table(("Actual", "Predicted", _size_heading(score)), commonest_mistakes(score), "<<>")
        return [*page.heading("Commonest mistakes", "--json has the whole confusion matrix"), *table]
    across, down = confusion_table(score)
    rows = [[label, *map(weight_words, counts)] for label, counts in down]
    table = page.table(["", *across], rows, "<" + ">" * len(across))
    return [
        *page.heading("Confusion matrix", "actual down, predicted across" + "; weighted" * bool(score.size.weight)),
        *table,
    ]


def _class_lines(score: Confusion, page: Page, limits: Limits) -> list[str]:
    header, rows = class_table(score)
    largest = np.sort(np.argsort(-score.matrix[:-1].sum(axis=1), kind="stable")[: limits.classes])
    lines = ["", *page.table(header, [rows[position] for position in largest], "<>>>>")]
    if left := len(rows) - len(largest):
        lines += page.wrap(f"... and {counted(left, 'more class', 'more classes')}; --all or --json lists them")
    return lines


def _check_lines(evaluation: Evaluation, page: Page, limits: Limits) -> list[str]:
    tally, holding, schema = evaluation.tally, evaluation.holding, evaluation.model.schema
    if tally is None:
        return []
    trained = LeafFigures(evaluation.model)
    order = np.lexsort([-tally.rows, holding])[: limits.rules]
    shown = list(map(evaluation.check, rules_of(evaluation.model, ids=order + 1)))
    wording = Wording(schema, True, limits.values)
    texts = [check.rule.words(wording) for check in shown]
    broken = int((~holding).sum())
    figures = [_check_figures(check, evaluation, trained) for check in shown]
    if broken:
        figures = [row | {"": "" if c.holds else "! no longer holds"} for row, c in zip(figures, shown, strict=True)]
    imported = is_as_imported(evaluation.model)
    own_rows = "rows given to the import" if imported else "training rows"
    lines = page.heading("Rules", "on these rows" + f", beside the {own_rows}" * trained.known)
    cells = [list(row.values()) for row in figures]
    lines += rule_grid(page, [check.rule for check in shown], texts, list(figures[0]), cells)
    if len(shown) < len(holding):
        lines += page.wrap(f"... and {counted(len(holding) - len(shown), 'more rule')}; --all or --json lists them")
    lines += star_note(texts, page)
    if broken:
        verb, whose = ("holds", "its") if broken == 1 else ("hold", "their")
        how = "errors clearly lean one way"
        if schema.classes:
            how = f"precision is clearly lower than {'at import' if imported else 'in training'}"
        if trained.positive is not None:
            event = value_words(schema.classes[trained.positive])
            how = f"rate of {event} is clearly not that {'at import' if imported else 'of training'}"
        lines += page.wrap(f"! {counted(broken, 'rule')} no longer {verb}: {whose} {how}", style="red")
    return lines


def _check_figures(check: RuleCheck, evaluation: Evaluation, trained: LeafFigures) -> dict[str, str]:
    rule, classes, positive = check.rule, evaluation.model.schema.classes, positive_of(evaluation.model)
    figures = {"Rows": f"{check.rows:,}"}
    if evaluation.score.size.weight is not None:
        figures["Weight"] = weight_words(check.weight)
    then = counted(rule.rows, "row")
    if not classes:
        figures["Mean error"] = "-" if check.error is None else "+" * (check.error > 0) + amount_words(check.error)
    elif positive is None:
        figures["Precision"] = percent(check.precision, 0)
        then = then if rule.precision is None else f"{percent(rule.precision, 0)} of {rule.rows:,}"
    else:
        figures[f"{value_words(classes[positive])} rate"] = percent(check.positive_rate)
        then = f"{percent(rule.positive_rate)} of {rule.rows:,}"
    if classes and not evaluation.on_training_rows:  # On the rows that chose a rule, its interval is too narrow.
        figures["95% CI"] = interval(check.interval) if check.interval else "-"
    title = AT_IMPORT if is_as_imported(evaluation.model) else "In training"
    return figures | ({title: then} if trained.known else {})
