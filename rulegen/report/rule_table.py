"""A model's rules as data: each with its words and its training figures."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from rulegen.data import inert
from rulegen.report.metrics import share, wilson_interval
from rulegen.rules.ast import Condition, Formula, Scores, Support
from rulegen.rules.model import RuleModel
from rulegen.rules.paths import Path, is_first_match, paths
from rulegen.rules.schema import Value, text_of
from rulegen.rules.wording import Wording, harmless, outcome_words

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Rule:
    """One leaf. Every figure is a plain count of training rows, or a ratio of them."""

    id: int
    conditions: tuple[Condition, ...] = field(repr=False)
    prediction: Value | float | None
    """None where the leaf has a formula, or adds to a boosted score."""
    outcome: str
    """The prediction, formula or score in words."""
    support: Support
    wording: Wording = field(repr=False)
    correct: int | None = None
    """The rule's training rows that have the class which it predicts."""
    recall: float | None = None
    lift: float | None = None
    """Precision over the class's share of all training rows."""
    tree: int | None = None
    """The member of an ensemble, counted from 1."""

    @property
    def rows(self) -> int:
        return self.support.rows

    @property
    def precision(self) -> float | None:
        return None if self.correct is None else share(self.correct, self.rows)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval of the precision."""
        return wilson_interval(self.correct, self.rows) if self.correct is not None and self.rows else None

    @property
    def text(self) -> str:
        """The conditions in full."""
        return self.words(self.wording)

    def words(self, wording: Wording) -> str:
        return wording.rule(self.conditions) or ("always" if self.id == 1 else "otherwise")

    def __str__(self) -> str:
        return f"{'if ' * bool(self.conditions)}{self.text}{' then' * bool(self.conditions)} {self.outcome}"


class RuleTable(Sequence[Rule]):
    """The rules in the order of their ids; for an ensemble, tree after tree. Built when first looked at."""

    def __init__(self, model: RuleModel, member: int | None = None) -> None:
        self.model = model
        self.members = range(len(model.members)) if member is None else range(member, member + 1)

    @cached_property
    def first_match(self) -> bool:
        """Whether order matters: the first rule that holds applies. If not, each row meets exactly one rule."""
        return any(is_first_match(self.model, member) for member in self.members)

    @cached_property
    def _rules(self) -> list[Rule]:
        return [rule for member in self.members for rule in rules_of(self.model, member)]

    def __len__(self) -> int:
        return sum(self.model.members[member].n_leaves for member in self.members)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self._rules)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        return self._rules[index]

    def __repr__(self) -> str:
        from rulegen.report.model_text import model_text

        return model_text(self.model)

    def _repr_html_(self) -> str:
        from rulegen.report.page import notebook_html

        return notebook_html(self.model)

    def to_records(self) -> list[dict[str, Any]]:
        return [record_of(rule, self.model) for rule in self]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.to_records())


def rules_of(model: RuleModel, member: int = 0) -> Iterator[Rule]:
    wording, totals = Wording(model.schema), model.members[member].leaves.stats.sum(axis=0).tolist()
    return (_rule(model, member, path, wording, totals) for path in paths(model, member))


def record_of(rule: Rule, model: RuleModel) -> dict[str, Any]:
    """One row of the rule table."""
    prediction = rule.outcome if rule.prediction is None else rule.prediction
    record = {"rule": rule.id, "conditions": rule.text, "prediction": prediction, "rows": rule.rows}
    if model.is_ensemble:
        return {"tree": rule.tree, **record}
    if not model.schema.classes:
        return record | {"mean": rule.support.mean, "deviation": rule.support.deviation}
    low, high = rule.interval or (None, None)
    figures = {"precision": rule.precision, "precision_low": low, "precision_high": high}
    counts = {f"rows_{text_of(c)}": count for c, count in zip(model.schema.classes, rule.support.counts, strict=False)}
    return record | figures | {"recall": rule.recall, "lift": rule.lift} | counts


def csv_text(records: Sequence[dict[str, Any]]) -> str:
    """Records as CSV in which no cell is a spreadsheet formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(records[0])
    cells = (["" if value is None else inert(text_of(value)) for value in record.values()] for record in records)
    writer.writerows(cells)
    return text.getvalue()


def markdown(records: Sequence[dict[str, Any]]) -> str:
    """Records as a Markdown table in which every cell stays text."""

    def cell(value: Any) -> str:
        text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else harmless(text_of(value))
        return re.sub(r"[\\`*\[\]|~$&]|<(?![= ]|$)|<(?=\S*@)|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)

    header = list(records[0])
    rows = [map(cell, header), ["---"] * len(header), *(map(cell, record.values()) for record in records)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _rule(model: RuleModel, member: int, path: Path, wording: Wording, totals: list[int]) -> Rule:
    leaf, classes = path.leaf, model.schema.classes
    output, support = leaf.output, leaf.support
    prediction: Value | float | None = None
    correct = recall = lift = None
    if isinstance(output, Scores):
        if not model.is_ensemble:
            prediction = classes[output.label]
        if support.counts:
            correct, everywhere = support.counts[output.label], totals[output.label]
            recall, lift = share(correct, everywhere), share(correct * sum(totals), support.rows * everywhere)
    elif not isinstance(output, Formula):
        prediction = output
    outcome, tree = outcome_words(model, output, member), member + 1 if model.is_ensemble else None
    return Rule(leaf.id, path.conditions, prediction, outcome, support, wording, correct, recall, lift, tree)
