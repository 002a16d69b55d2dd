"""Gradient boosting: each tree is a Newton step on the loss of those before it.

Trees are grown two at a time, on the two halves of a fresh random split of the rows. Each sees half the rows, as in
stochastic gradient boosting, and the pair keeps two cores busy without any waiting inside a tree.

With two classes, stumps come first. They fit each column's own effect with little variance, which is most of what a
noisy table has to give, and leave only the interactions to the full trees.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from rulegen.arrays import Array, aligned
from rulegen.data.dataset import Dataset
from rulegen.kernels.compiler.bits import mix
from rulegen.kernels.tree.gradients import Loss, add_tree, newton_statistics
from rulegen.kernels.tree.grow import grow
from rulegen.kernels.tree.ranks import MOST_COUNTED
from rulegen.kernels.tree.tree_state import SQUARED_ERROR, Growth, Settings
from rulegen.learn.options import Options, Progress
from rulegen.learn.positive import positive_class
from rulegen.learn.row_order import content_places
from rulegen.learn.sufficient_statistics import Scaling
from rulegen.learn.tree.assemble import Assembler
from rulegen.learn.tree.grower import Grower, SubtreeTask, growing_work
from rulegen.learn.tree.isotonic import pool_sums, pooled_leaves, tree_directions
from rulegen.learn.tree.ranking import Ranked, rank_table, set_directions
from rulegen.learn.tree.settings import leaf_rows, limited
from rulegen.learn.tree.single_tree import importance
from rulegen.learn.tree.training import rows_with_weight
from rulegen.rules.rule_model import SCALE, Link, RuleModel
from rulegen.threads import check_cancelled, thread_count

DEFAULT_ROUNDS = 100
DEFAULT_LEARNING_RATE = 0.1
_SETTINGS = Settings(SQUARED_ERROR, width=4, max_leaves=31, min_gain=1e-9, l2=2.0, rare=4.0, level_penalty=0.35)
_MIN_LEAF = 10
_LONGEST_STEP = 4.0
"""In logits. A leaf of confidently wrong rows has almost no curvature, and its Newton step would overshoot."""
_PATIENCE = 10
_OVERRUN, _STUMP_OVERRUN = 2.0, 1.5
"""A stage runs to this many times the round in which the loss on left-out rows was least, plus `_PATIENCE`.

Earlier trees have fitted those rows too, so their loss turns up in about half the rounds that new rows' would.
"""
_MOST_STUMPS, _STUMP_COLUMNS, _STUMP_RATE_FACTOR = 200, 0.3, 2.0
_STUMP_L2, _L2_AFTER_STUMPS = 0.5, 4.0
"""What stumps leave is mostly noise, so the full trees after them are shrunk more."""
_MOST_ROWS_FOR_STUMPS = 20_000
"""On more rows, full trees do as well alone."""
_ROWS_PER_THREAD = 2_000
_SCORES_IN_CACHE = 1 << 16


@dataclass(frozen=True, eq=False)
class _Step:
    grown: Growth
    values: Array
    """What each node would add to the score."""
    output: int
    fall: float
    """In the loss on the rows that it was not grown on."""


@dataclass(frozen=True)
class _Stage:
    """A run of rounds whose trees are alike."""

    settings: Settings
    rate: float
    overrun: float


def learn_boost(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    booster, stumps = _Booster(dataset, options), _most_stumps(dataset, options)
    settings = booster.settings._replace(l2=_L2_AFTER_STUMPS) if stumps else booster.settings
    full = _Stage(settings, options.learning_rate or DEFAULT_LEARNING_RATE, _OVERRUN)
    total = options.trees or stumps + DEFAULT_ROUNDS

    def reached(number: int) -> None:
        check_cancelled()
        progress("Boosting", number / total)

    with ThreadPoolExecutor(booster.threads) as pool:
        steps = booster.add_stage(_stump_stage(full, len(dataset.columns), options), range(stumps), pool, reached)
        steps += booster.add_stage(full, range(len(steps), options.trees or len(steps) + DEFAULT_ROUNDS), pool, reached)
    return booster.model(steps)


def _most_stumps(dataset: Dataset, options: Options) -> int:
    """The rounds that may go to stumps. Under --trees, the full trees keep their usual number first."""
    if len(dataset.schema.classes) != 2 or len(dataset) > _MOST_ROWS_FOR_STUMPS:
        return 0
    return min(max(options.trees - DEFAULT_ROUNDS, 0), _MOST_STUMPS) if options.trees else _MOST_STUMPS


def _stump_stage(full: _Stage, columns: int, options: Options) -> _Stage:
    """Stumps take longer steps than full trees, and each draws a few columns, so that weak ones get their turn."""
    drawn = full.settings.max_features if options.max_features else max(round(_STUMP_COLUMNS * columns), 1)
    settings = full.settings._replace(max_depth=min(full.settings.max_depth, 1), max_features=drawn, l2=_STUMP_L2)
    return _Stage(settings, min(_STUMP_RATE_FACTOR * full.rate, 1.0), _STUMP_OVERRUN)


class _Booster:
    def __init__(self, dataset: Dataset, options: Options) -> None:
        dataset, weights = rows_with_weight(dataset, options)
        self.schema, self.options, rows = dataset.schema, options, len(dataset)
        self.places = content_places(dataset)
        self.classes = len(self.schema.classes)
        self.weights = np.zeros(0) if weights is None else weights
        self.scaling = Scaling() if self.classes else Scaling.of(dataset.y)
        self.unit = math.ldexp(1, math.frexp(self.scaling.spread)[1] - 1)
        """Brings the residuals to about 1, which the grid of their sums expects."""
        if self.classes:
            self.target = dataset.y.astype(np.float64)
            priors = np.log(np.bincount(dataset.y, weights, self.classes) + 0.5)
            self.base = priors[1:] - priors[0] if self.classes == 2 else priors - priors.max()
        else:
            self.target = self.scaling.scaled(dataset.y) / self.unit
            self.base = np.round([np.average(self.target, weights=weights)], 6)
        self.labels = [-1] if not self.classes else [1] if self.classes == 2 else list(range(self.classes))
        self.scores = np.zeros((2, len(self.labels), rows))
        self.scores[0] = self.base[:, None]
        self.expected = np.empty((len(self.labels), rows))

        defaults = _SETTINGS._replace(min_leaf=leaf_rows(rows, _MIN_LEAF))
        exponent = self.scaling.exponent + math.frexp(self.unit)[1] - 1
        self.settings = limited(defaults, options, len(self.schema.features), exponent)
        self.ranked: Ranked = rank_table(dataset, options.jobs, MOST_COUNTED, classes=1)
        self.ways = tree_directions(self.schema, options, positive_class(dataset, options))
        set_directions(self.ranked.table.columns, self.ways)
        self.assembler = Assembler(self.schema, self.ranked.bounds)
        self.work = (options.trees or DEFAULT_ROUNDS) * len(self.labels) * growing_work(self.ranked.table, rows) / 2
        grow.expect(self.work)
        self.threads = min(thread_count(options.jobs), 2 * len(self.labels), 1 + rows // _ROWS_PER_THREAD)
        self.benches: SimpleQueue[tuple[Grower, Array]] = SimpleQueue()
        for _ in range(self.threads):
            self.benches.put((Grower(self.settings, self.ranked.table), aligned(4 * rows)))

    def add_stage(
        self, stage: _Stage, rounds: range, pool: ThreadPoolExecutor, reached: Callable[[int], None]
    ) -> list[_Step]:
        """Adds these rounds, or stops early. `reached` is told the number of each pair's first round."""
        steps: list[_Step] = []
        fallen, most_fallen, best = 0.0, 0.0, 0
        halves = self._draw_halves(rounds.start)
        for done in range(0, len(rounds), 2):
            reached(rounds[done])
            added, halves = self._add_rounds(stage, rounds[done : done + 2], halves, pool)
            steps += added
            fallen += sum(step.fall for step in added)
            if fallen > most_fallen:
                most_fallen, best = fallen, done + 2
            if done + 2 >= stage.overrun * best + _PATIENCE:
                break
        return steps

    def _add_rounds(
        self, stage: _Stage, rounds: range, halves: list[Array], pool: ThreadPoolExecutor
    ) -> tuple[list[_Step], list[Array]]:
        """Adds one or two rounds, with a tree for each output in each. Also returns the halves for the next two."""

        def run(jobs: list[Callable[[], Any]]) -> list[Any]:
            return list((pool.map if min(self.threads, len(jobs)) > 1 else map)(lambda job: job(), jobs))

        outputs = range(len(self.labels))
        block = max(_SCORES_IN_CACHE // len(outputs), 1024)
        run([partial(self._expect, slice(start, start + block)) for start in range(0, len(self.target), block)])
        trees = [partial(self._add_tree, stage, number, output, halves) for number in rounds for output in outputs]
        # The thread that finishes first would otherwise wait for the last tree.
        *steps, next_halves = run([*trees, partial(self._draw_halves, rounds.stop)])
        return steps, next_halves

    def _draw_halves(self, number: int) -> list[Array]:
        """Splits the rows at random for the pair of rounds that starts at this one, and returns each half's lists."""
        second = np.random.default_rng([self.options.seed, number]).integers(2, size=len(self.target), dtype=bool)
        second = second.take(self.places)
        return [self.ranked.lists_of(~second), self.ranked.lists_of(second)]

    def _expect(self, rows: slice) -> None:
        """Turns these rows' scores into expected values: by the logistic function, by softmax, or as they are."""
        expected = np.add(self.scores[0, :, rows], self.scores[1, :, rows], out=self.expected[:, rows])
        with np.errstate(over="ignore", under="ignore"):
            if self.classes == 2:
                np.exp(np.negative(expected, out=expected), out=expected)
                expected += 1
                np.reciprocal(expected, out=expected)
            elif self.classes:
                expected -= expected.max(axis=0)
                np.exp(expected, out=expected)
                expected /= expected.sum(axis=0)

    def _add_tree(self, stage: _Stage, number: int, output: int, halves: list[Array]) -> _Step:
        half, settings = number % 2, stage.settings
        grower, stats = bench = self.benches.get()
        grower.settings = settings
        try:
            lists, table = halves[half].copy(), self.ranked.table._replace(stats=stats)
            loss = Loss(self.target, self.expected[output], self.weights, self.labels[output])
            newton_statistics.sized(self.work)(lists[0], loss, stats)
            grown = grower.grow(table, SubtreeTask.of(lists, 1, mix(mix(self.options.seed, number), output)))
            step = self._newton_steps(settings, grown)
            values = stage.rate * (step.clip(-_LONGEST_STEP, _LONGEST_STEP) if self.classes else step)
            others = grower.rows._replace(lists=halves[1 - half][:1].copy())
            scores = self.scores[half, output]
            fall = add_tree.sized(self.work)(settings, table, others, grown, values, lists[0], loss, scores)
        finally:
            self.benches.put(bench)
        return _Step(grown, values, output, fall)

    def _newton_steps(self, settings: Settings, grown: Growth) -> Array:
        """Each node's step. Under --monotone every tree is made monotone, and so their sum is."""
        sums, weights = grown.totals[:, 0], grown.nodes["weight"] + settings.l2
        steps: Array = sums / weights
        if self.ways.any():
            flat_tree = self.assembler.flatten(settings, grown)
            sums, weights = sums[flat_tree.leaves], weights[flat_tree.leaves]
            pools = pooled_leaves(flat_tree.tree(flat_tree.totals), self.schema, self.ways, sums, weights)
            steps[flat_tree.leaves] = pool_sums(pools, sums) / pool_sums(pools, weights)
        return steps

    def model(self, steps: list[_Step]) -> RuleModel:
        flat_trees = self.assembler.flatten_all(self.settings, [step.grown for step in steps])
        values = np.concatenate(
            [step.values[flat_tree.leaves] for step, flat_tree in zip(steps, flat_trees, strict=True)]
        )
        if self.classes:
            scores = np.rint(values * SCALE).astype(np.int32)
            base = [0] * (self.classes == 2) + np.rint(self.base * SCALE).astype(np.int64).tolist()
        else:
            scores = replace(self.scaling, centre=0.0).restored(values * self.unit)
            base = self.scaling.restored(self.base * self.unit).tolist()
        parts = np.split(scores[:, None], np.cumsum([len(flat_tree.leaves) for flat_tree in flat_trees]))
        trees = (
            flat_tree.tree(part, self.labels[step.output] if self.classes else None)
            for step, flat_tree, part in zip(steps, flat_trees, parts, strict=False)
        )
        link: Link = "softmax" if self.classes else "sum"
        gains = np.sum([flat_tree.gains for flat_tree in flat_trees], axis=0)
        return RuleModel(self.schema, tuple(trees), link, tuple(base), importance=importance(gains))
