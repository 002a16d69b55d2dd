"""Finds the learner for an algorithm, and adds what every model records."""

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from rulegen.data import Dataset, lasting_notes
from rulegen.data.copies import expanded
from rulegen.data.digests import column_digests
from rulegen.errors import RulegenError
from rulegen.kernels.compiler.workers import compiling_ahead
from rulegen.learn.blas_threads import one_blas_thread
from rulegen.learn.folds import design_effect, suits_out_of_bag
from rulegen.learn.options import Options, Progress, no_progress
from rulegen.learn.positive import positive_class
from rulegen.learn.steering.steered import Learn, learn_steered
from rulegen.learn.support import support_of, weighting_of, with_empty_leaves_filled, with_leaf_support
from rulegen.notes import Note
from rulegen.rules.rule_model import Provenance, RuleModel
from rulegen.runtime import Predictions
from rulegen.threads import thread_count

_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Learned:
    model: RuleModel
    out_of_bag: Predictions | None = None
    """For a forest, the answers for `out_of_bag_rows` from the trees that did not see them."""
    out_of_bag_rows: np.ndarray | None = None
    """The positions of the training rows that some tree left out: all of them, unless there are few trees.

    For a table of counts they are positions in the expanded table.
    """


def learn(dataset: Dataset, options: Options, progress: Progress | None = None) -> RuleModel:
    if not len(dataset):
        raise RulegenError("There are no rows to learn from.")
    module, function = options.learner.function.rsplit(".", 1)
    learner: Learn = getattr(import_module(f"{__package__}.{module}"), function)
    positive_class(dataset, options)  # Refuses a wrong --positive before the long work.
    with one_blas_thread(), compiling_ahead(options.algo, thread_count(options.jobs)):
        model = learn_steered(learner, expanded(dataset), options, progress or no_progress)
    return recorded(with_figures(model, dataset, options), options, dataset.notes)


def with_figures(model: RuleModel, dataset: Dataset, options: Options) -> RuleModel:
    """Adds the figures of the whole training table, and the weighted ones, to a model as its learner returned it."""
    if dataset.weights_are_counts and not model.is_ensemble:  # The learner counted the expanded rows.
        model = with_leaf_support(model, dataset, options.jobs)
    if options.learner.c45:
        model = with_empty_leaves_filled(model, dataset, options)
    return replace(
        model,
        support=support_of(dataset),
        positive=positive_class(dataset, options),
        weighting=weighting_of(model, dataset, options.jobs),
        provenance=provenance_of(dataset),
    )


def provenance_of(dataset: Dataset) -> Provenance:
    split_by, time = (dataset.split_column, "") if dataset.times is None else ("", dataset.split_column)
    return Provenance(split_by, time, column_digests(dataset), round(design_effect(dataset), 2))


def learn_with_record(dataset: Dataset, options: Options, progress: Progress | None = None) -> Learned:
    model = learn(dataset, options, progress)
    if not options.learner.out_of_bag or not suits_out_of_bag(dataset):
        return Learned(model)
    from rulegen.learn.ensemble.forest import out_of_bag

    return Learned(model, *out_of_bag(model, expanded(dataset), options))


def recorded(model: RuleModel, options: Options, notes: tuple[Note, ...]) -> RuleModel:
    """The model with its algorithm, its options, and what a reader should know, after these notes on the data."""
    return replace(
        model,
        algo=options.algo,
        options={**model.options, **options.chosen()},
        notes=(*lasting_notes(notes), *model.notes, *_caveats(model, options)),
    )


def _caveats(model: RuleModel, options: Options) -> list[Note]:
    if options.min_precision or options.budget:  # Its learner says when no rule keeps the limits.
        return []
    if not model.used:
        hint = " No split survived pruning; --prune none keeps them all." * _was_pruned(model, options)
        return [Note("model", f"Nothing was learned: the model gives every row the same answer.{hint}")]
    labels, classes = model.members[0].leaves.labels, model.schema.classes
    if model.is_ensemble or not len(labels):
        return []
    never = [repr(str(classes[code])) for code in np.flatnonzero(np.bincount(labels, minlength=len(classes)) == 0)]
    if not never:
        return []
    named = ", ".join(never[:_MOST_NAMED]) + (f" and {len(never) - _MOST_NAMED} more" if never[_MOST_NAMED:] else "")
    verb = "are" if never[1:] else "is"
    return [Note("model", f"{named} {verb} never predicted; --class-weight balanced gives rare classes more say.")]


def _was_pruned(model: RuleModel, options: Options) -> bool:
    """Whether a tree of one leaf had room and reason to split, and went through pruning."""
    if "prune" not in options.learner.options or options.max_depth == 0 or options.max_rules == 1:
        return False
    from rulegen.learn.tree.settings import pruning_name

    varies = sum(map(bool, model.support.counts)) != 1 and model.support.deviation != 0
    return varies and bool(model.schema.features) and pruning_name(options, model.schema) != "none"
