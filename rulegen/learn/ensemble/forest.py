"""Random forests and extremely randomised trees."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.kernels.compiler.bits import mix
from rulegen.kernels.tree.grow import grow
from rulegen.kernels.tree.ranks import MOST_COUNTED
from rulegen.kernels.tree.tree_state import SQUARED_ERROR, Settings
from rulegen.learn.folds import assign_folds
from rulegen.learn.options import Options, Progress, no_progress
from rulegen.learn.row_order import content_places
from rulegen.learn.sufficient_statistics import row_statistics, row_weights
from rulegen.learn.support import with_leaf_support
from rulegen.learn.tree.assemble import FlatTree, shares
from rulegen.learn.tree.grower import Grower, SubtreeTask, growing_work
from rulegen.learn.tree.single_tree import importance
from rulegen.learn.tree.training import Training, prepare_training, rows_with_weight
from rulegen.rules.flat import Tree
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Schema
from rulegen.runtime import Predictions, Predictor
from rulegen.runtime.predictor import apply_link
from rulegen.threads import check_cancelled, cluster_map, thread_count, thread_map

DEFAULT_TREES = 100
_TREES_PER_TASK = 10
_BRIEF_WORK = 10_000_000
_VOTERS_AT_ONCE = 16
_SMALLEST_SHARE = 6_000
"""By default a node with under one in this many of the rows is a leaf, so that trees stop growing with the table."""
_MANY_CLASSES = 10
_PILOT_TREES, _PILOT_FOLD_ROWS, _PILOT_ERROR_RATIO = 8, 4_000, 0.6


def learn_forest(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    schema, count = dataset.schema, options.trees or DEFAULT_TREES
    if options.vote and not schema.classes:
        raise RulegenError("--vote is for classification, and the target is a number.")
    random_cuts = options.learner.random_cuts
    tried, min_split = _columns_tried(schema, random_cuts), _least_split(dataset, random_cuts)
    if options.max_features is None and _needs_every_column(dataset, options, tried):
        tried = len(schema.features)
    base = Settings(random_cuts=random_cuts, max_features=tried, min_split=min_split, cardinality_penalty=1.0)
    training = prepare_training(dataset, options, base, bins=MOST_COUNTED)
    work = count * growing_work(training.table, len(dataset))
    grow.expect(work)

    places = None if random_cuts else content_places(training.dataset)
    members: list[tuple[Tree, Array]] = []
    task = partial(_grow_members, training, options, places)
    for grown in cluster_map(task, _tasks(count, options), options.jobs, brief=work < _BRIEF_WORK):
        members.extend(grown)
        progress("Growing trees", len(members) / count)
    trees, gains = zip(*members, strict=True)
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


def _needs_every_column(dataset: Dataset, options: Options, tried: int) -> bool:
    """Whether one tree that tries every column errs far less on held-out rows than a few that draw `tried` columns.

    That happens when a few columns fix many classes. Each class then takes many splits on just those columns, and
    splits on the others use up its rows first.
    """
    if len(dataset.schema.classes) < _MANY_CLASSES or tried >= len(dataset.columns):
        return False
    dataset = replace(rows_with_weight(dataset, options)[0], weights=None)
    fold = assign_folds(dataset, max(len(dataset) // _PILOT_FOLD_ROWS, 3), options.seed)
    train, test = dataset.take(np.flatnonzero((fold == 1) | (fold == 2))), dataset.take(np.flatnonzero(fold == 0))

    def errors(trees: int, columns: int) -> int:
        pilot = Options(options.algo, trees=trees, max_features=columns, seed=options.seed, jobs=1)
        answers = Predictor(learn_forest(train, pilot, no_progress)).predict(test.columns, len(test), options.jobs)
        return int(np.count_nonzero(answers.values != test.y))

    return len(train) > 0 and errors(1, len(dataset.columns)) < _PILOT_ERROR_RATIO * errors(_PILOT_TREES, tried)


def _least_split(dataset: Dataset, random_cuts: bool) -> float:
    """Leaves of one row would hand on all the noise in a number, the more so where every tree has that row."""
    smoothing = 0 if dataset.schema.classes else min(10 if random_cuts else 5, len(dataset) // 10)
    return float(max(len(dataset) // _SMALLEST_SHARE, smoothing, 2))


def _tasks(count: int, options: Options) -> list[range]:
    """The members in batches, each of which sets up one work space; as many batches for every thread."""
    threads = thread_count(options.jobs)
    batches = min(math.ceil(count / (threads * _TREES_PER_TASK)) * threads, count)
    return [range(count * i // batches, count * (i + 1) // batches) for i in range(batches)]


def _grow_members(
    training: Training, options: Options, places: Array | None, members: range
) -> list[tuple[Tree, Array]]:
    """Each member with the impurity that each column removed in it. Given the rows' `places`, it bootstraps."""
    settings, table, ranked, rows = training.settings, training.table, training.ranked, len(training.table.by_row)
    if places is not None:
        full = row_statistics(rows, np.ones(rows)) if settings.width == 1 else training.stats
        stats = full.copy()
        settings, table = settings._replace(width=stats.shape[1]), table._replace(stats=stats.ravel())
    grower, results = Grower(settings, table), []
    for member in members:
        check_cancelled()
        if places is None:
            lists = ranked.lists.copy()
        else:  # A row drawn twice is still one row, of twice the weight.
            draws = _draws(options.seed, member, places)
            for part in range(1, settings.width):
                np.multiply(full[:, part], draws, out=stats[:, part])
            lists = ranked.lists_of(draws > 0)
        grown = grower.grow(table, SubtreeTask.of(lists, settings.classes, mix(options.seed, member)))
        flat_tree = training.assembler.flatten(settings, grown)
        results.append(
            (flat_tree.tree(_scores(flat_tree, training, options), alone=options.trees == 1), flat_tree.gains)
        )
        grower.recycle()
    return results


def _scores(flat_tree: FlatTree, training: Training, options: Options) -> Array:
    if training.settings.criterion == SQUARED_ERROR:
        return flat_tree.means(training.scaling)
    if options.vote == "hard":
        return np.asarray(np.arange(training.settings.classes) == flat_tree.totals.argmax(axis=1)[:, None], np.int32)
    return shares(flat_tree.totals)


def _draws(seed: int, member: int, places: Array) -> Array:
    """How often a member's bootstrap sample holds each row."""
    drawn = np.random.default_rng([seed, member]).integers(len(places), size=len(places))
    return np.bincount(drawn, minlength=len(places)).astype(np.uint8).take(places)


def out_of_bag(model: RuleModel, dataset: Dataset, options: Options) -> tuple[Predictions, Array]:
    """The answers for each training row from the trees that did not see it, and the rows that have such a tree."""
    weights, predictor, members = row_weights(dataset, options), Predictor(model), range(len(model.members))
    eligible = np.arange(len(dataset)) if weights is None else np.flatnonzero(weights)
    places = content_places(dataset.take(eligible))
    # Halving is exact, and keeps a sum of regression values near the largest float from overflowing.
    shrink = 1 if model.schema.classes else 2.0 ** -len(members).bit_length()
    totals, voters = np.zeros((len(dataset), max(len(model.schema.classes), 1))), np.zeros(len(dataset))

    def vote(member: int) -> tuple[Array, Array]:
        rows = eligible[_draws(options.seed, member, places) == 0]
        tested = set(model.members[member].conditions.column.tolist())
        columns = [column[rows] if at in tested else column[:0] for at, column in enumerate(dataset.columns)]
        return rows, model.members[member].leaves.scores[predictor.leaves(columns, len(rows), member, jobs=1)]

    for first in members[::_VOTERS_AT_ONCE]:
        for rows, scores in thread_map(vote, members[first : first + _VOTERS_AT_ONCE], options.jobs):
            totals[rows] += scores * shrink
            voters[rows] += shrink
    rows = np.flatnonzero(voters)
    return apply_link(model, totals[rows], voters[rows], proba=True), rows
