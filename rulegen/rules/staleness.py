"""Keeps the counts and probabilities of a model from being shown once its rules have been edited."""

from dataclasses import replace

import numpy as np

from rulegen.errors import RulegenError
from rulegen.notes import Note
from rulegen.rules.display.wording import listing
from rulegen.rules.reachability import unreachable_rules
from rulegen.rules.rule_model import RuleModel

_REMEDY = "`rulegen refit MODEL DATA -o FILE` counts them again."
_STALE = f"The rules were edited after they were counted, so their figures and probabilities are stale. {_REMEDY}"
_MOST_NAMED = 20


def require_counts(model: RuleModel, wanted: str) -> None:
    """Refuses a stale model. `wanted` names what its counts were needed for, such as probabilities."""
    if model.stale:
        raise RulegenError(f"The rules were edited after they were counted, so their {wanted} are stale. {_REMEDY}")


def staleness_notes(model: RuleModel) -> list[Note]:
    """The notes that say that a model is stale and which of its rules are unreachable."""
    return [note for note in model.notes if note.kind == "model"] if model.stale else []


def contradicts_counts(model: RuleModel) -> bool:
    """Whether the counts of a single tree prove that it was edited, for a file that has no checksum to tell."""
    leaves, support = model.members[0].leaves, model.support
    if not leaves.rows.any():
        return False
    if support.rows and leaves.rows.sum() != support.rows:
        return True
    if model.rule_list and not leaves.rows.all():  # The learner of lists keeps no rule that takes no row.
        return True
    if len(leaves.labels) and support.rows and "cost" not in model.options:  # A learner gives the likeliest class.
        chosen = leaves.scores[np.arange(len(leaves.labels)), leaves.labels]
        if (chosen < leaves.scores.max(axis=1)).any():
            return True
    return bool(leaves.rows[np.array(unreachable_rules(model), int) - 1].any())


def marked_stale(model: RuleModel) -> RuleModel:
    """The model without anything that was counted rule by rule. It keeps the figures of the whole training table."""
    tree, weighting = model.members[0], model.weighting
    stats = np.zeros((tree.n_leaves, len(model.schema.classes) or 2), tree.leaves.stats.dtype)
    leaves = replace(tree.leaves, rows=np.zeros_like(tree.leaves.rows), stats=stats)
    notes = [*(note for note in model.notes if note.kind != "model"), Note("model", _STALE)]
    if ids := unreachable_rules(model):
        named = [*map(str, ids[:_MOST_NAMED]), *[f"{len(ids) - _MOST_NAMED:,} more"] * (len(ids) > _MOST_NAMED)]
        subject = f"Rules {listing(named)} are" if ids[1:] else f"Rule {ids[0]} is"
        notes.append(Note("model", f"{subject} unreachable: no row can meet the conditions that lead there."))
    return replace(
        model,
        members=(replace(tree, leaves=leaves),),
        weighting=weighting and replace(weighting, leaves=weighting.leaves[:0]),
        importance=(),
        notes=tuple(notes),
        stale=True,
    )
