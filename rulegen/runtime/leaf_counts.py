"""Counts the rows that reach each leaf of an ensemble, which is compiled, and whose rows are keyed, only once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.kernels.predict.traverse import BLOCK, run
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime.program import compile_model, new_work
from rulegen.threads import check_cancelled, thread_count, thread_map

_BLOCK = BLOCK // 4


def with_leaf_counts(model: RuleModel, columns: Sequence[Array], rows: int, jobs: int | None = None) -> RuleModel:
    """Returns an ensemble or scorecard without linear terms with the number of these encoded rows in each leaf."""
    program, inputs = compile_model(model)
    members = program.members.copy()
    members["width"] = 0  # No scores are added.
    kernel, threads = run.sized(rows * len(members)), thread_count(jobs)
    counts = [np.zeros(tree.n_leaves, np.int64) for tree in model.members]

    def count(numbers: range) -> None:
        work = new_work(program, _BLOCK)
        for start in range(0, rows, _BLOCK):
            check_cancelled()
            leaves, slots = np.empty(min(_BLOCK, rows - start), np.int32), program.slots
            block = [columns[column][start : start + _BLOCK] for column in inputs if isinstance(column, int)]
            values, totals = np.array(block, np.float64).reshape(len(block), len(leaves)), np.empty((len(leaves), 0))
            for number in numbers:
                kernel(
                    program._replace(members=members[number : number + 1], slots=slots), values, work, leaves, totals
                )
                counts[number] += np.bincount(leaves, minlength=len(counts[number]))
                slots = slots[:0]  # The keys that the first tree's run made serve the others.

    thread_map(count, (range(len(members))[thread::threads] for thread in range(threads)), threads)
    counted = zip(model.members, counts, strict=True)
    return replace(model, members=tuple(replace(t, leaves=replace(t.leaves, rows=rows)) for t, rows in counted))
