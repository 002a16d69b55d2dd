"""A model's rules as data: each with its words and its training figures."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.report.scores.metrics import Z_95, share, wilson_interval
from rulegen.report.scores.uncertainty import independent_rows, selection_bias
from rulegen.rules.ast import Formula, Scores
from rulegen.rules.display.wording import Wording, outcome_words
from rulegen.rules.paths import Path, paths
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Value, text_of

_RARE = 1 / 3


def positive_of(model: RuleModel) -> int | None:
    """Of two classes, the position of the one that rates are about. A file that does not record it gets the rarer."""
    if model.positive is not None or len(model.schema.classes) != 2:
        return model.positive
    totals = np.array(model.support.counts) if model.support.counts else model.members[0].leaves.stats.sum(axis=0)
    return int(len(totals) < 2 or totals[1] <= totals[0])


def is_risk(model: RuleModel, totals: Array, positive: int) -> bool:
    """Whether the positive class was named, or is rare among these class totals."""
    return bool(totals[positive] < _RARE * totals.sum()) or "positive" in model.options


class LeafFigures:
    """The training figures of one tree's leaves as arrays, weighted if the training rows were."""

    def __init__(self, model: RuleModel, member: int = 0) -> None:
        self.model, self.member, self.leaves = model, member, model.members[member].leaves
        classes, self.weighted = len(model.schema.classes), bool(model.weighting and len(model.weighting.leaves))
        self.weights: Array = self.leaves.rows
        self.stats, self.units = self.leaves.stats, np.full(classes or 1, model.provenance.design_effect)
        """Each leaf's class totals, or its mean and deviation; and the weight that holds one row's evidence."""
        if model.weighting and self.weighted:
            sums, self.units = model.weighting.leaves, self.units * model.weighting.units
            self.weights, self.stats = (sums.sum(axis=1), sums) if classes else (sums[:, 0], sums[:, 1:])
        self.known = not model.is_ensemble and bool(self.stats.size and self.weights.any())
        """Whether there are such statistics, which an ensemble and a model written or edited by hand lack."""
        self.positive = positive_of(model) if self.known else None

    @cached_property
    def totals(self) -> Array:
        """The total of each class."""
        return np.asarray(self.stats.sum(axis=0))

    @cached_property
    def bias(self) -> Array:
        return selection_bias(self.model)

    @cached_property
    def risk_class(self) -> int | None:
        """The positive class, if the rules are best read by their rate of it: when it is rare, or was named."""
        if self.positive is None or self.leaves.formulas:
            return None
        return self.positive if is_risk(self.model, self.totals, self.positive) else None

    @cached_property
    def levels(self) -> Array | None:
        """Each leaf's rate of the positive class (NaN without rows), or its predicted number."""
        if self.leaves.formulas or not self.known or (self.model.schema.classes and self.positive is None):
            return None
        if self.positive is None:
            return self.leaves.scores[:, 0]
        return np.asarray(self.stats[:, self.positive] / np.where(self.weights > 0, self.weights, np.nan))

    @property
    def is_ranking(self) -> bool:
        """Whether this is a two-class or regression list with more than one rule before its last."""
        return self.levels is not None and self.model.rule_list and len(self.levels) > 2

    @property
    def is_unordered_list(self) -> bool:
        """Whether this is such a list, and some later rule of it is above an earlier one."""
        if self.levels is None or not self.is_ranking:
            return False
        levels = self.levels[self.weights > 0]
        return bool((np.diff(levels) > 1e-12 * np.abs(levels[1:])).any())

    def evidence(self, labels: Array, leaves: Array | slice = slice(None)) -> Array:
        """The number of independent rows behind each of these leaves' rates of a class."""
        return class_evidence(self.stats[leaves], labels, self.units)


def class_evidence(by_class: Array, labels: Array, units: Array) -> Array:
    """The number of independent rows behind the share of class `labels[i]` in each row `i` of class weights."""
    hits, weight = by_class[np.arange(len(labels)), labels], by_class.sum(axis=1)
    others = (units.sum() - units[labels]) / (len(units) - 1) if len(units) > 1 else units[labels]
    return independent_rows(hits, weight, units[labels], others)


class Rule(Mapping[str, Any]):
    """The rule of one leaf, with its training figures. `rows` and `correct` are plain counts; ratios are weighted.

    As a mapping it is its row of the rule table, so that `pandas.DataFrame(model.rules)` is that table.
    """

    def __init__(self, figures: LeafFigures, path: Path) -> None:
        self._figures, self._model, self._output = figures, figures.model, path.leaf.output
        self.id, self.conditions, self.support = path.leaf.id, path.conditions, path.leaf.support
        self.rows = self.support.rows
        self.weight: float = figures.weights.item(self.id - 1)
        """The total weight of the rule's rows, which equals `rows` if there were no weights."""
        self._label = self._output.label if isinstance(self._output, Scores) and not self._model.is_ensemble else None

    @property
    def prediction(self) -> Value | float | None:
        """The class or number predicted; None where the leaf has a formula, or gives class scores in an ensemble."""
        if self._label is not None:
            return self._model.schema.classes[self._label]
        return None if isinstance(self._output, Scores | Formula) else self._output

    @cached_property
    def outcome(self) -> str:
        """The prediction, formula or score in words."""
        return outcome_words(self._model, self._output, self._figures.member)

    @property
    def correct(self) -> int | None:
        """How many of the rule's rows have the class which it predicts."""
        return self.support.counts[self._label] if self._label is not None and self._figures.known else None

    @property
    def precision(self) -> float | None:
        return self._share(self._label)

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 95% interval of the precision: Wilson's, widened because the search chose the rule on the same rows."""
        if (precision := self.precision) is None:
            return None
        leaf = self.id - 1
        rows = self._figures.evidence(np.array([self._label]), np.array([leaf])).item()
        return wilson_interval(precision * rows, rows, Z_95 + self._figures.bias.item(leaf))

    @property
    def recall(self) -> float | None:
        return self._recall(self._label)

    @property
    def lift(self) -> float | None:
        """Precision over the class's share of all training rows."""
        return self._lift(self._label)

    @property
    def positive_rate(self) -> float | None:
        """Of two classes, the positive one's share of the rule's rows, whichever the rule predicts."""
        return self._share(self._figures.positive)

    @property
    def positive_recall(self) -> float | None:
        """The share of all positive rows that the rule takes."""
        return self._recall(self._figures.positive)

    @property
    def positive_lift(self) -> float | None:
        return self._lift(self._figures.positive)

    @property
    def mean(self) -> float | None:
        return self._moment(0)

    @property
    def deviation(self) -> float | None:
        return self._moment(1)

    @property
    def text(self) -> str:
        """The rule's conditions in words, with no list of values cut short."""
        return self.words(Wording(self._model.schema))

    def words(self, wording: Wording) -> str:
        return wording.rule(self.conditions) or ("always" if self.id == 1 else "otherwise")

    def __repr__(self) -> str:
        return f"if {self.text} then {self.outcome}" if self.conditions else f"{self.text} {self.outcome}"

    def __getitem__(self, key: str) -> Any:
        return self._record[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._record)

    def __len__(self) -> int:
        return len(self._record)

    def _share(self, label: int | None) -> float | None:
        figures = self._figures
        return share(figures.stats[self.id - 1, label], self.weight) if label is not None and figures.known else None

    def _recall(self, label: int | None) -> float | None:
        figures = self._figures
        if label is None or not figures.known:
            return None
        return share(figures.stats[self.id - 1, label], figures.totals[label])

    def _lift(self, label: int | None) -> float | None:
        recall = self._recall(label)
        return None if recall is None else share(recall * self._figures.totals.sum(), self.weight)

    def _moment(self, column: int) -> float | None:
        known = self._figures.known and not self._model.schema.classes
        return float(self._figures.stats[self.id - 1, column]) if known else None

    @cached_property
    def _record(self) -> dict[str, Any]:
        model, figures = self._model, self._figures
        prediction = self.outcome if self.prediction is None else self.prediction
        record: dict[str, Any] = {"rule": self.id, "conditions": self.text, "prediction": prediction}
        record["rows"] = None if model.stale else self.rows
        if model.is_ensemble:
            return {"tree": figures.member + 1, **record}
        record |= {"weight": self.weight} if figures.weighted else {}
        if not model.schema.classes:
            return record | {"mean": self.mean, "deviation": self.deviation}
        low, high = self.interval or (None, None)
        record |= {"precision": self.precision, "precision_low": low, "precision_high": high}
        record |= {"recall": self.recall, "lift": self.lift}
        for label, count in zip(model.schema.classes, self.support.counts, strict=False):
            record[f"rows_{text_of(label)}"] = None if model.stale else count
        names = ("positive_rate", "positive_lift", "positive_recall") if figures.positive is not None else ()
        return record | {name: getattr(self, name) for name in names}


def rules_of(model: RuleModel, member: int = 0, ids: Array | None = None) -> Iterator[Rule]:
    figures = LeafFigures(model, member)
    return (Rule(figures, path) for path in paths(model, member, ids))
