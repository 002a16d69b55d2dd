"""Gives a model's answers for many rows at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rulegen.kernels.traverse import BLOCK, run
from rulegen.rules.flat import Array
from rulegen.rules.model import SCALE, RuleModel
from rulegen.runtime.linear import formula_values, term_values
from rulegen.runtime.program import Compiled, compile_model
from rulegen.threads import thread_count, thread_map

_CHUNK_CELLS = 1 << 17
"""Cells gathered at a time: few enough to stay in cache, and enough to hide Python's share of the work."""
_STEPS_PER_THREAD = 200_000
_USUAL_DEPTH = 6


@dataclass(frozen=True, eq=False)
class Predictions:
    values: Array
    """Class positions, or numbers."""
    probabilities: Array | None = None
    """Rows by classes, if asked for."""
    rules: Array | None = None
    """The rule id of each row; None for an ensemble."""


class Predictor:
    """A model made ready to run. Columns are encoded as in `Dataset`; those that it does not use may be empty."""

    def __init__(self, model: RuleModel) -> None:
        self.model = model

    @cached_property
    def _compiled(self) -> Compiled:
        return compile_model(self.model)

    def predict(self, columns: Sequence[Array], rows: int, jobs: int | None = None, proba: bool = False) -> Predictions:
        model = self.model
        leaves, totals = self._run(columns, rows, jobs)
        if model.is_ensemble:
            return linked(model, totals, len(model.members), proba)
        table = model.members[0].leaves
        if table.formulas:
            totals = formula_values(table.formulas, leaves, model.schema, columns)
            return replace(linked(model, totals, 1, proba), rules=leaves + 1)
        if not model.schema.classes:
            return Predictions(table.scores[leaves, 0], rules=leaves + 1)
        probabilities = _probabilities(model, table.scores[leaves]) if proba else None
        return Predictions(table.labels[leaves], probabilities, leaves + 1)

    def leaves(self, columns: Sequence[Array], rows: int, member: int = 0, jobs: int | None = None) -> Array:
        """The position of the leaf that each row reaches in one member."""
        model = self.model
        alone = Predictor(replace(model, members=(model.members[member],))) if len(model.members) > 1 else self
        return alone._run(columns, rows, jobs)[0]

    def _run(self, columns: Sequence[Array], rows: int, jobs: int | None) -> tuple[Array, Array]:
        model, program, inputs = self.model, self._compiled.program, self._compiled.inputs
        leaves = np.empty(rows, np.int32)
        totals = np.zeros((rows, max(len(model.schema.classes), 1) if model.is_ensemble else 0))
        if model.base:
            totals[:] = model.base
        steps = rows * (len(model.members) * _USUAL_DEPTH + len(inputs))
        kernel = run.sized(steps)
        threads = min(thread_count(jobs), 1 + steps // _STEPS_PER_THREAD)
        chunk = max(_CHUNK_CELLS // (len(inputs) + len(model.members)) // BLOCK, 1) * BLOCK
        starts = range(0, rows, chunk)
        # Each task is short, so that Ctrl-C is heard, but reuses its work space for several chunks.
        per_task = min(-(-len(starts) // threads), 16) or 1

        def run_chunks(starts: range) -> None:
            cells = np.empty((len(inputs), min(chunk, rows)))
            work = np.empty((len(program.slots) + 1, min(BLOCK + 8, rows)), np.int64)  # Padded against cache aliasing.
            for start in starts:
                part, count = slice(start, start + chunk), min(chunk, rows - start)
                for line, source in zip(cells, inputs, strict=True):
                    line[:count] = (
                        columns[source][part]
                        if isinstance(source, int)
                        else term_values(source, model.schema, columns, part, count)
                    )
                kernel(program, cells, work, leaves[part], totals[part])

        thread_map(run_chunks, (starts[i : i + per_task] for i in range(0, len(starts), per_task)), threads)
        return leaves, totals


def linked(model: RuleModel, totals: Array, members: Array | int, proba: bool) -> Predictions:
    """The answers for rows whose outputs from `members` trees add up to `totals`."""
    if not model.schema.classes:
        return Predictions(totals[:, 0] / members if model.link == "mean" else totals[:, 0])
    return Predictions(totals.argmax(axis=1), _probabilities(model, totals) if proba else None)


def _probabilities(model: RuleModel, totals: Array) -> Array:
    totals = np.asarray(totals, np.float64)
    if model.link == "softmax":
        unit = 1 if model.members[0].leaves.formulas else SCALE
        totals = np.exp((totals - totals.max(axis=1, keepdims=True)) / unit)
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))
