"""The report: one HTML file that needs nothing else and holds no row of the data. Also a notebook's rule table."""

import base64
import hashlib
from itertools import accumulate
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export import export
from rulegen.report.explain.importance import training_importance, useful
from rulegen.report.render import model_text, score_text
from rulegen.report.render.fit_text import named_scores
from rulegen.report.render.html.environment import asset, template
from rulegen.report.render.html.event_view import event_of, gains_chart
from rulegen.report.render.html.form import form_fields, rule_tests
from rulegen.report.render.html.plain_wording import PlainWording
from rulegen.report.render.html.segments import riskiest_segments
from rulegen.report.render.rule_figures import (
    is_as_imported,
    order_warning,
    rule_figures,
    rules_to_show,
    training_words,
)
from rulegen.report.render.summary import chance_warning, model_sentences, score_sentences
from rulegen.report.scores.alerts import AlertFigures, is_alert_set
from rulegen.report.scores.evaluation import Evaluation
from rulegen.report.scores.fit_result import Fitting
from rulegen.report.scores.metrics import Score
from rulegen.report.scores.rule_stats import LeafFigures, positive_of
from rulegen.report.scores.scorecard import scorecard_of
from rulegen.rules.ast import Leaf
from rulegen.rules.display.outline import depth_within, outline
from rulegen.rules.display.wording import counted, harmless, outcome_words
from rulegen.rules.paths import count_rules, is_first_match, paths
from rulegen.rules.privacy import shareable
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature
from rulegen.rules.staleness import staleness_notes

_MOST_RULES, _NOTEBOOK_RULES = 3_000, 50
_READABLE_RULES, _SAMPLE_RULES = 40, 15
"""A longer table opens with just a sample: a list's first rules, or a tree's largest."""
_MOST_NODES, _OPEN_NODES, _DEEPEST = 6_000, 30, 60
_MOST_VALUES = 30
_MOST_BARS = 30
_MOST_COLUMNS = 300
_MOST_LEAVES_AS_CODE = 3_000
_MOST_LEAVES_IN_FORM = 1_000_000
_MOST_CODES_AS_CODE = 30_000
"""A limit on the categories named in tests, which can make the code of a few leaves as long as that of thousands."""
_CODE: dict[str, tuple[str, dict[str, bool]]] = {
    "sql": ("SQL", {"plain": True}),
    "python": ("Python", {}),
    "javascript": ("JavaScript", {}),
}


def report_html(fitting: Fitting, caught: AlertFigures | None = None) -> str:
    """The whole HTML report. `caught` is what each rule of an alert set catches alone, on the test or training rows."""
    model, evaluation = shareable(fitting.model), fitting.test
    scores = named_scores(fitting) | ({"Given rows": evaluation.score} if evaluation and not fitting.validation else {})
    script = _script(model) if count_rules(model) <= _MOST_LEAVES_IN_FORM else ""
    event, alerts = event_of(model), is_alert_set(model)
    segments = riskiest_segments(LeafFigures(model)) if event and not alerts else []
    listed = (model.points or not model.is_ensemble) and count_rules(model) <= _MOST_RULES
    cautions = [note for note in model.notes if note.kind in ("leak", "mimic")]
    return template("page.html.j2").render(
        event=event,
        rule_count=count_rules(model),
        caught=caught,
        segments=[(segment.rule, *segment.words(model.schema)) for segment in segments],
        chart=gains_chart(fitting, event) if event and not alerts and model.used else None,
        **_shared_variables(model, _MOST_RULES, evaluation),
        **_score_variables(fitting, scores),
        cautions=cautions,
        notes=[
            note for note in model.notes if note.kind != "columns" and note not in cautions + staleness_notes(model)
        ],
        about=model_sentences(model),
        tree=_tree(model),
        **_column_variables(model),
        most_columns=_MOST_COLUMNS,
        fields=form_fields(model),
        tests=[rule_tests(model, paths(model, member)) for member in range(len(model.members))] if listed else None,
        code=_code(model),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def notebook_html(model: RuleModel) -> str:
    return template("notebook.html.j2").render(**_shared_variables(model, _NOTEBOOK_RULES))


def _shared_variables(model: RuleModel, most: int, evaluation: Evaluation | None = None) -> dict[str, Any]:
    first_match, wording = is_first_match(model), PlainWording(model.schema, True, _MOST_VALUES)
    figures = LeafFigures(model)
    rules = [] if model.is_ensemble else rules_to_show(figures, most)
    long = len(rules) > _READABLE_RULES
    if long and not first_match and figures.risk_class is None:
        rules.sort(key=lambda rule: -rule.weight)
    opening = rules[:_SAMPLE_RULES] if long else rules
    if long and not first_match and figures.risk_class is not None:  # The riskiest of a large tree are tiny.
        opening = rules_to_show(figures, _SAMPLE_RULES)
        sampled = {rule.id for rule in opening}
        rules = opening + [rule for rule in rules if rule.id not in sampled]
    conditions = {rule.id: [wording.test(test) for test in rule.conditions] for rule in rules}
    importance, card = useful(training_importance(model)), scorecard_of(model, wording)
    card_texts = [line.words for group in card.groups for line in group.lines] if card else []
    return {
        "model": model,
        "card": card,
        "alerts": is_alert_set(model),
        "headline": model_text.headline(model),
        "size": model_text.size_words(model),
        "importance": importance[:_MOST_BARS],
        "important_columns": len(importance),
        "rules": rules,
        "opening": opening,
        "conditions": conditions,
        "starred": any("*" in text for texts in (*conditions.values(), card_texts) for text in texts),
        "first_match": first_match,
        "figures": figures,
        "figure_columns": rule_figures(figures, rules),
        "training_words": training_words(model),
        "imported": is_as_imported(model),
        "order_warning": order_warning(figures),
        "stale_notes": staleness_notes(model),
        "positive": positive_of(model),
        "checks": {rule.id: evaluation.check(rule) for rule in rules} if evaluation else {},
    }


def _score_variables(fitting: Fitting, scores: dict[str, Score]) -> dict[str, Any]:
    if not scores:
        return {"score": None, "chance_warning": ""}
    *_, (name, score) = scores.items()
    count, held_out, balanced = (
        counted(score.rows, "row"),
        name not in score_text.OWN_ROWS,
        fitting.favours_rare_classes,
    )
    if fitting.validation:
        rows, caveat = "rows held out from learning", f"Measured by {fitting.validation.method}."
    elif fitting.test:
        rows, caveat = f"the {count} given to test it", "That is a fair test if it did not learn from those rows."
    elif name == score_text.AT_IMPORT:
        rows, caveat = f"the {count} given to the import", "If it learned from those rows, expect less on new ones."
    else:
        rows, caveat = f"the {count} that it learned from", "Training rows flatter a model: expect less on new ones."
    rows_name = (
        "rows given to the import" if name == score_text.AT_IMPORT else name.lower().removesuffix(" rows") + " rows"
    )
    return {
        "score": score,
        "score_name": rows_name + ", weighted" * (score.size.weight is not None),
        "verdict": score_sentences(score, rows, held_out, positive_of(fitting.model)),
        "chance_warning": chance_warning(fitting.model, score, balanced) if held_out else "",
        "caveat": caveat + " The rows are weighted." * (score.size.weight is not None),
        "out_of_bag": bool(fitting.validation and "out-of-bag" in fitting.validation.method),
        "score_table": score_text.score_table(scores, balanced),
        "gains": fitting.test and fitting.test.gains,
    }


def _tree(model: RuleModel) -> list[dict[str, Any]]:
    """The nodes below the root, for the page's tree. An ensemble has none, nor has a list, shown in full already."""
    tree = model.members[0]
    if model.is_ensemble or len(tree.end) == 1 or (is_first_match(model) and tree.depths.max() == 1):
        return []
    depth = min(depth_within(tree, _MOST_NODES), _DEEPEST)
    branches = outline(model, PlainWording(model.schema, True, _MOST_VALUES), depth=depth)[1 : _MOST_NODES + 1]
    open_to, figures = depth_within(tree, _OPEN_NODES), LeafFigures(model)
    following = [branch.depth for branch in branches[1:]] + [1]
    last_rules = accumulate(branch.folded or isinstance(branch.node, Leaf) for branch in branches)
    return [
        {
            "branch": branch,
            "outcome": outcome_words(model, branch.node.output) if isinstance(branch.node, Leaf) else "",
            "support": model_text.support_words(figures, branch),
            "last_rule": int(last_rule),
            "parent": after > branch.depth,
            "open": branch.depth < open_to,
            "closes": max(branch.depth - after, 0),
        }
        for branch, after, last_rule in zip(branches, following, last_rules, strict=True)
    ]


def _column_variables(model: RuleModel) -> dict[str, Any]:
    """The name, type and role of the target, the columns used and those set aside; and the columns not needed."""
    schema, used = model.schema, set(model.used)
    target, *features = ((harmless(column.name), _kind_words(column)) for column in (schema.target, *schema.features))
    aside = [(harmless(name), "", f"Set aside: {harmless(reason)}") for name, reason in schema.set_aside]
    return {
        "columns": [(*target, "The target"), *((*features[position], "Used") for position in model.used), *aside],
        "unneeded": [f"{name} ({kind})" for position, (name, kind) in enumerate(features) if position not in used],
    }


def _kind_words(feature: Feature) -> str:
    if feature.kind != "category":
        return "whole number" if feature.whole and feature.kind == "number" else feature.kind
    return f"{'ordered ' * feature.ordered}categories"


def _code(model: RuleModel) -> list[tuple[str, str]]:
    """Each language's name and code; none for a model whose code nobody would copy from a page."""
    named = sum(len(tree.conditions.codes) for tree in model.members)
    if count_rules(model) > _MOST_LEAVES_AS_CODE or named > _MOST_CODES_AS_CODE:
        return []
    code = []
    for target, (language, options) in _CODE.items():
        try:
            code.append((language, export(model, target, **options)))
        except RulegenError as error:
            code.append((language, f"Not available: {error}"))
    return code


def _script(model: RuleModel) -> str:
    """The exported JavaScript, which escapes whatever could end a script element, followed by the page's own."""
    return f"\n{export(model, 'javascript')}\n{asset('page.js')}"
