"""Keeps a scorecard's rules, its scale and its costs, and learns its points again from other rows."""

from dataclasses import replace

import numpy as np

from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.learn.decimals import magnitude, round_to
from rulegen.learn.rule_list.examples import counted_rows, weights_of
from rulegen.learn.scorecard import constants
from rulegen.learn.scorecard.losses import LogLoss, Loss, SquaredLoss, fitted, ridges
from rulegen.learn.support import support_of, weighting_of
from rulegen.rules.display.card_lines import scored_classes
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.runtime import Predictor
from rulegen.runtime.leaf_counts import with_leaf_counts

_SWEEPS = 5
"""With more than two classes, each is refitted this many times in turn."""


def with_refitted_points(model: RuleModel, dataset: Dataset) -> RuleModel:
    """The ridge draws each rule's points towards the old ones, so a rule that few rows meet changes little."""
    if model.points is None or model.options.get("monotone"):
        raise RulegenError("Only a scorecard without --monotone can have its points refitted: fit this model anew.")
    unread = np.zeros(len(dataset), np.int8)  # Columns that no rule uses are left empty.
    filled = replace(dataset, columns=tuple(column if len(column) else unread for column in dataset.columns))
    rows, unit, classes = counted_rows(filled), model.points.unit, len(model.schema.classes)
    if classes and rows.y.min() == rows.y.max():
        raise RulegenError(f"Every row has the same class of {model.schema.target.name!r}, so no rate can be learned.")
    reached = (Predictor(model).leaves(rows.columns, len(rows), member) for member in range(len(model.members)))
    meets = [leaves == np.arange(tree.n_leaves)[:, None] for tree, leaves in zip(model.members, reached, strict=True)]
    design = np.vstack([np.ones((1, len(rows)), np.float32), *meets])
    scored, weights = list(scored_classes(model) or (0,)), weights_of(rows)
    scores = np.zeros((len(design), classes or 1))
    scores[0], scores[1:, scored] = model.base, np.vstack([tree.leaves.scores for tree in model.members])
    size = SCALE if classes else float(np.std(rows.y / unit) + 1) * unit
    for at in scored * (_SWEEPS if classes > 2 else 1):
        totals = scores.T / size @ design
        loss: Loss
        if classes:
            loss = LogLoss(rows.y == at, weights, np.logaddexp.reduce(np.delete(totals, at, axis=0)) - totals[at])
        else:
            errors = rows.y / size - totals[0]
            loss = SquaredLoss(errors, weights / (errors.var() + constants.LEAST_VARIANCE))
        free = np.flatnonzero(np.append(True, scores[1:, at]))
        changes = fitted(loss, design[free], ridges(len(free), constants.PLAIN_RIDGE), np.zeros(len(free)))[0]
        scores[free, at] += np.rint(changes * (size / unit)) * unit
    if not classes:
        scores = round_to(scores[:, 0], np.full(len(scores), magnitude(np.array(unit * 1.5))))[:, None]
    parts = np.split(scores[1:, scored], np.cumsum([tree.n_leaves for tree in model.members])[:-1])
    members = tuple(
        replace(tree, leaves=replace(tree.leaves, scores=part.astype(tree.leaves.scores.dtype)))
        for tree, part in zip(model.members, parts, strict=True)
    )
    base = tuple(scores[0].astype(np.int64 if classes else float).tolist())
    model = with_leaf_counts(
        replace(model, members=members, base=base, support=support_of(dataset)), dataset.columns, len(dataset), None
    )
    return replace(model, weighting=weighting_of(model, dataset, None))
