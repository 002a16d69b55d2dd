"""How a model does on the rows in an engine, as the counts and sums from which every score is computed."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rulegen.data import Table, encode, labelled
from rulegen.data.preparing import left_out
from rulegen.errors import RulegenError, did_you_mean
from rulegen.learn.decimals import magnitude, round_to
from rulegen.rules.ast import Support
from rulegen.rules.flat import Array
from rulegen.rules.model import SCALE, RuleModel
from rulegen.rules.schema import Feature, Schema
from rulegen.runtime import Predictor
from rulegen.warehouse.exported import answers, find_columns
from rulegen.warehouse.relation import Source
from rulegen.warehouse.surprises import surprises

MOST_LEAVES = 30_000
"""An engine takes longer to plan a model with more leaves than to hand over the rows."""

ROWS, ERROR, SQUARED, ABSOLUTE, OFFSET, OFFSET_SQUARED, OFFSET_ABSOLUTE = range(7)
"""The sums for regression. An error is the actual value less the predicted one, and an offset less the mean."""


class Scale(NamedTuple):
    """What offsets are from, and the power of two in which all sums are, lest their squares overflow."""

    mean: float = 0.0
    unit: float = 1.0


@dataclass(frozen=True, eq=False)
class Outcomes:
    by_rule: Array
    """Rules, or one line for an ensemble, by the rows of each class and then of unseen labels; or by the sums above."""
    matrix: Array | None = None
    """Rows by actual class, then unseen labels, and predicted class."""
    by_score: tuple[Array, Array] | None = None
    """With two classes, the rows of the first and of the second at each probability, lowest first."""
    tally: tuple[Array, Array | None, Array | None, Array | None] | None = None
    """For each rule: its rows, those it gets right, and the sums of its errors and of their squares."""
    scale: Scale = field(default_factory=Scale)
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return int(self.by_rule[:, ROWS].sum() if self.matrix is None else self.matrix.sum())

    @property
    def errors(self) -> tuple[int, float, float, float, float] | None:
        """The rows, and the summed absolute and squared errors of the model and then the squared and absolute ones
        of the mean."""
        if self.matrix is not None:
            return None
        sums = _unscaled(self.by_rule.sum(axis=0), self.scale.unit).tolist()
        return int(sums[ROWS]), sums[ABSOLUTE], sums[SQUARED], sums[OFFSET_SQUARED], sums[OFFSET_ABSOLUTE]


@dataclass(frozen=True, eq=False)
class _Groups:
    """Groups of rows that a model treats alike."""

    rule: Array
    sums: Array
    """Groups by the sums for regression, or by just their rows."""
    actual: Array
    predicted: Array
    score: Array
    """Of the second of two classes, in millionths."""


def evaluate(source: Source, model: RuleModel) -> Outcomes:
    used = [model.schema.features[position] for position in model.used]
    source = source.plain(model.schema, [*used, model.schema.target])
    outcomes = Scorer(source, model.schema).outcomes({"TRUE": model})
    return replace(outcomes, notes=(*source.header.notes, *outcomes.notes, *surprises(source, model).notes()))


def with_support(model: RuleModel, outcomes: Outcomes) -> RuleModel:
    """The model with the figures of these rows as those of its training."""
    sums, tree, (mean, unit) = outcomes.by_rule, model.members[0], outcomes.scale
    if model.schema.classes:
        stats = sums[:, :-1].astype(np.int64)
        rows, support = stats.sum(axis=1), Support(int(stats.sum()), tuple(stats.sum(axis=0).tolist()))
    else:
        rows, total = sums[:, ROWS].astype(np.int64), sums.sum(axis=0, keepdims=True)
        support = Support(int(rows.sum()), (), *_moments(total, OFFSET, mean, unit)[0].tolist())
        # A constant leaf's errors are nearer zero than its offsets, so their squares keep more digits.
        is_constant = not (model.is_ensemble or tree.leaves.formulas)
        stats = (
            _moments(sums, ERROR, tree.leaves.scores[:, 0], unit) if is_constant else _moments(sums, OFFSET, mean, unit)
        )
    if model.is_ensemble:
        return replace(model, support=support)
    return replace(
        model, support=support, members=(replace(tree, leaves=replace(tree.leaves, rows=rows, stats=stats)),)
    )


def _unscaled(sums: Array, unit: float) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(sums * [1, *[unit] * 6] * [1, 1, unit, 1, 1, unit, 1])


def _moments(sums: Array, line: int, origin: Array | float, unit: float) -> Array:
    """Means and deviations, from the sums at `line` and their squares, rounded as those of rows in memory are."""
    rows = np.maximum(sums[:, ROWS], 1)
    shift = sums[:, line] / rows
    mean = np.where(sums[:, ROWS] > 0, origin + shift * unit, 0.0)
    deviation = np.sqrt(np.maximum(sums[:, line + 1] / rows - shift**2, 0)) * unit
    noise = np.maximum(1e-13 * np.abs(mean), 1e-7 * np.abs(shift) * unit)
    stats = np.column_stack([mean, np.where(deviation > noise, deviation, 0)]).ravel()
    return round_to(stats, magnitude(stats) - 11).reshape(-1, 2)


class Scorer:
    def __init__(self, source: Source, schema: Schema, relation: str | None = None) -> None:
        """`relation` has the source's columns and any that conditions need."""
        self.source, self.schema, self.relation = source, schema, relation or source.relation
        target = source.header.find(schema.target.name)
        if target is None:
            hint = did_you_mean(schema.target.name, source.types.keys() - schema.positions.keys())
            raise RulegenError(f"The data lacks the target column {schema.target.name!r}, which scoring needs.{hint}")
        self.target = target
        self.actual = source.cell(target)
        if not schema.classes:
            infinity = source.engine.real(np.inf)
            self.actual = f"NULLIF(NULLIF({source.read(schema.target, target)}, {infinity}), -{infinity})"

    def outcomes(self, models: Mapping[str, RuleModel]) -> Outcomes:
        """Each model on the rows for which its condition holds, all pooled. Only a lone model has figures by rule."""
        first, classes = next(iter(models.values())), len(self.schema.classes)
        by_rule = len(models) == 1 and not first.is_ensemble
        scale = Scale() if classes else self._scale(" OR ".join(f"({condition})" for condition in models))
        sums = np.zeros((first.members[0].n_leaves if by_rule else 1, classes + 1 if classes else OFFSET_ABSOLUTE + 1))
        matrix, scores = np.zeros((classes + 1, classes), np.int64), np.zeros((3, SCALE + 1 if classes == 2 else 0))
        correct, unlabelled, notes = np.zeros(len(sums), np.int64), 0, set[str]()
        for condition, model in models.items():
            is_large = sum(tree.n_leaves for tree in model.members) > MOST_LEAVES
            if is_large:
                notes.add(
                    f"The model is too large to run in {self.source.engine.name}, so the rows were read to score it."
                )
            for groups in (self._streamed if is_large else self._grouped)(model, condition, scale):
                known, rows = groups.actual >= 0, groups.sums[:, ROWS].astype(np.int64)
                unlabelled += int(rows[~known].sum())
                rule, actual = groups.rule[known] * by_rule, groups.actual[known]
                if not classes:
                    np.add.at(sums, rule, groups.sums[known])
                    continue
                np.add.at(sums, (rule, actual), rows[known])
                np.add.at(matrix, (actual, groups.predicted[known]), rows[known])
                np.add.at(correct, rule, rows[known] * (actual == groups.predicted[known]))
                if classes == 2:
                    np.add.at(scores, (actual, groups.score[known]), rows[known])
        if not sums.any():
            raise RulegenError(f"No row has a value for the target {self.schema.target.name!r}.")
        said = (*([left_out(unlabelled, self.schema.target.name)] if unlabelled else []), *notes)
        if not classes:
            plain = _unscaled(sums, scale.unit)
            errors = sums[:, ROWS].astype(np.int64), None, plain[:, ERROR], plain[:, SQUARED]
            return Outcomes(sums, tally=errors if by_rule else None, scale=scale, notes=said)
        tally = (sums.sum(axis=1).astype(np.int64), correct, None, None) if by_rule else None
        negatives, positives = scores[:2, scores.any(axis=0)]
        return Outcomes(sums, matrix, (negatives, positives) if classes == 2 else None, tally, notes=said)

    def _scale(self, condition: str) -> Scale:
        rows = f"SELECT {self.actual} AS y FROM {self.relation} AS t WHERE {condition}"
        mean, largest = self.source.engine.row(f"SELECT avg(y) AS a, max(abs(y)) AS b FROM ({rows}) AS t")
        return Scale(mean or 0.0, math.ldexp(1, math.frexp(largest or 1.0)[1] - 1))

    def _grouped(self, model: RuleModel, condition: str, scale: Scale) -> Iterator[_Groups]:
        """The engine runs the exported model."""
        classes, engine = len(self.schema.classes), self.source.engine
        answered = self._answered(model, condition)
        if classes:
            yield self._grouped_by_class(model, answered)
            return
        error, offset = (
            f"((actual - {x}) / {engine.real(scale.unit)})" for x in ("predicted", engine.real(scale.mean))
        )
        terms = [term for x in (error, offset) for term in (x, f"{x} * {x}", f"abs({x})")]
        found = engine.fetch(
            "SELECT rule_id, CASE WHEN actual IS NULL THEN -1 ELSE 0 END AS known, count(*) AS n, "
            + ", ".join(f"COALESCE(sum({term}), 0) AS s{place}" for place, term in enumerate(terms))
            + f" FROM ({answered}) AS t GROUP BY 1, 2"
        ).sort_by("rule_id")
        rule, known, *sums = (column.to_numpy() for column in found.columns)
        yield _Groups(rule - 1, np.column_stack(sums), known, known, known)

    def _grouped_by_class(self, model: RuleModel, answered: str) -> _Groups:
        leaves, two = model.members[0].leaves, len(self.schema.classes) == 2
        # Where the rule settles the answer, the engine need walk the tree only once.
        by_leaf = not model.is_ensemble and model.link == "share"
        answer = (
            "0 AS p, 0 AS s" if by_leaf else f"predicted, CAST({f'floor(share * {SCALE})' if two else 0} AS INTEGER)"
        )
        query = f"SELECT actual, rule_id, {answer}, count(*) AS n FROM ({answered}) AS t GROUP BY 1, 2, 3, 4"
        found = self.source.engine.fetch(query)
        rule, predicted, score, rows = (column.to_numpy() for column in found.columns[1:])
        if by_leaf:
            scores = leaves.scores[rule - 1].astype(np.int64)
            predicted, score = leaves.labels[rule - 1], scores[:, -1] * SCALE // np.maximum(scores.sum(axis=1), 1)
        return _Groups(rule - 1, rows[:, None], self._labels(self.source.table(found, [self.target])), predicted, score)

    def _answered(self, model: RuleModel, condition: str) -> str:
        """A query for `actual`, `predicted` (a class as its position), `rule_id` and, with two classes, `share`."""
        source, classes = self.source, len(self.schema.classes)
        columns = find_columns(model, source.header)
        aliases = {name: f"x{place}" for place, name in enumerate(columns)}
        numbered = replace(model.schema.target, values=tuple(range(classes)), spellings=())
        model = replace(model, schema=replace(model.schema, target=numbered))
        taken = ["actual", *aliases.values()]
        exported = answers(model, source.engine.sql, aliases, taken, classes == 2, not model.is_ensemble)

        read = [f"{self.actual} AS actual", *(f"{source.column(columns[name])} AS {aliases[name]}" for name in columns)]
        query = f"SELECT {', '.join(read)} FROM {self.relation} AS t WHERE {condition}"
        for layer in exported.layers:
            named = ", ".join(f"{value.expression} AS {value.name}" for value in layer)
            query = source.engine.fenced(f"SELECT t.*, {named} FROM ({query}) AS t")
        outputs = [output.expression for output in exported.outputs]
        rule, share = "1" if model.is_ensemble else outputs[-1], f", {outputs[2]} AS share" if classes == 2 else ""
        return source.engine.fenced(
            f"SELECT actual, {outputs[0]} AS predicted, {rule} AS rule_id{share} FROM ({query}) AS t"
        )

    def _labels(self, table: Table) -> Array:
        """The class of each row of a table of labels, read as leniently as in memory; -1 where it has none."""
        place = Feature(f"{self.target} place", "number")
        table = replace(table, names=(self.target, place.name), columns=[table.columns[0], np.arange(len(table))])
        labels = np.full(len(table), -1)
        if table.columns[0].null_count < len(table):
            dataset = labelled(table, Schema((place,), self.schema.target), [0])
            labels[dataset.columns[0].astype(np.int64)] = dataset.y
        return labels

    def _streamed(self, model: RuleModel, condition: str, scale: Scale) -> Iterator[_Groups]:
        """The rows come in batches, and the runtime answers them."""
        source, classes, predictor = self.source, len(self.schema.classes), Predictor(model)
        names = [self.target, *find_columns(model, source.header).values()]
        cells = ", ".join([f"{self.actual} AS actual", source.cells(names[1:])])
        for batch in source.engine.batches(f"SELECT {cells} FROM {self.relation} AS t WHERE {condition}"):
            table = source.table(batch, names)
            found = predictor.predict(encode(table, model.schema, model.used).columns, len(table), proba=classes == 2)
            ones = np.ones(len(table), np.int64)
            rule = (ones if found.rules is None else found.rules) - 1
            if classes:
                score = ones if found.probabilities is None else (found.probabilities[:, 1] * SCALE).astype(np.int64)
                yield _Groups(rule, ones[:, None], self._labels(table), found.values, score)
                continue
            actual = batch.columns[0].cast("float64").to_numpy()
            differences = (actual - found.values) / scale.unit, (actual - scale.mean) / scale.unit
            terms = (term for x in differences for term in (x, x * x, np.abs(x)))
            yield _Groups(rule, np.column_stack([ones, *terms]), np.where(np.isnan(actual), -1, 0), ones, ones)
