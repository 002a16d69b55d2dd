"""Checks whether new rows are like the training rows: in the rules that they meet, and column by column."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Table, encode
from rulegen.data.cells import levels_of
from rulegen.data.infer.missing_markers import MissingMarkers
from rulegen.errors import RulegenError
from rulegen.notes import Note, listed
from rulegen.policy.profile import MISSING_BIN, UNSEEN_BIN, Bins, evidence, read_profile
from rulegen.policy.shift_tests import FALSE_ALARMS, Sample, share_shifted, stability
from rulegen.report.scores.evaluation import Evaluation, evaluate
from rulegen.report.scores.metrics import Confusion
from rulegen.report.scores.rule_stats import LeafFigures
from rulegen.report.scores.scored_rows import scored_rows, trained_weights, weights_of
from rulegen.rules.privacy import shareable
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Value, text_of
from rulegen.rules.staleness import staleness_notes
from rulegen.runtime import Predictor

_TESTS_PER_COLUMN = 3
_LEAST_RULE_ROWS = 10


@dataclass(frozen=True, eq=False)
class Observed:
    """The totals of the new rows, wherever they were counted."""

    rows: int
    evidence: float
    by_rule: Array | None
    by_column: Sequence[Array]
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True, eq=False)
class RuleShares:
    then: Array
    now: Array
    """Each rule's share of the training rows, and of the new ones."""
    psi: float | None
    unstable: bool
    """Whether the index as a whole shows a shift."""
    moved: tuple[int, ...]
    """The ids of the rules whose own share has shifted."""

    @property
    def shifted(self) -> bool:
        return self.unstable or bool(self.moved)


@dataclass(frozen=True, eq=False)
class ColumnShift:
    bins: Bins
    then: Array
    now: Array
    """The share of the rows in each bin. In training it is NaN where the model did not record it."""
    psi: float | None
    shifts: tuple[str, ...]
    """Those of "distribution", "missing" and "unseen" that have shifted."""

    @property
    def name(self) -> str:
        return self.bins.feature.name

    def rates(self, at: int) -> tuple[float | None, float | None]:
        """The missing or unseen rate in training and now. Each is None if it cannot be known."""
        if at == UNSEEN_BIN and not _tells_unseen(self.bins):
            return None, None
        return None if np.isnan(self.then[at]) else self.then.item(at), self.now.item(at)


@dataclass(frozen=True)
class ClassShift:
    label: Value
    training_share: float
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `rulegen check` finds. `shifted` is the verdict."""

    model: RuleModel
    rows: int
    rules: RuleShares | None
    """None for an ensemble, and for rules that were edited after they were counted."""
    columns: tuple[ColumnShift, ...]
    evaluation: Evaluation | None
    """The score and the test of each rule, if the rows have labels."""
    notes: tuple[Note, ...]
    classes: tuple[ClassShift, ...] | None = None
    """The classes whose share of the labels has shifted. Tested only for a model that has no figures by rule."""

    @property
    def broken_rules(self) -> list[int]:
        """The ids of the rules that the labels contradict. One with only a few rows, then or now, is no evidence."""
        if self.evaluation is None or (tally := self.evaluation.tally) is None:
            return []
        sizes = np.minimum(tally.rows, self.model.members[0].leaves.rows)
        if (weighting := self.model.weighting) and weighting.counts:
            sizes = np.minimum(tally.weights, LeafFigures(self.model).weights)
        return list(map(int, np.flatnonzero(~self.evaluation.holding & (sizes >= _LEAST_RULE_ROWS)) + 1))

    @property
    def shifted(self) -> bool:
        outcomes = self.broken_rules or self.classes
        return bool((self.rules and self.rules.shifted) or outcomes or any(c.shifts for c in self.columns))

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"shifted": self.shifted, "rows": self.rows, "rules": None}
        if rules := self.rules:
            shares = [
                {"rule": rule, "training_share": then, "share": now, "shifted": rule in rules.moved}
                for rule, (then, now) in enumerate(zip(rules.then.tolist(), rules.now.tolist(), strict=True), 1)
            ]
            record["rules"] = {"psi": rules.psi, "shifted": rules.shifted, "shares": shares}
        names = "training_missing", "missing", "training_unseen", "unseen"
        record["columns"] = [
            {"column": column.name, "psi": column.psi, "shifts": list(column.shifts)}
            | dict(zip(names, (*column.rates(MISSING_BIN), *column.rates(UNSEEN_BIN)), strict=True))
            for column in self.columns
        ]
        record["shifted_classes"] = None if self.classes is None else list(map(asdict, self.classes))
        return record | {"evaluation": self.evaluation and self.evaluation.to_dict()}

    def __repr__(self) -> str:
        from rulegen.policy.monitoring_text import check_lines
        from rulegen.report.render.layout import Page

        return "\n".join(check_lines(self, Page())).lstrip("\n")


class Monitor:
    """Holds what a model recorded of its training rows, and compares the totals of new rows with it."""

    def __init__(self, model: RuleModel) -> None:
        model = shareable(model)  # A model is checked alike before and after it is saved.
        # A column that has gone empty is a finding here, and no error.
        features = tuple(replace(feature, complete=False) for feature in model.schema.features)
        self.model = replace(model, schema=replace(model.schema, features=features))
        self.profile, self.figures = read_profile(model), LeafFigures(model)
        self.bins = [self.profile[f.name].bins if f.name in self.profile else Bins(f) for f in model.used_features]
        self.by_rule = not model.is_ensemble and bool(self.figures.weights.any())
        known = (bins.feature.complete or _tells_unseen(bins) for bins in self.bins)
        if not (self.by_rule or self.profile or (model.support.rows and (any(known) or not model.used))):
            remedy = "" if model.is_ensemble and not model.points else " `rulegen refit` adds them."
            raise RulegenError(f"The model holds no counts of training rows to compare with.{remedy}")

    def check(self, table: Table, weight: Any = None) -> Check:
        observed, evaluation = self._observe(table, weight), None
        if has_labels(table, self.model.schema.target):
            evaluation = evaluate(self.model, scored_rows(table, self.model, weight=weight), table=table)
        return self.compare(observed, evaluation)

    def compare(self, observed: Observed, evaluation: Evaluation | None) -> Check:
        model, notes = self.model, list(observed.notes)
        group_size = max([model.provenance.design_effect, *(column.group_size for column in self.profile.values())])
        trained, now = self._recorded_evidence() / group_size, observed.evidence / group_size
        level = FALSE_ALARMS / (_TESTS_PER_COLUMN * len(self.bins) + 2)
        rules = None
        if observed.by_rule is not None:
            rules = _rule_shares(Sample(self.figures.weights, trained), Sample(observed.by_rule, now), level)
        columns = tuple(
            self._column(bins, group_size, Sample(totals, now), level)
            for bins, totals in zip(self.bins, observed.by_column, strict=True)
        )
        if absent := [column.name for column in columns if np.isnan(column.then[0])]:
            remedy = "Fitting or refitting the model records that."
            notes.append(Note("model", f"The model has no training distribution of {listed(absent)}. {remedy}"))
        notes += [*(evaluation.notes if evaluation else ()), *staleness_notes(model)]
        classes = None
        if evaluation and isinstance(evaluation.score, Confusion) and model.support.counts and not self.figures.known:
            classes = self._class_shifts(evaluation.score, trained, level)
        return Check(model, observed.rows, rules, columns, evaluation, tuple(dict.fromkeys(notes)), classes)

    def _class_shifts(self, score: Confusion, trained: float, level: float) -> tuple[ClassShift, ...]:
        """Compares each class's share of the labels with training's, which is worth `trained` independent rows."""
        model, totals = self.model, score.matrix.sum(axis=1)
        then = Sample(np.asarray(model.weighting.total if model.weighting else model.support.counts), trained)
        now = Sample(totals, float(totals.sum() ** 2 / (totals @ score.size.units)))
        return tuple(
            ClassShift(label, then.shares.item(at), now.shares.item(at))
            for at, label in enumerate(model.schema.classes)
            if share_shifted(then, now, at, level / len(then.totals))
        )

    def _recorded_evidence(self) -> float:
        if (weighting := self.model.weighting) is None:
            return self.model.support.rows or float(self.figures.weights.sum())
        totals = weighting.total[: len(weighting.units)]
        return float(totals.sum() ** 2 / (totals @ weighting.units))

    def _column(self, bins: Bins, group_size: float, now: Sample, level: float) -> ColumnShift:
        recorded = self.profile.get(bins.feature.name)
        totals = recorded.rows if recorded else np.array([self._recorded_evidence() or 1.0, 0, 0])
        then = Sample(totals, totals.sum() / group_size)
        psi, unstable = stability(then, now, level) if recorded else (None, False)
        known = {"missing": bool(recorded) or bins.feature.complete, "unseen": _tells_unseen(bins)}
        shares, shifts = then.shares, ["distribution"] * unstable
        for name, at in (("missing", MISSING_BIN), ("unseen", UNSEEN_BIN)):
            if not known[name]:
                shares[at] = np.nan
            elif share_shifted(then, now, at, level):
                shifts.append(name)
        if not recorded:
            shares[0] = np.nan
        return ColumnShift(bins, shares, now.shares, psi, tuple(shifts))

    def _observe(self, table: Table, weight: Any) -> Observed:
        model = self.model
        if table.is_data is not None:
            table = table.take(np.flatnonzero(table.is_data))
        if not len(table):
            raise RulegenError("The data has no rows to check.")
        encoded = encode(table, model.schema, model.used)
        weights, _, counts, notes = weights_of(table, weight, trained_weights(model))
        by_rule = None
        if self.by_rule:
            leaves = Predictor(model).leaves(encoded.columns, len(table))
            by_rule = np.bincount(leaves, weights, model.members[0].n_leaves)
        by_column = [bins.totals(encoded.columns[at], weights) for bins, at in zip(self.bins, model.used, strict=True)]
        worth = evidence(len(table), weights, counts)
        return Observed(len(table), worth, by_rule, by_column, (*table.notes, *encoded.notes, *notes))


def has_labels(table: Table, target: Feature) -> bool:
    """Whether some row has a value for the target. Outcomes that are not yet known leave the column empty."""
    if (name := table.find(target.name)) is None:
        return False
    markers = MissingMarkers((*table.syntax.options.na, *target.missing)).for_column(table, name)
    cells = levels_of(table.column(name)).in_use().cells
    return any(text_of(cell) in target.codes or not markers.among_numbers(cell) for cell in cells)


def _rule_shares(then: Sample, now: Sample, level: float) -> RuleShares:
    psi, unstable = stability(then, now, level)
    candidates = np.flatnonzero(np.maximum(then.shares, now.shares) >= 0.01).tolist()
    moved = (leaf + 1 for leaf in candidates if share_shifted(then, now, leaf, level / len(then.totals)))
    return RuleShares(then.shares, now.shares, psi, unstable, tuple(moved))


def _tells_unseen(bins: Bins) -> bool:
    return bins.feature.kind == "category" and not bins.feature.partial
