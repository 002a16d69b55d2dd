"""Compiles flat trees to the instructions that `kernels.predict.traverse` runs.

Each value of an input (a *slot*) becomes an integer key, and each condition the one test `key * factor > threshold`,
whose product wraps around at 64 bits. The test picks one of two jumps; a negative jump is the complement of a leaf.

- A number's key sorts as the number does, and a factor of -1 reverses the order. A missing value is the lowest integer,
  which is its own negation, so it is never above the threshold: the factor decides which numbers it goes with.
- A category's key is a power of two, so the product shifts that category's bit of the factor into the sign.
- A column with too many categories for one word needs another instruction, a binary search. Its `slot` is complemented,
  and `factor` and `threshold` are the start and length of its lookups.
"""

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.kernels.compiler.bits import LOWEST, ordered_bits
from rulegen.kernels.predict.traverse import CODE, INSTRUCTION, MEMBER, NUMBER, ONE_HOT, Program, Work
from rulegen.rules import flat
from rulegen.rules.ast import Linear
from rulegen.rules.binary_forks import BinaryForks, follow
from rulegen.rules.flat import Conditions, Tree
from rulegen.rules.rule_model import RuleModel

_ONE_HOT_LEVELS = 61
"""With a bit each for missing and unseen, this many categories fill a positive int64."""


def compile_model(model: RuleModel) -> tuple[Program, tuple[int | Linear, ...]]:
    """The program, and what each of its inputs is: a feature, by position, or a linear term."""
    levels = np.array([len(f.values) if f.kind == "category" else -1 for f in model.schema.features] + [-1])
    sources: list[int | Linear] = list(range(len(levels)))
    members = np.zeros(len(model.members), MEMBER)
    instructions, lookups, scores = [], [], []
    first = first_lookup = first_score = 0
    for member, tree in zip(members, model.members, strict=True):
        linear = tree.conditions.kind == flat.LINEAR
        source = np.where(linear, len(sources), 0) + tree.conditions.column
        sources.extend(tree.conditions.terms)
        entry, code, table = _compile_tree(tree, source, levels[np.where(linear, -1, source)], first)
        code["factor"][code["slot"] < 0] += first_lookup
        added = tree.leaves.scores if model.is_ensemble else tree.leaves.scores[:, :0]
        member["entry"], member["length"], member["scores"] = entry, len(code), first_score
        member["width"], member["first_output"] = added.shape[1], tree.only_class or 0
        instructions.append(code)
        lookups.append(table)
        scores.append(added.ravel())
        first, first_lookup, first_score = first + len(code), first_lookup + len(table), first_score + added.size
    # NumPy joins plain arrays much faster than records.
    code = np.concatenate([part.view(np.int64) for part in instructions]).view(INSTRUCTION)
    needed = _number_slots(code["slot"], len(sources))
    categories = levels[np.minimum(needed, len(levels) - 1)]
    program = Program(
        code,
        members,
        np.select([categories < 0, categories <= _ONE_HOT_LEVELS], [NUMBER, ONE_HOT], CODE),
        np.concatenate(lookups),
        np.concatenate(scores, dtype=np.float64),  # Integer scores and their sums are exact in a float64.
    )
    return program, tuple(sources[source] for source in needed)


def _number_slots(slot: Array, sources: int) -> Array:
    """Numbers the slots in use from zero, in place, and returns the source of each."""
    sign = slot >> 63
    used = np.bincount(slot ^ sign, minlength=sources) > 0
    slot[:] = (np.cumsum(used) - 1)[slot ^ sign] ^ sign
    return np.flatnonzero(used)


def _compile_tree(tree: Tree, source: Array, levels: Array, first: int) -> tuple[int, Array, Array]:
    """A tree's entry, instructions and lookups. Each condition is one instruction, or two for a two-ended range."""
    conditions, count = tree.conditions, len(source)
    entry, passed, failed = _jumps(tree, first)
    between = np.flatnonzero(np.isfinite(conditions.low) & np.isfinite(conditions.high))
    code = np.zeros(count + len(between), INSTRUCTION)

    # A range's own instruction tests its upper end if it has one. A missing value is never above the threshold, so
    # a condition that takes missing values is inverted: it holds for the keys that are not above.
    upper, or_missing = np.isfinite(conditions.high), conditions.or_missing
    on_missing, category, masks = conditions.kind >= flat.MISSING, levels >= 0, _masks(conditions)
    factor, threshold = _comparisons(np.where(upper, conditions.high, conditions.low), upper != or_missing)
    inverted = np.where(on_missing, (conditions.kind == flat.MISSING) != category, or_missing & ~category)
    own, lower = code[:count], code[count:]
    own["slot"], own["factor"] = source, np.where(category, ~(masks << 1), factor)
    own["threshold"] = np.where(category, -1, np.where(on_missing, LOWEST, threshold))

    lower["slot"] = source[between]
    lower["factor"], lower["threshold"] = _comparisons(conditions.low[between], or_missing[between])
    _set_jumps(lower, passed[between], failed[between], or_missing[between])
    passed[between] = first + count + np.arange(len(between))
    _set_jumps(own, passed, failed, inverted)

    wide = levels > _ONE_HOT_LEVELS
    if not wide.any():
        return entry, code, np.zeros((0, 2), np.int32)
    own["slot"][wide] = ~source[wide]
    return entry, code, _add_lookups(tree, own, wide, masks & 1)


def _comparisons(cuts: Array, at_most: Array) -> tuple[Array, Array]:
    """The factors and thresholds that test whether a number is above each cut, or where `at_most`, is not."""
    keys = ordered_bits((cuts + 0.0).view(np.int64))
    return np.where(at_most, -1, 1), np.where(at_most, -keys - 1, keys)


def _set_jumps(code: Array, passed: Array, failed: Array, inverted: Array) -> None:
    code["jump"][:, 0], code["jump"][:, 1] = np.where(inverted, passed, failed), np.where(inverted, failed, passed)


def _jumps(tree: Tree, first: int) -> tuple[int, Array, Array]:
    """The tree's first instruction, and where each condition jumps when it holds and when it fails."""
    forks, start = BinaryForks(tree), tree.test_start
    yes, no = np.where(forks.sides < 0, forks.sides, first + start[forks.sides])
    passed, stops = first + 1 + np.arange(start[-1]), start[1:][forks.nodes]
    passed[stops - 1] = yes  # Only a fork's last condition leaves it; the others go on to the next.
    return first if len(yes) else forks.root, passed, np.repeat(no, stops - start[forks.nodes])


def _masks(conditions: Conditions) -> Array:
    """The bits of the categories on which each condition's instruction is above its threshold. Bit 0 is missing."""
    bits = np.left_shift(np.int64(2), np.minimum(conditions.codes, _ONE_HOT_LEVELS))
    listed = np.diff(offsets(bits)[conditions.code_start])
    listed = np.where(conditions.kind == flat.NOT_IN, ~listed & ~1, listed)
    return np.asarray(listed | (conditions.or_missing | (conditions.kind >= flat.MISSING)))


def _add_lookups(tree: Tree, code: Array, wide: Array, missing_above: Array) -> Array:
    """Turns the `wide` instructions into searches. One search serves a whole multiway split."""
    conditions, jump = tree.conditions, code["jump"].copy()
    negated = (conditions.kind == flat.NOT_IN).astype(np.intp)
    head, last = _runs(tree, wide & (conditions.kind == flat.IN))
    owner = np.repeat(np.arange(len(code)), np.diff(conditions.code_start))
    owner, listed = owner[wide[owner]], conditions.codes[wide[owner]]
    # Every search lists the missing value, so none is empty. In a run, the first branch that takes it gets it.
    missing = np.flatnonzero(wide & ((missing_above == 1) | last))
    searches = head[np.concatenate([owner, missing])]
    keys = np.concatenate([listed + 1, np.zeros(len(missing), np.int32)])
    jumps = np.concatenate([jump[owner, 1 - negated[owner]], jump[missing, missing_above[missing]]])
    packed, earliest = np.unique(searches << 32 | keys, return_index=True)
    start = np.searchsorted(packed >> 32, np.arange(len(code) + 1))
    code["factor"][wide], code["threshold"][wide] = start[:-1][wide], np.diff(start)[wide]
    ends = np.flatnonzero(wide & last)
    code["jump"][head[ends], 0] = jump[ends, negated[ends]]
    return np.column_stack([keys[earliest], jumps[earliest]]).astype(np.int32)


def _runs(tree: Tree, candidate: Array) -> tuple[Array, Array]:
    """Finds runs of sibling branches that each only list values of one column.

    Returns the first condition of each condition's run, and whether it is the last of it.
    """
    start, column = tree.test_start, tree.conditions.column
    nodes = np.flatnonzero(np.diff(start) == 1)
    nodes = nodes[np.diff(start)[tree.end[nodes]] == 1]
    this, sibling = start[nodes], start[tree.end[nodes]]
    joined = candidate[this] & candidate[sibling] & (column[this] == column[sibling])
    head, last = np.arange(len(candidate)), np.ones(len(candidate), bool)
    head[sibling[joined]], last[this[joined]] = this[joined], False
    return follow(head), last


def new_work(program: Program, rows: int) -> Work:
    """One thread's work space for running the program on blocks of up to this many rows."""
    return Work(
        np.empty((len(program.slots), rows), np.int64),
        np.empty((2, rows + 1), np.uint16),
        np.empty((rows + 1, 3), np.int64),
        np.empty(rows, np.int64),
    )
