"""A model as text: its tree, its rules, or the summary of an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulegen.learn.registry import LEARNERS
from rulegen.report.explain.importance import IMPURITY_MEASURE, Importance, training_importance, useful
from rulegen.report.render.layout import Page, Row, cell_len, column_widths, pad, percent, table_width
from rulegen.report.render.rule_figures import (
    LIBRARIES,
    is_as_imported,
    order_warning,
    rule_figures,
    rules_to_show,
    training_words,
    weight_words,
)
from rulegen.report.render.scorecard_text import points_lines, total_lines
from rulegen.report.scores.metrics import share
from rulegen.report.scores.rule_stats import LeafFigures, Rule
from rulegen.report.scores.scorecard import scorecard_of
from rulegen.rules.ast import Leaf, Scores
from rulegen.rules.display.outline import Branch, depth_within, outline
from rulegen.rules.display.wording import (
    BRIEF_VALUES,
    FALLBACK_NOTE,
    STAR_NOTE,
    Wording,
    counted,
    outcome_words,
    value_words,
)
from rulegen.rules.paths import count_conditions, count_rules, is_first_match
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Schema

_PIPE_WIDTH = 120
"""In a pipe, rules that fit in this many characters beside their figures take one line each."""
_LONGEST_OUTCOME = 32
_DEEPEST_INDENT = 24
"""Deeper levels show their depth as a number, so that the text does not grow with the square of the depth."""
_BAR_WIDTH = 24
_SAMPLE_RULES = 10
_SCORECARD_RULES = 60
"""A brief display shows more of a scorecard than of a list, since no total can be worked out from a part."""


@dataclass(frozen=True)
class Limits:
    """The most items of each kind to print; None prints them all."""

    nodes: int | None = None
    rules: int | None = None
    values: int | None = None
    columns: int | None = None
    classes: int | None = None


BRIEF = Limits(nodes=40, rules=25, values=BRIEF_VALUES, columns=10, classes=30)
FULL = Limits()


def task_words(schema: Schema) -> str:
    task = f"classification, {counted(len(schema.classes), 'class', 'classes')}" if schema.classes else "regression"
    return f"Predicting {value_words(schema.target.name)} ({task})"


def headline(model: RuleModel) -> str:
    if is_as_imported(model):
        return f"{task_words(model.schema)}, imported from {model.algo}"
    rows = f" from {counted(model.support.rows, 'row')}" if model.support.rows else ""
    if model.weighting and model.weighting.counts:
        total = model.weighting.total
        rows += f" that count {weight_words(total.sum() if model.schema.classes else total[0])}"
    how = f" with {model.algo}" if model.algo in (*LEARNERS, *LIBRARIES) else " with rules written by hand"
    return f"{task_words(model.schema)}{rows}{how}"


def size_words(model: RuleModel) -> str:
    rules, conditions = count_rules(model), count_conditions(model)
    if model.is_ensemble and not model.points:
        return f"{counted(len(model.members), 'tree')} with {counted(rules, 'leaf', 'leaves')}"
    return f"{counted(rules, 'rule')}, {counted(conditions, 'condition')}"


def tree_lines(
    model: RuleModel, page: Page, limits: Limits = FULL, member: int = 0, depth: int | None = None
) -> list[str]:
    tree = model.members[member]
    if depth is None and limits.nodes:
        depth = depth_within(tree, limits.nodes)
    branches = outline(model, Wording(model.schema, True, limits.values), member, depth)
    order = "; the first branch that holds is taken" if is_first_match(model, member) else ""
    lines = page.heading(f"Tree {member + 1}" if model.is_ensemble else "Tree", training_words(model) + order)
    figures = LeafFigures(model, member)
    tee, corner, bar = ("├─ ", "└─ ", "│  ") if page.unicode else ("|- ", "`- ", "|  ")
    deepest = _DEEPEST_INDENT if page.width is None else min(_DEEPEST_INDENT, page.width // 6)
    guides: list[str] = []
    shown = (branches[1:] or branches)[: limits.nodes]
    for branch in shown:
        guides[max(branch.depth - 1, 0) :] = ["   " if branch.last else bar]
        above = "".join(guides[: min(len(guides) - 1, deepest)])
        above += f"[{branch.depth}] " * (len(guides) - 1 > deepest)
        first, rest = above + (corner if branch.last else tee), above + guides[-1]
        lines += _branch_lines(figures, branch, page, first if branch.depth else "", rest + "  ")
    if len(shown) < len(branches) - 1:
        lines.append(f"... and {counted(len(branches) - 1 - len(shown), 'more branch', 'more branches')}")
    return lines + star_note([branch.label for branch in shown], page)


def rule_lines(model: RuleModel, page: Page, limits: Limits = FULL, member: int = 0) -> list[str]:
    rows, first_match = model.members[member].leaves.rows, is_first_match(model, member)
    # A sample of a large tree need not be as long as a list that can be read to its end.
    sample = limits.rules and not first_match and len(rows) > limits.rules
    figures = LeafFigures(model, member)
    shown = rules_to_show(figures, _SAMPLE_RULES if sample else limits.rules)
    title = f"Tree {member + 1}: {counted(len(rows), 'rule')}" if model.is_ensemble else size_words(model)
    risk = figures.risk_class is not None
    order = "; the first rule that holds applies" if first_match else "; riskiest first" * (risk and len(rows) > 1)
    lines = page.heading(title, training_words(model) + order)
    wording = Wording(model.schema, True, limits.values)
    texts, columns = [rule.words(wording) for rule in shown], rule_figures(figures, shown)
    cells = [[column[line] for column in columns.values()] for line in range(len(shown))]
    lines += (_risk_grid if risk else rule_grid)(page, shown, texts, list(columns), cells)
    if len(shown) < len(rows):
        covered = percent(share(sum(rule.weight for rule in shown), figures.weights.sum()), 0)
        taken = f"; the {len(shown)} above take {covered} of the {'weight' if figures.weighted else 'rows'}"
        lines += page.wrap(f"... and {counted(len(rows) - len(shown), 'more rule')}{taken * bool(columns)}")
    if warning := order_warning(figures):
        lines += page.wrap(warning)
    fallbacks = page.wrap(FALLBACK_NOTE, style="dim") if model.members[member].leaves.formulas else []
    return lines + star_note(texts, page) + fallbacks


def ensemble_lines(model: RuleModel, page: Page, limits: Limits = FULL) -> list[str]:
    """The summary of an ensemble, or the whole of a scorecard."""
    if card := scorecard_of(model, Wording(model.schema, True, limits.values)):
        order = "add up the points of every line that holds" + "; rows are training rows" * bool(model.support.rows)
        lines = points_lines(model, card, page, limits.rules and _SCORECARD_RULES)
        stars = star_note(
            [line.words for group in card.groups for line in group.lines if line.id or group.lines[2:]], page
        )
        return [*page.heading(size_words(model), order), *lines, *stars, *total_lines(model, card, page)]
    deepest = max(int(tree.depths.max()) for tree in model.members)
    used = f"{len(model.used):,} of {counted(len(model.schema.features), 'column')}"
    return [
        *page.heading(size_words(model)),
        *page.wrap(f"{combining_words(model)} They are up to {counted(deepest, 'level')} deep and use {used}."),
        *importance_lines(training_importance(model), IMPURITY_MEASURE, page, limits),
    ]


def combining_words(model: RuleModel) -> str:
    if model.points:
        return "The points of the rules are added up."
    if model.link in ("softmax", "sum"):
        return "The trees' scores are added up."
    if model.options.get("vote") == "hard":
        return "The trees take a majority vote."
    return f"The trees' {'probabilities' if model.schema.classes else 'answers'} are averaged."


def importance_lines(importance: Importance, source: str, page: Page, limits: Limits = FULL) -> list[str]:
    if not (ranked := useful(importance)):
        return []
    block, top = "█" if page.unicode else "#", ranked[0][1]
    width = _BAR_WIDTH if page.width is None else min(_BAR_WIDTH, page.width // 4)
    shown = ranked[: limits.columns]
    rows = [(value_words(name), percent(value), block * round(width * value / top)) for name, value in shown]
    more = [f"... and {counted(len(ranked) - len(rows), 'more column')}"] * (len(rows) < len(ranked))
    return [*page.heading("Importance", source), *page.table(("", "", ""), rows, "<><"), *more]


def _risk_grid(
    page: Page, rules: Sequence[Rule], texts: Sequence[str], names: Row, figures: Sequence[Row]
) -> list[str]:
    """As `rule_grid`, but with the figures before the predicted class, which says little where an event is rare."""
    header, cells = [*names, "Then"], [[*row, rule.outcome] for rule, row in zip(rules, figures, strict=True)]
    rows = [[str(rule.id), text, *row] for rule, text, row in zip(rules, texts, cells, strict=True)]
    align = ">" * len(names) + "<"
    if table_width(column_widths([["#", "If", *header], *rows])) <= (page.width or _PIPE_WIDTH):
        return page.table(["#", "If", *header], rows, "><" + align)
    id_width = max(len(row[0]) for row in rows)
    margin = " " * (id_width + 5)
    if not page.fits(len(margin) + table_width(column_widths([header, *cells]))):
        return rule_grid(page, rules, texts, names, figures)
    top, *below = page.table(header, cells, align)
    lines = [page.style(f"{'#':>{id_width}}     ", "dim") + top]
    for rule, text, line in zip(rules, texts, below, strict=True):
        lines += [*page.wrap(text, f"{rule.id:>{id_width}}  " + "if " * bool(rule.conditions)), margin + line]
    return lines


def rule_grid(page: Page, rules: Sequence[Rule], texts: Sequence[str], names: Row, figures: Sequence[Row]) -> list[str]:
    """Rules beside their figures: a line each if all fit, and otherwise each as "if" above "then"."""
    ids, outcomes = [str(rule.id) for rule in rules], [rule.outcome for rule in rules]
    header = ["#", "If", "Then", *names]
    rows = [[*row[:3], *row[3]] for row in zip(ids, texts, outcomes, figures, strict=True)]
    if table_width(column_widths([header, *rows])) <= (page.width or _PIPE_WIDTH):
        return page.table(header, rows, "><<" + ">" * len(names))
    id_width, *widths = column_widths([["#", *names], *([n, *row] for n, row in zip(ids, figures, strict=True))])
    margin = " " * (id_width + 2)
    room = (page.width or _PIPE_WIDTH) - len(margin) - len("then ") - 2 - table_width(widths)
    outcome_width = min(max(map(cell_len, outcomes)), _LONGEST_OUTCOME, room)

    def aligned(row: Row) -> str:
        return "".join(f"  {pad(cell, width, '>')}" for cell, width in zip(row, widths, strict=True)).rstrip()

    lines = [page.style(f"{'#':>{id_width}}  Rule {' ' * outcome_width}{aligned(names)}", "dim")] * (room > 0)
    for rule, text, row in zip(rules, texts, figures, strict=True):
        lines += page.wrap(text, f"{rule.id:>{id_width}}  " + "if " * bool(rule.conditions))
        if cell_len(rule.outcome) <= outcome_width:
            lines.append(f"{margin}then {page.style(pad(rule.outcome, outcome_width), 'cyan')}{aligned(row)}")
            continue
        lines += page.wrap(rule.outcome, f"{margin}then ", style="cyan")
        if room > 0:
            lines.append(f"{margin}     {' ' * outcome_width}{aligned(row)}")
        else:  # too narrow for columns
            lines += page.wrap(", ".join(f"{n} {c}".strip() for n, c in zip(names, row, strict=True) if c), margin)
    return lines


def star_note(texts: Sequence[str], page: Page) -> list[str]:
    starred = any(text.endswith("*") or "* and " in text for text in texts)
    return page.wrap(STAR_NOTE, style="dim") if starred else []


def support_words(figures: LeafFigures, branch: Branch) -> str:
    """The rows at a node and, at a leaf of a class, its precision or its rate of a risk. Empty if unknown."""
    node, risk = branch.node, figures.risk_class
    rows = counted(node.support.rows, "row") if figures.leaves.rows.any() else ""
    if not (isinstance(node, Leaf) and isinstance(node.output, Scores) and figures.known):
        return rows
    if not (weight := figures.weights[node.id - 1]):
        return rows
    rate = percent(figures.stats[node.id - 1, node.output.label if risk is None else risk] / weight, 0)
    return f"{rows}, {rate}" + ("" if risk is None else f" {value_words(figures.model.schema.classes[risk])}")


def _branch_lines(figures: LeafFigures, branch: Branch, page: Page, first: str, rest: str) -> list[str]:
    label, arrow = branch.label or "always", "→" if page.unicode else "->"
    if isinstance(branch.node, Leaf):
        outcome = outcome_words(figures.model, branch.node.output, figures.member)
    elif branch.folded:
        outcome = f"... {branch.folded:,} rules"
    else:
        return page.wrap(label, first, rest)
    support = f" ({words})" if (words := support_words(figures, branch)) else ""
    plain = f"{label} {arrow} {outcome}{support}"
    if not page.fits(cell_len(first + plain)):
        return page.wrap(plain, first, rest)
    return [f"{first}{label} {arrow} {page.style(outcome, 'cyan')}{page.style(support, 'dim')}"]
