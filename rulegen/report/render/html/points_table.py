"""The rows of a scorecard's table in the report."""

from dataclasses import dataclass

from rulegen.report.render.scorecard_text import points_text, printed_lines
from rulegen.report.scores.scorecard import Scorecard
from rulegen.rules.display.card_lines import CardLine


@dataclass(frozen=True)
class PointsRow:
    line: CardLine
    key: str
    """The positions of its member and leaf, by which the form finds it."""
    points: str
    bar: float | None
    """Its points as a signed share of the card's largest; None where several classes get points."""


def points_groups(card: Scorecard) -> list[list[PointsRow]]:
    largest = max(abs(line.points[0]) for group in card.groups for line in group.lines) or 1
    return [
        [
            PointsRow(
                line,
                f"{member}-{group.lines.index(line)}",
                points_text(card, line.points),
                line.points[0] / largest if len(line.points) == 1 else None,
            )
            for line in printed_lines(group)
        ]
        for member, group in enumerate(card.groups)
    ]
