"""What a scorecard says of each row: its total, and the lines that moved it most towards the positive class."""

from collections.abc import Sequence

import numpy as np

from rulegen.arrays import Array
from rulegen.rules.display.card_lines import card_groups, in_points, points_words, possible_reasons, scored_classes
from rulegen.rules.display.wording import BRIEF_VALUES, Wording, number_words, value_words
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictor


class PointReasons:
    """Each method takes encoded `columns` and the `predicted` class positions or numbers of some rows."""

    def __init__(self, model: RuleModel) -> None:
        self.model, self.scored = model, scored_classes(model)
        self.groups = card_groups(model, Wording(model.schema, most_values=BRIEF_VALUES))

    def totals(self, columns: Sequence[Array], predicted: Array) -> Array:
        """Each row's total of points: the only one, or with more than two classes that of the predicted class."""
        outputs, model = self._outputs(predicted), self.model
        totals = np.array(model.base)[np.array(self.scored or (0,))[outputs]]
        for tree, leaves in zip(model.members, self._leaves(columns, len(predicted)), strict=True):
            totals = totals + tree.leaves.scores[leaves, outputs]
        return in_points(model, totals)

    def ranked(self, columns: Sequence[Array], predicted: Array, most: int) -> list[list[str]]:
        """Each row's strongest reasons: towards the positive class, a higher number, or else the predicted class."""
        model, reached = self.model, self._leaves(columns, len(predicted))
        event = self.scored[0] if model.positive is None and self.scored else model.positive
        towards = predicted if len(self.scored) > 1 else np.full(len(predicted), event or 0)
        reasons: list[list[str]] = [[] for _ in predicted]
        for label in np.unique(towards).tolist():
            rows, (texts, places) = np.flatnonzero(towards == label), possible_reasons(model, label)
            strongest = np.sort([own[leaves[rows]] for own, leaves in zip(places, reached, strict=True)], axis=0)[::-1]
            for row, own in zip(rows.tolist(), strongest[:most].T.tolist(), strict=True):
                reasons[row] = [texts[place - 1] for place in own if place]
        return reasons

    def sums(self, columns: Sequence[Array], predicted: Array) -> list[str]:
        """For each row, a sentence that adds its points up."""
        classes, base = self.model.schema.classes, in_points(self.model, np.array(self.model.base)).tolist()
        leaves, totals = np.transpose(self._leaves(columns, len(predicted))), self.totals(columns, predicted)
        sentences = []
        for own, output, total in zip(leaves.tolist(), self._outputs(predicted).tolist(), totals.tolist(), strict=True):
            label = self.scored[output] if classes else 0
            lines = (group.lines[leaf] for group, leaf in zip(self.groups, own, strict=True))
            parts = "".join(f"; {points_words(n)} for {line.words}" for line in lines if (n := line.points[output]))
            # A cell that began with a minus sign would be escaped in CSV, as a formula.
            what = f"{total} points for {value_words(classes[label])}" if classes else f"{total:.12g}"
            sentences.append(f"Total {what}: base {number_words(base[label])}{parts}.")
        return sentences

    def _outputs(self, predicted: Array) -> Array:
        return predicted if len(self.scored) > 1 else np.zeros(len(predicted), np.intp)

    def _leaves(self, columns: Sequence[Array], rows: int) -> list[Array]:
        return [Predictor(self.model).leaves(columns, rows, member) for member in range(len(self.model.members))]
