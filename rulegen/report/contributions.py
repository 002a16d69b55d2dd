"""Each column's exact part in each row's answer: path-dependent TreeSHAP, by original column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulegen.errors import RulegenError
from rulegen.kernels.shap import FRAME, Stack, contribute
from rulegen.report.coalitions import Coalitions
from rulegen.report.forks import ForkedTree, fork_tree, leaf_shares
from rulegen.rules.ast import Linear
from rulegen.rules.flat import Array
from rulegen.rules.model import SCALE, RuleModel
from rulegen.runtime.linear import term_values
from rulegen.threads import check_cancelled, thread_count, thread_map

_BLOCK = 128
"""Rows that go through a tree together: enough to fill vector loops, and few enough to stay in cache."""
_CHUNK = 8 * _BLOCK
_STACK_CELLS = 1 << 22
_ROUNDING = 1e-3
"""How far apart, as a share, the totals of a member's leaves may be and still count as equal."""


@dataclass(frozen=True, eq=False)
class _Member:
    tree: ForkedTree
    outputs: slice
    terms: tuple[Linear, ...]
    coalitions: Coalitions | None


class Shap:
    """A model made ready to explain. For every row and output, `base` plus the contributions is the model's answer.

    That is a class's probability; its logit, for boosting; or the regression value.
    """

    def __init__(self, model: RuleModel) -> None:
        if any(tree.leaves.formulas for tree in model.members):
            raise RulegenError("Contributions need constant leaves; a linear leaf's formula shows each column's part.")
        self.model, self._members = model, list[_Member]()
        base, values = _additive_values(model)
        self.base: Array = base
        # Probabilities add up to one, so what the last class gains, the others lose.
        self._outputs = len(base) - (model.link == "share")
        for tree, leaves in zip(model.members, values, strict=True):
            first = tree.only_class or 0
            self.base[first : first + len(leaves)] += leaves @ leaf_shares(tree)
            if tree.n_leaves > 1 and self._outputs:
                forked = fork_tree(model, tree, leaves[: self._outputs])
                coalitions = Coalitions(forked, forked.readers) if forked.readers else None
                outputs = slice(first, first + len(forked.forks.values))
                self._members.append(_Member(forked, outputs, tree.conditions.terms, coalitions))

    def values(self, columns: Sequence[Array], rows: int, jobs: int | None = None) -> Array:
        """Rows by features by outputs. Columns are encoded as in `Dataset`; those not used may be empty."""
        model = self.model
        values = np.zeros((rows, len(model.schema.features), len(self.base)))
        if not (self._members and rows):
            return values
        work = rows * sum(member.tree.forks.values.size * len(member.tree.forks.points) for member in self._members)
        chunk = min(-(-rows // (thread_count(jobs) * _BLOCK)) * _BLOCK, _CHUNK)

        def explain(start: int) -> None:
            part = slice(start, min(start + chunk, rows))
            values[part, model.used] = self._explain(columns, part, work).T

        thread_map(explain, range(0, rows, chunk), jobs)
        return values

    def _explain(self, columns: Sequence[Array], part: slice, work: int) -> Array:
        """Outputs by used features by rows."""
        model, count, kernel = self.model, part.stop - part.start, contribute.sized(work)
        features = np.array([columns[position][part] for position in model.used], np.float64)
        totals, stack = np.zeros((len(self.base), len(model.used), count)), self._new_stack(count)
        for member in self._members:
            check_cancelled()
            terms = [term_values(term, model.schema, columns, part, count) for term in member.terms]
            cells = np.vstack([features, *terms]) if terms else features
            if member.coalitions:
                member.coalitions.contribute(cells, stack.marks, totals[member.outputs])
            else:
                kernel(member.tree.forks, stack, cells, totals[member.outputs])
        totals[self._outputs :] -= totals[: self._outputs].sum(axis=0)
        return totals

    def _new_stack(self, rows: int) -> Stack:
        slots = 2 * max(member.tree.depth for member in self._members) + 1
        points = max(len(member.tree.forks.points) for member in self._members)
        block = max(min(rows, _BLOCK, _STACK_CELLS // (slots * points)), 1)
        levels = max(len(feature.values) for feature in self.model.schema.features)
        return Stack(
            frames=np.zeros(slots, FRAME),
            mass=_aligned(slots, points, block),
            met=_aligned(slots, block),
            surprise=_aligned(slots, block),
            credit=_aligned(block),
            latest=np.zeros(len(self.model.used), np.int64),
            marks=np.zeros(levels + 2),
        )


def _additive_values(model: RuleModel) -> tuple[Array, list[Array]]:
    """The base, and each member's outputs by leaves, in units in which they add up to the answer."""
    base = np.array(model.base or [0] * max(len(model.schema.classes), 1), np.float64)
    scores = [tree.leaves.scores.T.astype(np.float64) for tree in model.members]
    if model.link != "share":
        unit = {"softmax": SCALE, "mean": len(scores), "sum": 1}[model.link]
        return base / unit, [leaves / unit for leaves in scores]
    sums = [leaves.sum(axis=0) for leaves in scores]
    if model.is_ensemble and any(np.ptp(total) > _ROUNDING * total.max() for total in sums):
        raise RulegenError("Contributions need the scores in each leaf of a tree to add up to the same total.")
    whole = base.sum() + sum(total.mean() for total in sums)
    return base / whole, [leaves / total * (total.mean() / whole) for leaves, total in zip(scores, sums, strict=True)]


def _aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:size].reshape(shape)
