"""Gives a model's answers for many rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.compiler.jit import can_do_without_numba
from rulegen.kernels.predict.traverse import BLOCK, Program, run
from rulegen.rules.ast import Linear
from rulegen.rules.rule_model import SCALE, RuleModel
from rulegen.runtime.linear_terms import formula_values, term_values
from rulegen.runtime.numpy_run import run_with_numpy
from rulegen.runtime.program import compile_model, new_work
from rulegen.threads import check_cancelled, thread_count, thread_map

_MOST_KEYS = 1 << 19
_STEPS_PER_THREAD = 200_000
_NUMPY_START, _NUMPY_SPEED_UP = 1000, 40
"""What NumPy costs in steps of plain Python: this many for a call, and then one for this many of the kernel's."""


@dataclass(frozen=True, eq=False)
class Predictions:
    values: Array
    """For each row, the position of its predicted class, or its predicted number."""
    probabilities: Array | None = None
    """Each row's probability of each class; None unless they were asked for."""
    rules: Array | None = None
    """The rule id of each row; None for an ensemble."""


class Predictor:
    """Compiles a model and runs it on columns encoded as in `Dataset`. Columns that it does not use may be empty."""

    def __init__(self, model: RuleModel) -> None:
        self.model = model

    @cached_property
    def _compiled(self) -> tuple[Program, tuple[int | Linear, ...]]:
        return compile_model(self.model)

    @cached_property
    def _usual_depth(self) -> int:
        """Roughly how many tests a row meets in one tree, as an estimate of the work."""
        tree = self.model.members[0]
        siblings = np.count_nonzero(tree.depths == 1) // 2  # A rule list is wide instead of deep.
        return int(tree.depths.mean() + siblings) + 1

    def predict(self, columns: Sequence[Array], rows: int, jobs: int | None = None, proba: bool = False) -> Predictions:
        model = self.model
        leaves, totals = self._run(columns, rows, jobs)
        if model.is_ensemble:
            return apply_link(model, totals, len(model.members), proba)
        table = model.members[0].leaves
        if table.formulas:
            totals = formula_values(table.formulas, leaves, model.schema, columns)
            return replace(apply_link(model, totals, 1, proba), rules=leaves + 1)
        return at_leaves(model, leaves, proba)

    def leaves(self, columns: Sequence[Array], rows: int, member: int = 0, jobs: int | None = None) -> Array:
        """The position of the leaf that each row reaches in one member."""
        model = self.model
        alone = Predictor(replace(model, members=(model.members[member],))) if len(model.members) > 1 else self
        return alone._run(columns, rows, jobs)[0]

    def _run(self, columns: Sequence[Array], rows: int, jobs: int | None) -> tuple[Array, Array]:
        model, (program, inputs) = self.model, self._compiled
        totals = np.zeros((rows, max(len(model.schema.classes), 1) if model.is_ensemble else 0))
        if model.base:
            totals[:] = model.base
        steps = rows * (len(model.members) * self._usual_depth + len(inputs))

        def read(source: int | Linear, part: slice, count: int) -> Array:
            if isinstance(source, int):
                return columns[source][part]
            return term_values(source, model.schema, columns, part, count)

        if can_do_without_numba(_NUMPY_START + steps / _NUMPY_SPEED_UP):
            return run_with_numpy(program, [read(source, slice(rows), rows) for source in inputs], totals), totals
        kernel, leaves = run.sized(steps), np.empty(rows, np.int32)
        threads = min(thread_count(jobs), 1 + steps // _STEPS_PER_THREAD)
        # Equal blocks, as many for each thread, and smaller ones if a block's keys would be too many for the cache.
        largest = max(min(BLOCK if model.is_ensemble else BLOCK // 8, _MOST_KEYS // (len(program.slots) + 1)), 256)
        block = -(-rows // (-(-rows // (largest * threads)) * threads)) if rows else 1

        def run_blocks(starts: range) -> None:
            block_inputs = np.empty((len(inputs), block))
            work = new_work(program, block)
            for start in starts:
                check_cancelled()
                part, count = slice(start, start + block), min(block, rows - start)
                for values, source in zip(block_inputs, inputs, strict=True):
                    values[:count] = read(source, part, count)
                kernel(program, block_inputs, work, leaves[part], totals[part])

        thread_map(run_blocks, (range(0, rows, block)[thread::threads] for thread in range(threads)), threads)
        return leaves, totals


def at_leaves(model: RuleModel, leaves: Array, proba: bool) -> Predictions:
    """The answers for rows that reach these leaves of a single tree without formulas."""
    table = model.members[0].leaves
    if not model.schema.classes:
        return Predictions(table.scores[leaves, 0], rules=leaves + 1)
    probabilities = _probabilities(model, table.scores[leaves]) if proba else None
    return Predictions(table.labels[leaves], probabilities, leaves + 1)


def apply_link(model: RuleModel, totals: Array, members: Array | int, proba: bool) -> Predictions:
    """Applies the model's link function to `totals`, each row's sum of the outputs of `members` trees."""
    if not model.schema.classes:
        return Predictions(totals[:, 0] / members if model.link == "mean" else totals[:, 0])
    labels = (totals + model.label_offsets if model.label_offsets else totals).argmax(axis=1)
    return Predictions(labels, _probabilities(model, totals) if proba else None)


def _probabilities(model: RuleModel, totals: Array) -> Array:
    totals = np.asarray(totals, np.float64)
    if model.link == "softmax":
        unit = 1 if model.members[0].leaves.formulas else SCALE
        totals = np.exp((totals - totals.max(axis=1, keepdims=True)) / unit)
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))
