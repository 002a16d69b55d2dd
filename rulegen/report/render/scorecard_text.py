"""A scorecard as text: its lines with their points, and what the total means."""

from rulegen.report.render.layout import Page, column_widths, percent, table_width
from rulegen.report.scores.scorecard import Scorecard
from rulegen.rules.display.card_lines import CardGroup, CardLine, points_words
from rulegen.rules.display.wording import counted, number_words, value_words
from rulegen.rules.rule_model import RuleModel

_PIPE_WIDTH = 120


def points_lines(model: RuleModel, card: Scorecard, page: Page, most_rules: int | None = None) -> list[str]:
    """The table of points. Past `most_rules`, the groups that move the total least are left out."""
    rows = [["", "Base", number_words(card.base[0]) if len(card.base) == 1 else points_text(card, card.base), ""]]
    shown = 0
    for group in card.groups:
        if len(group.lines) == 1 or (most_rules and shown >= most_rules):
            continue
        banded, shown = len(group.lines) > 2, shown + len(group.lines) - 1
        rows += [[""] * 4] * (banded and any(rows[-1]))
        for line in printed_lines(group):
            points = points_text(card, line.points)
            rows.append([str(line.id or ""), line.words, points, f"{line.rows:,}" * bool(model.support.rows)])
        rows += [[""] * 4] * banded
    lines = _grid(page, rows if any(rows[-1]) else rows[:-1], _points_title(card), len(card.base) > 1)
    if left := sum(len(group.lines) - 1 for group in card.groups) - shown:
        lines.append(f"... and {counted(left, 'more rule')}")
    return lines


def total_lines(model: RuleModel, card: Scorecard, page: Page) -> list[str]:
    """Says how the total becomes the answer."""
    classes, scale = model.schema.classes, card.scale
    if not classes:
        return ["", *page.wrap(f"The total is the predicted {value_words(model.schema.target.name)}.")]
    if scale is None:
        starts = f", after costs add {points_text(card, card.head_starts)}" if card.head_starts else ""
        return ["", *page.wrap(f"The class with the highest total is predicted{starts}.")]
    own, other = (value_words(label) for label in sorted(classes, key=lambda label: label != card.scored[0]))
    header, rates = ["Total", *(str(total) for total in scale.totals)], [percent(rate) for _, rate in scale.rates]
    return [
        *page.heading("From total to rate", f"the model's probability of {value_words(scale.event)}"),
        *page.table(header, [["Rate", *rates]], "<" + ">" * len(rates)),
        *page.wrap(
            f"A total of {scale.cutoff} or more predicts {own}, and a lower one {other}. "
            f"Every {scale.doubling:.4g} points double the odds of {own}."
        ),
    ]


def _points_title(card: Scorecard) -> str:
    return f"Points for {value_words(card.scored[0])}" if len(card.scored) == 1 else "Points" if card.scored else "Add"


def printed_lines(group: CardGroup) -> list[CardLine]:
    """A group's lines. That for the rows which do not meet a lone rule is left out if it adds nothing."""
    return [line for line in group.in_reading_order if line.id or len(group.lines) > 2 or any(line.points)]


def points_text(card: Scorecard, points: tuple[float, ...]) -> str:
    """Points in words, with their classes, highest first, if several classes get points."""
    if len(points) == 1:
        return points_words(points[0])
    given = sorted(((own, label) for own, label in zip(points, card.scored, strict=True) if own), key=lambda p: -p[0])
    return ", ".join(f"{points_words(own)} {value_words(label)}" for own, label in given) or "0"


def _grid(page: Page, rows: list[list[str]], title: str, long_points: bool) -> list[str]:
    """A line for each rule if all fit. Otherwise the figures come first, and the rules wrap beside them."""
    header = ["#", "If", title, "Rows"]
    if table_width(column_widths([header, *rows])) <= (page.width or _PIPE_WIDTH):
        return page.table(header, rows, "><<>" if long_points else "><>>")
    if long_points:
        header, rows = ["#", "If", "", "Rows"], [[n, f"{text}: {own}" * bool(text), "", k] for n, text, own, k in rows]
    top, *starts = page.table([header[0], *header[2:]], [[row[0], *row[2:]] for row in rows], ">>>")
    width = table_width(column_widths([[row[0], *row[2:]] for row in (header, *rows)])) + 2
    wrapped = (page.wrap(row[1], start.ljust(width)) for row, start in zip(rows, starts, strict=False))
    return [top + page.style("  If", "dim"), *(line.rstrip() for lines in wrapped for line in lines)]
