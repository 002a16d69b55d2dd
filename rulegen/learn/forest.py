"""Random forests and extremely randomised trees."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.kernels.bits import mix
from rulegen.kernels.grow import grow
from rulegen.kernels.ranks import MOST_COUNTED
from rulegen.kernels.records import SQUARED_ERROR, Settings
from rulegen.learn.assemble import shares
from rulegen.learn.growing import Grower, Sprout, growing_work
from rulegen.learn.masses import masses, row_weights
from rulegen.learn.options import Options, Progress
from rulegen.learn.shuffling import content_places
from rulegen.learn.support import with_leaf_support
from rulegen.learn.training import Training, prepare_training
from rulegen.learn.trees import importance
from rulegen.rules.flat import Array, Tree
from rulegen.rules.model import RuleModel
from rulegen.rules.schema import Schema
from rulegen.runtime import Predictions, Predictor
from rulegen.runtime.predictor import linked
from rulegen.threads import check_cancelled, cluster_map, thread_map

DEFAULT_TREES = 100
_TREES_PER_TASK = 5
_SMALLEST_SHARE = 6_000
"""By default a node with under one in this many of the rows is a leaf, so that trees stop growing with the table."""


def learn_forest(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    schema, count = dataset.schema, options.trees or DEFAULT_TREES
    if options.vote and not schema.classes:
        raise RulegenError("--vote is for classification, and the target is a number.")
    random_cuts = options.algo == "extra-trees"
    min_split = max(len(dataset) // _SMALLEST_SHARE, 2.0) + 0.0
    base = Settings(random_cuts=random_cuts, max_features=_columns_tried(schema, random_cuts), min_split=min_split)
    training = prepare_training(dataset, options, base, bins=MOST_COUNTED)
    # Many small trees add up to work that is worth compiling for.
    grow.sized(count * growing_work(training.table, len(dataset)))

    tasks = [range(first, min(first + _TREES_PER_TASK, count)) for first in range(0, count, _TREES_PER_TASK)]
    places = None if random_cuts else content_places(training.dataset)
    members: list[tuple[Tree, Array]] = []
    for grown in cluster_map(partial(_grow_members, training, options, places), tasks, options.jobs):
        members.extend(grown)
        progress("Growing trees", len(members) / count)
    trees, gains = zip(*members, strict=True)
    if count == 1 and schema.classes:  # A tree on its own is no ensemble, so its leaves need labels.
        leaves = trees[0].leaves
        trees = (replace(trees[0], leaves=replace(leaves, labels=leaves.scores.argmax(axis=1).astype(np.int32))),)
    model = RuleModel(
        schema, trees, "share" if schema.classes else "mean", importance=importance(np.sum(gains, axis=0))
    )
    return with_leaf_support(model, dataset, options.jobs) if count == 1 else model


def _columns_tried(schema: Schema, random_cuts: bool) -> int:
    """Random cuts need more to choose among, and so does regression."""
    features = max(len(schema.features), 1)
    if schema.classes:
        return math.ceil(math.sqrt(features)) if random_cuts else round(math.sqrt(features))
    return features if random_cuts else math.ceil(features / 2)


def out_of_bag(model: RuleModel, dataset: Dataset, options: Options) -> tuple[Predictions, Array]:
    """The answers for each training row from the trees that did not see it, and the rows that have such a tree."""
    weights, predictor = row_weights(dataset, options), Predictor(model)
    eligible = np.arange(len(dataset)) if weights is None else np.flatnonzero(weights)
    places = content_places(dataset.take(eligible))
    # Halving is exact, and keeps a sum of regression values near the largest float from overflowing.
    shrink = 1 if model.schema.classes else 2.0 ** -len(model.members).bit_length()
    totals, voters = np.zeros((len(dataset), max(len(model.schema.classes), 1))), np.zeros(len(dataset))

    def vote(member: int) -> tuple[Array, Array]:
        rows = eligible[_draws(options.seed, member, places) == 0]
        columns = [column[rows] for column in dataset.columns]
        return rows, model.members[member].leaves.scores[predictor.leaves(columns, len(rows), member, jobs=1)]

    for first in range(0, len(model.members), 16):
        for rows, scores in thread_map(vote, range(len(model.members))[first : first + 16], options.jobs):
            totals[rows] += scores * shrink
            voters[rows] += shrink
    rows = np.flatnonzero(voters)
    return linked(model, totals[rows], voters[rows], proba=True), rows


def _draws(seed: int, member: int, places: Array) -> Array:
    """How often a member's bootstrap sample holds each row."""
    drawn = np.random.default_rng([seed, member]).integers(len(places), size=len(places))
    return np.bincount(drawn, minlength=len(places)).astype(np.uint8)[places]


def _grow_members(
    training: Training, options: Options, places: Array | None, members: range
) -> list[tuple[Tree, Array]]:
    """Each member with the impurity that each column removed in it. Given the rows' `places`, it bootstraps."""
    settings, table, ranked, rows = training.settings, training.table, training.ranked, len(training.table.by_row)
    mass = training.mass
    if places is not None:
        full = masses(rows, np.ones(rows)) if settings.width == 1 else mass
        mass = full.copy()
        settings, table = settings._replace(width=mass.shape[1]), table._replace(mass=mass.ravel())
    grower, results = Grower(settings, table), []
    for member in members:
        check_cancelled()
        if places is None:
            lists = ranked.lists.copy()
        else:  # A row drawn twice is still one row, of twice the weight.
            draws = _draws(options.seed, member, places)
            np.multiply(full[:, 1:], draws[:, None], out=mass[:, 1:])
            lists = ranked.lists_of(draws > 0)
        grown = grower.grow(table, Sprout.of(lists, settings.classes, mix(options.seed, member)))
        outline = training.assembler.outline(settings, grown)
        totals = grown.totals[outline.leaves]
        if settings.criterion == SQUARED_ERROR:
            scores = training.scaling.restored(totals[:, 0] / grown.nodes["weight"][outline.leaves])[:, None]
        elif options.vote == "hard":
            scores = (np.arange(settings.classes) == totals.argmax(axis=1)[:, None]).astype(np.int32)
        else:
            scores = shares(totals)
        results.append((outline.tree(scores, grown.nodes["count"][outline.leaves]), outline.gains))
        grower.recycle()
    return results
